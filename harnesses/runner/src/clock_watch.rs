//! Finds the part of a self-timed loop that counts, which only its readings of the clock show.
//!
//! This defines `clock_gettime`, so that std's `Instant` calls it in place of libc's. Readings are
//! taken as starts and stops in turn. The caller holds their sum against what the loop returns.

use std::cell::Cell;

use crate::boundary;
use crate::channel::Record;

#[derive(Clone, Copy, Default)]
pub struct Seen {
    pub intervals: u64,
    pub ns: u64,
    started_ns: Option<u64>,
    #[allow(dead_code)] // The field is read only where the clock is watched.
    sends_boundaries: bool,
}

thread_local! {
    static WATCH: Cell<Option<Seen>> = const { Cell::new(None) };
}

pub fn watch<T>(sends_boundaries: bool, work: impl FnOnce() -> T) -> (T, Seen) {
    WATCH.set(Some(Seen { sends_boundaries, ..Seen::default() }));
    let result = work();
    let seen = WATCH.take().unwrap_or_default();
    if seen.started_ns.is_some() && sends_boundaries {
        boundary(Record::SetupBegin, "");
    }
    (result, seen)
}

#[cfg(all(
    feature = "watch-clock",
    any(
        all(target_os = "linux", target_env = "gnu", not(target_feature = "crt-static")),
        target_os = "wasi"
    )
))]
mod interposed {
    use std::ffi::{c_int, c_long};

    use super::{boundary, Record, Seen, WATCH};

    #[repr(C)]
    struct Timespec {
        #[cfg(target_os = "wasi")]
        seconds: i64,
        #[cfg(not(target_os = "wasi"))]
        seconds: c_long,
        nanoseconds: c_long,
    }

    // Hiding the symbol leaves shared libraries with libc's function. One of them is twinprof's
    // sampler, which reads the clock in a signal handler.
    #[cfg(target_os = "linux")]
    std::arch::global_asm!(".hidden clock_gettime");

    /// A clock is a number on Linux and an address on WASI, and both are as wide as an `int`.
    ///
    /// # Safety
    ///
    /// As with libc's function, `time` must be valid for writes. It is read only after libc has
    /// filled it in.
    #[no_mangle]
    unsafe extern "C" fn clock_gettime(clock: c_int, time: *mut Timespec) -> c_int {
        // The watch is taken out during the call, since sending a boundary reads the clock too.
        match WATCH.take() {
            Some(seen) => watched_reading(seen, clock, time),
            None => libcs(clock, time),
        }
    }

    /// Reads the clock as a start or a stop. twinprof finds this function by its name, and leaves
    /// it out of a case's counts.
    #[inline(never)]
    unsafe fn watched_reading(mut seen: Seen, clock: c_int, time: *mut Timespec) -> c_int {
        if seen.sends_boundaries && seen.started_ns.is_none() {
            boundary(Record::SetupEnd, "");
        }
        let status = libcs(clock, time);
        if status != 0 {
            return status;
        }
        let now = (*time).seconds as u64 * 1_000_000_000 + (*time).nanoseconds as u64;
        match seen.started_ns.take() {
            None => seen.started_ns = Some(now),
            Some(started) => {
                seen.ns = seen.ns.saturating_add(now.wrapping_sub(started));
                seen.intervals += 1;
                if seen.sends_boundaries {
                    boundary(Record::SetupBegin, "");
                }
            }
        }
        WATCH.set(Some(seen));
        status
    }

    #[cfg(target_os = "wasi")]
    unsafe fn libcs(clock: c_int, time: *mut Timespec) -> c_int {
        extern "C" {
            fn __clock_gettime(clock: c_int, time: *mut Timespec) -> c_int;
        }
        __clock_gettime(clock, time)
    }

    #[cfg(target_os = "linux")]
    unsafe fn libcs(clock: c_int, time: *mut Timespec) -> c_int {
        type ClockGettime = unsafe extern "C" fn(c_int, *mut Timespec) -> c_int;
        const RTLD_NEXT: isize = -1;
        extern "C" {
            fn dlsym(handle: isize, name: *const std::ffi::c_char) -> Option<ClockGettime>;
        }
        static NEXT: std::sync::OnceLock<Option<ClockGettime>> = std::sync::OnceLock::new();
        let next = NEXT.get_or_init(|| dlsym(RTLD_NEXT, c"clock_gettime".as_ptr()));
        next.unwrap_or_else(|| std::process::abort())(clock, time)
    }
}
