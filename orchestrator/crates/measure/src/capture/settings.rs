//! How to record, and how many runs and samples that makes.

use std::collections::BTreeMap;
use std::time::Duration;

use twinprof_model::profile::{MachineFacts, Sampler, Timing};
use twinprof_model::system::files::PendingFile;

use crate::project::engine_options::RecordingOptions;

/// The default rate is just off a round number, so as not to fall in step with other periodic work.
pub const DEFAULT_HZ: u32 = 999;
/// A workload that would get too few samples is sampled this often. A kernel may refuse perf more.
const SHORT_WORKLOAD_HZ: u32 = 3_999;
const ENOUGH_SAMPLES: f64 = 120.0;
const DEFAULT_RUNS: u32 = 5;
/// The most samples to aim for in a run. More tell little more, and perf writes 64 KB for each.
const SAMPLES_PER_RUN: f64 = 5_000.0;
/// What the measured runs of a capture should take together, unless that leaves fewer than three.
const TIME_FOR_RUNS: Duration = Duration::from_secs(15);
const ONE_RUN_ABOVE: Duration = Duration::from_secs(60);

/// How to record. A setting that is `None` is left to the back end, or fitted to the workload.
#[derive(Default)]
pub struct Settings {
    /// The sampler that was asked for. A back end that lacks it makes its own choice.
    pub sampler: Option<Sampler>,
    pub hz: Option<u32>,
    pub runs: Option<u32>,
    /// The one core to run on.
    pub core: Option<usize>,
    pub options: RecordingOptions,
    /// The files that back ends' options ask for, by the options' names.
    pub kept_files: BTreeMap<&'static str, PendingFile>,
    pub machine: MachineFacts,
    pub command: Vec<String>,
}

#[derive(Clone, Copy)]
pub struct Schedule {
    pub hz: u32,
    pub runs: u32,
}

impl Schedule {
    /// Returns how many runs fit in one file without exceeding `SAMPLES_PER_RUN` samples.
    pub fn runs_in_small_file(self, sampled_ns: u64) -> u32 {
        let samples = f64::from(self.hz) * Duration::from_nanos(sampled_ns).as_secs_f64();
        ((SAMPLES_PER_RUN / samples) as u32).clamp(1, self.runs)
    }
}

impl Settings {
    /// Returns the same settings with another sampler, and none of the back ends' own options.
    pub fn with_sampler(&self, sampler: Sampler) -> Self {
        let (machine, command) = (self.machine.clone(), self.command.clone());
        let Self { hz, runs, core, .. } = *self;
        Self { sampler: Some(sampler), hz, runs, core, machine, command, ..Self::default() }
    }

    /// The sampler that was asked for, if it is one of `offered`.
    pub fn sampler_among(&self, offered: &[Sampler]) -> Option<Sampler> {
        self.sampler.filter(|wanted| offered.contains(wanted))
    }

    /// Fits whatever the user left open to the length of the warm-up, and to how much time the
    /// sampler will see in a run.
    pub fn schedule(&self, warm_up: Timing, sampled_ns: u64) -> Schedule {
        let wall = Duration::from_nanos(warm_up.wall_ns);
        let affordable_runs = if wall > ONE_RUN_ABOVE {
            1
        } else {
            (TIME_FOR_RUNS.div_duration_f64(wall) as u32).clamp(3, DEFAULT_RUNS)
        };
        let affordable_hz = SAMPLES_PER_RUN / Duration::from_nanos(sampled_ns).as_secs_f64();
        let runs = self.runs.unwrap_or(affordable_runs);
        let needed_hz = ENOUGH_SAMPLES / (Duration::from_nanos(sampled_ns) * runs).as_secs_f64();
        let usual_hz = if needed_hz > DEFAULT_HZ.into() { SHORT_WORKLOAD_HZ } else { DEFAULT_HZ };
        Schedule { hz: self.hz.unwrap_or((affordable_hz as u32).clamp(1, usual_hz)), runs }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_workloads_get_fewer_runs_and_samples_unless_the_user_chose() {
        let schedule = |hz, runs, milliseconds: u64| {
            let settings = Settings { hz, runs, ..Settings::default() };
            let nanoseconds = milliseconds * 1_000_000;
            let Schedule { hz, runs } = settings
                .schedule(Timing { wall_ns: nanoseconds, cpu_ns: nanoseconds }, nanoseconds);
            (hz, runs)
        };
        assert_eq!(schedule(None, None, 0), (3999, 5));
        assert_eq!(schedule(None, None, 500), (999, 5));
        assert_eq!(schedule(None, None, 10_000), (500, 3));
        assert_eq!(schedule(None, None, 100_000), (50, 1));
        assert_eq!(schedule(Some(2000), Some(9), 100_000), (2000, 9));
    }
}
