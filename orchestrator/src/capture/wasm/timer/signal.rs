//! The timer and its signal handler.

use std::ffi::{c_int, c_void};
use std::io;
use std::ops::Range;
use std::sync::Mutex;
use std::time::Duration;

use wasmtime::{Module, Val};

use super::log::Log;
use super::walk::Registers;
use crate::capture::timeline::Reading;
use crate::capture::wasm::engine::THREAD_STACK_BYTES;
use crate::capture::wasm::host::Call;
use crate::capture::wasm::trace::Trace;

/// Room for the frames between the thread's start and `sample`.
const STACK_ABOVE_BYTES: usize = 1 << 20;

struct Sampling {
    log: Log,
    stack: Range<usize>,
}

/// The handler only ever tries this lock, which on Linux is one atomic operation.
static SAMPLING: Mutex<Option<Sampling>> = Mutex::new(None);

/// Must run on a thread with a stack of [`THREAD_STACK_BYTES`].
pub fn sample(call: Call, module: &Module, interval: Duration) -> wasmtime::Result<Vec<Val>> {
    let marker = 0_u8;
    let top = std::hint::black_box(&raw const marker).addr();
    let stack = top - (THREAD_STACK_BYTES - STACK_ABOVE_BYTES)..top;
    if let Ok(mut sampling) = SAMPLING.lock() {
        *sampling = Some(Sampling { log: Log::new(module), stack });
    }
    let timer = Timer::start(interval)?;
    let Call { store, instance, entry } = call;
    let result = call_below(Call { store, instance, entry });
    drop(timer);
    store.data_mut().trace = take_trace().unwrap_or_default();
    result
}

/// Keeps the guest's frames below the marker in `sample`.
#[inline(never)]
fn call_below(call: Call) -> wasmtime::Result<Vec<Val>> {
    call.run()
}

/// Ends the sampling, from any thread.
pub fn take_trace() -> Option<Trace> {
    let sampling = SAMPLING.lock().ok()?.take()?;
    Some(sampling.log.into_trace())
}

/// Allocates nothing and waits for nothing.
extern "C" fn on_signal(_: c_int, _: *mut libc::siginfo_t, context: *mut c_void) {
    let Ok(mut sampling) = SAMPLING.try_lock() else { return };
    let Some(Sampling { log, stack }) = &mut *sampling else { return };
    // SAFETY: with SA_SIGINFO the third argument is the interrupted thread's `ucontext_t`.
    let saved = unsafe { &(*context.cast::<libc::ucontext_t>()).uc_mcontext.gregs };
    let [pc, sp, fp] =
        [libc::REG_RIP, libc::REG_RSP, libc::REG_RBP].map(|r| saved[r as usize] as usize);
    // During a trap wasmtime's own handler is running, on another stack.
    if !stack.contains(&sp) {
        return;
    }
    let live = sp..stack.end - size_of::<usize>();
    let read = |address: usize| {
        (live.contains(&address) && address.is_multiple_of(align_of::<usize>()))
            // SAFETY: the word is aligned, and in the part of this thread's stack that is in use.
            .then(|| unsafe { std::ptr::with_exposed_provenance::<usize>(address).read_volatile() })
    };
    log.record(Reading::of_this_thread(), Registers { pc, sp, fp }, read);
}

struct Timer(libc::timer_t);

impl Timer {
    /// Signals the calling thread by the wall clock: a CPU clock fires only at the kernel's tick.
    fn start(interval: Duration) -> io::Result<Self> {
        let check = |status| if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) };
        let period = libc::timespec {
            tv_sec: interval.as_secs() as _,
            tv_nsec: interval.subsec_nanos().into(),
        };
        // SAFETY: zeros are valid for these C structs, each pointer is to a live local, and the
        // handler has the signature that SA_SIGINFO calls for.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            action.sa_sigaction = on_signal as *const () as usize;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
            check(libc::sigaction(libc::SIGPROF, &action, std::ptr::null_mut()))?;

            let mut event: libc::sigevent = std::mem::zeroed();
            event.sigev_notify = libc::SIGEV_THREAD_ID;
            event.sigev_signo = libc::SIGPROF;
            event.sigev_notify_thread_id = rustix::thread::gettid().as_raw_pid();
            let mut id = std::ptr::null_mut();
            check(libc::timer_create(libc::CLOCK_MONOTONIC, &mut event, &mut id))?;
            let timer = Self(id);
            let schedule = libc::itimerspec { it_interval: period, it_value: period };
            check(libc::timer_settime(id, 0, &schedule, std::ptr::null_mut()))?;
            Ok(timer)
        }
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        // SAFETY: the id came from timer_create, and is deleted only here.
        unsafe { libc::timer_delete(self.0) };
    }
}
