//! What the launcher saw of one run, and whether that is a success.

use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use twinprof_model::profile::{History, OutputDigest, ProcessUsage, RunFacts};
use twinprof_model::system::failure::{Failure, FailureKind};

use crate::capture::calibration::LoopTimes;
use crate::capture::protocol::Outcome;
use crate::capture::reported::Reported;
use crate::capture::timeline::Timeline;

pub const EXITED_EARLY: &str = "exited before it finished; return from its function instead";
const TWO_SENDERS: &str = "forked, and the child's phases cannot be told from its own, so its times \
    would be wrong. Keep `phase` and `setup` out of the child, or run `twinprof init --update-shim`";
const SHOWN_STDERR_LINES: usize = 30;

#[derive(Default, Serialize, Deserialize)]
pub struct RunReport {
    pub pid: u32,
    pub started_ns: u64,
    pub ended_ns: u64,
    pub ending: Ending,
    pub usage: Usage,
    pub calibration: Option<LoopTimes>,
    pub timeline: Timeline,
    pub outcome: Outcome,
    pub reported: Reported,
    /// The run's resources over time, if they were followed.
    pub history: Option<History>,
    pub stdout: OutputDigest,
    pub stderr_tail: String,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Ending {
    Exited(i32),
    Signalled(i32),
    TimedOut,
}

impl Default for Ending {
    fn default() -> Self {
        Self::Exited(0)
    }
}

/// What the whole process used, `setup` included.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Usage {
    pub cpu_ns: u64,
    pub children_cpu_ns: u64,
    /// The part of `cpu_ns` that was not the main thread's, where that is known.
    pub other_threads_cpu_ns: u64,
    pub queued_ns: Option<u64>,
    pub peak_memory_bytes: u64,
    pub process: ProcessUsage,
}

pub fn timed_out(timeout: Duration) -> String {
    let seconds = timeout.as_secs_f64();
    format!("timed out after {seconds} s and was ended; if it needs longer, raise --timeout")
}

impl RunReport {
    pub fn succeeded(&self) -> bool {
        self.ending == Ending::Exited(0)
            && !self.outcome.unfinished
            && !self.outcome.has_two_senders
    }

    /// Fails, in the workload's own words, unless the run succeeded.
    pub fn check(&self, timeout: Duration) -> Result<()> {
        if self.succeeded() {
            return Ok(());
        }
        let cause = match self.ending {
            Ending::TimedOut => timed_out(timeout),
            Ending::Exited(0) if self.outcome.has_two_senders => TWO_SENDERS.to_owned(),
            Ending::Exited(0) => EXITED_EARLY.to_owned(),
            Ending::Exited(code) => format!("failed with exit code {code}"),
            Ending::Signalled(number) => match signal_hook::low_level::signal_name(number) {
                Some(name) => format!("was killed by {name}"),
                None => format!("was killed by signal {number}"),
            },
        };
        let words = self.last_words(self.outcome.message.as_deref());
        let kind =
            if self.ending == Ending::TimedOut { FailureKind::TimedOut } else { FailureKind::Run };
        let failure = Failure::new(kind, format!("the workload {cause}\n{words}").trim_end());
        Err(failure.with_summary(self.outcome.message.as_deref()).into())
    }

    /// The end of stderr, and the shim's `message` if it is not there.
    pub fn last_words(&self, message: Option<&str>) -> String {
        let lines: Vec<&str> = self.stderr_tail.lines().collect();
        // A backtrace can push the panic's message far from the end.
        let panic = lines.iter().rposition(|line| line.contains("panicked at"));
        let first = panic.unwrap_or(lines.len().saturating_sub(SHOWN_STDERR_LINES));
        let shown = lines[first..].iter().take(SHOWN_STDERR_LINES);
        let stderr = shown.copied().collect::<Vec<_>>().join("\n");
        match message {
            Some(message) if !stderr.contains(message) => format!("{message}\n{stderr}"),
            _ => stderr,
        }
    }

    /// Returns the facts of a process that is the workload itself. Without the shim, its output is
    /// its stdout.
    pub fn native_facts(&self) -> RunFacts {
        let output = self.outcome.output.as_ref().unwrap_or(&self.stdout);
        self.facts(&self.timeline, Some(output.clone()))
    }

    /// Returns the run's facts. `timeline` is this report's own, or the wasm guest's in the
    /// process.
    pub fn facts(&self, timeline: &Timeline, output: Option<OutputDigest>) -> RunFacts {
        let time = timeline.total().timing();
        // The kernel counts queueing in `setup` too.
        let off_the_core_ns = time.wall_ns.saturating_sub(time.cpu_ns);
        RunFacts {
            time,
            queued_ns: self.usage.queued_ns.map(|queued| queued.min(off_the_core_ns)),
            pace_ns: self.calibration.map(|times| times.arithmetic_ns),
            cache_pace_ns: self.calibration.map(|times| times.cache_ns),
            children_cpu_ns: self.usage.children_cpu_ns,
            peak_memory_bytes: self.usage.peak_memory_bytes,
            process: Some(self.usage.process),
            start_up_ns: (timeline.first_moment_ns())
                .and_then(|first_ns| first_ns.checked_sub(self.started_ns))
                .filter(|start_up_ns| *start_up_ns > 0),
            output,
            phases: timeline.phases(),
            spans: timeline.span_count() as u64,
        }
    }
}
