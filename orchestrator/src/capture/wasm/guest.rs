//! The guest process: runs a compiled module once, and reports what happened.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use serde::{Deserialize, Serialize};
use wasmtime::{Module, Trap, UnknownImportError, Val, WasmBacktrace};
use wasmtime_wasi::I32Exit;

use super::engine::{Mode, THREAD_STACK_BYTES, engine};
use super::exact::{CountingPlan, Counts};
use super::host::{Call, Guest};
use super::program::Invocation;
use super::trace::{GuestFrame, GuestStack, Trace};
use super::{epoch, fuel, timer};
use crate::capture::launcher::{EXITED_EARLY, read_json, timed_out, write_json};
use crate::capture::protocol::Outcome;
use crate::capture::timeline::Timeline;
use crate::profile::Sampler;

pub const SUBCOMMAND: &str = "__guest";

#[derive(Serialize, Deserialize)]
pub struct GuestPlan {
    pub compiled: PathBuf,
    pub mode: Mode,
    pub hz: u32,
    pub timeout: Duration,
    pub invocation: Invocation,
    pub counting: Option<CountingPlan>,
    pub hold_before_span: Option<usize>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct GuestReport {
    pub failure: Option<Failure>,
    pub timeline: Timeline,
    pub outcome: Outcome,
    /// Where the module has no way to print, an empty stdout says nothing about its output.
    pub has_stdout: bool,
    pub stubbed_imports: Vec<String>,
    pub pace_ns: Option<u64>,
    pub queued_ns: Option<u64>,
    pub trace: Trace,
    pub counts: Option<Counts>,
}

#[derive(Serialize, Deserialize)]
pub struct Failure {
    /// Completes "the workload …".
    pub cause: String,
    pub stack: Vec<GuestFrame>,
}

/// The samplers that can stop the guest raise this at the time limit.
#[derive(Debug)]
pub struct TimedOut;

impl std::fmt::Display for TimedOut {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("timed out")
    }
}

impl std::error::Error for TimedOut {}

pub fn serve(plan: &Path, report_path: &Path) -> Result<()> {
    let plan: GuestPlan = read_json(plan)?;
    let (timeout, stops_itself) = (plan.timeout, plan.mode.checks_epochs());
    let (sender, receiver) = std::sync::mpsc::channel();
    // A thread of our own has a stack of known size, whatever the user's ulimit.
    let thread =
        std::thread::Builder::new().name("guest".to_owned()).stack_size(THREAD_STACK_BYTES);
    thread.spawn(move || drop(sender.send(run(plan))))?;

    let report = match receiver.recv_timeout(if stops_itself { Duration::MAX } else { timeout }) {
        Ok(report) => report?,
        Err(std::sync::mpsc::RecvTimeoutError::Timeout) => {
            let last_seen = timer::take_trace().and_then(|mut trace| {
                Some(trace.stacks.swap_remove_index(trace.ticks.last()?.1)?.frames)
            });
            let failure =
                Failure { cause: timed_out(timeout), stack: last_seen.unwrap_or_default() };
            GuestReport { failure: Some(failure), ..GuestReport::default() }
        }
        Err(_) => return Err(anyhow!("the thread that ran the module died")),
    };
    write_json(report_path, &report)
}

fn run(mut plan: GuestPlan) -> Result<GuestReport> {
    // SAFETY: our parent compiled this file, with this same executable, into a private folder.
    let module = unsafe { Module::deserialize_file(&engine(plan.mode)?, &plan.compiled) }?;
    let entry = plan.invocation.entry(&module)?;
    let mut guest = Guest::new(&module, plan.mode, &plan.invocation, plan.counting.take())?;
    guest.hold_before(plan.hold_before_span);

    let interval = Duration::from_secs(1) / plan.hz;
    let result = guest.instantiate(&module, &entry).and_then(|call: Call| match plan.mode {
        Mode::Sampled(Sampler::Timer) => timer::sample(call, &module, interval),
        Mode::Sampled(Sampler::Epoch) => epoch::sample(call, interval, plan.timeout),
        Mode::Sampled(Sampler::Fuel) => fuel::sample(call, fuel::interval(plan.hz), plan.timeout),
        _ => call.run(),
    });

    let results = result.as_deref().unwrap_or_default();
    let (status, results) = match (entry.returns_status, results) {
        (true, [Val::I32(status)]) => (*status, &[][..]),
        _ => (0, results),
    };
    let mut report = guest.finish(results).context("cannot report on the run")?;
    let exited = |status, stack| match status {
        0 if report.outcome.unfinished => Some(Failure { cause: EXITED_EARLY.to_owned(), stack }),
        0 => None,
        _ => Some(Failure { cause: format!("failed with exit code {status}"), stack }),
    };
    report.failure = match &result {
        Ok(_) => exited(status, Vec::new()),
        Err(error) => {
            let backtrace = error.downcast_ref::<WasmBacktrace>().map(GuestStack::from_backtrace);
            let stack = backtrace.unwrap_or_default().frames;
            match error.downcast_ref::<I32Exit>() {
                Some(exit) => exited(exit.0, stack),
                None => Some(Failure { cause: cause(error, &report.outcome, plan.timeout), stack }),
            }
        }
    };
    Ok(report)
}

fn cause(error: &wasmtime::Error, outcome: &Outcome, timeout: Duration) -> String {
    if error.is::<TimedOut>() {
        timed_out(timeout)
    } else if let Some(import) = error.downcast_ref::<UnknownImportError>() {
        let name = format!("{}.{}", import.module(), import.name());
        let remedy = match name.contains("wbindgen") || name.contains("wbg") {
            true => {
                "It is wasm-bindgen's, and needs JavaScript: keep that call out of the workload"
            }
            false => "Keep it out of the workload",
        };
        format!(
            "needs the import {name}, which twinprof does not provide. {remedy}, or pass \
             --stub-imports to make it return zeros"
        )
    } else {
        match (error.downcast_ref::<Trap>(), &outcome.message) {
            (Some(Trap::UnreachableCodeReached), Some(_)) => "panicked".to_owned(),
            (Some(trap @ Trap::UnreachableCodeReached), None) => {
                format!(
                    "stopped at a {trap}. A Rust panic ends so; the shim would show its message"
                )
            }
            (Some(trap), _) => format!("stopped at a {trap}"),
            (None, _) if error.root_cause().to_string().contains("GC heap out of memory") => {
                "filled its GC heap; if it needs more, raise --max-memory".to_owned()
            }
            (None, _) => format!("failed: {}", error.root_cause()),
        }
    }
}
