//! Ends the processes that a run left outside its own process group.

use rustix::process::{Pid, Signal, WaitOptions, getpid, kill_process, waitpid};
use twinprof_platform::{Os, System};

/// Ends each child but the `runs`, and then the children that those leave.
pub fn end_all_but(runs: &[Pid]) {
    while let Some(orphan) = Os::children(getpid()).into_iter().find(|child| !runs.contains(child))
    {
        if kill_process(orphan, Signal::KILL)
            .and_then(|()| waitpid(Some(orphan), WaitOptions::empty()))
            .is_err()
        {
            return;
        }
    }
}
