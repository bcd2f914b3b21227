//! The Firefox Profiler's processed format, which samply writes too, and Firefox's own raw one.

pub mod gecko;
mod read;
mod sidecar;
mod stacks;
mod tables;
mod write;

pub use read::{read, read_process};
pub use write::{write_metric, write_runs};
