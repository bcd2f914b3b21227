//! What a process and its children held, moment by moment.

use serde::{Deserialize, Serialize};

use twinprof_platform::Held;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct History {
    pub moments: Vec<Moment>,
    /// Why it could not be read any longer, though it had not ended.
    pub refusal: Option<String>,
    /// It ended before the time was over.
    pub has_ended: bool,
    pub has_unreadable_children: bool,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Moment {
    /// Since following began.
    pub seconds: f64,
    pub own: Held,
    /// Of all its descendants together. Their CPU time takes in those that have ended.
    pub children: Held,
    pub child_count: usize,
    pub linear_memory_bytes: Option<u64>,
}
