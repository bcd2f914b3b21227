//! What the shared loops can ask of a loaded artifact.

use std::fs;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result};
use twinprof_formats::symbols::stripped;
use twinprof_model::profile::{ProfileBuilder, Sampler};
use twinprof_model::system::digest::Hasher;

use super::after_linking::SHIPPED;
use super::counting;
use super::loaded::{Finished, LoadedModule, javascript_in};
use super::recorder::EngineRecorder;
use super::runner::Purpose;
use crate::capture::backend::{PreparedRun, Recorder, Run, Runnable};
use crate::capture::launcher::{Plan, RunReport, Start};
use crate::capture::settings::Settings;
use crate::instrument::{self, CountRequest, Counted};
use crate::project::artifact::Artifact;

pub const SAMPLERS: [Sampler; 2] = [Sampler::Timer, Sampler::None];

/// The time that `resources` skips. An engine takes a tenth of it to start, and then compiles and grows
/// its heap for a while.
const START_UP: Duration = Duration::from_secs(1);

impl Runnable for LoadedModule {
    /// Returns the module's size, with a hash that also covers the JavaScript, which does work too.
    fn shipped(&self) -> Result<Hasher> {
        let module = stripped(&self.shipped.bytes);
        let mut hasher = module;
        let glue = self.artifact.files.folder().join(SHIPPED);
        for file in javascript_in(&glue).chain(self.runner.invocation.script.clone()) {
            hasher = hasher
                .add(&fs::read(&file).with_context(|| format!("cannot read {}", file.display()))?);
        }
        Ok(Hasher { bytes: module.bytes, ..hasher })
    }

    fn reload(&self, artifact: &Rc<Artifact>) -> Option<Box<dyn Runnable>> {
        let mut again = Self::new(Rc::clone(artifact), Rc::clone(&self.runner.runtime)).ok()?;
        again.for_counts = Rc::clone(&self.for_counts);
        Some(Box::new(again))
    }

    fn prepare(&self, sync_span: Option<usize>) -> Result<PreparedRun<'_>> {
        let (session, plan) = self.runner.prepare(&self.shipped.program, Purpose::Timed)?;
        let finish = move |process| {
            let Finished { session, process, report } =
                self.finish(session, process, Some(&self.shipped.bytes))?;
            let sync_span = Some(process.timeline.span_after_setup());
            let facts = session.facts(&process)?;
            let (has_only_wall_time, reports) =
                (report.has_only_wall_time, process.outcome.reports);
            Ok(Run { facts, sync_span, parallel_cpu_ns: 0, has_only_wall_time, reports })
        };
        // The unmeasured runs send the launcher no records, so they are over when it holds this
        // one.
        let plan = Plan { start: sync_span.map_or(Start::AtOnce, Start::HeldBefore), ..plan };
        Ok(PreparedRun { plan, finish: Box::new(finish) })
    }

    /// Prepares a run that calls a script repeatedly, as a page that stays open would.
    fn prepare_to_follow(&self) -> Result<(PreparedRun<'_>, Duration)> {
        let purpose =
            if self.runner.invocation.script.is_some() { Purpose::Repeated } else { Purpose::Cold };
        let (session, plan) = self.runner.prepare(&self.shipped.program, purpose)?;
        let finish = move |process| {
            self.finish(session, process, Some(&self.shipped.bytes)).map(|_| Run::default())
        };
        Ok((PreparedRun { plan, finish: Box::new(finish) }, START_UP))
    }

    fn launch(&self, plans: Vec<Plan>) -> Result<Vec<RunReport>> {
        self.runner.runtime.launch(plans)
    }

    fn recorder<'a>(&'a self, settings: &'a Settings) -> Result<Box<dyn Recorder + 'a>> {
        let sampler = settings.sampler_among(&SAMPLERS).unwrap_or(Sampler::Timer);
        Ok(Box::new(EngineRecorder::new(self, sampler, settings.core)?))
    }

    fn count(
        &self,
        request: CountRequest,
        settings: &Settings,
        builder: &mut ProfileBuilder,
    ) -> Result<Counted> {
        // A budget must guard the code that ships, even where that has only physical functions.
        let is_profiled = self.profiles_what_ships()?;
        let build = if is_profiled { self.profiled() } else { &self.shipped };
        // The addresses of one module mean nothing beside the samples of another.
        let request = CountRequest { by_address: request.by_address && is_profiled, ..request };
        Ok(instrument::count(
            &build.bytes,
            &self.for_counts,
            &self.artifact.facts,
            request,
            builder,
            |rewritten, plan| {
                self.runner.runtime.can_count()?;
                let program = build.with_module(rewritten, "counting.wasm", &self.runner)?;
                let run =
                    |for_host| self.run(&program, None, Purpose::Counted(for_host), settings.core);
                let (counters, Finished { session, process, .. }) =
                    counting::serve_while(&build.bytes, &program.driver, plan, request.seed, run)?;
                Ok((counters.finish(process.outcome.usual_size)?, session.facts(&process)?))
            },
        ))
    }
}
