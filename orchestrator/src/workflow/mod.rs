//! What the commands do, step by step.

pub mod open;
pub mod record;
