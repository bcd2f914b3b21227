//! Samples by fuel, which gives the same samples in every run, with the epoch sampler's bias.
//!
//! wasmtime has no fuel callback. It can yield at intervals of fuel, though, and it checks the
//! epoch right after it checks fuel: so each yield starts a new epoch, whose callback samples.

use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use wasmtime::Val;

use super::epoch::sample_at_each_epoch;
use super::host::Call;

pub const TANK: u64 = 1 << 62;
/// Roughly what a core burns, so that `--hz` means about the same as for the other samplers.
const FUEL_PER_SECOND: u64 = 4_000_000_000;

/// A time that follows from fuel alone, so that the rate chosen by it is the same in every capture.
pub fn nominal_ns(fuel: u64) -> u64 {
    fuel / (FUEL_PER_SECOND / 1_000_000_000)
}

/// A prime, since a round interval falls in step with many loops. Varying it would be better, but
/// compiled code holds its fuel in a register, and changing it in mid-run corrupts the total.
pub fn interval(hz: u32) -> u64 {
    let is_prime = |number: &u64| (2..=number.isqrt()).all(|factor| !number.is_multiple_of(factor));
    (FUEL_PER_SECOND / u64::from(hz)..).find(is_prime).unwrap_or(FUEL_PER_SECOND)
}

pub fn sample(mut call: Call, interval: u64, timeout: Duration) -> wasmtime::Result<Vec<Val>> {
    call.store.fuel_async_yield_interval(Some(interval))?;
    sample_at_each_epoch(&mut call, timeout);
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
