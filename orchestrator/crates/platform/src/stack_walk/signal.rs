//! What a timer's signal handler may use: its own state, and the interrupted thread's stack.

use std::cell::UnsafeCell;
use std::ffi::c_void;
use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crate::{Os, Registers, SignalHandler, System, processor};

/// The state that a sampler shares with its signal handler. A `Mutex` would not do: on macOS that
/// is pthread's, which a handler may not touch.
pub struct Sampling<T> {
    is_locked: AtomicBool,
    /// The sampler's state, and the addresses of the sampled thread's stack.
    state: UnsafeCell<Option<(T, Range<usize>)>>,
}

// SAFETY: `state` is reached only under the lock.
unsafe impl<T: Send> Sync for Sampling<T> {}

/// The interrupted thread's frames.
pub struct Stack(Range<usize>);

impl<T> Default for Sampling<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> Sampling<T> {
    pub const fn new() -> Self {
        Self { is_locked: AtomicBool::new(false), state: UnsafeCell::new(None) }
    }

    /// Stores `state`, and runs `handler` on this thread at each interval until the result is
    /// dropped.
    pub fn start(
        &self,
        state: T,
        handler: SignalHandler,
        interval: Duration,
    ) -> io::Result<impl Sized + use<T>> {
        self.replace(Some((state, Os::this_threads_stack()?)));
        crate::start_timer(handler, interval)
    }

    pub fn take(&self) -> Option<T> {
        Some(self.replace(None)?.0)
    }

    /// Calls `sample` from a signal handler. It allocates nothing and waits for nothing.
    ///
    /// # Safety
    ///
    /// `context` must be the third argument of the running handler.
    pub unsafe fn interrupt(
        &self,
        context: *mut c_void,
        sample: impl FnOnce(&mut T, Registers, Stack),
    ) {
        // SAFETY: the caller vouches for `context`.
        let registers = unsafe { Os::registers(context) };
        self.try_locked(|state| {
            // During a trap the engine's own handler is running, on another stack.
            if let Some((state, stack)) =
                state.as_mut().filter(|(_, stack)| stack.contains(&registers.sp))
            {
                sample(state, registers, Stack(registers.sp..stack.end - size_of::<usize>()));
            }
        });
    }

    fn replace(&self, mut state: Option<(T, Range<usize>)>) -> Option<(T, Range<usize>)> {
        while !self.try_locked(|old| std::mem::swap(old, &mut state)) {
            std::thread::yield_now();
        }
        state
    }

    fn try_locked(&self, step: impl FnOnce(&mut Option<(T, Range<usize>)>)) -> bool {
        if self.is_locked.swap(true, Ordering::Acquire) {
            return false;
        }
        // SAFETY: this call holds the lock.
        step(unsafe { &mut *self.state.get() });
        self.is_locked.store(false, Ordering::Release);
        true
    }
}

impl Stack {
    pub fn read(&self, address: usize) -> Option<usize> {
        (self.0.contains(&address) && address.is_multiple_of(align_of::<usize>()))
            // SAFETY: the word lies between this thread's stack pointer and the end of its stack.
            .then(|| unsafe { processor::load(address) })
    }
}
