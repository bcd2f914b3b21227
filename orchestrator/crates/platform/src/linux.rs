//! Linux: /proc, POSIX timers and affinity.

use std::ffi::c_void;
use std::io;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::path::PathBuf;
use std::time::Duration;

use procfs::process::{MMPermissions, MMapPath, MemoryMaps, Process, Task};
use procfs::{CpuInfo, Current, FromBufRead, ProcError};
use rustix::process::{Pid, getpid};
use rustix::thread::{CpuSet, gettid, sched_getaffinity, sched_setaffinity};

use super::{Ended, Held, Registers, Scheduled, System, check};

pub struct Linux;

impl System for Linux {
    const LIBRARY_PATH: &str = "LD_LIBRARY_PATH";
    const OPENER: &str = "xdg-open";
    const SPLIT_DEBUG_INFO: &str = "off";
    const PEAK_MEMORY_UNIT: u64 = 1024;
    const HAS_LINUX_TOOLS: bool = true;
    const IN_PLACE_OF_PSS: Option<&str> = None;
    const SAMPLY_REMEDY: &str = "It needs kernel.perf_event_paranoid at 1 or less: an administrator \
        can run `sysctl kernel.perf_event_paranoid=1`";
    const SHUFFLING_REMEDY: &str = "Add `-C link-arg=-fuse-ld=lld` to your rustflags";

    fn signal_this_thread(interval: Duration) -> io::Result<impl Sized> {
        let period = libc::timespec {
            tv_sec: interval.as_secs() as _,
            tv_nsec: interval.subsec_nanos().into(),
        };
        // SAFETY: zeros are a valid `sigevent`, and each pointer is to a live local.
        unsafe {
            let mut event: libc::sigevent = std::mem::zeroed();
            event.sigev_notify = libc::SIGEV_THREAD_ID;
            event.sigev_signo = libc::SIGPROF;
            event.sigev_notify_thread_id = gettid().as_raw_pid();
            let mut id = std::ptr::null_mut();
            check(libc::timer_create(libc::CLOCK_MONOTONIC, &mut event, &mut id))?;
            let timer = Timer(id);
            let schedule = libc::itimerspec { it_interval: period, it_value: period };
            check(libc::timer_settime(id, 0, &schedule, std::ptr::null_mut()))?;
            Ok(timer)
        }
    }

    unsafe fn registers(context: *mut c_void) -> Registers {
        // SAFETY: the caller vouches that this is the interrupted thread's `ucontext_t`.
        let saved = unsafe { &(*context.cast::<libc::ucontext_t>()).uc_mcontext };
        #[cfg(target_arch = "x86_64")]
        let [pc, sp, fp, lr] = {
            let register = |number| saved.gregs[number as usize] as usize;
            [register(libc::REG_RIP), register(libc::REG_RSP), register(libc::REG_RBP), 0]
        };
        #[cfg(target_arch = "aarch64")]
        let [pc, sp, fp, lr] =
            [saved.pc, saved.sp, saved.regs[29], saved.regs[30]].map(|word| word as usize);
        Registers { pc, sp, fp, lr }
    }

