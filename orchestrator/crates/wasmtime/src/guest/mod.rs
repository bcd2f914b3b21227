//! The guest process: runs a compiled module or component once, and reports what happened.

pub(super) mod component;
mod counting;
mod epoch;
mod fuel;
mod imports;
pub(super) mod instance;
mod limiter;
mod printer;
mod records;
mod state;
mod timer;
mod wasi;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use instance::{Call, Guest, measure};
use state::{Host, TimedOut};
use twinprof_measure::backends::wasm_entry;
use twinprof_measure::capture::launcher::{EXITED_EARLY, timed_out};
use twinprof_measure::capture::protocol::Outcome;
use twinprof_model::profile::Sampler;
use twinprof_model::system::exchange::{read_json, write_json};
use wasmtime::{Store, Trap, UnknownImportError, Val, WasmBacktrace};
use wasmtime_wasi::I32Exit;

use super::engine::{Compiled, Mode, THREAD_STACK_BYTES, fuel_interval, load};
use super::entry::Entry;
use super::trace::GuestStack;
use super::wire::{Failure, GuestPlan, GuestReport};

pub fn serve(compiled: PathBuf, plan: &Path, report_path: &Path) -> Result<()> {
    let plan: GuestPlan = read_json(plan)?;
    let (timeout, stops_itself) = (plan.timeout, plan.mode.checks_epochs());
    let (sender, receiver) = std::sync::mpsc::channel();
    // A thread of our own has a stack of known size, whatever the user's ulimit.
    let thread =
        std::thread::Builder::new().name("guest".to_owned()).stack_size(THREAD_STACK_BYTES);
    thread.spawn(move || drop(sender.send(run(&compiled, plan))))?;

    let report = match receiver.recv_timeout(if stops_itself { Duration::MAX } else { timeout }) {
        Ok(report) => report?,
        Err(std::sync::mpsc::RecvTimeoutError::Timeout) => {
            let last_seen = timer::take_trace().and_then(|mut trace| {
                Some(trace.stacks.swap_remove_index(trace.ticks.last()?.1)?.frames)
            });
            let failure = Failure {
                cause: timed_out(timeout),
                has_timed_out: true,
                stack: last_seen.unwrap_or_default(),
            };
            GuestReport { failure: Some(failure), ..GuestReport::default() }
        }
        Err(_) => return Err(anyhow!("the thread that ran the module died")),
    };
    write_json(report_path, &report)
}

fn run(compiled: &Path, mut plan: GuestPlan) -> Result<GuestReport> {
    let compiled = load(compiled, plan.mode)?;
    let mut guest = Guest::new(&compiled, plan.mode, &plan.invocation, plan.counting.take())?;
    guest.stop_before(plan.sync_span);

    let (returns_status, result) = match &compiled {
        Compiled::Module(module) => {
            let entry = Entry::of(&plan.invocation, module)?;
            let run = |call: Call| {
                if plan.mode == Mode::Sampled(Sampler::Fuel) {
                    return fuel::sample(call, fuel_interval(plan.hz), plan.timeout);
                }
                let Call { store, instance, entry } = call;
                sample(store, &compiled, &plan, |store| Call { store, instance, entry }.run())
            };
            (
                entry.returns_status,
                guest.instantiate(module, &plan.invocation, &entry)?.and_then(run),
            )
        }
        Compiled::Component(component, _) => {
            let store = &mut guest.store;
            let result = component::instantiate(store, component).and_then(|command| {
                let run = |store: &mut Store<Host>| component::run(store, &command);
                sample(store, &compiled, &plan, |store| measure(store, run))
            });
            (false, result.map(|()| Vec::new()))
        }
    };

    let results = result.as_deref().unwrap_or_default();
    let (status, results) = match (returns_status, results) {
        (true, [Val::I32(status)]) => (*status, &[][..]),
        _ => (0, results),
    };
    let mut report = guest.finish(results).context("cannot report on the run")?;
    let exited = |status, stack| match status {
        0 if report.outcome.unfinished => {
            Some(Failure { cause: EXITED_EARLY.to_owned(), has_timed_out: false, stack })
        }
        0 => None,
        _ => Some(Failure {
            cause: format!("failed with exit code {status}"),
            has_timed_out: false,
            stack,
        }),
    };
    report.failure = match &result {
        Ok(_) => exited(status, Vec::new()),
        Err(error) => {
            let backtrace = error.downcast_ref::<WasmBacktrace>().map(GuestStack::from_backtrace);
            let stack = backtrace.unwrap_or_default().frames;
            match error.downcast_ref::<I32Exit>() {
                Some(exit) => exited(exit.0, stack),
                None => Some(Failure {
                    cause: cause(error, &report.outcome, plan.timeout),
                    has_timed_out: error.is::<TimedOut>(),
                    stack,
                }),
            }
        }
    };
    Ok(report)
}

fn sample<T>(
    store: &mut Store<Host>,
    compiled: &Compiled,
    plan: &GuestPlan,
    work: impl FnOnce(&mut Store<Host>) -> wasmtime::Result<T>,
) -> wasmtime::Result<T> {
    let interval = Duration::from_secs(1) / plan.hz;
    match plan.mode {
        Mode::Sampled(Sampler::Timer) => {
            let result = timer::sample(compiled, interval, || work(store))?;
            store.data_mut().trace = timer::take_trace().unwrap_or_default();
            result
        }
        Mode::Sampled(Sampler::Epoch) => {
            let _ticking = epoch::start(store, interval, plan.timeout);
            work(store)
        }
        _ => work(store),
    }
}

fn cause(error: &wasmtime::Error, outcome: &Outcome, timeout: Duration) -> String {
    if error.is::<TimedOut>() {
        timed_out(timeout)
    } else if let Some(import) = error.downcast_ref::<UnknownImportError>() {
        let name = format!("{}.{}", import.module(), import.name());
        if import.name().starts_with("pthread_") {
            return wasm_entry::STARTS_A_THREAD.to_owned();
        }
        let remedy = if name.contains("wbindgen") || name.contains("wbg") {
            "It is wasm-bindgen's, and needs JavaScript: measure the package with `twinprof record both \
             --script FILE.mjs`, keep that call out of the workload"
        } else {
            "Keep it out of the workload"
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
            (None, _) if error.is::<wasmtime::GcHeapOutOfMemory<()>>() => {
                "filled its GC heap; if it needs more, raise --max-memory".to_owned()
            }
            (None, _) => format!("failed: {}", error.root_cause()),
        }
    }
}
