//! Samples the process that it is preloaded into, and sends the stacks over the shim's channel.

#[allow(dead_code, reason = "the shim sends the other records")]
#[path = "../../wasm-shim/src/channel.rs"]
mod channel;
#[path = "../../wasm-shim/src/stacks.rs"]
mod stacks;

use std::env;
use std::ffi::{c_void, OsString};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::OnceLock;
use std::time::SystemTime;

use channel::{send, Record};
use pprof::ProfilerGuard;
use stacks::{send_memory_map, send_stack, ThreadName};

struct Session {
    guard: ProfilerGuard<'static>,
    process: u32,
    main_thread: libc::pthread_t,
    /// One moment on pprof-rs's clock and on the shim's.
    started: (SystemTime, u64),
}

static SESSION: OnceLock<Session> = OnceLock::new();

#[used]
#[link_section = ".init_array"]
static START: extern "C" fn() = start;

extern "C" fn start() {
    let hz = take_variable("TWINPROF_PRELOAD_HZ").and_then(|hz| hz.to_str()?.parse().ok());
    let (Some(hz), Some(scratch)) = (hz, take_variable("TWINPROF_PRELOAD_SCRATCH")) else { return };
    // Child processes are not sampled.
    put_variable("LD_PRELOAD", take_variable("TWINPROF_PRELOAD_OTHERS"));
    send(Record::SetupBegin, &[]);

    // pprof-rs makes a temporary file and never removes it.
    let users_folder = env::var_os("TMPDIR");
    put_variable("TMPDIR", Some(scratch));
    let guard = ProfilerGuard::new(hz);
    put_variable("TMPDIR", users_folder);
    let Ok(guard) = guard else { return };

    // SAFETY: pprof-rs handles the signal, and `finish` may run at any time. The first sample loads
    // the unwind tables, and so must be taken here, where it interrupts no allocation.
    let main_thread = unsafe {
        libc::raise(libc::SIGPROF);
        libc::atexit(finish);
        libc::pthread_self()
    };
    let started = (SystemTime::now(), channel::monotonic_ns());
    let _ = SESSION.set(Session { guard, process: std::process::id(), main_thread, started });
    send(Record::SetupEnd, &[]);
}

extern "C" fn finish() {
    // A forked child inherits this handler.
    let Some(session) = SESSION.get().filter(|s| s.process == std::process::id()) else { return };
    // SAFETY: ignoring a signal runs no code.
    unsafe { libc::signal(libc::SIGPROF, libc::SIG_IGN) };
    send(Record::End, &[]);
    let Ok(report) = session.guard.report().build_unresolved() else { return };
    for (sample, count) in report.data {
        let Ok(since_start) = sample.sample_timestamp.duration_since(session.started.0) else {
            continue;
        };
        let time_ns = session.started.1 + since_start.as_nanos() as u64;
        let is_main = sample.thread_id == session.main_thread;
        let thread = if is_main { ThreadName::default() } else { sample.thread_name };
        let addresses: Vec<usize> = sample.frames.iter().map(|frame| frame.ip).collect();
        (0..count).for_each(|_| send_stack(Record::Sample, &[time_ns], &thread, &addresses));
    }
    send_memory_map();
}

/// pprof-rs merges samples whose frames are in the same functions, and keeps only the first one's
/// addresses and time. That would make inlined frames, phases and `setup` wrong. It asks this
/// which function a frame is in, so an answer that never repeats keeps every sample apart. The
/// real function is not signal-safe either.
#[no_mangle]
extern "C" fn __wrap__Unwind_FindEnclosingFunction(_: *mut c_void) -> *mut c_void {
    static CALLS: AtomicUsize = AtomicUsize::new(0);
    CALLS.fetch_add(1, Relaxed) as *mut c_void
}

fn take_variable(name: &str) -> Option<OsString> {
    env::var_os(name).inspect(|_| env::remove_var(name))
}

fn put_variable(name: &str, value: Option<OsString>) {
    match value {
        Some(value) => env::set_var(name, value),
        None => env::remove_var(name),
    }
}
