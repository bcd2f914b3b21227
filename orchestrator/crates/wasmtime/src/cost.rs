//! Times a module under a sampler or a counter beside its plain self, for the benchmarks.

use std::path::Path;

use anyhow::{Context, Result, bail};
use twinprof_measure::capture::backend::{PreparedRun, Recorder, Runnable};
use twinprof_measure::capture::pairs::PairedRuns;
use twinprof_measure::capture::settings::Settings;
use twinprof_measure::instrument::{self, CountRequest, Counted, Prepared};
use twinprof_measure::project::invocation::Invocation;
use twinprof_model::profile::{BuildFacts, ProfileBuilder, Sampler};
use twinprof_model::system::digest::Hasher;
use twinprof_model::system::scratch::Scratch;

use super::engine::{self, Mode};
use super::runner::{RunOptions, Runner};

#[derive(Clone, Copy)]
pub enum Way {
    Sampled(Sampler),
    Counted,
    /// wasmtime's own fuel counter.
    Fuelled,
}

/// Returns the CPU time of a plain run and of a run in `way`, for each of `pairs` that share `core`.
pub fn paired_times(module: &Path, way: Way, core: usize, pairs: usize) -> Result<Vec<[f64; 2]>> {
    let (bytes, scratch) = (std::fs::read(module)?, Scratch::new()?);
    let runner = |name: &str, bytes: &[u8], mode| {
        engine::compile(bytes, mode, &scratch.file(name))?;
        Runner::new(scratch.file(name), &Invocation::default(), mode)
    };
    let plain = Side(runner("plain", &bytes, Mode::Sampled(Sampler::None))?, RunOptions::default());
    let time = |bytes: &[u8], mode, counting| {
        let other =
            Side(runner("other", bytes, mode)?, RunOptions { counting, ..RunOptions::default() });
        let mut paired =
            PairedRuns::warm_up([&plain, &other], ["plain", "other"].map(String::from))?;
        let pair = |_| {
            Ok(paired
                .run_pair([&plain, &other], Some(core))?
                .map(|run| run.facts.time.cpu_ns as f64))
        };
        (0..pairs).map(pair).collect::<Result<Vec<_>>>()
    };
    match way {
        Way::Sampled(sampler) => time(&bytes, Mode::Sampled(sampler), None),
        Way::Fuelled => time(&bytes, Mode::Fuelled, None),
        Way::Counted => {
            let request = CountRequest { instructions: true, ..CountRequest::default() };
            let (build, mut times) = (BuildFacts::default(), None);
            let counted = instrument::count(
                &bytes,
                &Prepared::default(),
                &build,
                request,
                &mut ProfileBuilder::default(),
                |rewritten, plan| {
                    times = Some(time(rewritten, Mode::Counted { seed: 0 }, Some(plan.clone())));
                    bail!("the counts are not wanted")
                },
            );
            times.with_context(|| counted.facts.why_no_instructions.unwrap_or_default())?
        }
    }
}

/// A module that can only be timed.
struct Side(Runner, RunOptions);

impl Runnable for Side {
    fn prepare(&self, sync_span: Option<usize>) -> Result<PreparedRun<'_>> {
        self.0.prepare_to_time(RunOptions { sync_span, ..self.1.clone() })
    }

    fn shipped(&self) -> Result<Hasher> {
        bail!("it is only timed")
    }

    fn recorder<'a>(&'a self, _: &'a Settings) -> Result<Box<dyn Recorder + 'a>> {
        bail!("it is only timed")
    }

    fn count(&self, _: CountRequest, _: &Settings, _: &mut ProfileBuilder) -> Result<Counted> {
        bail!("it is only timed")
    }
}
