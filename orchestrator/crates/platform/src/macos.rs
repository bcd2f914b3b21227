//! macOS: libproc and sysctl. It has no POSIX timers and no affinity, and its scheduler does not
//! tell how long a thread has waited.

use std::ffi::{CStr, c_int, c_void};
use std::io;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::thread::JoinHandle;
use std::time::Duration;

use rustix::process::Pid;

use super::{Ended, Held, Registers, Scheduled, System, check};

const MOST_CHILDREN: usize = 4096;

pub struct MacOs;

impl System for MacOs {
    const LIBRARY_PATH: &str = "DYLD_FALLBACK_LIBRARY_PATH";
    const OPENER: &str = "open";
    const SPLIT_DEBUG_INFO: &str = "packed";
    const PEAK_MEMORY_UNIT: u64 = 1;
    const HAS_LINUX_TOOLS: bool = false;
    const IN_PLACE_OF_PSS: Option<&str> =
        Some("the physical footprint, which Activity Monitor shows as Memory");
    const SAMPLY_REMEDY: &str = "Run `samply setup` once, and again after each update of samply";
    const SHUFFLING_REMEDY: &str = "On macOS none can: compare --backend wasm, or its instructions";

    fn signal_this_thread(interval: Duration) -> io::Result<impl Sized> {
        // SAFETY: `pthread_self` has no preconditions.
        let thread = unsafe { libc::pthread_self() };
        let (running, stopped) = channel();
        let ticker = std::thread::Builder::new().spawn(move || {
            // SAFETY: it changes only this thread's class. A lower one has its wake-ups put off.
            unsafe {
                libc::pthread_set_qos_class_self_np(
                    libc::qos_class_t::QOS_CLASS_USER_INTERACTIVE,
                    0,
                )
            };
            while stopped.recv_timeout(interval) == Err(RecvTimeoutError::Timeout) {
                // SAFETY: that thread is alive, since it joins this one when it drops the timer.
                unsafe { libc::pthread_kill(thread, libc::SIGPROF) };
            }
        })?;
        Ok(Timer(Some((running, ticker))))
    }

    unsafe fn registers(context: *mut c_void) -> Registers {
        // SAFETY: the caller vouches that this is the interrupted thread's `ucontext_t`, whose
        // machine context the kernel has put on the same stack.
        let saved = unsafe { &(*(*context.cast::<libc::ucontext_t>()).uc_mcontext).__ss };
        #[cfg(target_arch = "x86_64")]
        let words = [saved.__rip, saved.__rsp, saved.__rbp, 0];
        #[cfg(target_arch = "aarch64")]
        let words = [saved.__pc, saved.__sp, saved.__fp, saved.__lr];
        let [pc, sp, fp, lr] = words.map(|word| word as usize);
        Registers { pc, sp, fp, lr }
    }

    fn this_threads_stack() -> io::Result<Range<usize>> {
        // SAFETY: both only read this thread's record. The address is the stack's upper end.
        let (end, size) = unsafe {
            let thread = libc::pthread_self();
            (libc::pthread_get_stackaddr_np(thread).addr(), libc::pthread_get_stacksize_np(thread))
        };
        Ok(end - size..end)
    }

    /// Only the samplers of Linux send a memory map.
    fn executable_mapping(_: &str) -> Option<(Range<u64>, u64, PathBuf)> {
        None
    }

    fn vdso() -> Option<Vec<u8>> {
        None
    }

    fn allowed_cores() -> Vec<usize> {
        Vec::new()
    }

    fn pin_this_thread(_: usize) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn adopt_orphans() {}

    fn threads(_: Pid) -> Vec<Scheduled> {
        Vec::new()
    }

    fn this_thread() -> Option<Scheduled> {
        None
    }

    fn children(process: Pid) -> Vec<Pid> {
        let mut ids = vec![0; MOST_CHILDREN];
        let bytes = size_of_val(&*ids) as c_int;
        // SAFETY: it writes at most that many bytes of ids.
        unsafe { libc::proc_listchildpids(process.as_raw_pid(), ids.as_mut_ptr().cast(), bytes) };
        ids.into_iter().filter_map(Pid::from_raw).collect()
    }

    fn ended(process: Pid) -> Option<Ended> {
        let usage = usage(process).ok()?;
        let children = [usage.ri_child_user_time, usage.ri_child_system_time];
        Some(Ended { last_core: None, children_ticks: children.map(|ticks| ticks as i64) })
    }

    fn cpu_ns(process: Pid) -> Option<u64> {
        let usage = usage(process).ok()?;
        nanoseconds(usage.ri_user_time + usage.ri_system_time)
    }

