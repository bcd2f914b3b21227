//! `twinprof record`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::value_parser;

use super::build_flags::BuildFlags;
use super::view_flags::{Backends, OutputFlags, ViewFlags};
use crate::analysis::{View, compare_backends};
use crate::capture::Settings;
use crate::capture::wasm::Invocation;
use crate::profile::{BackendName, MAX_STACK_BYTES, Sampler};
use crate::project::captures::Capture;
use crate::project::machine;
use crate::system::cores::Cores;
use crate::system::interrupt;
use crate::workflow::open::{Part, native_and_wasm, open};
use crate::workflow::record::{NativeRequest, Request, Subject, WasmRequest, record};
use crate::workflow::summarize::summaries;

const BACKEND_ROWS: usize = 5;

/// Build a workload, profile it, and print the summary
#[derive(clap::Args)]
#[command(after_help = "Example: twinprof record both before --example parse")]
pub struct Flags {
    /// Where to run it
    #[arg(value_enum)]
    backends: Backends,
    /// A name, or the path of the pprof file to write
    #[arg(default_value = "latest")]
    capture: Capture,
    /// How to sample: perf, samply or in-process on native; timer, epoch or fuel on wasm; none only times
    #[arg(long, value_enum, default_value_t)]
    sampler: SamplerFlag,
    /// Samples a second, at most 10000 [default: 999, less for long workloads]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=10_000))]
    hz: Option<u32>,
    /// Runs after the warm-up [default: 5, fewer for long workloads]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=10_000))]
    runs: Option<u32>,
    /// End a run that takes longer than this
    #[arg(long, value_name = "SECS", default_value = "600", value_parser = super::seconds)]
    timeout: Duration,
    /// Keep every run on one core, a performance core where there are two kinds
    #[arg(long)]
    pin: bool,
    /// Count allocations too, in a run of their own
    #[arg(long)]
    alloc: bool,
    /// Also write a file for profiler.firefox.com
    #[arg(long, value_name = "FILE")]
    firefox: Option<PathBuf>,
    #[command(flatten)]
    output: OutputFlags,
    #[command(flatten)]
    build: BuildFlags,
    #[command(flatten)]
    native: NativeFlags,
    #[command(flatten)]
    wasm: WasmFlags,
}

#[derive(Default, PartialEq, clap::Args)]
#[command(next_help_heading = "Native")]
struct NativeFlags {
    /// Keep perf's own recording
    #[arg(long, value_name = "FILE")]
    perf_data: Option<PathBuf>,
    /// Keep the recording as `perf script` prints it
    #[arg(long, value_name = "FILE")]
    perf_text: Option<PathBuf>,
    /// How much of the stack perf copies for a sample [default: the most, 65528]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(8..=i64::from(MAX_STACK_BYTES)))]
    stack_bytes: Option<u32>,
}

#[derive(Default, PartialEq, clap::Args)]
#[command(next_help_heading = "Wasm")]
struct WasmFlags {
    /// Skip the run that counts instructions, calls and copied bytes
    #[arg(long)]
    no_exact: bool,
    /// wasm32-unknown-unknown (the default), or wasm32-wasip1 to print, read files or tell time
    #[arg(long, value_name = "TRIPLE")]
    target: Option<String>,
    /// Profile this .wasm or .wat file instead of building one
    #[arg(long, value_name = "FILE", conflicts_with_all = ["choice", "manifest_path", "package", "features", "profile", "target"])]
    module: Option<PathBuf>,
    /// The export to call [default: _start, or main]
    #[arg(long, value_name = "EXPORT")]
    invoke: Option<String>,
    /// Let the module use a folder; HOST::GUEST gives it another name there
    #[arg(long, value_name = "DIR")]
    dir: Vec<String>,
    /// Make imports that twinprof lacks return zeros
    #[arg(long)]
    stub_imports: bool,
    /// End a run when one of its memories grows past this [default: 2048]
    #[arg(long, value_name = "MIB", value_parser = value_parser!(u32).range(1..))]
    max_memory: Option<u32>,
    /// The module's arguments, or its export's parameters
    #[arg(last = true, value_name = "ARGS")]
    arguments: Vec<String>,
}

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
enum SamplerFlag {
    #[default]
    Auto,
    Perf,
    Samply,
    InProcess,
    Timer,
    Epoch,
    Fuel,
    None,
}

