//! Runs a compiled module in guest processes and explains their failures.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use twinprof_formats::symbols::SourceFrame;
use twinprof_measure::backends::wasm_stack;
use twinprof_measure::capture::backend::{PreparedRun, Run};
use twinprof_measure::capture::launcher::{self, Plan, RunReport, Start};
use twinprof_measure::capture::settings::DEFAULT_HZ;
use twinprof_measure::instrument::CountingPlan;
use twinprof_measure::project::invocation::Invocation;
use twinprof_model::profile::RunFacts;
use twinprof_model::system::exchange::Exchange;
use twinprof_model::system::failure::FailureKind;
use twinprof_model::system::files;

use super::engine::{Compiled, Mode, load};
use super::entry::Entry;
use super::guest::component;
use super::names::Names;
use super::wire::{Failure, GuestPlan, GuestReport, SUBCOMMAND};

/// The guest stops itself at the time limit, to report its stack. The launcher is the backstop.
const TIME_TO_REPORT: Duration = Duration::from_secs(2);
const COMPILED: &str = "module";

pub struct Runner {
    invocation: Invocation,
    pub mode: Mode,
    compiled: PathBuf,
}

#[derive(Clone)]
pub struct RunOptions {
    pub hz: u32,
    pub core: Option<usize>,
    pub counting: Option<CountingPlan>,
    pub sync_span: Option<usize>,
}

impl Default for RunOptions {
    fn default() -> Self {
        Self { hz: DEFAULT_HZ, core: None, counting: None, sync_span: None }
    }
}

pub struct Finished {
    pub facts: RunFacts,
    pub report: GuestReport,
}

impl Runner {
    /// Checks that the module can be run. `compiled` is what `engine::compile` wrote for this
    /// `mode`.
    pub fn new(compiled: PathBuf, invocation: &Invocation, mode: Mode) -> Result<Self> {
        match load(&compiled, mode)? {
            Compiled::Module(module) => drop(Entry::of(invocation, &module)?),
            Compiled::Component(component, _) => component::check(&component, invocation)?,
        }
        Ok(Self { invocation: invocation.clone(), mode, compiled })
    }

    /// Runs the module once. A failure shows its stack if there are `symbols`, which must be for
    /// the very bytes that were compiled.
    pub fn run(&self, options: RunOptions, symbols: Option<&mut Names>) -> Result<Finished> {
        let (exchange, plan) = self.prepare(options)?;
        Self::finish(&exchange, launcher::run_once(&plan)?, symbols)
    }

    /// Prepares a run of which only the time and the output are wanted.
    pub fn prepare_to_time(&self, options: RunOptions) -> Result<PreparedRun<'static>> {
        let (exchange, plan) = self.prepare(options)?;
        let finish = move |process| {
            let finished = Self::finish(&exchange, process, None)?;
            let sync_span = Some(finished.report.timeline.span_after_setup());
            let reports = finished.report.outcome.reports;
            Ok(Run { facts: finished.facts, sync_span, reports, ..Run::default() })
        };
        Ok(PreparedRun { plan, finish: Box::new(finish) })
    }

    fn prepare(&self, options: RunOptions) -> Result<(Exchange, Plan)> {
        let RunOptions { hz, core, counting, sync_span } = options;
        let Self { invocation, mode, .. } = self;
        let timeout =
            if mode.is_counted() { invocation.counting_timeout() } else { invocation.timeout };
        let invocation = invocation.clone();
        let exchange = Exchange::new(&GuestPlan {
            mode: *mode,
            hz,
            timeout,
            invocation,
            counting,
            sync_span,
        })?;
        let compiled = exchange.scratch.file(COMPILED);
        files::copy_to_new_pages(&self.compiled, &compiled)?;
        let [request, reply] = exchange.paths();
        let plan = Plan {
            arguments: vec![SUBCOMMAND.into(), compiled.into(), request.into(), reply.into()],
            grace: TIME_TO_REPORT,
            core,
            start: if sync_span.is_some() { Start::Waits } else { Start::AtOnce },
            ..Plan::new(&std::env::current_exe()?, timeout)
        };
        Ok((exchange, plan))
    }

    fn finish(
        exchange: &Exchange,
        mut process: RunReport,
        symbols: Option<&mut Names>,
    ) -> Result<Finished> {
        let report: GuestReport = exchange.reply()?;
        if let Some(failure) = &report.failure {
            let message = process.last_words(report.outcome.message.as_deref());
            let stack = symbols.map_or(String::new(), |symbols| stack(failure, symbols));
            let parts = [format!("the workload {}", failure.cause), message, stack];
            let parts: Vec<&str> =
                parts.iter().map(|p| p.trim_end()).filter(|p| !p.is_empty()).collect();
            let kind = if failure.has_timed_out { FailureKind::TimedOut } else { FailureKind::Run };
            let summary = report.outcome.message.clone().unwrap_or(parts[0].to_owned());
            let failure = twinprof_model::system::failure::Failure::new(kind, parts.join("\n"));
            return Err(failure.with_summary(Some(&summary)).into());
        }
        // The guest's own figures replace the launcher's, which are the main thread's: the guest
        // ran on another.
        (process.calibration, process.usage.queued_ns) = (report.calibration, report.queued_ns);
        let stdout = report.has_stdout.then(|| process.stdout.clone());
        let facts = process.facts(&report.timeline, report.outcome.output.clone().or(stdout));
        Ok(Finished { facts, report })
    }
}

fn stack(failure: &Failure, symbols: &mut Names) -> String {
    let frames = failure.stack.iter().flat_map(|frame| symbols.frames(frame));
    let named = frames.map(|SourceFrame { function, line, .. }| {
        let place = if line == 0 { String::new() } else { format!(" at {}:{line}", function.file) };
        (function.name.clone(), place)
    });
    wasm_stack::text("wasm stack", named)
}
