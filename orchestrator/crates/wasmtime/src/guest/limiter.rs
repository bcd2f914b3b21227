//! Bounds the guest's memories and tables.

use twinprof_measure::instrument;
use wasmtime::{ResourceLimiter, format_err};

use super::state::{Host, MemoryLimit};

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
        if desired.saturating_mul(unit) as u64 > self.bytes {
            return Err(format_err!(
                "its memory grew past the limit of {} MiB; if it needs more, raise --max-memory",
                self.bytes >> 20
            ));
        }
        Ok(true)
    }
}

impl ResourceLimiter for Host {
    fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        max: Option<usize>,
    ) -> wasmtime::Result<bool> {
        if self.hears(current, desired) {
            return Ok(false);
        }
        let is_allowed =
            instrument::is_counters_memory(desired, max) || self.limit.allows(desired, max, 1)?;
        if let Some(gauge) = self.limit.gauge.as_mut().filter(|_| is_allowed) {
            gauge.add(desired.saturating_sub(current) as u64);
        }
        Ok(is_allowed)
    }

    fn table_growing(
        &mut self,
        _: usize,
        desired: usize,
        max: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.limit.allows(desired, max, size_of::<usize>())
    }
}
