//! The timer and its signal handler.

use std::ffi::{c_int, c_void};
use std::io;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::Mutex;
use std::time::Duration;

use wasmtime::{Module, Val};

use super::log::Log;
use super::walk::Registers;
use crate::backends::wasmtime::guest::instance::Call;
use crate::backends::wasmtime::trace::Trace;
use crate::capture::timeline::Reading;

struct Sampling {
    log: Log,
    stack: Range<usize>,
}

/// The handler only ever tries this lock, which on Linux is one atomic operation.
static SAMPLING: Mutex<Option<Sampling>> = Mutex::new(None);

pub fn sample(call: Call, module: &Module, interval: Duration) -> wasmtime::Result<Vec<Val>> {
    let stack = this_threads_stack()?;
    if let Ok(mut sampling) = SAMPLING.lock() {
        *sampling = Some(Sampling { log: Log::new(module), stack });
    }
    let timer = Timer::start(interval)?;
    let Call { store, instance, entry } = call;
    let result = Call { store, instance, entry }.run();
    drop(timer);
    store.data_mut().trace = take_trace().unwrap_or_default();
    result
}

/// The addresses of the whole stack, as the C library allocated it.
fn this_threads_stack() -> io::Result<Range<usize>> {
    let (mut attributes, mut lowest, mut size) = (MaybeUninit::uninit(), std::ptr::null_mut(), 0);
    // SAFETY: each call writes only to these locals, and the attributes are read and destroyed only
    // once `pthread_getattr_np` has filled them in.
    let status = unsafe {
        let mut status = libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr());
        if status == 0 {
            status = libc::pthread_attr_getstack(attributes.as_ptr(), &mut lowest, &mut size);
            libc::pthread_attr_destroy(attributes.as_mut_ptr());
        }
        status
    };
    if status != 0 {
        return Err(io::Error::from_raw_os_error(status));
    }
    Ok(lowest.addr()..lowest.addr() + size)
}

/// Reads a word of another function's frame. That is in assembly because Rust has no pointer to it,
/// and because the word may be padding, which Rust may not read as a number.
///
/// # Safety
///
/// The word must be mapped and readable.
unsafe fn load(address: usize) -> usize {
    let word;
    // SAFETY: the caller vouches for the address, and nothing is written.
    unsafe {
        std::arch::asm!("mov {}, [{}]", lateout(reg) word, in(reg) address, options(nostack, readonly, preserves_flags));
    }
    word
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
            // SAFETY: the word lies between this thread's stack pointer and the end of its stack.
            .then(|| unsafe { load(address) })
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
