//! Samples where wasmtime checks its epoch: at function entries, loop heads and bulk operations.
//! That blames straight code on whatever comes after it.

use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::time::{Duration, Instant};

use wasmtime::{Store, UpdateDeadline};

use super::state::{Host, TimedOut, reading};
use crate::trace::GuestStack;

/// Samples until the result is dropped.
pub fn start(store: &mut Store<Host>, interval: Duration, timeout: Duration) -> Sender<()> {
    sample_at_each_epoch(store, timeout);
    let engine = store.engine().clone();
    let (running, stopped) = channel();
    std::thread::spawn(move || {
        while stopped.recv_timeout(interval) == Err(RecvTimeoutError::Timeout) {
            engine.increment_epoch();
        }
    });
    running
}

/// Takes a sample at the first check in each new epoch.
pub fn sample_at_each_epoch(store: &mut Store<Host>, timeout: Duration) {
    let started = Instant::now();
    store.set_epoch_deadline(1);
    store.epoch_deadline_callback(move |mut store| {
        if started.elapsed() > timeout {
            return Err(TimedOut.into());
        }
        let (at, stack) = (reading(&store), GuestStack::capture(&store));
        store.data_mut().trace.add(at, stack);
        Ok(UpdateDeadline::Continue(1))
    });
}
