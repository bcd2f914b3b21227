//! The timer, its signal handler, and the samples that it stores.

use std::ffi::{c_int, c_void};
use std::io;
use std::ptr::null_mut;
use std::sync::Mutex;

use crate::channel::monotonic_ns;
use crate::stacks::ThreadName;
use crate::unwind::Unwinder;

// The buffers are reserved, but touched only as they fill. Once either is full, sampling ends.
const MAX_SAMPLES: usize = 1 << 20;
const MAX_STORED_FRAMES: usize = 1 << 25;
const MAX_DEPTH: usize = 512;

pub struct Sample {
    pub time_ns: u64,
    pub thread: ThreadName,
    depth: usize,
}

pub struct Samples {
    each: Vec<Sample>,
    frames: Vec<usize>,
}

/// The handler only ever tries this lock, which on Linux is one atomic operation.
static SAMPLING: Mutex<Option<(Unwinder, Samples)>> = Mutex::new(None);

impl Samples {
    /// Yields each sample with its stack, leaf first.
    pub fn iter(&self) -> impl Iterator<Item = (&Sample, &[usize])> {
        let mut rest = &self.frames[..];
        self.each.iter().map(move |sample| {
            let own;
            (own, rest) = rest.split_at(sample.depth);
            (sample, own)
        })
    }
}

/// Samples by the process's CPU time, on whichever thread is using it.
pub fn start(hz: u32) -> io::Result<()> {
    let mut samples = Samples { each: Vec::new(), frames: Vec::new() };
    samples.each.try_reserve_exact(MAX_SAMPLES)?;
    samples.frames.try_reserve_exact(MAX_STORED_FRAMES)?;
    if let Ok(mut sampling) = SAMPLING.lock() {
        *sampling = Some((Unwinder::for_loaded_images(), samples));
    }
    let micros = i64::from(1_000_000 / hz.max(1));
    let period = libc::timeval { tv_sec: micros / 1_000_000, tv_usec: micros % 1_000_000 };
    let schedule = libc::itimerval { it_interval: period, it_value: period };
    // SAFETY: zeros are a valid `sigaction`, and the handler has the signature for SA_SIGINFO.
    let has_started = unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = on_signal as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
        libc::sigaction(libc::SIGPROF, &action, null_mut()) == 0
            && libc::setitimer(libc::ITIMER_PROF, &schedule, null_mut()) == 0
    };
    has_started.then_some(()).ok_or_else(io::Error::last_os_error)
}

pub fn stop() -> Option<Samples> {
    // SAFETY: ignoring a signal runs no code.
    unsafe { libc::signal(libc::SIGPROF, libc::SIG_IGN) };
    Some(SAMPLING.lock().ok()?.take()?.1)
}

/// Takes one sample. As a signal handler, it allocates nothing and waits for nothing.
extern "C" fn on_signal(_: c_int, _: *mut libc::siginfo_t, context: *mut c_void) {
    let Ok(mut sampling) = SAMPLING.try_lock() else { return };
    let Some((unwinder, Samples { each: samples, frames })) = &mut *sampling else { return };
    if samples.len() == MAX_SAMPLES || frames.len() + MAX_DEPTH > MAX_STORED_FRAMES {
        return;
    }
    let (time_ns, before, mut thread) = (monotonic_ns(), frames.len(), ThreadName::default());
    // SAFETY: with SA_SIGINFO the third argument is the interrupted thread's `ucontext_t`. The
    // kernel writes at most 16 bytes of name. The interrupted code gets its errno back.
    unsafe {
        let errno = *libc::__errno_location();
        unwinder.walk(&*context.cast(), MAX_DEPTH, frames);
        if libc::syscall(libc::SYS_gettid) != i64::from(libc::getpid()) {
            libc::prctl(libc::PR_GET_NAME, thread.as_mut_ptr());
        }
        *libc::__errno_location() = errno;
    }
    samples.push(Sample { time_ns, thread, depth: frames.len() - before });
}

#[cfg(test)]
mod tests {
    use std::backtrace::Backtrace;
    use std::hint::black_box;

    use super::*;

    fn taken() -> usize {
        SAMPLING.lock().unwrap().as_ref().unwrap().1.each.len()
    }

    #[inline(never)]
    fn spin(rounds: u64) -> u64 {
        (0..rounds).fold(1, |sum: u64, round| sum.rotate_left(5) ^ round.wrapping_mul(sum | 1))
    }

    /// Returns the stack as std's own unwinder has it.
    #[inline(never)]
    fn descend(depth: usize) -> String {
        if depth > 0 {
            return black_box(descend(depth - 1));
        }
        let stack = format!("{:#}", Backtrace::force_capture());
        start(1000).unwrap();
        while taken() < 50 {
            black_box(spin(black_box(5_000_000)));
        }
        stack
    }

    /// Optimized, so that `spin` is a leaf with no frame. On aarch64, `just test-arm` signs return
    /// addresses.
    #[test]
    #[cfg_attr(debug_assertions, ignore = "needs --release")]
    fn a_sample_starts_in_the_running_function_and_has_the_callers_that_std_finds() {
        let hexadecimal = |word: &str| usize::from_str_radix(word.strip_prefix("0x")?, 16).ok();
        let stack = descend(black_box(3));
        let mut callers = Vec::from_iter(stack.split_whitespace().filter_map(hexadecimal));
        callers.retain(|address| *address != 0);
        let samples = stop().unwrap();
        let in_spin = |pc: usize| pc.wrapping_sub(spin as *const () as usize) < 512;
        let stacks = Vec::from_iter(
            samples.iter().map(|(_, stack)| stack).filter(|stack| in_spin(stack[0])),
        );
        assert!(stacks.len() > 40, "{} samples are in the leaf", stacks.len());
        for stack in stacks {
            // Past `spin` and the innermost `descend`, which has moved on since.
            let mut found = stack[2..].to_vec();
            found.dedup();
            assert!(found.len() > 4 && stack[2] == stack[4], "{stack:x?}");
            assert!(
                found.iter().all(|address| callers.contains(address)),
                "{stack:x?} in {callers:x?}"
            );
            // On aarch64 a frame pointer of 0 ends the walk, which leaves out libc's
            // `thread_start`.
            assert!(found.contains(&callers[callers.len() - 2]), "{stack:x?} in {callers:x?}");
        }
    }
}