    fn name(process: Pid) -> Option<String> {
        let mut name = [0_u8; 256];
        // SAFETY: it writes at most that many bytes, and returns the name's length.
        let length = unsafe {
            libc::proc_name(process.as_raw_pid(), name.as_mut_ptr().cast(), name.len() as u32)
        };
        (length > 0).then(|| String::from_utf8_lossy(&name[..length as usize]).into_owned())
    }

    fn held(process: Pid) -> io::Result<Option<Held>> {
        let usage = match usage(process) {
            Ok(usage) if usage.ri_proc_exit_abstime == 0 => usage,
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => return Err(error),
            _ => return Ok(None),
        };
        let held = || {
            Some(Held {
                pss_bytes: usage.ri_phys_footprint,
                rss_bytes: usage.ri_resident_size,
                descriptors: descriptors(process),
                // The thread count is read last, since it fails for a process that has ended
                // meanwhile.
                threads: thread_count(process)?,
                cpu_ns: nanoseconds(usage.ri_user_time + usage.ri_system_time)?,
                reaped_cpu_ns: nanoseconds(usage.ri_child_user_time + usage.ri_child_system_time)?,
            })
        };
        Ok(held())
    }

    fn cpu_model() -> Option<String> {
        let name: [u8; 256] = sysctl(c"machdep.cpu.brand_string")?;
        Some(CStr::from_bytes_until_nul(&name).ok()?.to_string_lossy().into_owned())
    }
}

/// Reads a process's resource usage, which works even after it has ended, until it is reaped.
fn usage(process: Pid) -> io::Result<libc::rusage_info_v2> {
    // SAFETY: zeros are valid for this struct of numbers. The call fills in the struct of this
    // version, though its parameter is declared as a pointer to a pointer.
    unsafe {
        let mut usage: libc::rusage_info_v2 = std::mem::zeroed();
        let place = (&raw mut usage).cast();
        check(libc::proc_pid_rusage(process.as_raw_pid(), libc::RUSAGE_INFO_V2, place))?;
        Ok(usage)
    }
}

/// Converts libproc's times, which are ticks of the hardware's clock. `mach_timebase_info` is not
/// used, because under Rosetta it describes an emulated clock.
fn nanoseconds(ticks: u64) -> Option<u64> {
    let per_second = u64::from_le_bytes(sysctl(c"hw.tbfrequency")?);
    Some((u128::from(ticks) * 1_000_000_000).checked_div(per_second.into())? as u64)
}

/// Reads a sysctl's value, padded with zeros to `BYTES`.
fn sysctl<const BYTES: usize>(name: &CStr) -> Option<[u8; BYTES]> {
    let (mut value, mut length) = ([0; BYTES], BYTES);
    // SAFETY: it writes at most `length` bytes, and is given no new value.
    let status = unsafe {
        let old = value.as_mut_ptr().cast();
        libc::sysctlbyname(name.as_ptr(), old, &mut length, std::ptr::null_mut(), 0)
    };
    (status == 0).then_some(value)
}

/// Calls `proc_pidinfo`, and returns the bytes written, or 0 if it fails. For an empty buffer it
/// returns a size that is enough for the answer.
fn process_info(process: Pid, kind: c_int, buffer: &mut [u8]) -> usize {
    let place = if buffer.is_empty() { std::ptr::null_mut() } else { buffer.as_mut_ptr().cast() };
    // SAFETY: it writes at most that many bytes.
    let bytes =
        unsafe { libc::proc_pidinfo(process.as_raw_pid(), kind, 0, place, buffer.len() as c_int) };
    bytes.max(0) as usize
}

fn thread_count(process: Pid) -> Option<u64> {
    let mut task = [0; size_of::<libc::proc_taskinfo>()];
    let is_whole = process_info(process, libc::PROC_PIDTASKINFO, &mut task) == task.len();
    let count = task[std::mem::offset_of!(libc::proc_taskinfo, pti_threadnum)..].first_chunk()?;
    is_whole.then(|| u32::from_le_bytes(*count).into())
}

fn descriptors(process: Pid) -> u64 {
    let mut list = vec![0; process_info(process, libc::PROC_PIDLISTFDS, &mut [])];
    (process_info(process, libc::PROC_PIDLISTFDS, &mut list) / size_of::<libc::proc_fdinfo>())
        as u64
}

struct Timer(Option<(Sender<()>, JoinHandle<()>)>);

impl Drop for Timer {
    fn drop(&mut self) {
        if let Some((running, ticker)) = self.0.take() {
            drop(running);
            let _ = ticker.join();
        }
    }
}
