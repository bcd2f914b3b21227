//! Samples with Linux's `perf record`.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use anyhow::{Context, Result};
use twinprof_formats::formats::perf_data;
use twinprof_formats::symbols::Binaries;
use twinprof_model::profile::{Facts, MAX_STACK_BYTES, ProfileBuilder};
use twinprof_model::system::failure::run_failure;
use twinprof_model::system::files::PendingFile;
use twinprof_model::system::process::{self, QUICK_PROBE};
use twinprof_model::system::scratch::Scratch;

use super::sampler::{NativeSample, NativeSampler, Refusal, SampledRun};
use crate::capture::backend::Sessions;
use crate::capture::launcher::{self, Plan};
use crate::capture::settings::Settings;
use crate::project::engine_options::{EngineOption, OptionValue};

/// Buffer sizes per core, which are tried in turn, since a user may lock only so much memory.
/// perf's default holds just eight of our samples, and loses some whenever perf has to wait for a
/// core.
const BUFFER_SIZES: [Option<&str>; 4] = [Some("16M"), Some("4M"), Some("1M"), None];
/// With more cores than this, the largest buffer would lock too much memory in all.
const MANY_CORES: usize = 16;

pub const KEPT_DATA: EngineOption = EngineOption {
    name: "perf-data",
    help: "Keep perf's own recording",
    value: OptionValue::OutputFile,
    is_for_recording: true,
};
pub const KEPT_TEXT: EngineOption = EngineOption {
    name: "perf-text",
    help: "Keep the recording as `perf script` prints it",
    ..KEPT_DATA
};
/// The option for how much stack perf copies. perf's own default, 8 KB, cuts off the callers of
/// modest recursion.
pub const STACK_BYTES: EngineOption = EngineOption {
    name: "stack-bytes",
    help: "How much of the stack perf copies for a sample [default: the most, 65528]",
    value: OptionValue::Number(8, MAX_STACK_BYTES),
    is_for_recording: true,
};

pub fn has_options(settings: &Settings) -> bool {
    [KEPT_DATA, KEPT_TEXT, STACK_BYTES].iter().any(|option| settings.options.get(option).is_some())
}

pub struct Perf<'a> {
    stack_bytes: u32,
    buffer_size: Option<&'static str>,
    kept_data: Option<&'a PendingFile>,
    kept_text: Option<&'a PendingFile>,
    binaries: Binaries,
}

impl<'a> Perf<'a> {
    pub fn probe(settings: &'a Settings) -> Result<Self, Refusal> {
        /// A trial takes a fifth of a second, so one that succeeds serves the whole command.
        static WORKING_SIZE: OnceLock<Option<&str>> = OnceLock::new();
        let [kept_data, kept_text] =
            [KEPT_DATA, KEPT_TEXT].map(|option| settings.kept_files.get(option.name));
        let given = settings.options.get(&STACK_BYTES).and_then(|bytes| bytes.parse().ok());
        let stack_bytes = given.unwrap_or(MAX_STACK_BYTES).next_multiple_of(8);
        let many_cores = std::thread::available_parallelism().is_ok_and(|n| n.get() > MANY_CORES);
        let with_buffer = |buffer_size| Self {
            stack_bytes,
            buffer_size,
            kept_data,
            kept_text,
            binaries: Binaries::default(),
        };
        if let Some(&buffer_size) = WORKING_SIZE.get() {
            return Ok(with_buffer(buffer_size));
        }
        let mut cause = String::new();
        for buffer_size in BUFFER_SIZES.into_iter().skip(many_cores.into()) {
            let perf = with_buffer(buffer_size);
            let attempt = || {
                let scratch = Scratch::new().map_err(io::Error::other)?;
                let mut command = perf.command(99, &scratch.file("probe.data"));
                process::probe(command.arg(std::env::current_exe()?).arg("--version"), QUICK_PROBE)
            };
            cause = match attempt() {
                Ok(output) if output.status.success() => {
                    WORKING_SIZE.get_or_init(|| buffer_size);
                    return Ok(perf);
                }
                Ok(output) => Refusal::first_words(&String::from_utf8_lossy(&output.stderr)),
                Err(error) if error.kind() == ErrorKind::NotFound => return Err(not_installed()),
                Err(error) if error.kind() == ErrorKind::TimedOut => {
                    return Err(Refusal::new(
                        error,
                        "Run `perf record true` to see where it stops",
                    ));
                }
                Err(error) => error.to_string(),
            };
        }
        let remedy = "It needs kernel.perf_event_paranoid at 2 or less and, in a container, `--cap-add PERFMON`";
        Err(Refusal::new(cause, remedy))
    }

