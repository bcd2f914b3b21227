//! What the host keeps about a running module.

use wasmtime::{AsContext, Caller, Extern, Memory, ResourceLimiter, SharedMemory, format_err};

use super::printer::Printer;
use crate::backends::wasmtime::engine::FUEL_TANK;
use crate::backends::wasmtime::trace::Trace;
use crate::capture::protocol::Transcript;
use crate::capture::timeline::Reading;
use crate::instrument::{self, Counters};

pub struct Host {
    pub wasi: wasmtime_wasi::p1::WasiP1Ctx,
    pub printer: Printer,
    pub trace: Trace,
    pub counters: Option<Counters>,
    pub counters_memory: Option<Memory>,
    /// The first memory that the module imports, which it need not export.
    pub imported_memory: Option<Extern>,
    pub transcript: Transcript,
    pub sync_span: Option<usize>,
    pub end: Reading,
    pub limit: MemoryLimit,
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

pub fn reading(store: impl AsContext<Data = Host>) -> Reading {
    let fuel = store.as_context().get_fuel().map_or(0, |left| FUEL_TANK - left);
    Reading { fuel, ..Reading::of_this_thread() }
}

pub fn guest_bytes(
    caller: &mut Caller<Host>,
    address: u32,
    length: u32,
) -> wasmtime::Result<Vec<u8>> {
    let range = address as usize..address as usize + length as usize;
    let bytes = match caller.get_export("memory").or(caller.data().imported_memory.clone()) {
        Some(Extern::Memory(memory)) => memory.data(&*caller).get(range).map(<[u8]>::to_vec),
        Some(Extern::SharedMemory(memory)) => shared_bytes(&memory, range),
        _ => None,
    };
    bytes.ok_or_else(|| format_err!("the shim's record is not in `memory`"))
}

fn shared_bytes(memory: &SharedMemory, range: std::ops::Range<usize>) -> Option<Vec<u8>> {
    // SAFETY: the module has no way to start a thread, and its only one is waiting for this call.
    Some(memory.data().get(range)?.iter().map(|byte| unsafe { *byte.get() }).collect())
}

/// The bytes that any one memory or table may grow to.
pub struct MemoryLimit(pub u64);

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
        if desired.saturating_mul(unit) as u64 > self.0 {
            return Err(format_err!(
                "its memory grew past the limit of {} MiB; if it needs more, raise --max-memory",
                self.0 >> 20
            ));
        }
        Ok(true)
    }
}

impl ResourceLimiter for MemoryLimit {
    fn memory_growing(
        &mut self,
        _: usize,
        desired: usize,
        max: Option<usize>,
    ) -> wasmtime::Result<bool> {
        let is_counters = desired == instrument::MEMORY_BYTES && max == Some(desired);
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
