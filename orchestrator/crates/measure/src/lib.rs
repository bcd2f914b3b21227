//! Builds a project's workloads, and runs, samples and counts them.

pub mod backends;
pub mod capture;
pub mod instrument;
pub mod project;
