//! Cleans up after Ctrl-C, which runs no destructors.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

type Cleanups = BTreeMap<u64, Box<dyn FnOnce() + Send>>;

static CLEANUPS: Mutex<Cleanups> = Mutex::new(BTreeMap::new());

/// From now on, an interrupt runs the pending clean-ups, newest first, before it ends the process.
pub fn watch() -> std::io::Result<()> {
    // SAFETY: zeros are a valid `sigaction`, and with no new action the call only fills it in.
    let is_under_nohup = unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(SIGHUP, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    };
    let mut signals =
        Signals::new([SIGINT, SIGTERM].into_iter().chain((!is_under_nohup).then_some(SIGHUP)))?;
    std::thread::spawn(move || {
        let Some(signal) = signals.forever().next() else { return };
        // The lock is held to the end, so that the main thread stops at its next guard instead of
        // reporting the children that die here as failures.
        let mut cleanups = lock();
        while let Some((_, cleanup)) = cleanups.pop_last() {
            cleanup();
        }
        super::status::clear();
        super::say("Interrupted. Earlier captures are as they were.");
        let _ = signal_hook::low_level::emulate_default_handler(signal);
    });
    Ok(())
}

/// Runs `cleanup` if an interrupt comes before the guard is dropped.
pub fn on_interrupt(cleanup: impl FnOnce() + Send + 'static) -> Guard {
    register(&mut lock(), cleanup)
}

/// Starts something and registers its clean-up, with no gap for an interrupt to fall in.
pub fn start<T, Cleanup: FnOnce() + Send + 'static>(
    begin: impl FnOnce() -> std::io::Result<(T, Cleanup)>,
) -> std::io::Result<(T, Guard)> {
    let mut cleanups = lock();
    let (started, cleanup) = begin()?;
    Ok((started, register(&mut cleanups, cleanup)))
}

fn register(cleanups: &mut Cleanups, cleanup: impl FnOnce() + Send + 'static) -> Guard {
    let key = cleanups.last_key_value().map_or(0, |(last, _)| last + 1);
    cleanups.insert(key, Box::new(cleanup));
    Guard(key)
}

/// Runs `step` to its end before any interrupt takes effect.
pub fn uninterrupted<T>(step: impl FnOnce() -> T) -> T {
    let _held = lock();
    step()
}

#[must_use]
pub struct Guard(u64);

impl Drop for Guard {
    fn drop(&mut self) {
        lock().remove(&self.0);
    }
}

fn lock() -> MutexGuard<'static, Cleanups> {
    CLEANUPS.lock().unwrap_or_else(PoisonError::into_inner)
}
