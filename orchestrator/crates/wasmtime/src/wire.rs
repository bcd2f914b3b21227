//! What twinprof asks of a guest process, and what that replies.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use twinprof_measure::capture::calibration::LoopTimes;
use twinprof_measure::capture::protocol::Outcome;
use twinprof_measure::capture::timeline::Timeline;
use twinprof_measure::instrument::{CountingPlan, Counts};
use twinprof_measure::project::invocation::Invocation;

use super::engine::Mode;
use super::trace::{GuestFrame, Trace};

pub const SUBCOMMAND: &str = "__guest";

#[derive(Serialize, Deserialize)]
pub struct GuestPlan {
    pub mode: Mode,
    pub hz: u32,
    pub timeout: Duration,
    pub invocation: Invocation,
    pub counting: Option<CountingPlan>,
    /// The guest stops itself before this span of its timeline.
    pub sync_span: Option<usize>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct GuestReport {
    pub failure: Option<Failure>,
    pub timeline: Timeline,
    pub outcome: Outcome,
    /// Whether the module can print. If it cannot, an empty stdout says nothing about its output.
    pub has_stdout: bool,
    pub stubbed_imports: Vec<String>,
    pub calibration: Option<LoopTimes>,
    pub queued_ns: Option<u64>,
    pub trace: Trace,
    pub counts: Option<Counts>,
}

#[derive(Serialize, Deserialize)]
pub struct Failure {
    /// The words that complete the sentence "the workload …".
    pub cause: String,
    pub has_timed_out: bool,
    pub stack: Vec<GuestFrame>,
}
