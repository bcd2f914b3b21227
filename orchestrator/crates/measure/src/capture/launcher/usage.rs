//! Collects an ended child's exit status and what it used.

use std::io;

use rustix::process::Pid;
use twinprof_model::profile::ProcessUsage;
use twinprof_platform::{Os, System};

use super::run_report::{Ending, Usage};

/// Reaps `pid`, which must have ended and not have been reaped yet.
pub fn reap(pid: Pid) -> io::Result<(Ending, Usage)> {
    let own_cpu_ns = Os::cpu_ns(pid);
    let main_thread = Os::threads(pid).into_iter().find(|thread| thread.thread == pid.as_raw_pid());
    let children_ticks = Os::ended(pid).map_or([0.0; 2], |e| e.children_ticks.map(|t| t as f64));

    let mut status = 0;
    // SAFETY: `rusage` is plain integers, so zeros are a valid value.
    let mut resources: libc::rusage = unsafe { std::mem::zeroed() };
    // SAFETY: both pointers are to live locals of the types that wait4 writes.
    if unsafe { libc::wait4(pid.as_raw_pid(), &mut status, 0, &mut resources) } < 0 {
        return Err(io::Error::last_os_error());
    }

    let nanoseconds = |t: libc::timeval| t.tv_sec as u64 * 1_000_000_000 + t.tv_usec as u64 * 1000;
    let (user_ns, system_ns) = (nanoseconds(resources.ru_utime), nanoseconds(resources.ru_stime));
    let with_children_ns = user_ns + system_ns;
    let cpu_ns = own_cpu_ns.unwrap_or(with_children_ns);
    let children_cpu_ns = with_children_ns.saturating_sub(cpu_ns);
    let [children_user_ns, children_system_ns] = children_ticks
        .map(|ticks| (children_cpu_ns as f64 * ticks / children_ticks.iter().sum::<f64>()) as u64);
    let usage = Usage {
        process: ProcessUsage {
            user_ns: user_ns.saturating_sub(children_user_ns),
            system_ns: system_ns.saturating_sub(children_system_ns),
            voluntary_switches: resources.ru_nvcsw as u64,
            involuntary_switches: resources.ru_nivcsw as u64,
        },
        cpu_ns,
        children_cpu_ns,
        other_threads_cpu_ns: main_thread.map_or(0, |main| cpu_ns.saturating_sub(main.cpu_ns)),
        queued_ns: main_thread.map(|main| main.queued_ns),
        peak_memory_bytes: resources.ru_maxrss as u64 * Os::PEAK_MEMORY_UNIT,
    };
    let ending = if libc::WIFEXITED(status) {
        Ending::Exited(libc::WEXITSTATUS(status))
    } else {
        Ending::Signalled(libc::WTERMSIG(status))
    };
    Ok((ending, usage))
}
