//! What the commands do, step by step.

pub mod convert;
pub mod doctor;
pub mod open;
mod outputs;
pub mod record;
