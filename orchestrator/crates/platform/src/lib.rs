//! All that differs between operating systems, behind [`System`], and between processors, in
//! [`processor`]. The shim and the preloaded sampler, which are built into a user's program, have
//! their own.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "macos")]
mod macos;
#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
pub mod processor;
pub mod stack_walk;
#[cfg(test)]
mod tests;

use std::ffi::{c_int, c_void};
use std::io;
use std::ops::Range;
use std::path::PathBuf;
use std::time::Duration;

#[cfg(target_os = "linux")]
pub use linux::Linux as Os;
#[cfg(target_os = "macos")]
pub use macos::MacOs as Os;
use rustix::process::Pid;

#[cfg(not(any(target_os = "linux", target_os = "macos")))]
compile_error!("twinprof runs on Linux and macOS only");
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
compile_error!("twinprof runs on x86-64 and aarch64 only");

pub trait System {
    /// The variable that lists more folders for shared libraries.
    const LIBRARY_PATH: &str;
    /// The command that opens a file in the user's program for it.
    const OPENER: &str;
    /// The value of Cargo's `split-debuginfo` that leaves no debug info in object files, which
    /// later builds replace.
    const SPLIT_DEBUG_INFO: &str;
    /// The bytes in a unit of `ru_maxrss`.
    const PEAK_MEMORY_UNIT: u64;
    /// Whether perf, the preloaded sampler and the shim's counting allocator exist here.
    const HAS_LINUX_TOOLS: bool;
    /// What [`Held::pss_bytes`] is, where there is no PSS.
    const IN_PLACE_OF_PSS: Option<&str>;
    /// What to do when `samply record` refuses.
    const SAMPLY_REMEDY: &str;
    /// How to get a linker that can shuffle sections, or why there is none.
    const SHUFFLING_REMEDY: &str;

    /// Sends SIGPROF to the calling thread at each interval of the wall clock, until the result is
    /// dropped. A CPU clock would fire only at the kernel's tick.
    fn signal_this_thread(interval: Duration) -> io::Result<impl Sized>;

    /// Where a signal interrupted its thread.
    ///
    /// # Safety
    ///
    /// `context` must be the third argument of a running handler that has `SA_SIGINFO`.
    unsafe fn registers(context: *mut c_void) -> Registers;

    /// The addresses of the calling thread's whole stack.
    fn this_threads_stack() -> io::Result<Range<usize>>;

    /// Parses a line of a process's memory map into addresses, file offset and path, if it maps
    /// code.
    fn executable_mapping(line: &str) -> Option<(Range<u64>, u64, PathBuf)>;

    /// The vDSO: the library that the kernel maps into every process, and that no file holds.
    fn vdso() -> Option<Vec<u8>>;

    /// The cores that this process may run on. Empty where threads cannot be pinned.
    fn allowed_cores() -> Vec<usize>;

    /// Keeps this thread, and whatever it starts from now on, on one core.
    fn pin_this_thread(core: usize) -> io::Result<()>;

    /// From now on, whatever outlives its parent below this process becomes this process's child,
    /// where the system can do that.
    fn adopt_orphans();

    /// Lists a process's live threads, and its main thread until the process is reaped. The list is
    /// empty where the scheduler does not report on threads.
    fn threads(process: Pid) -> Vec<Scheduled>;

    fn this_thread() -> Option<Scheduled>;

    fn children(process: Pid) -> Vec<Pid>;

    fn ended(process: Pid) -> Option<Ended>;

    /// Returns a process's CPU time. Unlike `rusage`, this leaves out its children.
    fn cpu_ns(process: Pid) -> Option<u64>;

    fn name(process: Pid) -> Option<String>;

    /// Measures what a process holds, or returns `Ok(None)` if it does not exist or has ended.
    fn held(process: Pid) -> io::Result<Option<Held>>;

    fn cpu_model() -> Option<String>;
}

#[derive(Clone, Copy, Default)]
pub struct Registers {
    pub pc: usize,
    pub sp: usize,
    pub fp: usize,
    /// The link register. 0 on x86-64, which has none.
    pub lr: usize,
}

/// What the scheduler has counted for one thread.
#[derive(Clone, Copy)]
pub struct Scheduled {
    pub thread: i32,
    pub cpu_ns: u64,
    /// How long the thread was ready to run while other threads had the cores.
    pub queued_ns: u64,
}

/// What can still be read about a process that has ended and is not yet reaped.
pub struct Ended {
    pub last_core: Option<usize>,
    /// The user time and the system time of the children that it waited for, in any one unit.
    pub children_ticks: [i64; 2],
}

/// What one process holds at one moment.
#[derive(Clone, Copy, Default, serde::Serialize, serde::Deserialize)]
pub struct Held {
    /// Proportional set size: resident memory, with each shared page divided among its users.
    pub pss_bytes: u64,
    pub rss_bytes: u64,
    pub threads: u64,
    pub descriptors: u64,
    /// The CPU time that the process has used so far.
    pub cpu_ns: u64,
    /// The CPU time of the children that the process has waited for.
    pub reaped_cpu_ns: u64,
}

pub type SignalHandler = extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);

/// Calls `handler` on this thread at each interval, until the result is dropped. The handler stays
/// installed, for a signal that is still on its way.
pub fn start_timer(handler: SignalHandler, interval: Duration) -> io::Result<impl Sized> {
    // SAFETY: zeros are a valid `sigaction`, and the handler has the signature for SA_SIGINFO.
    check(unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = handler as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
        libc::sigaction(libc::SIGPROF, &action, std::ptr::null_mut())
    })?;
    Os::signal_this_thread(interval)
}

/// Returns the load average over the last minute, to two decimals.
pub fn load_average() -> Option<f64> {
    let mut load = 0.0;
    // SAFETY: it writes the one number that is asked for.
    (unsafe { libc::getloadavg(&mut load, 1) } == 1).then(|| (load * 100.0).round() / 100.0)
}

fn check(status: c_int) -> io::Result<()> {
    if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
