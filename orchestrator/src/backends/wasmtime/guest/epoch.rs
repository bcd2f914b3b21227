//! Samples where wasmtime checks its epoch: at function entries, loop heads and bulk operations.
//! That works on any platform, and blames straight code on whatever comes after it.

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use wasmtime::{UpdateDeadline, Val};

use super::instance::Call;
use super::state::{TimedOut, reading};
use crate::backends::wasmtime::trace::GuestStack;

pub fn sample(mut call: Call, interval: Duration, timeout: Duration) -> wasmtime::Result<Vec<Val>> {
    sample_at_each_epoch(&mut call, timeout);
    let engine = call.store.engine().clone();
    let (_running, stopped) = channel::<()>();
    std::thread::spawn(move || {
        while stopped.recv_timeout(interval) == Err(RecvTimeoutError::Timeout) {
            engine.increment_epoch();
        }
    });
    call.run()
}

/// Takes a sample at the first check in each new epoch.
pub fn sample_at_each_epoch(call: &mut Call, timeout: Duration) {
    let started = Instant::now();
    call.store.set_epoch_deadline(1);
    call.store.epoch_deadline_callback(move |mut store| {
        if started.elapsed() > timeout {
            return Err(TimedOut.into());
        }
        let (at, stack) = (reading(&store), GuestStack::capture(&store));
        store.data_mut().trace.add(at, stack);
        Ok(UpdateDeadline::Continue(1))
    });
}
