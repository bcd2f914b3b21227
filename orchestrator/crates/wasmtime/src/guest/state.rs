//! What the host keeps about a running module.

use twinprof_measure::capture::following::MemoryGauge;
use twinprof_measure::capture::protocol::Transcript;
use twinprof_measure::capture::timeline::Reading;
use twinprof_measure::instrument::Counters;
use wasmtime::{AsContext, Caller, Extern, SharedMemory, format_err};

use super::printer::Printer;
use crate::counted_memory::CountedMemories;
use crate::engine::FUEL_TANK;
use crate::trace::Trace;

pub struct Host {
    pub wasi: wasmtime_wasi::p1::WasiP1Ctx,
    pub printer: Printer,
    pub trace: Trace,
    pub counters: Option<Counters>,
    pub counters_memory: CountersMemory,
    /// The payload of the record that a component is sending. A core module has `None`.
    pub inbox: Option<Vec<u8>>,
    /// The first memory that the module imports, which it need not export.
    pub imported_memory: Option<Extern>,
    pub transcript: Transcript,
    pub sync_span: Option<usize>,
    pub end: Reading,
    pub limit: MemoryLimit,
    pub size_factor: f64,
}

/// Where the counters' memory is. It never moves, and outlives the run.
pub enum CountersMemory {
    Unknown,
    /// The address of the memory that a core module exports.
    OfModule(usize),
    OfComponent(CountedMemories),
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
    Reading { fuel: fuel_used(store), ..Reading::of_this_thread() }
}

pub fn fuel_used(store: impl AsContext) -> u64 {
    store.as_context().get_fuel().map_or(0, |left| FUEL_TANK - left)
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

pub fn write_to_guest(
    caller: &mut Caller<Host>,
    address: u32,
    bytes: &[u8],
) -> wasmtime::Result<()> {
    match caller.get_export("memory").or(caller.data().imported_memory.clone()) {
        Some(Extern::Memory(memory)) => memory.write(caller, address as usize, bytes)?,
        Some(Extern::SharedMemory(memory)) => {
            for (cell, byte) in memory.data().iter().skip(address as usize).zip(bytes) {
                // SAFETY: as in `shared_bytes`.
                unsafe { *cell.get() = *byte };
            }
        }
        _ => {}
    }
    Ok(())
}

fn shared_bytes(memory: &SharedMemory, range: std::ops::Range<usize>) -> Option<Vec<u8>> {
    // SAFETY: the module has no way to start a thread, and its only one is waiting for this call.
    Some(memory.data().get(range)?.iter().map(|byte| unsafe { *byte.get() }).collect())
}

pub struct MemoryLimit {
    /// What any one memory or table may grow to.
    pub bytes: u64,
    pub gauge: Option<MemoryGauge>,
}
