//! The launcher process: starts each run, listens to it, and ends whatever it leaves behind.

use std::io::{self, BufReader, Read};
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rustix::io::{Errno, FdFlags, fcntl_setfd};
use rustix::process::{
    Pid, Signal, WaitId, WaitIdOptions, kill_process, kill_process_group, waitid,
};
use twinprof_model::profile::{History, OutputDigest};
use twinprof_model::system::digest::Hasher;
use twinprof_model::system::exchange::{read_json, write_json};
use twinprof_model::system::interrupt::{self, Guard};
use twinprof_platform::{Os, System};

use super::plan::{Job, Plan, Start};
use super::queueing::Queueing;
use super::run_report::{Ending, RunReport};
use super::{orphans, usage};
use crate::capture::calibration;
use crate::capture::following::{GAUGE_VARIABLE, follow};
use crate::capture::protocol::{CHANNEL_VARIABLE, Hold, Transcript};
use crate::capture::timeline::{Reading, monotonic_ns};

const STDERR_TAIL_BYTES: usize = 64 << 10;
/// The pipes close with the run, unless it left behind a daemon that holds them.
const PIPE_PATIENCE: Duration = Duration::from_secs(5);

pub fn supervise(job: &Path, report: &Path) -> Result<()> {
    let job: Job = read_json(job)?;
    interrupt::watch()?;
    Os::adopt_orphans();
    let _guard = interrupt::on_interrupt(|| orphans::end_all_but(&[]));
    std::thread::spawn(|| {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        signal_hook::low_level::raise(signal_hook::consts::SIGTERM)
    });

    let mut reports: Vec<RunReport> = Vec::new();
    match &job {
        Job::InTurn(plan) => {
            while reports.len() < plan.runs as usize
                && reports.last().is_none_or(RunReport::succeeded)
            {
                reports.push(Running::start(plan)?.finish(&[])?);
            }
        }
        Job::Together(plans) => {
            let runs = plans.iter().map(Running::start).collect::<Result<Vec<_>>>()?;
            runs.iter().for_each(Running::wait_until_ready);
            let pids = Vec::from_iter(runs.iter().map(|run| run.pid));
            for &pid in &pids {
                let _ = kill_process(pid, Signal::CONT);
            }
            for run in runs {
                reports.push(run.finish(&pids)?);
            }
        }
    }
    write_json(report, &reports)
}

struct Running<'a> {
    plan: &'a Plan,
    pid: Pid,
    group: Group,
    started_ns: u64,
    queueing: Option<Queueing>,
    history: Option<Receiver<History>>,
    ended_ns: Receiver<u64>,
    transcript: Receiver<Transcript>,
    stdout: Receiver<io::Result<OutputDigest>>,
    stderr_tail: Receiver<String>,
}

