//! Other processes: running one to its end, and asking the kernel about one.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Command, Output, Stdio};

use cargo_metadata::{Artifact, Message};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};

use super::interrupt;

/// Collects stdout, and stderr if the command pipes it.
pub fn output(command: &mut Command) -> io::Result<Output> {
    run(command.stdout(Stdio::piped()))
}

/// An interrupt ends the program's children too, and waits, so that nothing is still writing to
/// the folders that are then removed.
pub fn run(command: &mut Command) -> io::Result<Output> {
    let (child, _guard) = interrupt::start(|| {
        let child = command.process_group(0).stdin(Stdio::null()).spawn()?;
        let pid = Pid::from_child(&child);
        let stop = move || {
            let _ = kill_process_group(pid, Signal::KILL);
            let _ = waitid(WaitId::Pid(pid), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT);
        };
        Ok((child, stop))
    })?;
    child.wait_with_output()
}

/// What cargo's JSON messages say that it built.
pub fn artifacts(stdout: &[u8]) -> Vec<Artifact> {
    let artifacts = Message::parse_stream(stdout).filter_map(|message| match message {
        Ok(Message::CompilerArtifact(artifact)) => Some(artifact),
        _ => None,
    });
    artifacts.collect()
}

/// A number of `/proc/PID/stat`, counted from 1 as its manual does.
pub fn status_field(process: Pid, field: usize) -> Option<u64> {
    let status = std::fs::read_to_string(format!("/proc/{}/stat", process.as_raw_pid())).ok()?;
    // The second is a name in parentheses that may hold anything.
    status.rsplit_once(')')?.1.split_whitespace().nth(field - 3)?.parse().ok()
}
