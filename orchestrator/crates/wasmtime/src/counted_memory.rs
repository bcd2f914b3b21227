//! Makes the memories of a counted component. A component cannot export a memory, so this is the
//! host's only way to learn where the counters are.

use std::ptr::null_mut;
use std::sync::Arc;
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering};

use rustix::mm::{MapFlags, MprotectFlags, ProtFlags, mmap_anonymous, mprotect};
use twinprof_measure::instrument;
use wasmtime::{LinearMemory, MemoryCreator, MemoryType};

#[derive(Clone, Default)]
pub struct CountedMemories(Arc<Made>);

#[derive(Default)]
struct Made {
    counters: AtomicPtr<u8>,
    instances: AtomicUsize,
}

/// One guest memory. It is never unmapped, since a guest process ends with its one run.
struct Mapped {
    start: usize,
    bytes: usize,
    capacity: usize,
}

impl CountedMemories {
    /// Returns the start of the counters' memory, or null until the counted module is instantiated.
    pub fn counters(&self) -> *mut u8 {
        self.0.counters.load(Ordering::Relaxed)
    }
}

// SAFETY: each memory is fresh zeros that never move, with all of its reservation and a guard on
// either side mapped as inaccessible.
unsafe impl MemoryCreator for CountedMemories {
    fn new_memory(
        &self,
        _: MemoryType,
        minimum: usize,
        maximum: Option<usize>,
        reserved: Option<usize>,
        guard: usize,
    ) -> Result<Box<dyn LinearMemory>, String> {
        let is_counters = instrument::is_counters_memory(minimum, maximum);
        if is_counters && self.0.instances.fetch_add(1, Ordering::Relaxed) > 0 {
            return Err("it has several instances of one core module".to_owned());
        }
        let capacity = reserved.unwrap_or(0).max(minimum);
        let whole = capacity.saturating_add(2 * guard);
        // SAFETY: the kernel chooses an unused place.
        let mapped =
            unsafe { mmap_anonymous(null_mut(), whole, ProtFlags::empty(), MapFlags::PRIVATE) };
        let start = mapped.map_err(|error| error.to_string())?.expose_provenance() + guard;
        let mut memory = Mapped { start, bytes: 0, capacity };
        memory.grow_to(minimum).map_err(|error| error.to_string())?;
        if is_counters {
            self.0.counters.store(memory.as_ptr(), Ordering::Relaxed);
        }
        Ok(Box::new(memory))
    }
}

// SAFETY: the memory never moves, and all of its reservation and both guards stay mapped.
unsafe impl LinearMemory for Mapped {
    fn byte_size(&self) -> usize {
        self.bytes
    }

    fn byte_capacity(&self) -> usize {
        self.capacity
    }

    fn grow_to(&mut self, bytes: usize) -> wasmtime::Result<()> {
        wasmtime::ensure!(bytes <= self.capacity, "a counted memory cannot outgrow 4 GiB");
        // SAFETY: these pages are within the mapping.
        unsafe {
            mprotect(self.as_ptr().cast(), bytes, MprotectFlags::READ | MprotectFlags::WRITE)
        }?;
        self.bytes = bytes;
        Ok(())
    }

    fn as_ptr(&self) -> *mut u8 {
        std::ptr::with_exposed_provenance_mut(self.start)
    }
}
