//! How one benchmark's two sides were timed on one back end, and what that showed.

use std::time::Duration;

use twinprof_model::profile::Metric;

use super::{PairedChange, Resolution, Verdict};

#[derive(Clone)]
pub struct Timed {
    pub pairing: Pairing,
    pub time: PairedChange,
    pub peak_memory: Option<PairedChange>,
    /// `None` where only the ordinary builds were timed.
    pub layouts: Option<usize>,
    /// The time that its pairs took.
    pub spent: Duration,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Pairing {
    /// Both at once on this core, by CPU time.
    SharingCore(usize),
    /// One after the other in random order, by CPU time.
    Sequential,
    /// One after the other, by wall time, for a workload with threads or waits.
    ByWallTime,
    /// One after the other, by the harness's clock, for a case with short batches.
    ByOwnClock,
}

impl Pairing {
    pub fn is_by_wall_time(self) -> bool {
        matches!(self, Self::ByWallTime | Self::ByOwnClock)
    }

    pub fn metric(self) -> Metric {
        if self.is_by_wall_time() { Metric::named("wall", "nanoseconds") } else { Metric::CPU }
    }
}

impl Timed {
    /// Whether the pairs are too few or too noisy to rule out even half as much time again.
    pub fn may_hide_a_loss(&self) -> bool {
        self.time.verdict == super::Verdict::Unclear && self.time.interval[1] > 0.5
    }

    /// Says what an unclear verdict could have seen.
    pub fn resolution(&self) -> Option<Resolution> {
        (self.time.verdict == Verdict::Unclear).then(|| self.time.resolution(self.spent))
    }

    #[cfg(test)]
    pub fn for_tests(pairing: Pairing, pairs: &[[f64; 2]]) -> Self {
        let (time, spent) = (PairedChange::of(pairs).unwrap(), Duration::from_secs(10));
        Self { pairing, time, peak_memory: None, layouts: None, spent }
    }
}