    fn this_threads_stack() -> io::Result<Range<usize>> {
        let mut attributes = MaybeUninit::uninit();
        let (mut lowest, mut size) = (std::ptr::null_mut(), 0);
        // SAFETY: each call writes only to these locals, and the attributes are read and destroyed
        // only once `pthread_getattr_np` has filled them in.
        let status = unsafe {
            let mut status =
                libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr());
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

    fn executable_mapping(line: &str) -> Option<(Range<u64>, u64, PathBuf)> {
        let mapping = MemoryMaps::from_buf_read(line.as_bytes()).ok()?.into_iter().next()?;
        let path = match mapping.pathname {
            MMapPath::Path(path) => path,
            MMapPath::Vdso => "[vdso]".into(),
            _ => PathBuf::new(),
        };
        let (start, end) = mapping.address;
        mapping.perms.contains(MMPermissions::EXECUTE).then_some((start..end, mapping.offset, path))
    }

    /// Reads this process's vDSO, which every 64-bit process on the running kernel shares.
    fn vdso() -> Option<Vec<u8>> {
        let maps = Process::myself().ok()?.maps().ok()?;
        let (start, end) = maps.into_iter().find(|map| map.pathname == MMapPath::Vdso)?.address;
        let first_byte = std::ptr::with_exposed_provenance::<u8>(start as usize);
        // SAFETY: the kernel maps these pages readable, and nothing in this process unmaps them.
        Some(unsafe { std::slice::from_raw_parts(first_byte, (end - start) as usize) }.to_vec())
    }

    fn allowed_cores() -> Vec<usize> {
        let Ok(set) = sched_getaffinity(None) else { return Vec::new() };
        (0..CpuSet::MAX_CPU).filter(|core| set.is_set(*core)).collect()
    }

    fn pin_this_thread(core: usize) -> io::Result<()> {
        let mut set = CpuSet::new();
        if core < CpuSet::MAX_CPU {
            set.set(core);
        }
        Ok(sched_setaffinity(None, &set)?)
    }

    fn adopt_orphans() {
        let _ = rustix::process::set_child_subreaper(Some(getpid()));
    }

    fn threads(process: Pid) -> Vec<Scheduled> {
        let scheduled = |task: Task| {
            let counted = task.schedstat().ok()?;
            let (cpu_ns, queued_ns) = (counted.sum_exec_runtime, counted.run_delay);
            Some(Scheduled { thread: task.tid, cpu_ns, queued_ns })
        };
        tasks(process).filter_map(scheduled).collect()
    }

    fn this_thread() -> Option<Scheduled> {
        Self::threads(getpid()).into_iter().find(|task| task.thread == gettid().as_raw_pid())
    }

    fn children(process: Pid) -> Vec<Pid> {
        let ids = tasks(process).flat_map(|task| task.children().unwrap_or_default());
        ids.filter_map(|id| Pid::from_raw(id as i32)).collect()
    }

    fn ended(process: Pid) -> Option<Ended> {
        let status = Process::new(process.as_raw_pid()).ok()?.stat().ok()?;
        let last_core = status.processor.map(|core| core as usize);
        Some(Ended { last_core, children_ticks: [status.cutime, status.cstime] })
    }

    fn cpu_ns(process: Pid) -> Option<u64> {
        let (mut clock, mut time) = (0, libc::timespec::default());
        // SAFETY: each call writes only through its pointer, which is to a live local of that type.
        let known = unsafe {
            libc::clock_getcpuclockid(process.as_raw_pid(), &mut clock) == 0
                && libc::clock_gettime(clock, &mut time) == 0
        };
        known.then(|| time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64)
    }

    fn name(process: Pid) -> Option<String> {
        Some(Process::new(process.as_raw_pid()).ok()?.stat().ok()?.comm)
    }

    fn held(pid: Pid) -> io::Result<Option<Held>> {
        const EXITING: u32 = 4;
        let read = || {
            let process = Process::new(pid.as_raw_pid())?;
            let memory = process.smaps_rollup().map(|rollup| rollup.memory_map_rollup.0);
            let descriptors =
                std::fs::read_dir(format!("/proc/{}/fd", process.pid)).map(Iterator::count);
            let cpu_ns = Self::cpu_ns(pid);
            // The status is read last, since a process on its way out shows zeros or refuses the
            // reads above.
            let status = process.stat()?;
            let (Some(cpu_ns), 0) = (cpu_ns, status.flags & EXITING) else { return Ok(None) };
            let memory = memory?;
            let bytes = |key: &str| {
                memory.iter().filter_map(|mapping| mapping.extension.map.get(key)).sum()
            };
            let reaped_ticks = (status.cutime + status.cstime) as u64;
            Ok(Some(Held {
                pss_bytes: bytes("Pss"),
                rss_bytes: bytes("Rss"),
                threads: status.num_threads as u64,
                descriptors: descriptors? as u64,
                cpu_ns,
                reaped_cpu_ns: reaped_ticks * (1_000_000_000 / procfs::ticks_per_second()),
            }))
        };
        match read() {
            Ok(held) => Ok(held),
            Err(ProcError::PermissionDenied(_)) => Err(io::ErrorKind::PermissionDenied.into()),
            Err(_) => Ok(None),
        }
    }

    /// Arm's kernel gives no name, only the numbers of the maker and the part.
    fn cpu_model() -> Option<String> {
        let cpus = CpuInfo::current().ok()?;
        let numbers =
            || Some((cpus.get_field(0, "CPU implementer")?, cpus.get_field(0, "CPU part")?));
        let arm =
            || numbers().map(|(maker, part)| format!("Arm, implementer {maker}, part {part}"));
        cpus.model_name(0).map(str::to_owned).or_else(arm)
    }
}

fn tasks(process: Pid) -> impl Iterator<Item = Task> {
    let tasks = Process::new(process.as_raw_pid()).and_then(|process| process.tasks());
    tasks.into_iter().flatten().flatten()
}

struct Timer(libc::timer_t);

impl Drop for Timer {
    fn drop(&mut self) {
        // SAFETY: the id came from timer_create, and is deleted only here.
        unsafe { libc::timer_delete(self.0) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_code_is_mapped_and_a_path_may_hold_spaces() {
        let text = "1000-2000 r--p 00000000 08:01 7      /my app\n\
                    2000-3000 r-xp 00001000 08:01 7      /my app\n\
                    7000-8000 r-xp 00000000 00:00 0      [vdso]\n";
        assert_eq!(
            Vec::from_iter(text.lines().filter_map(Linux::executable_mapping)),
            [(0x2000..0x3000, 0x1000, "/my app".into()), (0x7000..0x8000, 0, "[vdso]".into())]
        );
    }
}
