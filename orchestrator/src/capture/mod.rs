//! Runs a built workload under a sampler, several times, and gathers a profile.

pub mod contest;
pub mod launcher;
pub mod native;
mod pace;
mod protocol;
mod reported;
mod samples;
mod timeline;
pub mod wasm;

use std::time::Duration;

use crate::profile::{
    BackendName, BuildFacts, FORMAT_VERSION, Facts, MachineFacts, RunFacts, Sampler, Timing,
};

/// Just off a round number, so as not to fall in step with other periodic work.
const DEFAULT_HZ: u32 = 999;
const DEFAULT_RUNS: u32 = 5;
/// A run of more samples tells little more, and perf writes 64 KB for each.
const SAMPLES_PER_RUN: f64 = 5_000.0;
/// What the measured runs of a capture should take together, unless that leaves fewer than three.
const TIME_FOR_RUNS: Duration = Duration::from_secs(15);
const ONE_RUN_ABOVE: Duration = Duration::from_secs(60);

/// What is the same for every back end and sampler.
#[derive(Clone)]
pub struct Settings {
    pub hz: Option<u32>,
    pub runs: Option<u32>,
    pub timeout: Duration,
    pub machine: MachineFacts,
    /// The one core to run on.
    pub core: Option<usize>,
    pub command: Vec<String>,
}

impl Default for Settings {
    fn default() -> Self {
        let timeout = Duration::from_secs(600);
        Self {
            hz: None,
            runs: None,
            timeout,
            machine: MachineFacts::default(),
            core: None,
            command: Vec::new(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Schedule {
    hz: u32,
    runs: u32,
}

impl Settings {
    /// Fits whatever the user left open to the length of the warm-up, and to how much time the
    /// sampler will see in a run.
    fn schedule(&self, warm_up: Timing, sampled_ns: u64) -> Schedule {
        let wall = Duration::from_nanos(warm_up.wall_ns);
        let affordable_runs = match wall > ONE_RUN_ABOVE {
            true => 1,
            false => (TIME_FOR_RUNS.div_duration_f64(wall) as u32).clamp(3, DEFAULT_RUNS),
        };
        let affordable_hz = SAMPLES_PER_RUN / Duration::from_nanos(sampled_ns).as_secs_f64();
        Schedule {
            hz: self.hz.unwrap_or((affordable_hz as u32).clamp(1, DEFAULT_HZ)),
            runs: self.runs.unwrap_or(affordable_runs),
        }
    }

    /// The facts of a capture whose measured runs are still to come.
    fn facts(
        &self,
        (backend, sampler): (BackendName, Sampler),
        build: &BuildFacts,
        schedule: Schedule,
        warm_up: RunFacts,
    ) -> Facts {
        Facts {
            format: FORMAT_VERSION,
            twinprof: env!("CARGO_PKG_VERSION").to_owned(),
            backend,
            sampler,
            hz: schedule.hz,
            build: build.clone(),
            machine: self.machine.clone(),
            warm_up: Some(warm_up),
            pinned_core: self.core,
            command: self.command.clone(),
            ..Facts::default()
        }
    }
}

fn announce(build: &BuildFacts, backend: BackendName, step: impl std::fmt::Display) {
    crate::system::progress(format_args!("{} · {backend} · {step}", build.workload));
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
        assert_eq!(schedule(None, None, 0), (999, 5));
        assert_eq!(schedule(None, None, 500), (999, 5));
        assert_eq!(schedule(None, None, 10_000), (500, 3));
        assert_eq!(schedule(None, None, 100_000), (50, 1));
        assert_eq!(schedule(Some(2000), Some(9), 100_000), (2000, 9));
    }
}
