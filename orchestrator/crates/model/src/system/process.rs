//! Runs other programs, so that an interrupt or a deadline ends them and their children.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Output, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};

use super::interrupt::{self, Guard};

/// The deadline for a profiler or an engine that is asked to do next to nothing.
pub const QUICK_PROBE: Duration = Duration::from_secs(15);
/// The deadline for git in a large repository, and for rustup, which may first install a toolchain.
pub const SLOW_PROBE: Duration = Duration::from_secs(90);

/// Collects stdout, and stderr if the command pipes it.
pub fn output(command: &mut Command) -> io::Result<Output> {
    run(command.stdout(Stdio::piped()))
}

pub fn run(command: &mut Command) -> io::Result<Output> {
    let (child, _guard) = start(command)?;
    child.wait_with_output()
}

/// Asks a tool something, and collects both streams. Past `deadline` the error is `TimedOut`.
pub fn probe(command: &mut Command, deadline: Duration) -> io::Result<Output> {
    let (child, _guard) = start(command.stdout(Stdio::piped()).stderr(Stdio::piped()))?;
    let group = Pid::from_child(&child);
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || drop(sender.send(child.wait_with_output())));
    receiver.recv_timeout(deadline).unwrap_or_else(|_| {
        let _ = kill_process_group(group, Signal::KILL);
        let (program, seconds) = (command.get_program().display(), deadline.as_secs());
        let message = format!("{program} gave no answer in {seconds} s, and was ended");
        Err(io::Error::new(io::ErrorKind::TimedOut, message))
    })
}

/// What a probe prints, trimmed, if it succeeds.
pub fn answer(command: &mut Command) -> Option<String> {
    let output = probe(command, SLOW_PROBE).ok().filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

/// Starts a program. Until the guard is dropped, an interrupt ends the program's children too, and
/// waits, so that nothing is still writing to the folders that are then removed.
pub fn start(command: &mut Command) -> io::Result<(Child, Guard)> {
    interrupt::start(|| {
        let child = command.process_group(0).stdin(Stdio::null()).spawn()?;
        let pid = Pid::from_child(&child);
        let stop = move || {
            let _ = kill_process_group(pid, Signal::KILL);
            let _ = waitid(WaitId::Pid(pid), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT);
        };
        Ok((child, stop))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_probe_that_hangs_is_ended_at_its_deadline() {
        let mut hanging = Command::new("sh");
        let error =
            probe(hanging.args(["-c", "sleep 600"]), Duration::from_millis(50)).unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::TimedOut);
        assert_eq!(answer(Command::new("echo").arg(" yes ")).as_deref(), Some("yes"));
    }
}
