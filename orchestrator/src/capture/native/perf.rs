//! Samples with Linux's `perf record`.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};

use crate::capture::launcher::{self, Plan, RunReport};
use crate::capture::samples::SampledRuns;
use crate::formats::perf_data::{self, Binaries};
use crate::profile::{Labels, names};
use crate::system::failure::run_failure;
use crate::system::files::{PendingFile, Scratch};

/// The most that perf will copy. Its default, 8 KB, cuts off the callers of modest recursion.
const STACK_BYTES: u32 = 65_528;
/// Per core, tried in turn, since a user may lock only so much memory. perf's default holds just
/// eight of our samples, and loses some whenever perf has to wait for a core.
const BUFFER_SIZES: [Option<&str>; 4] = [Some("16M"), Some("4M"), Some("1M"), None];
/// With more cores than this, the largest buffer would lock too much memory in all.
const MANY_CORES: usize = 16;

/// Where the user wants perf's own files.
#[derive(Default)]
pub struct KeptFiles {
    pub data: Option<PendingFile>,
    pub text: Option<PendingFile>,
}

impl KeptFiles {
    pub fn any(&self) -> bool {
        self.data.is_some() || self.text.is_some()
    }
}

pub struct Perf {
    buffer_size: Option<&'static str>,
    binaries: Binaries,
}

/// One `perf record`, and the runs in it.
pub struct Session {
    pub reports: Vec<RunReport>,
    period_ns: u64,
    data: PathBuf,
    _scratch: Scratch,
}

impl Perf {
    /// Tries a recording, since only that shows whether this machine allows one.
    pub fn probe() -> Result<Self> {
        let scratch = Scratch::new()?;
        let many_cores = std::thread::available_parallelism()?.get() > MANY_CORES;
        let mut refusal = String::new();
        for buffer_size in BUFFER_SIZES.into_iter().skip(many_cores.into()) {
            let mut command = record_command(buffer_size, 99, &scratch.file("probe.data"));
            match command.arg(std::env::current_exe()?).arg("--version").output() {
                Ok(output) if output.status.success() => {
                    return Ok(Self { buffer_size, binaries: Binaries::default() });
                }
                Ok(output) => refusal = String::from_utf8_lossy(&output.stderr).into_owned(),
                Err(error) if error.kind() == ErrorKind::NotFound => return Err(not_installed()),
                Err(error) => refusal = error.to_string(),
            }
        }
        Err(refused(&refusal))
    }

    pub fn record(&self, plan: &Plan, hz: u32) -> Result<Session> {
        let scratch = Scratch::new()?;
        let data = scratch.file("perf.data");
        let reports = launcher::launch(plan, Some(record_command(self.buffer_size, hz, &data)))?;
        Ok(Session { reports, period_ns: 1_000_000_000 / u64::from(hz), data, _scratch: scratch })
    }

    /// Adds a session's runs, numbered from `first_run`. Returns whether the kernel was hidden.
    pub fn add_samples(
        &mut self,
        session: &Session,
        first_run: u32,
        samples: &mut SampledRuns,
    ) -> Result<bool> {
        let span_at = |pid, time_ns| {
            let report = session.reports.iter().find(|report| report.pid == pid)?;
            report.timeline.span_at(time_ns)
        };
        let wanted = |pid, time_ns| span_at(pid, time_ns).is_some();
        let recording =
            perf_data::read(&session.data, wanted, &mut self.binaries, &mut samples.builder)?;
        let lost_ns = recording.lost_samples * session.period_ns / session.reports.len() as u64;

        for (run, report) in (first_run..).zip(&session.reports) {
            let mut seen_ns = 0;
            for sample in recording.samples.iter().filter(|sample| sample.pid == report.pid) {
                let phase = span_at(sample.pid, sample.time_ns).and_then(|span| span.phase.clone());
                let labels = Labels { run: Some(run), phase, thread: sample.thread.clone() };
                samples.add(sample.stack, labels, sample.period, 1);
                seen_ns += sample.period;
            }
            let cpu_ns = report.timeline.total().cpu_ns;
            let unseen_ns = cpu_ns.saturating_sub(seen_ns);
            if seen_ns == 0 && lost_ns == 0 {
                samples.add_unseen(names::NOT_SAMPLED, run, cpu_ns);
            } else if unseen_ns > 2 * session.period_ns {
                // Any less is the rounding of a run to whole samples.
                let lost_ns =
                    if recording.kernel_hidden { lost_ns.min(unseen_ns) } else { unseen_ns };
                samples.add_unseen(names::LOST, run, lost_ns);
                samples.add_unseen(names::KERNEL, run, unseen_ns - lost_ns);
            }
        }
        Ok(recording.kernel_hidden)
    }
}

impl Session {
    pub fn keep(&self, kept: &KeptFiles) -> Result<()> {
        if let Some(file) = &kept.data {
            file.write(|out| Ok(io::copy(&mut File::open(&self.data)?, out).map(drop)?))?;
        }
        if let Some(file) = &kept.text {
            crate::system::progress("perf script is writing its text");
            file.write(|out| {
                let mut script = Command::new("perf");
                // With inlined frames it can take minutes.
                script.args(["script", "--no-inline", "-i"]).arg(&self.data).stdin(Stdio::null());
                let output = script.stdout(out.get_ref().try_clone()?).output();
                let output = output.context("cannot start perf script")?;
                let stderr = String::from_utf8_lossy(&output.stderr);
                match output.status.success() {
                    true => Ok(()),
                    false => Err(run_failure!("perf script failed:\n{}", stderr.trim())),
                }
            })?;
        }
        Ok(())
    }
}

fn record_command(buffer_size: Option<&str>, hz: u32, data: &Path) -> Command {
    let mut command = Command::new("perf");
    // A software clock works without hardware counters. The shim's times are CLOCK_MONOTONIC too.
    command.args(["record", "-e", "cpu-clock", "-k", "CLOCK_MONOTONIC"]);
    command.arg("-F").arg(hz.to_string()).arg("--strict-freq");
    command.arg("--call-graph").arg(format!("dwarf,{STACK_BYTES}"));
    // Newer kernels refuse an unprivileged recording that asks for the kernel's own call chains.
    command.arg("--user-callchains");
    // These save about half a second of perf's own start and stop, and leave ~/.debug alone.
    command.args(["-N", "-B", "--no-bpf-event"]);
    command.args(buffer_size.map(|size| format!("--mmap-pages={size}")));
    command.arg("-o").arg(data).arg("--");
    command
}

fn not_installed() -> anyhow::Error {
    run_failure!(
        "perf is not installed: install linux-perf (Debian), linux-tools-generic (Ubuntu) or perf \
         (Fedora, Arch, Nix). `twinprof record wasm` needs no profiler"
    )
}

fn refused(stderr: &str) -> anyhow::Error {
    let paranoid = fs::read_to_string("/proc/sys/kernel/perf_event_paranoid").unwrap_or_default();
    let said: Vec<&str> = stderr.lines().filter(|line| !line.trim().is_empty()).take(6).collect();
    run_failure!(
        "perf cannot record here:\n  {}\nIt needs kernel.perf_event_paranoid at 2 or less (it is \
         {}; an administrator can run `sysctl kernel.perf_event_paranoid=2`) and, in a container, \
         `--cap-add PERFMON`. `twinprof record wasm` needs neither",
        said.join("\n  "),
        paranoid.lines().next().unwrap_or("unknown"),
    )
}
