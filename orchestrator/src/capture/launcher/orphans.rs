//! Ends the processes that a run left outside its own process group.

use std::fs;

use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpid};

/// From now on, whatever outlives its parent below this process becomes this process's child.
pub fn adopt() {
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));
}

/// Ends each child but the `runs`, and then the children that those leave.
pub fn end_all_but(runs: &[Pid]) {
    while let Some(orphan) = children().into_iter().find(|child| !runs.contains(child)) {
        if kill_process(orphan, Signal::KILL)
            .and_then(|()| waitpid(Some(orphan), WaitOptions::empty()))
            .is_err()
        {
            return;
        }
    }
}

fn children() -> Vec<Pid> {
    let threads = fs::read_dir("/proc/self/task").into_iter().flatten().flatten();
    let lists =
        threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok());
    String::from_iter(lists)
        .split_whitespace()
        .filter_map(|pid| Pid::from_raw(pid.parse().ok()?))
        .collect()
}
