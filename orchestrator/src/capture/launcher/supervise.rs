//! The launcher process: starts each run, listens to it, and ends whatever it leaves behind.

use std::io::{self, BufReader, Read};
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::io::{Errno, FdFlags, fcntl_setfd};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};

use super::report::{Ending, RunReport};
use super::{Plan, read_json, usage, write_json};
use crate::capture::pace;
use crate::capture::protocol::{CHANNEL_VARIABLE, Hasher, Transcript};
use crate::capture::timeline::{Reading, monotonic_ns};
use crate::system::interrupt;

const STDERR_TAIL_BYTES: usize = 64 << 10;
/// The pipes close with the run, unless it left behind a daemon that holds them.
const PIPE_PATIENCE: Duration = Duration::from_secs(5);

pub fn supervise(plan: &Path, report: &Path) -> Result<()> {
    let plan: Plan = read_json(plan)?;
    interrupt::watch()?;
    std::thread::spawn(|| {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        signal_hook::low_level::raise(signal_hook::consts::SIGTERM)
    });

    let mut reports: Vec<RunReport> = Vec::new();
    while reports.len() < plan.runs as usize && reports.last().is_none_or(RunReport::succeeded) {
        reports.push(run(&plan)?);
    }
    write_json(report, &reports)
}

fn run(plan: &Plan) -> Result<RunReport> {
    let (records, records_writer) = io::pipe()?;
    let (mut stdout, stdout_writer) = io::pipe()?;
    let (stderr, stderr_writer) = io::pipe()?;
    fcntl_setfd(&records_writer, FdFlags::empty())?;
    let channel = format!("{}:{}", records_writer.as_raw_fd(), std::process::id());

    let started_ns = monotonic_ns();
    let (pid, guard) = interrupt::start(|| {
        let mut command = Command::new(&plan.program);
        command.args(&plan.arguments).current_dir(&plan.folder).process_group(0);
        command.envs(plan.environment.iter().cloned()).env(CHANNEL_VARIABLE, channel);
        command.stdin(Stdio::null()).stdout(stdout_writer).stderr(stderr_writer);
        let pid = Pid::from_child(&command.spawn()?);
        Ok((pid, move || end_group(pid)))
    })
    .with_context(|| format!("cannot start {}", plan.program.display()))?;
    drop(records_writer);

    let start = Reading { wall_ns: started_ns, ..Reading::default() };
    let transcript = in_background(move || Transcript::read(start, BufReader::new(records)));
    let stderr_tail = in_background(move || tail(stderr));
    let stdout = in_background(move || {
        let mut hasher = Hasher::new();
        io::copy(&mut stdout, &mut hasher).map(|_| hasher.digest())
    });

    let ended_ns = in_background(move || {
        // Left unreaped, the process keeps its id and its clocks.
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
        while let Err(Errno::INTR) = waitid(WaitId::Pid(pid), options) {}
        monotonic_ns()
    });
    let in_time = ended_ns.recv_timeout(plan.timeout.saturating_add(plan.grace)).ok();
    end_group(pid);
    let ended_ns = in_time.map_or_else(|| ended_ns.recv(), Ok)?;
    drop(guard);
    let pace_ns = pace::on_core_of(pid);
    let (ending, usage) = usage::reap(pid)?;

    let held = "the workload left a process behind that holds its output open; make it wait";
    let end = Reading { wall_ns: ended_ns, cpu_ns: usage.cpu_ns, fuel: 0 };
    let (timeline, outcome) = transcript.recv_timeout(PIPE_PATIENCE).context(held)?.finish(end);
    Ok(RunReport {
        pid: pid.as_raw_pid() as u32,
        ending: if in_time.is_some() { ending } else { Ending::TimedOut },
        usage,
        pace_ns,
        timeline,
        outcome,
        stdout: stdout.recv_timeout(PIPE_PATIENCE).context(held)??,
        stderr_tail: stderr_tail.recv_timeout(PIPE_PATIENCE).context(held)?,
    })
}

fn end_group(leader: Pid) {
    let _ = kill_process_group(leader, Signal::KILL);
}

fn in_background<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Receiver<T> {
    let (sender, receiver) = channel();
    std::thread::spawn(move || drop(sender.send(work())));
    receiver
}

fn tail(mut stream: impl Read) -> String {
    let mut kept = Vec::new();
    while let Ok(1..) = stream.by_ref().take(STDERR_TAIL_BYTES as u64).read_to_end(&mut kept) {
        kept.drain(..kept.len().saturating_sub(STDERR_TAIL_BYTES));
    }
    String::from_utf8_lossy(&kept).into_owned()
}
