//! What the commands do, step by step.

pub mod ab;
pub mod budget;
pub mod convert;
pub mod doctor;
pub mod list;
pub mod open;
mod outputs;
pub mod record;
