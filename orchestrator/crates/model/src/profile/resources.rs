//! The resources that a process and its children held over time.

use serde::{Deserialize, Serialize};
use twinprof_platform::Held;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct History {
    pub moments: Vec<Moment>,
    /// Why the process could no longer be read, although it had not ended.
    pub refusal: Option<String>,
    /// Whether the process ended before the time was up.
    pub has_ended: bool,
    pub has_unreadable_children: bool,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Moment {
    /// The seconds since twinprof began to follow the process.
    pub seconds: f64,
    pub own: Held,
    /// What all descendants hold together. Their CPU time includes descendants that have ended.
    pub children: Held,
    pub child_count: usize,
    pub linear_memory_bytes: Option<u64>,
}
