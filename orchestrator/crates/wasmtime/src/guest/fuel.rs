//! Samples by fuel, which gives the same samples in every run, with the epoch sampler's bias.
//!
//! wasmtime has no fuel callback. It can yield at intervals of fuel, though, and it checks the
//! epoch right after it checks fuel: so each yield starts a new epoch, whose callback samples.

use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use wasmtime::Val;

use super::epoch::sample_at_each_epoch;
use super::instance::Call;

pub fn sample(call: Call, interval: u64, timeout: Duration) -> wasmtime::Result<Vec<Val>> {
    call.store.fuel_async_yield_interval(Some(interval))?;
    sample_at_each_epoch(call.store, timeout);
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
