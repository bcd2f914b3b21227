//! Ends the processes that a run left outside its own process group.

use rustix::process::{Pid, Signal, WaitOptions, getpid, kill_process, waitpid};

use crate::system::proc;

/// From now on, whatever outlives its parent below this process becomes this process's child.
pub fn adopt() {
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_child_subreaper(Some(getpid()));
}

/// Ends each child but the `runs`, and then the children that those leave.
pub fn end_all_but(runs: &[Pid]) {
    while let Some(orphan) =
        proc::children(getpid()).into_iter().find(|child| !runs.contains(child))
    {
        if kill_process(orphan, Signal::KILL)
            .and_then(|()| waitpid(Some(orphan), WaitOptions::empty()))
            .is_err()
        {
            return;
        }
    }
}