/// Ends a run's processes when it is dropped, or on an interrupt.
struct Group(Pid, #[expect(dead_code, reason = "held for its drop")] Guard);

impl Drop for Group {
    fn drop(&mut self) {
        end_group(self.0);
    }
}

impl<'a> Running<'a> {
    fn start(plan: &'a Plan) -> Result<Self> {
        let (records, records_writer) = io::pipe()?;
        let (mut stdout, stdout_writer) = io::pipe()?;
        let (stderr, stderr_writer) = io::pipe()?;
        if plan.is_workload {
            fcntl_setfd(&records_writer, FdFlags::empty())?;
        }
        let channel = format!("{}:{}", records_writer.as_raw_fd(), std::process::id());

        let spawn = || {
            // Only the thread that starts the run is pinned: never the launcher or its profiler.
            plan.core.map_or(Ok(()), Os::pin_this_thread)?;
            let mut command = Command::new(&plan.program);
            command.args(&plan.arguments).current_dir(&plan.folder).process_group(0);
            command.envs(plan.environment.iter().cloned());
            command.envs(plan.is_workload.then_some((CHANNEL_VARIABLE, channel)));
            command.stdin(Stdio::null()).stdout(stdout_writer).stderr(stderr_writer);
            let started_ns = monotonic_ns();
            let pid = Pid::from_child(&command.spawn()?);
            Ok(((pid, started_ns), move || end_group(pid)))
        };
        let on_own_thread = || {
            std::thread::scope(|scope| {
                scope.spawn(spawn).join().unwrap_or(Err(io::ErrorKind::Other.into()))
            })
        };
        let ((pid, started_ns), guard) = interrupt::start(on_own_thread)
            .with_context(|| format!("cannot start {}", plan.program.display()))?;
        drop(records_writer);

        let hold = match plan.start {
            Start::HeldBefore(before_span) => Some(Hold { before_span, process: pid }),
            _ => None,
        };
        let transcript =
            Transcript::new(Reading { wall_ns: started_ns, ..Reading::default() }, hold);
        Ok(Self {
            plan,
            pid,
            group: Group(pid, guard),
            started_ns,
            queueing: plan.watches_the_machine.then(|| Queueing::follow(pid)),
            history: plan.followed_from.map(|settle| {
                let (length, gauge) =
                    (plan.timeout.saturating_sub(settle), plan.variable(GAUGE_VARIABLE));
                in_background(move || follow(pid, settle, length, gauge.as_deref().map(Path::new)))
            }),
            ended_ns: in_background(move || wait_for(pid, WaitIdOptions::EXITED)),
            transcript: in_background(move || transcript.read(BufReader::new(records))),
            stdout: in_background(move || {
                let mut hasher = Hasher::new();
                io::copy(&mut stdout, &mut hasher).map(|_| hasher.into())
            }),
            stderr_tail: in_background(move || tail(stderr)),
        })
    }

    fn time_left(&self) -> Duration {
        let spent = Duration::from_nanos(monotonic_ns() - self.started_ns);
        self.plan.timeout.saturating_add(self.plan.grace).saturating_sub(spent)
    }

    fn wait_until_ready(&self) {
        if self.plan.start != Start::AtOnce {
            let (pid, either) = (self.pid, WaitIdOptions::STOPPED | WaitIdOptions::EXITED);
            let _ = in_background(move || wait_for(pid, either)).recv_timeout(self.time_left());
        }
    }

    /// Waits for the run to end, and reports it. `others` are runs that may still be going.
    fn finish(self, others: &[Pid]) -> Result<RunReport> {
        let in_time = self.ended_ns.recv_timeout(self.time_left()).ok();
        ensure!(
            in_time.is_some() || kill_process_group(self.pid, Signal::KILL) != Err(Errno::PERM),
            "{} now runs as another user, and cannot be ended: it is process {}. Run twinprof as that user",
            self.plan.program.display(),
            self.pid.as_raw_pid()
        );
        drop(self.group);
        let ended_ns = in_time.map_or_else(|| self.ended_ns.recv(), Ok)?;
        orphans::end_all_but(&[others, &[self.pid]].concat());
        let held = "the workload left a process behind that holds its output open; make it wait";
        let mut transcript = self.transcript.recv_timeout(PIPE_PATIENCE).context(held)?;
        let other_threads_queued_ns = self.queueing.map_or(0, Queueing::finish_ns);
        let calibration =
            if self.plan.watches_the_machine { calibration::on_core_of(self.pid) } else { None };
        let history = self.history.map(|history| history.recv()).transpose()?;
        let (ending, mut usage) = usage::reap(self.pid)?;
        usage.queued_ns = usage.queued_ns.map(|main_ns| main_ns + other_threads_queued_ns);

        let reported = std::mem::take(&mut transcript.reported);
        let (timeline, outcome) =
            transcript.finish(Reading { wall_ns: ended_ns, cpu_ns: usage.cpu_ns, fuel: 0 });
        Ok(RunReport {
            pid: self.pid.as_raw_pid() as u32,
            started_ns: self.started_ns,
            ended_ns,
            ending: if in_time.is_some() { ending } else { Ending::TimedOut },
            usage,
            calibration,
            timeline,
            outcome,
            reported,
            history,
            stdout: self.stdout.recv_timeout(PIPE_PATIENCE).context(held)??,
            stderr_tail: self.stderr_tail.recv_timeout(PIPE_PATIENCE).context(held)?,
        })
    }
}

/// Waits for `event` and returns its time. The process is not reaped, so it keeps its id and
/// clocks.
fn wait_for(pid: Pid, event: WaitIdOptions) -> u64 {
    while let Err(Errno::INTR) = waitid(WaitId::Pid(pid), event | WaitIdOptions::NOWAIT) {}
    monotonic_ns()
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
