//! Follows how long a run's threads wait for a core. The kernel forgets that when a thread ends.

use std::collections::BTreeMap;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::thread::JoinHandle;
use std::time::Duration;

use rustix::process::Pid;
use twinprof_platform::{Os, System};

/// The time between polls. Each costs some tens of microseconds, and a thread's last moments are
/// missed.
const INTERVAL: Duration = Duration::from_millis(25);

pub struct Queueing {
    running: Sender<()>,
    watcher: JoinHandle<u64>,
}

impl Queueing {
    pub fn follow(process: Pid) -> Self {
        let (running, stopped) = channel();
        let watcher = std::thread::spawn(move || {
            let mut by_thread = BTreeMap::new();
            while stopped.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout) {
                by_thread.extend(Os::threads(process).iter().map(|t| (t.thread, t.queued_ns)));
            }
            by_thread.remove(&process.as_raw_pid());
            by_thread.values().sum()
        });
        Self { running, watcher }
    }

    /// Returns the total queueing time of all threads but the main one.
    pub fn finish_ns(self) -> u64 {
        drop(self.running);
        self.watcher.join().unwrap_or(0)
    }
}
