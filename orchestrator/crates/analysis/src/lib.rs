//! Turns profiles and measurements into answers, and answers into text, JSON and pages.
//!
//! Nothing here builds or runs a workload, or reads a file.

pub mod analysis;
pub mod render;
