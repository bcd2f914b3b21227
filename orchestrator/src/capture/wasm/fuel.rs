//! Samples by fuel, which gives the same samples in every run, with the epoch sampler's bias.
//!
//! wasmtime has no fuel callback. It can yield at intervals of fuel, though, and it checks the
//! epoch right after it checks fuel: so each yield starts a new epoch, whose callback samples.

use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use wasmtime::{StoreContextMut, Val};

use super::epoch::sample_at_each_epoch;
use super::host::{Call, Host, reading};
use crate::capture::timeline::Reading;

/// Roughly what a core burns, so that `--hz` means about the same as for the other samplers.
const FUEL_PER_SECOND: u64 = 4_000_000_000;

pub fn interval(hz: u32) -> u64 {
    FUEL_PER_SECOND / u64::from(hz)
}

#[derive(Default)]
pub struct FuelMeter {
    first_interval: u64,
    interval: u64,
    random: u64,
    consumed_at_refill: u64,
}

impl FuelMeter {
    pub const TANK: u64 = 1 << 62;

    /// Compiled code holds its fuel in a register across the epoch callback and then stores it
    /// back, so each change of the interval there shifts the store's figure by that change.
    pub fn consumed(&self, left: u64) -> u64 {
        Self::TANK + self.first_interval - self.interval - left
    }
}

pub fn sample(mut call: Call, interval: u64, timeout: Duration) -> wasmtime::Result<Vec<Val>> {
    let consumed_at_refill = reading(&*call.store).fuel;
    call.store.data_mut().fuel =
        FuelMeter { first_interval: interval, interval, random: 1, consumed_at_refill };
    call.store.fuel_async_yield_interval(Some(interval))?;
    sample_at_each_epoch(&mut call, timeout, ran_out);
    call.run_with(|store, function, parameters, results| {
        let engine = store.engine().clone();
        let mut running = pin!(function.call_async(store, parameters, results));
        loop {
            match running.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
                Poll::Ready(result) => return result,
                Poll::Pending => engine.increment_epoch(),
            }
        }
    })
}

/// Whether the yield was for fuel: the garbage collector yields too. If so, draws the next
/// interval, since a fixed one can lock onto a loop's period and see only one of its parts.
fn ran_out(store: &mut StoreContextMut<Host>, at: Reading) -> wasmtime::Result<bool> {
    let meter = &mut store.data_mut().fuel;
    if at.fuel < meter.consumed_at_refill + meter.interval {
        return Ok(false);
    }
    meter.consumed_at_refill = at.fuel;
    meter.random = meter.random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
    meter.interval =
        meter.first_interval * 3 / 4 + (meter.random >> 32) % (meter.first_interval / 2);
    let interval = meter.interval;
    store.fuel_async_yield_interval(Some(interval)).map(|()| true)
}
