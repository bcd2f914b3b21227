//! What the commands do, step by step.

pub mod ab;
pub mod benches;
pub mod budget;
pub mod cases;
pub mod choice;
pub mod convert;
pub mod doctor;
pub mod init;
pub mod lines;
pub mod list;
pub mod open;
mod outputs;
pub mod record;
pub mod report;
pub mod summarize;
