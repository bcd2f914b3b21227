//! What Linux's /proc tells of processes and of the machine. Elsewhere nothing is known.

#[cfg(not(target_os = "linux"))]
pub use elsewhere::*;
#[cfg(target_os = "linux")]
pub use linux::*;

/// What the scheduler has counted for one thread.
#[derive(Clone, Copy)]
pub struct Scheduled {
    pub thread: i32,
    pub cpu_ns: u64,
    /// Ready to run, while other threads had the cores.
    pub queued_ns: u64,
}

/// Of a process that has ended and is not yet reaped.
pub struct Ended {
    pub last_core: Option<usize>,
    /// The user time and the system time of the children that it waited for, in clock ticks.
    pub children_ticks: [i64; 2],
}

#[cfg(target_os = "linux")]
mod linux {
    use procfs::process::{Process, Task};
    use procfs::{CpuInfo, Current, LoadAverage};
    use rustix::process::Pid;

    use super::{Ended, Scheduled};

    fn tasks(process: Pid) -> impl Iterator<Item = Task> {
        let tasks = Process::new(process.as_raw_pid()).and_then(|process| process.tasks());
        tasks.into_iter().flatten().flatten()
    }

    /// Those that are alive, and the main thread until the process is reaped.
    pub fn threads(process: Pid) -> Vec<Scheduled> {
        let scheduled = |task: Task| {
            let counted = task.schedstat().ok()?;
            let (cpu_ns, queued_ns) = (counted.sum_exec_runtime, counted.run_delay);
            Some(Scheduled { thread: task.tid, cpu_ns, queued_ns })
        };
        tasks(process).filter_map(scheduled).collect()
    }

    pub fn this_thread() -> Option<Scheduled> {
        let this = rustix::thread::gettid().as_raw_pid();
        threads(rustix::process::getpid()).into_iter().find(|each| each.thread == this)
    }

    pub fn children(process: Pid) -> Vec<Pid> {
        let ids = tasks(process).flat_map(|task| task.children().unwrap_or_default());
        ids.filter_map(|id| Pid::from_raw(id as i32)).collect()
    }

    pub fn ended(process: Pid) -> Option<Ended> {
        let status = Process::new(process.as_raw_pid()).ok()?.stat().ok()?;
        let last_core = status.processor.map(|core| core as usize);
        Some(Ended { last_core, children_ticks: [status.cutime, status.cstime] })
    }

    pub fn cpu_model() -> Option<String> {
        Some(CpuInfo::current().ok()?.model_name(0)?.to_owned())
    }

    /// Over the last minute. The kernel gives two decimals.
    pub fn load_average() -> Option<f64> {
        Some((f64::from(LoadAverage::current().ok()?.one) * 100.0).round() / 100.0)
    }
}

#[cfg(not(target_os = "linux"))]
mod elsewhere {
    use rustix::process::Pid;

    pub fn threads(_: Pid) -> Vec<super::Scheduled> {
        Vec::new()
    }

    pub fn this_thread() -> Option<super::Scheduled> {
        None
    }

    pub fn children(_: Pid) -> Vec<Pid> {
        Vec::new()
    }

    pub fn ended(_: Pid) -> Option<super::Ended> {
        None
    }

    pub fn cpu_model() -> Option<String> {
        None
    }

    pub fn load_average() -> Option<f64> {
        None
    }
}
