//! What the commands do, step by step.

pub mod ab;
pub mod benches;
pub mod bisect;
pub mod budget;
pub mod choice;
pub mod convert;
pub mod doctor;
pub mod init;
pub mod lines;
pub mod list;
pub mod open;
mod outputs;
pub mod overview;
pub mod prepare;
pub mod record;
pub mod report;
pub mod resources;
pub mod scale;
pub mod size;
pub mod summarize;
mod timing;
pub mod tune;
pub mod why;
