//! `twinprof record`.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use clap::value_parser;

use super::backend_flags::{self, SamplerFlag};
use super::build_flags::BuildFlags;
use super::view_flags::{OutputFlags, ViewFlags};
use crate::backends;
use crate::workflow::choice::BackendChoice;
use crate::workflow::open::{native_first, siblings};
use crate::workflow::record::{ExtraFiles, Request, record};
use crate::workflow::summarize::summaries;
use twinprof_analysis::analysis::{View, compare_backends};
use twinprof_measure::capture::settings::{PerfOptions, Settings};
use twinprof_measure::project::captures::Capture;
use twinprof_measure::project::machine;
use twinprof_model::profile::{BackendName, MAX_STACK_BYTES, Sampler};
use twinprof_model::system::cores::Cores;
use twinprof_platform::{Os, System};

const BACKEND_ROWS: usize = 5;

/// Build a workload, profile it, and print the summary
#[derive(clap::Args)]
#[command(after_help = "Example: twinprof record both before --example parse")]
pub struct Flags {
    /// Where to run it; both is native and wasm
    #[arg(value_parser = backend_flags::choice())]
    backends: BackendChoice,
    /// A name, or the path of the pprof file to write
    #[arg(default_value = "latest")]
    capture: Capture,
    /// How to sample: perf, samply or in-process on native; timer, epoch or fuel on wasm; none only times
    #[arg(long, default_value = "auto", value_parser = backend_flags::sampler())]
    sampler: SamplerFlag,
    /// Samples a second, at most 10000 [default: 999, less for long workloads]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=10_000))]
    hz: Option<u32>,
    /// Runs after the warm-up [default: 5, fewer for long workloads]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=10_000))]
    runs: Option<u32>,
    /// Keep every run on one core, a performance core where there are two kinds
    #[arg(long)]
    pin: bool,
    /// Count allocations too, in a run of their own
    #[arg(long)]
    alloc: bool,
    /// Skip the run that counts wasm instructions, calls and copied bytes
    #[arg(long)]
    no_exact: bool,
    /// Also write a file for profiler.firefox.com
    #[arg(long, value_name = "FILE")]
    firefox: Option<PathBuf>,
    #[command(flatten)]
    output: OutputFlags,
    #[command(flatten)]
    pub build: BuildFlags,
    #[command(flatten)]
    perf: PerfFlags,
}

#[derive(Default, PartialEq, clap::Args)]
#[command(next_help_heading = "Native")]
struct PerfFlags {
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

pub fn run(flags: Flags) -> Result<()> {
    flags.build.apply()?;
    flags.check()?;
    let best_core =
        || Cores::of_this_process().best().context("--pin needs Linux; leave it out here");
    let (output, capture) = (ViewFlags::from(flags.output), flags.capture);
    // A bad configuration should be known before the wait.
    output.view()?;
    let PerfFlags { perf_data, perf_text, stack_bytes } = flags.perf;
    let recorded = record(Request {
        settings: Settings {
            sampler: flags.sampler.0,
            hz: flags.hz,
            runs: flags.runs,
            core: flags.pin.then(best_core).transpose()?,
            perf: PerfOptions { stack_bytes, ..PerfOptions::default() },
            machine: machine::facts(),
            command: super::arguments(),
        },
        workload: flags.build.workload()?,
        backends: flags.backends,
        capture: capture.clone(),
        instructions: !flags.no_exact,
        allocations: flags.alloc,
        extra_files: ExtraFiles { firefox: flags.firefox, perf_data, perf_text },
    })?;

    let view = output.view_of(recorded.len())?;
    let mut summaries = summaries(&recorded, &siblings(&capture, &recorded), &view)?;
    let view = View { top: Some(BACKEND_ROWS), ..view };
    summaries.backends = native_first(&recorded).and_then(|all| compare_backends(&all, &view)).ok();
    summaries.backends.take_if(|compared| compared.functions.is_empty());
    super::summary::print(summaries, &capture, &output)
}

impl Flags {
    /// A flag that would have no effect is refused.
    fn check(&self) -> Result<()> {
        let (spec, sampler) = (&self.build.spec, self.sampler.0);
        let has_native = self.backends.names().contains(&BackendName::NATIVE);
        let native_samplers = backends::named(BackendName::NATIVE.0)?.samplers();
        let has_v8 = self.backends.names().iter().any(|name| name.0 == "v8");
        ensure!(
            has_v8 || spec.script.is_some() || spec.tier.is_none() && spec.node.is_none(),
            "--tier and --node are for `record v8` and `record all`"
        );
        if self.perf != PerfFlags::default() {
            ensure!(
                has_native,
                "--perf-data, --perf-text and --stack-bytes are for `record native`"
            );
            ensure!(
                sampler.is_none_or(|it| it == Sampler::Perf || !native_samplers.contains(&it)),
                "--perf-data, --perf-text and --stack-bytes need perf; leave them or --sampler out"
            );
        }
        ensure!(
            !self.alloc || !has_native || Os::HAS_LINUX_TOOLS,
            "native --alloc needs Linux; use `record wasm --alloc` here"
        );
        ensure!(
            self.backends != BackendChoice::Both || spec.module.is_none(),
            "--module has no native side; use `record wasm`"
        );
        let BackendChoice::One(name) = self.backends else {
            ensure!(
                matches!(self.capture, Capture::Named(_)),
                "each back end gets a file, so this needs a name, without `/` or `.`"
            );
            return Ok(());
        };
        ensure!(
            !has_native || !self.no_exact && !spec.has_wasm_flags(),
            "--no-exact, --target, --module and the flags that go with them are for `record wasm`"
        );
        let offered = backends::named(name.0)?.samplers();
        if let Some((last, others)) = offered.split_last()
            && sampler.is_some_and(|sampler| !offered.contains(&sampler))
        {
            let others = String::from_iter(others.iter().map(|other| format!(", {other}")));
            bail!("on {name}, --sampler can be auto{others} or {last}");
        }
        Ok(())
    }
}
