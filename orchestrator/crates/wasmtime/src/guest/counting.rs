//! Gives the instrumenter's counters the guest's memory.

use anyhow::Result;
use twinprof_measure::instrument::{
    Counters, FIND_IMPORT, LOG_IS_FULL, MAILBOX, MEMORY_BYTES, MEMORY_EXPORT, ROOT_SLOT,
    SLOT_EXPORT, take_heap_events,
};
use wasmtime::{Caller, Instance, Linker, Store, Val, format_err};

use super::state::{CountersMemory, Host};

pub fn link(linker: &mut Linker<Host>) -> Result<()> {
    let find = |mut caller: Caller<Host>, tag: u32, slot: u32| {
        // The module's start function runs before the host has seen its exports.
        if let CountersMemory::Unknown = caller.data().counters_memory
            && let Some(memory) =
                caller.get_export(MEMORY_EXPORT).and_then(|export| export.into_memory())
            && memory.data_size(&caller) == MEMORY_BYTES
        {
            let address = memory.data_ptr(&caller).expose_provenance();
            caller.data_mut().counters_memory = CountersMemory::OfModule(address);
        }
        caller
            .data_mut()
            .find(tag, slot)
            .ok_or_else(|| format_err!("this import is twinprof's own"))
    };
    linker.func_wrap(FIND_IMPORT.0, FIND_IMPORT.1, find)?;
    Ok(())
}

/// Resets the call slot to the root's. This must precede each call into a counting module, or that
/// call would seem to come from the previous call site.
pub fn enter_from_host(store: &mut Store<Host>, instance: Instance) -> wasmtime::Result<()> {
    let slot = instance.get_global(&mut *store, SLOT_EXPORT);
    slot.map_or(Ok(()), |slot| slot.set(store, Val::I32(ROOT_SLOT as i32)))
}

impl Host {
    /// Forgets all that was counted so far.
    pub fn restart_counting(&mut self) {
        self.with_counters(|counters, memory| counters.restart(&memory[counters.nodes()]));
    }

    /// Credits what was counted since the last boundary to the interval that now ends.
    pub fn settle_counts(&mut self) {
        let phase = self.transcript.timeline.measuring();
        self.with_counters(|counters, memory| counters.settle(&memory[counters.nodes()], phase));
    }

    /// Answers a component's `find`, whose arguments and result are in the mailbox.
    pub fn answer_mailbox(&mut self) -> Option<()> {
        let [tag, slot] = *self.counters()?.1[MAILBOX as usize..].as_chunks().0.first_chunk()?;
        let node = self.find(u32::from_le_bytes(tag), u32::from_le_bytes(slot))?;
        self.counters()?.1[MAILBOX as usize..][..4].copy_from_slice(&node.to_le_bytes());
        Some(())
    }

    fn find(&mut self, tag: u32, slot: u32) -> Option<u32> {
        if tag == LOG_IS_FULL {
            return self.with_counters(|_, _| 0);
        }
        Some(self.counters()?.0.find(tag, slot))
    }

    /// Empties the heap's log, and then calls `step` with the counters and their memory.
    fn with_counters<T>(&mut self, step: impl FnOnce(&mut Counters, &[u8]) -> T) -> Option<T> {
        let phase = self.transcript.timeline.measuring();
        let (counters, memory) = self.counters()?;
        counters.heap.add_events(take_heap_events(memory), &phase);
        Some(step(counters, memory))
    }

    fn counters(&mut self) -> Option<(&mut Counters, &mut [u8])> {
        let start = match &self.counters_memory {
            CountersMemory::Unknown => return None,
            CountersMemory::OfModule(address) => std::ptr::with_exposed_provenance_mut(*address),
            CountersMemory::OfComponent(memories) => memories.counters(),
        };
        let counters = self.counters.as_mut().filter(|_| !start.is_null())?;
        // SAFETY: the memory has this size and lives as long as the store. The guest cannot run
        // while the store's data is borrowed, and nothing else refers to these bytes.
        Some((counters, unsafe { std::slice::from_raw_parts_mut(start, MEMORY_BYTES) }))
    }
}
