//! Instantiates a module, and measures the one call that is its run.

use std::io::Write;

use anyhow::Result;
use wasmtime::{Func, Instance, Linker, Module, Store, Val, format_err};

use super::printer::Printer;
use super::state::{Host, MemoryLimit, reading};
use super::{counting, imports, wasi};
use crate::backends::wasmtime::engine::{FUEL_TANK, Mode};
use crate::backends::wasmtime::entry::Entry;
use crate::backends::wasmtime::trace::Trace;
use crate::backends::wasmtime::wire::GuestReport;
use crate::capture::calibration;
use crate::capture::protocol::{Hold, Transcript};
use crate::capture::timeline::Reading;
use crate::instrument::{Counters, CountingPlan};
use crate::profile::Sampler;
use crate::project::invocation::Invocation;
use crate::system::digest::Hasher;
use crate::system::proc;

pub struct Guest {
    store: Store<Host>,
    linker: Linker<Host>,
    has_stdout: bool,
    stubbed_imports: Vec<String>,
}

/// The call that is the run, ready to be made.
pub struct Call<'a> {
    pub store: &'a mut Store<Host>,
    pub instance: Instance,
    pub entry: &'a Entry,
}

impl Guest {
    pub fn new(
        module: &Module,
        mode: Mode,
        invocation: &Invocation,
        counting: Option<CountingPlan>,
    ) -> Result<Self> {
        let host = Host {
            wasi: wasi::context(invocation, mode.fixed_seed())?,
            printer: Printer::new(),
            counters_memory: None,
            imported_memory: None,
            trace: Trace::default(),
            counters: counting.map(Counters::new),
            transcript: Transcript::new(Reading::default(), None),
            sync_span: None,
            end: Reading::default(),
            limit: MemoryLimit(invocation.max_memory_bytes),
        };
        let mut store = Store::new(module.engine(), host);
        store.limiter(|host| &mut host.limit);
        // Nothing is sampled until the sampler sets a nearer deadline.
        store.set_epoch_deadline(u64::from(u32::MAX));
        if mode == Mode::Sampled(Sampler::Fuel) {
            store.set_fuel(FUEL_TANK)?;
        }

        let (linker, stubbed_imports) =
            imports::linker(&mut store, module, invocation, mode.fixed_seed().is_some())?;
        Ok(Self { store, linker, has_stdout: imports::can_print(module), stubbed_imports })
    }

    /// Makes the process stop itself before this span of its timeline.
    pub fn stop_before(&mut self, span: Option<usize>) {
        self.store.data_mut().sync_span = span;
    }

    /// None of this is measured, the module's start function included.
    pub fn instantiate<'a>(
        &'a mut self,
        module: &Module,
        entry: &'a Entry,
    ) -> wasmtime::Result<Call<'a>> {
        let store = &mut self.store;
        let instance = self.linker.instantiate(&mut *store, module)?;
        if entry.export != "_initialize"
            && let Ok(initialize) = instance.get_typed_func::<(), ()>(&mut *store, "_initialize")
        {
            counting::enter_from_host(store, instance)?;
            initialize.call(&mut *store, ())?;
        }
        counting::enter_from_host(store, instance)?;
        Ok(Call { store, instance, entry })
    }

    /// `results` is the output of a module that gave no other.
    pub fn finish(self, results: &[Val]) -> Result<GuestReport> {
        let mut host = self.store.into_data();
        host.printer.flush()?;
        let (timeline, mut outcome) = host.transcript.finish(host.end);
        if !results.is_empty() && !self.has_stdout && outcome.output.is_none() {
            let mut hasher = Hasher::new();
            results.iter().try_for_each(|value| hasher.write_all(&value_bytes(value)))?;
            outcome.output = Some(hasher.into());
        }
        Ok(GuestReport {
            failure: None,
            timeline,
            outcome,
            has_stdout: self.has_stdout,
            stubbed_imports: self.stubbed_imports,
            calibration_ns: Some(calibration::here()),
            queued_ns: proc::this_thread().map(|thread| thread.queued_ns),
            trace: host.trace,
            counts: host.counters.map(Counters::finish).transpose()?,
        })
    }
}

impl Call<'_> {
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
        counting::restart(&mut *store);
        let process = rustix::process::getpid();
        let hold = store.data().sync_span.map(|before_span| Hold { before_span, process });
        store.data_mut().transcript = Transcript::new(reading(&*store), hold);
        store.data_mut().transcript.hold_if_due();
        let result = call(store, function, &entry.parameters, &mut results);
        store.data_mut().end = reading(&*store);
        counting::settle(&mut *store);
        result.map(|()| results)
    }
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