pub fn run(flags: Flags) -> Result<()> {
    interrupt::watch()?;
    flags.check()?;
    let Flags {
        backends,
        capture,
        sampler,
        hz,
        runs,
        timeout,
        pin,
        alloc,
        firefox,
        output,
        build,
        native,
        wasm,
    } = flags;
    let core = pin
        .then(|| Cores::of_this_process().best().context("--pin needs Linux; leave it out here"))
        .transpose()?;
    let format = output.format;
    let view = ViewFlags::from(output).view()?;
    let invocation = wasm.invocation()?;
    let subject = match wasm.module {
        Some(path) => Subject::Module { path, namespace: build.ns },
        None => Subject::Workload(Box::new(build.workload(wasm.target)?)),
    };
    let backends = match &subject {
        Subject::Workload(workload) => backends.for_workload(workload),
        Subject::Module { .. } => backends,
    };
    let recorded = record(Request {
        capture: capture.clone(),
        subject,
        settings: Settings {
            hz,
            runs,
            timeout,
            machine: machine::facts(),
            core,
            command: super::arguments(),
        },
        native: (backends != Backends::Wasm).then(|| NativeRequest {
            // Whoever gives one of perf's flags has asked for perf.
            sampler: sampler
                .on(BackendName::NATIVE)
                .or((native != NativeFlags::default()).then_some(Sampler::Perf)),
            allocations: alloc,
            stack_bytes: native.stack_bytes,
            perf_data: native.perf_data,
            perf_text: native.perf_text,
        }),
        wasm: (backends != Backends::Native).then(|| WasmRequest {
            sampler: sampler.on(BackendName::WASM),
            exact: !wasm.no_exact,
            allocations: alloc,
            invocation,
        }),
        firefox,
    })?;

    let other =
        backends.only().and_then(|only| BackendName::ALL.into_iter().find(|other| *other != only));
    let other = other.filter(|_| matches!(capture, Capture::Named(_)));
    let siblings = other
        .and_then(|other| open(&capture, &Part { backend: Some(other), ..Part::default() }).ok())
        .unwrap_or_default();
    let mut summaries = summaries(&recorded, &siblings, &view)?;
    let both = native_and_wasm(&recorded).ok();
    summaries.backends = both
        .and_then(|both| compare_backends(&both, &View { top: Some(BACKEND_ROWS), ..view }).ok());
    summaries.backends.take_if(|compared| compared.functions.is_empty());
    super::summary::print(summaries, &capture, format)
}

impl Flags {
    fn check(&self) -> Result<()> {
        let has_perf_flags = self.native != NativeFlags::default();
        match self.backends {
            Backends::Native => ensure!(
                self.wasm == WasmFlags::default(),
                "--no-exact, --target, --module and the flags that go with them are for \
                 `record wasm`"
            ),
            Backends::Wasm => {
                ensure!(
                    !has_perf_flags,
                    "--perf-data, --perf-text and --stack-bytes are for `record native`"
                )
            }
            Backends::Both => {
                let is_named = matches!(self.capture, Capture::Named(_));
                ensure!(
                    is_named,
                    "`record both` writes two files, so it needs a name, without `/` or `.`"
                );
                ensure!(
                    self.wasm.module.is_none(),
                    "--module has no native side; use `record wasm`"
                );
            }
        }
        ensure!(
            !has_perf_flags
                || self
                    .sampler
                    .on(BackendName::NATIVE)
                    .is_none_or(|sampler| sampler == Sampler::Perf),
            "--perf-data, --perf-text and --stack-bytes need perf; leave them or --sampler out"
        );
        ensure!(
            !self.alloc || self.backends == Backends::Wasm || cfg!(target_os = "linux"),
            "native --alloc needs Linux; use `record wasm --alloc` here"
        );
        let is_wasm = |target: &String| target.starts_with("wasm");
        ensure!(
            self.wasm.target.iter().all(is_wasm),
            "--target must be a wasm target, such as wasm32-wasip1"
        );
        match self.backends.only().filter(|only| self.sampler.on(*only).is_none()) {
            Some(_) if self.sampler == SamplerFlag::Auto => Ok(()),
            Some(BackendName::NATIVE) => {
                bail!("on native, --sampler can be auto, perf, samply, in-process or none")
            }
            Some(_) => {
                bail!("on wasm, --sampler can be auto, timer, epoch, fuel or none")
            }
            None => Ok(()),
        }
    }
}

impl WasmFlags {
    fn invocation(&self) -> Result<Invocation> {
        let folder = |dir: &String| {
            let (host, guest) = dir.split_once("::").unwrap_or((dir, dir));
            ensure!(PathBuf::from(host).is_dir(), "--dir {host} is not a folder");
            Ok((host.into(), guest.to_owned()))
        };
        Ok(Invocation {
            export: self.invoke.clone(),
            arguments: self.arguments.clone(),
            folders: self.dir.iter().map(folder).collect::<Result<_>>()?,
            stub_imports: self.stub_imports,
            max_memory_bytes: self
                .max_memory
                .map_or(Invocation::default().max_memory_bytes, |mebibytes| {
                    u64::from(mebibytes) << 20
                }),
        })
    }
}

impl SamplerFlag {
    /// `None` leaves the choice to the back end.
    fn on(self, backend: BackendName) -> Option<Sampler> {
        match (self, backend) {
            (Self::None, _) => Some(Sampler::None),
            (Self::Perf, BackendName::NATIVE) => Some(Sampler::Perf),
            (Self::Samply, BackendName::NATIVE) => Some(Sampler::Samply),
            (Self::InProcess, BackendName::NATIVE) => Some(Sampler::InProcess),
            (Self::Timer, BackendName::WASM) => Some(Sampler::Timer),
            (Self::Epoch, BackendName::WASM) => Some(Sampler::Epoch),
            (Self::Fuel, BackendName::WASM) => Some(Sampler::Fuel),
            _ => None,
        }
    }
}
