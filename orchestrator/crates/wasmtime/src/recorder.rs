//! Records a module under one of the guest's samplers.

use std::ops::RangeInclusive;

use anyhow::Result;
use twinprof_measure::capture::backend::{Recorder, WarmUp};
use twinprof_measure::capture::samples::SampledRuns;
use twinprof_model::profile::{Facts, Metric, RunFacts, Sampler};

use super::engine;
use super::names::Names;
use super::runner::{Finished, RunOptions, Runner};
use super::sampled::StackResolver;

pub struct WasmRecorder<'a> {
    runner: Runner,
    sampler: Sampler,
    options: RunOptions,
    symbols: Names<'a>,
    stacks: StackResolver,
    stubbed_imports: Vec<String>,
}

impl<'a> WasmRecorder<'a> {
    /// Makes a recorder from a `runner` that has compiled `module` for `sampler`.
    pub fn new(
        module: &'a [u8],
        runner: Runner,
        sampler: Sampler,
        options: RunOptions,
    ) -> Result<Self> {
        let (stacks, stubbed_imports) = Default::default();
        Ok(Self { runner, sampler, options, symbols: Names::new(module)?, stacks, stubbed_imports })
    }
}

impl Recorder for WasmRecorder<'_> {
    fn sampler(&self) -> Sampler {
        self.sampler
    }

    fn metric(&self) -> Metric {
        if self.sampler == Sampler::Fuel { Metric::FUEL } else { Metric::CPU }
    }

    fn warm_up(&mut self) -> Result<WarmUp> {
        let Finished { facts, report } =
            self.runner.run(self.options.clone(), Some(&mut self.symbols))?;
        self.stubbed_imports = report.stubbed_imports;
        let sampled_ns = match self.sampler {
            Sampler::Fuel => engine::nominal_ns(report.timeline.total().fuel),
            _ => facts.time.cpu_ns,
        };
        Ok(WarmUp { facts, sampled_ns })
    }

    fn sample(
        &mut self,
        runs: RangeInclusive<u32>,
        hz: u32,
        samples: &mut SampledRuns,
    ) -> Result<Vec<RunFacts>> {
        let sample = |run| {
            let options = RunOptions { hz, ..self.options.clone() };
            let Finished { facts, report } = self.runner.run(options, Some(&mut self.symbols))?;
            self.stacks.add_run(&report, run, self.sampler, hz, &mut self.symbols, samples);
            Ok(facts)
        };
        runs.map(sample).collect()
    }

    fn amend(&mut self, facts: &mut Facts) -> Result<()> {
        facts.wasmtime = Some(engine::version());
        facts.build.debug_info = self.symbols.has_debug_info();
        facts.stubbed_imports = std::mem::take(&mut self.stubbed_imports);
        Ok(())
    }
}
