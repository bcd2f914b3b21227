//! Compiles a module once, then runs it in guest processes and explains their failures.

use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result};
use wasmtime::Module;

use super::engine::{Mode, engine};
use super::entry::Entry;
use super::wire::{Failure, GuestPlan, GuestReport, SUBCOMMAND};
use crate::capture::launcher::{self, Plan, RunReport, Start};
use crate::capture::settings::DEFAULT_HZ;
use crate::instrument::CountingPlan;
use crate::profile::RunFacts;
use crate::project::invocation::Invocation;
use crate::symbols::WasmSymbols;
use crate::system::exchange::Exchange;
use crate::system::failure::run_failure;
use crate::system::files;
use crate::system::scratch::Scratch;

/// The guest stops itself at the time limit, to report its stack. The launcher is the backstop.
const TIME_TO_REPORT: Duration = Duration::from_secs(2);
const SHOWN_FRAMES: usize = 30;
const COMPILED: &str = "module";

#[derive(Clone)]
pub struct Runner {
    invocation: Invocation,
    pub mode: Mode,
    scratch: Rc<Scratch>,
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
    pub fn new(bytes: &[u8], invocation: &Invocation, mode: Mode) -> Result<Self> {
        let module = Module::from_binary(&engine(mode)?, bytes)?;
        Entry::of(invocation, &module)?;
        let scratch = Scratch::new()?;
        std::fs::write(scratch.file(COMPILED), module.serialize()?)
            .context("cannot store the compiled module; free some space or set TMPDIR")?;
        Ok(Self { invocation: invocation.clone(), mode, scratch: scratch.into() })
    }

    pub fn with_invocation(&self, invocation: &Invocation) -> Self {
        Self { invocation: invocation.clone(), ..self.clone() }
    }

    /// With `symbols`, which must be for the very bytes compiled, a failure shows its stack.
    pub fn run(&self, options: RunOptions, symbols: Option<&mut WasmSymbols>) -> Result<Finished> {
        let (exchange, plan) = self.prepare(options)?;
        Self::finish(&exchange, launcher::run_once(&plan)?, symbols)
    }

    pub fn prepare(&self, options: RunOptions) -> Result<(Exchange, Plan)> {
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
        files::copy_to_new_pages(&self.scratch.file(COMPILED), &compiled)?;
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

    pub fn finish(
        exchange: &Exchange,
        mut process: RunReport,
        symbols: Option<&mut WasmSymbols>,
    ) -> Result<Finished> {
        let report: GuestReport = exchange.reply()?;
        if let Some(failure) = &report.failure {
            let message = process.last_words(report.outcome.message.as_deref());
            let stack = symbols.map_or(String::new(), |symbols| stack(failure, symbols));
            let parts = [format!("the workload {}", failure.cause), message, stack];
            let parts: Vec<&str> =
                parts.iter().map(|p| p.trim_end()).filter(|p| !p.is_empty()).collect();
            return Err(run_failure!("{}", parts.join("\n")));
        }
        // The launcher knows these of the main thread, and the guest ran on another.
        (process.calibration_ns, process.usage.queued_ns) =
            (report.calibration_ns, report.queued_ns);
        let stdout = report.has_stdout.then(|| process.stdout.clone());
        let facts = process.facts(&report.timeline, report.outcome.output.clone().or(stdout));
        Ok(Finished { facts, report })
    }
}

fn stack(failure: &Failure, symbols: &mut WasmSymbols) -> String {
    let frames =
        failure.stack.iter().flat_map(|frame| symbols.frames(frame.function, frame.offset));
    // A dozen frames of std lie between a panic and its trap, and say nothing about its cause.
    let is_panic_machinery = |name: &str| {
        ["core::", "std::", "__rustc::"].iter().any(|start| name.starts_with(start))
            && ["panic", "abort", "backtrace", "unwind"].iter().any(|part| name.contains(part))
            || name.starts_with("panic_abort::")
    };
    let frames = frames.skip_while(|frame| is_panic_machinery(&frame.function.name));
    let mut lines: Vec<String> = (frames.take(SHOWN_FRAMES + 1))
        .map(|frame| match frame.line {
            0 => format!("  {}", frame.function.name),
            line => format!("  {} at {}:{line}", frame.function.name, frame.function.file),
        })
        .collect();
    if let Some(beyond) = lines.get_mut(SHOWN_FRAMES) {
        "  …".clone_into(beyond);
    }
    if lines.is_empty() { String::new() } else { format!("wasm stack:\n{}", lines.join("\n")) }
}
