//! Samples with a timer signal, which can stop the guest at any instruction: no bias, and no
//! checks compiled into the module.

mod log;

use std::time::Duration;

use log::Log;
use twinprof_measure::capture::timeline::Reading;
use twinprof_platform::stack_walk::Sampling;

use crate::engine::Compiled;
use crate::trace::Trace;

static SAMPLING: Sampling<Log> = Sampling::new();

/// Samples this thread while it does `work`. [`take_trace`] has the result.
pub fn sample<T>(
    compiled: &Compiled,
    interval: Duration,
    work: impl FnOnce() -> T,
) -> std::io::Result<T> {
    extern "C" fn on_signal(_: i32, _: *mut libc::siginfo_t, context: *mut std::ffi::c_void) {
        // SAFETY: this is the handler's third argument.
        unsafe {
            SAMPLING.interrupt(context, |log, registers, stack| {
                log.record(Reading::of_this_thread(), registers, |address| stack.read(address));
            });
        }
    }
    let _timer = SAMPLING.start(Log::new(compiled), on_signal, interval)?;
    Ok(work())
}

/// Ends the sampling, from any thread.
pub fn take_trace() -> Option<Trace> {
    SAMPLING.take().map(Log::into_trace)
}
