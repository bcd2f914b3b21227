//! What a module finds around it: the shim's import, WASI and a memory limit.

use std::io::Write;

use anyhow::Result;
use wasmtime::{
    AsContext, AsContextMut, Caller, Extern, Func, Instance, Linker, Module, ResourceLimiter,
    Store, Val, format_err,
};

use super::engine::Mode;
use super::exact::{self, Counters, CountingPlan};
use super::fuel;
use super::guest::GuestReport;
use super::program::{Entry, Invocation};
use super::trace::Trace;
use super::wasi::{self, Wasi};
use crate::capture::protocol::{self, Hold, Transcript};
use crate::capture::timeline::Reading;
use crate::capture::{launcher, pace};
use crate::profile::Sampler;
use crate::system::digest::Hasher;

pub struct Host {
    pub wasi: Wasi,
    pub trace: Trace,
    pub counters: Option<Counters>,
    transcript: Transcript,
    hold_before_span: Option<usize>,
    end: Reading,
    limit: MemoryLimit,
}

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
            wasi: Wasi::new(invocation, mode.is_repeatable())?,
            trace: Trace::default(),
            counters: counting.map(Counters::new),
            transcript: Transcript::new(Reading::default(), None),
            hold_before_span: None,
            end: Reading::default(),
            limit: MemoryLimit(invocation.max_memory_bytes),
        };
        let mut store = Store::new(module.engine(), host);
        store.limiter(|host| &mut host.limit);
        // Nothing is sampled until the sampler sets a nearer deadline.
        store.set_epoch_deadline(u64::from(u32::MAX));
        if mode == Mode::Sampled(Sampler::Fuel) {
            store.set_fuel(fuel::TANK)?;
        }

        let mut linker = Linker::new(module.engine());
        linker.func_wrap(protocol::IMPORT.0, protocol::IMPORT.1, receive_record)?;
        wasi::link(&mut linker)?;
        exact::link(&mut linker)?;
        let mut stubbed_imports = Vec::new();
        if invocation.stub_imports {
            let unknown =
                module.imports().filter(|i| linker.get_by_import(&mut store, i).is_none());
            stubbed_imports.extend(unknown.map(|i| format!("{}.{}", i.module(), i.name())));
            linker.define_unknown_imports_as_default_values(&mut store, module)?;
        } else {
            // Dependencies bring imports that are never called, and those must not block.
            linker.define_unknown_imports_as_traps(module)?;
        }
        Ok(Self { store, linker, has_stdout: wasi::can_print(module), stubbed_imports })
    }

    /// Makes the process stop itself before this span of its timeline.
    pub fn hold_before(&mut self, span: Option<usize>) {
        self.store.data_mut().hold_before_span = span;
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
            exact::enter_from_host(store, instance)?;
            initialize.call(&mut *store, ())?;
        }
        exact::enter_from_host(store, instance)?;
        Ok(Call { store, instance, entry })
    }

    /// `results` is the output of a module that gave no other.
    pub fn finish(self, results: &[Val]) -> Result<GuestReport> {
        let mut host = self.store.into_data();
        host.wasi.flush()?;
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
            pace_ns: Some(pace::here()),
            queued_ns: launcher::queued_ns("thread-self"),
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
        exact::restart(&mut *store);
        let process = rustix::process::getpid();
        let hold = store.data().hold_before_span.map(|before_span| Hold { before_span, process });
        store.data_mut().transcript = Transcript::new(reading(&*store), hold);
        store.data_mut().transcript.hold_if_due();
        let result = call(store, function, &entry.parameters, &mut results);
        store.data_mut().end = reading(&*store);
        let stretch = store.data().transcript.timeline.measuring();
        exact::settle(&mut *store, stretch);
        result.map(|()| results)
    }
}

pub fn reading(store: impl AsContext<Data = Host>) -> Reading {
    let fuel = store.as_context().get_fuel().map_or(0, |left| fuel::TANK - left);
    Reading { fuel, ..Reading::of_this_thread() }
}

pub fn guest_bytes(
    caller: &mut Caller<Host>,
    address: u32,
    length: u32,
) -> wasmtime::Result<Vec<u8>> {
    let memory = caller.get_export("memory").and_then(Extern::into_memory);
    let data = memory.map_or(&[][..], |memory| memory.data(&*caller));
    let bytes = data.get(address as usize..address as usize + length as usize);
    bytes.map(<[u8]>::to_vec).ok_or_else(|| format_err!("the shim's record is not in `memory`"))
}

pub fn receive_record(
    mut caller: Caller<Host>,
    kind: u32,
    address: u32,
    length: u32,
) -> wasmtime::Result<()> {
    let payload = guest_bytes(&mut caller, address, length)?;
    let stretch = caller.data().transcript.timeline.measuring();
    match kind {
        protocol::BEGIN => exact::restart(caller.as_context_mut()),
        _ => exact::settle(caller.as_context_mut(), stretch),
    }
    let at = reading(&caller);
    caller.data_mut().transcript.receive(kind, &payload, at);
    Ok(())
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

/// The bytes that any one memory or table may grow to.
struct MemoryLimit(u64);

impl MemoryLimit {
    fn allows(
        &self,
        desired: usize,
        maximum: Option<usize>,
        unit: usize,
    ) -> wasmtime::Result<bool> {
        // Past its own maximum a module expects the growth to fail, and carries on.
        if maximum.is_some_and(|maximum| desired > maximum) {
            return Ok(false);
        }
        match desired.saturating_mul(unit) as u64 <= self.0 {
            true => Ok(true),
            false => Err(format_err!(
                "its memory grew past the limit of {} MiB; if it needs more, raise --max-memory",
                self.0 >> 20
            )),
        }
    }
}

impl ResourceLimiter for MemoryLimit {
    fn memory_growing(
        &mut self,
        _: usize,
        desired: usize,
        max: Option<usize>,
    ) -> wasmtime::Result<bool> {
        let is_counters = desired == exact::MEMORY_BYTES && max == Some(desired);
        if is_counters { Ok(true) } else { self.allows(desired, max, 1) }
    }

    fn table_growing(
        &mut self,
        _: usize,
        desired: usize,
        max: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.allows(desired, max, size_of::<usize>())
    }
}
