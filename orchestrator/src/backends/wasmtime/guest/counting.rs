//! Gives the instrumenter's counters the guest's memory.

use anyhow::Result;
use wasmtime::{AsContextMut, Caller, Instance, Linker, Store, Val, format_err};

use super::state::Host;
use crate::instrument::{Counters, FIND_IMPORT, MEMORY_EXPORT, ROOT_SLOT, SLOT_EXPORT};

pub fn link(linker: &mut Linker<Host>) -> Result<()> {
    let find = |mut caller: Caller<Host>, tag: u32, slot: u32| {
        // The module's start function runs before the host has seen its exports.
        let known = caller.data().counters_memory;
        let memory = known.or_else(|| caller.get_export(MEMORY_EXPORT)?.into_memory());
        let not_counting = || format_err!("this import is twinprof's own");
        let (data, host) = memory.ok_or_else(not_counting)?.data_and_store_mut(&mut caller);
        let node = host.counters.as_mut().ok_or_else(not_counting)?.find(tag, slot);
        data[node as usize..][..4].copy_from_slice(&tag.to_le_bytes());
        Ok(node)
    };
    linker.func_wrap(FIND_IMPORT.0, FIND_IMPORT.1, find)?;
    Ok(())
}

/// Must precede each call into a counting module, or that call would seem to come from the last.
pub fn enter_from_host(store: &mut Store<Host>, instance: Instance) -> wasmtime::Result<()> {
    store.data_mut().counters_memory = instance.get_memory(&mut *store, MEMORY_EXPORT);
    let slot = instance.get_global(&mut *store, SLOT_EXPORT);
    slot.map_or(Ok(()), |slot| slot.set(store, Val::I32(ROOT_SLOT as i32)))
}

/// Forgets all that was counted so far.
pub fn restart(store: impl AsContextMut<Data = Host>) {
    with_counters(store, Counters::restart);
}

/// Credits what was counted since the last boundary to the interval that now ends.
pub fn settle(store: impl AsContextMut<Data = Host>) {
    let phase = store.as_context().data().transcript.timeline.measuring();
    with_counters(store, |counters, nodes| counters.settle(nodes, phase));
}

fn with_counters(
    mut store: impl AsContextMut<Data = Host>,
    step: impl FnOnce(&mut Counters, &[u8]),
) {
    let store = store.as_context_mut();
    let Some(memory) = store.data().counters_memory else { return };
    if let (data, Host { counters: Some(counters), .. }) = memory.data_and_store_mut(store) {
        let nodes = &data[counters.nodes()];
        step(counters, nodes);
    }
}
