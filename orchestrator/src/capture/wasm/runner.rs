//! Compiles a module once, then runs it in guest processes and explains their failures.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use wasmtime::Module;

use super::engine::{Mode, engine};
use super::exact::CountingPlan;
use super::guest::{self, Failure, GuestPlan, GuestReport};
use super::program::Program;
use crate::capture::Settings;
use crate::capture::launcher::{self, Errand, Plan, RunReport, Start};
use crate::profile::{RunFacts, Sampler};
use crate::symbols::WasmSymbols;
use crate::system::failure::run_failure;
use crate::system::files::Scratch;

/// The guest stops itself at the time limit, to report its stack. The launcher is the backstop.
const TIME_TO_REPORT: Duration = Duration::from_secs(2);
const SHOWN_FRAMES: usize = 30;

pub struct Runner<'a> {
    program: &'a Program,
    mode: Mode,
    timeout: Duration,
    core: Option<usize>,
    scratch: Scratch,
}

pub struct Finished {
    pub facts: RunFacts,
    pub report: GuestReport,
}

impl<'a> Runner<'a> {
    /// `bytes` is the program's module, or an instrumented copy of it.
    pub fn new(
        bytes: &[u8],
        program: &'a Program,
        mode: Mode,
        settings: &Settings,
    ) -> Result<Self> {
        let module = Module::from_binary(&engine(mode)?, bytes)
            .map_err(anyhow::Error::from)
            .with_context(|| format!("{} is not a module that can run", program.path.display()))?;
        program.invocation.entry(&module)?;
        let scratch = Scratch::new()?;
        std::fs::write(scratch.file("module"), module.serialize()?)
            .context("cannot store the compiled module; free some space or set TMPDIR")?;
        Ok(Self { program, mode, timeout: settings.timeout, core: settings.core, scratch })
    }

    pub fn unprofiled(program: &'a Program, settings: &Settings) -> Result<Self> {
        Self::new(&program.bytes, program, Mode::Sampled(Sampler::None), settings)
    }

    /// With `symbols`, which must be for the very bytes compiled, a failure shows its stack.
    pub fn run(
        &self,
        hz: u32,
        counting: Option<CountingPlan>,
        symbols: Option<&mut WasmSymbols>,
    ) -> Result<Finished> {
        let (errand, plan) = self.prepare(hz, counting, None)?;
        Self::finish(&errand, launcher::run_once(&plan)?, symbols)
    }

    /// The compiled module's file.
    pub fn compiled(&self) -> PathBuf {
        self.scratch.file("module")
    }

    pub fn prepare(
        &self,
        hz: u32,
        counting: Option<CountingPlan>,
        hold_before_span: Option<usize>,
    ) -> Result<(Errand, Plan)> {
        let errand = Errand::new(&GuestPlan {
            compiled: self.compiled(),
            mode: self.mode,
            hz,
            timeout: self.timeout,
            invocation: self.program.invocation.clone(),
            counting,
            hold_before_span,
        })?;
        let [plan, report] = errand.paths();
        let plan = Plan {
            arguments: vec![guest::SUBCOMMAND.into(), plan.into(), report.into()],
            grace: TIME_TO_REPORT,
            core: self.core,
            start: if hold_before_span.is_some() { Start::Waits } else { Start::AtOnce },
            ..Plan::new(&std::env::current_exe()?, self.timeout)
        };
        Ok((errand, plan))
    }

    pub fn finish(
        errand: &Errand,
        mut process: RunReport,
        symbols: Option<&mut WasmSymbols>,
    ) -> Result<Finished> {
        let report: GuestReport = errand.report()?;
        if let Some(failure) = &report.failure {
            let message = process.last_words(report.outcome.message.as_deref());
            let stack = symbols.map_or(String::new(), |symbols| stack(failure, symbols));
            let parts = [format!("the workload {}", failure.cause), message, stack];
            let parts: Vec<&str> =
                parts.iter().map(|p| p.trim_end()).filter(|p| !p.is_empty()).collect();
            return Err(run_failure!("{}", parts.join("\n")));
        }
        // The launcher knows these of the main thread, and the guest ran on another.
        (process.pace_ns, process.usage.queued_ns) = (report.pace_ns, report.queued_ns);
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