    fn command(&self, hz: u32, data: &Path) -> Command {
        let mut command = Command::new("perf");
        // A software clock works without hardware counters. The shim's times are CLOCK_MONOTONIC
        // too.
        command.args(["record", "-e", "cpu-clock", "-k", "CLOCK_MONOTONIC"]);
        command.arg("-F").arg(hz.to_string()).arg("--strict-freq");
        command.arg("--call-graph").arg(format!("dwarf,{}", self.stack_bytes));
        // Newer kernels refuse an unprivileged recording that asks for the kernel's own call
        // chains.
        command.arg("--user-callchains");
        // These save about half a second of perf's own start and stop, and leave ~/.debug alone.
        command.args(["-N", "--no-bpf-event"]);
        // A kept file needs the build ids, by which a later build is told from this one.
        command.args(self.kept_data.is_none().then_some("-B"));
        command.args(self.buffer_size.map(|size| format!("--mmap-pages={size}")));
        command.arg("-o").arg(data).arg("--");
        command
    }

    fn keep(&self, data: &Path) -> Result<()> {
        if let Some(file) = self.kept_data {
            file.write(|out| Ok(io::copy(&mut File::open(data)?, out).map(drop)?))?;
        }
        if let Some(file) = self.kept_text {
            twinprof_model::system::step("perf script is writing its text");
            file.write(|out| {
                let mut script = Command::new("perf");
                // With inlined frames, `perf script` can take minutes.
                script
                    .args(["script", "--no-inline", "--show-lost-events", "-i"])
                    .arg(data)
                    .stderr(Stdio::piped());
                let output = process::run(script.stdout(out.get_ref().try_clone()?));
                let output = output.context("cannot start perf script")?;
                let stderr = String::from_utf8_lossy(&output.stderr);
                if !output.status.success() {
                    return Err(run_failure!("perf script failed:\n{}", stderr.trim()));
                }
                Ok(())
            })?;
        }
        Ok(())
    }
}

impl NativeSampler for Perf<'_> {
    fn record(
        &mut self,
        plan: &Plan,
        hz: u32,
        builder: &mut ProfileBuilder,
    ) -> Result<Vec<SampledRun>> {
        let scratch = Scratch::new()?;
        let data = scratch.file("perf.data");
        let reports = loop {
            let launched = launcher::launch(plan, Some(self.command(hz, &data)));
            // Another perf of this user's may have taken the locked memory since the probe.
            let lacks_memory = launched
                .as_ref()
                .is_err_and(|error| format!("{error:#}").contains("mapping pages"));
            match BUFFER_SIZES.into_iter().skip_while(|size| *size != self.buffer_size).nth(1) {
                Some(smaller) if lacks_memory => self.buffer_size = smaller,
                _ => break launched?,
            }
        };
        let wanted = |pid, time_ns| {
            reports.iter().any(|run| run.pid == pid && run.timeline.span_at(time_ns).is_some())
        };
        let recording = (File::open(&data).map_err(Into::into))
            .and_then(|file| perf_data::read(file, wanted, &mut self.binaries, builder))
            .map_err(|error| {
                scratch.blame_if_full(run_failure!("cannot read what perf recorded: {error:#}"))
            })?;
        self.keep(&data)?;

        let dropped_ns =
            recording.lost_samples * (1_000_000_000 / u64::from(hz)) / reports.len() as u64;
        let sampled = reports.into_iter().map(|report| {
            let samples = recording.samples.iter().filter(|sample| sample.pid == report.pid);
            let samples = samples.map(|sample| NativeSample {
                time_ns: sample.time_ns,
                weight_ns: sample.period.unwrap_or(0),
                thread: (!sample.is_main_thread).then(|| sample.thread.clone().unwrap_or_default()),
                stack: sample.stack,
            });
            let kernel_hidden = recording.kernel_hidden;
            SampledRun { samples: samples.collect(), report, dropped_ns, kernel_hidden }
        });
        Ok(sampled.collect())
    }

    /// Records all runs in one session if a file is kept, so that it holds every run.
    fn sessions(&self) -> Sessions {
        if self.kept_data.or(self.kept_text).is_some() { Sessions::One } else { Sessions::Few }
    }

    fn amend(&self, facts: &mut Facts) {
        facts.stack_bytes = Some(self.stack_bytes);
    }
}

fn not_installed() -> Refusal {
    let remedy =
        "Install linux-perf (Debian), linux-tools-generic (Ubuntu) or perf (Fedora, Arch, Nix)";
    Refusal::new("it is not installed", remedy)
}
