//! Instantiates a module or a component, and measures the one call that is its run.

use std::io::Write;

use anyhow::Result;
use twinprof_measure::capture::calibration;
use twinprof_measure::capture::following::MemoryGauge;
use twinprof_measure::capture::protocol::{Hold, Transcript};
use twinprof_measure::capture::timeline::Reading;
use twinprof_measure::instrument::{Counters, CountingPlan};
use twinprof_measure::project::invocation::Invocation;
use twinprof_model::system::digest::Hasher;
use twinprof_platform::{Os, System};
use wasmtime::{Func, Instance, Module, Store, Val, format_err};

use super::printer::Printer;
use super::state::{CountersMemory, Host, MemoryLimit, reading};
use super::{counting, imports, wasi};
use crate::engine::{Compiled, FUEL_TANK, Mode};
use crate::entry::Entry;
use crate::trace::Trace;
use crate::wire::GuestReport;

pub struct Guest {
    pub store: Store<Host>,
    has_stdout: bool,
    has_fixed_clocks: bool,
    stubbed_imports: Vec<String>,
}

/// The call of a module's export that is the run, ready to be made.
pub struct Call<'a> {
    pub store: &'a mut Store<Host>,
    pub instance: Instance,
    pub entry: &'a Entry,
}

impl Guest {
    pub fn new(
        compiled: &Compiled,
        mode: Mode,
        invocation: &Invocation,
        counting: Option<CountingPlan>,
    ) -> Result<Self> {
        let (has_stdout, counters_memory, inbox) = match compiled {
            Compiled::Module(module) => (imports::can_print(module), CountersMemory::Unknown, None),
            Compiled::Component(_, memories) => {
                (true, CountersMemory::OfComponent(memories.clone()), Some(Vec::new()))
            }
        };
        let host = Host {
            wasi: wasi::context(invocation, mode.fixed_seed(), inbox.is_some())?,
            printer: Printer::new(),
            counters_memory,
            inbox,
            imported_memory: None,
            trace: Trace::default(),
            counters: counting.map(Counters::new),
            transcript: Transcript::new(Reading::default(), None),
            sync_span: None,
            end: Reading::default(),
            limit: MemoryLimit {
                bytes: invocation.max_memory_bytes,
                gauge: MemoryGauge::if_wanted(),
            },
            size_factor: invocation.size_factor,
        };
        let mut store = Store::new(compiled.engine(), host);
        store.limiter(|host| host);
        // Nothing is sampled until the sampler sets a nearer deadline.
        store.set_epoch_deadline(u64::from(u32::MAX));
        if mode.burns_fuel() {
            store.set_fuel(FUEL_TANK)?;
        }
        let has_fixed_clocks = mode.fixed_seed().is_some();
        Ok(Self { store, has_stdout, has_fixed_clocks, stubbed_imports: Vec::new() })
    }

    /// Makes the process stop itself before this span of its timeline.
    pub fn stop_before(&mut self, span: Option<usize>) {
        self.store.data_mut().sync_span = span;
    }

    /// Instantiates the module. None of this is measured, not even the module's start function.
    pub fn instantiate<'a>(
        &'a mut self,
        module: &Module,
        invocation: &Invocation,
        entry: &'a Entry,
    ) -> Result<wasmtime::Result<Call<'a>>> {
        let store = &mut self.store;
        let (linker, stubbed) = imports::linker(store, module, invocation, self.has_fixed_clocks)?;
        self.stubbed_imports = stubbed;
        Ok(linker
            .instantiate(&mut *store, module)
            .and_then(|instance| Call::new(store, instance, entry)))
    }

    /// Builds the run's report. `results` count as the output of a module that gave no other.
    pub fn finish(self, results: &[Val]) -> Result<GuestReport> {
        let mut host = self.store.into_data();
        host.printer.flush()?;
        let (timeline, mut outcome) = host.transcript.finish(host.end);
        if !results.is_empty() && !self.has_stdout && outcome.output.is_none() {
            let mut hasher = Hasher::new();
            results.iter().try_for_each(|value| hasher.write_all(&value_bytes(value)))?;
            outcome.output = Some(hasher.into());
        }
        let counts =
            host.counters.map(|counters| counters.finish(outcome.usual_size)).transpose()?;
        Ok(GuestReport {
            failure: None,
            timeline,
            outcome,
            has_stdout: self.has_stdout,
            stubbed_imports: self.stubbed_imports,
            calibration: Some(calibration::here()),
            queued_ns: Os::this_thread().map(|thread| thread.queued_ns),
            trace: host.trace,
            counts,
        })
    }
}

impl<'a> Call<'a> {
    fn new(
        store: &'a mut Store<Host>,
        instance: Instance,
        entry: &'a Entry,
    ) -> wasmtime::Result<Self> {
        if entry.export != "_initialize"
            && let Ok(initialize) = instance.get_typed_func::<(), ()>(&mut *store, "_initialize")
        {
            counting::enter_from_host(store, instance)?;
            initialize.call(&mut *store, ())?;
        }
        counting::enter_from_host(store, instance)?;
        Ok(Call { store, instance, entry })
    }

    pub fn run(self) -> wasmtime::Result<Vec<Val>> {
        self.run_with(|store, function, parameters, results| {
            function.call(store, parameters, results)
        })
    }

    /// Measures `call`, which calls the function in whatever way its sampler needs.
    pub fn run_with(
        self,
        call: impl FnOnce(&mut Store<Host>, Func, &[Val], &mut [Val]) -> wasmtime::Result<()>,
    ) -> wasmtime::Result<Vec<Val>> {
        let Self { store, instance, entry } = self;
        let function = instance.get_func(&mut *store, &entry.export);
        let function = function.ok_or_else(|| format_err!("{} is not exported", entry.export))?;
        let mut results = vec![Val::I32(0); entry.results];
        measure(store, |store| call(store, function, &entry.parameters, &mut results))?;
        Ok(results)
    }
}

/// Measures `work` as the run, with the counters and the timeline started afresh.
pub fn measure(
    store: &mut Store<Host>,
    work: impl FnOnce(&mut Store<Host>) -> wasmtime::Result<()>,
) -> wasmtime::Result<()> {
    store.data_mut().restart_counting();
    let process = rustix::process::getpid();
    let hold = store.data().sync_span.map(|before_span| Hold { before_span, process });
    store.data_mut().transcript = Transcript::new(reading(&*store), hold);
    store.data_mut().transcript.hold_if_due();
    let result = work(store);
    store.data_mut().end = reading(&*store);
    store.data_mut().settle_counts();
    result
}

fn value_bytes(value: &Val) -> Vec<u8> {
    match *value {
        Val::I32(number) => number.to_le_bytes().into(),
        Val::I64(number) => number.to_le_bytes().into(),
        Val::F32(bits) => bits.to_le_bytes().into(),
        Val::F64(bits) => bits.to_le_bytes().into(),
        Val::V128(vector) => vector.as_u128().to_le_bytes().into(),
        // A reference is an address, which says nothing about the output.
        _ => Vec::new(),
    }
}
