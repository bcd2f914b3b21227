//! `twinprof record`.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use clap::value_parser;
use twinprof_analysis::analysis::{View, compare_backends};
use twinprof_measure::capture::backend::Backend;
use twinprof_measure::capture::settings::Settings;
use twinprof_measure::project::captures::Capture;
use twinprof_measure::project::engine_options::RecordingOptions;
use twinprof_measure::project::machine;
use twinprof_measure::project::recipe::Platform;
use twinprof_model::profile::Sampler;
use twinprof_model::system::cores::Cores;
use twinprof_platform::{Os, System};

use super::backend_flags::{self, SamplerFlag};
use super::build_flags::BuildFlags;
use super::view_flags::{OutputFlags, ViewFlags};
use crate::backends;
use crate::workflow::choice::BackendChoice;
use crate::workflow::open::{native_first, siblings};
use crate::workflow::record::{Request, record};
use crate::workflow::summarize::summaries;

const BACKEND_ROWS: usize = 5;

/// Build a workload, profile it, and print the summary
#[derive(clap::Args)]
#[command(after_help = "Example: twinprof record both before --example parse")]
pub struct Flags {
    /// Where to run it; both is native and wasm, all adds v8, and browsers is chromium, firefox and jsc
    #[arg(value_parser = backend_flags::choice())]
    backends: BackendChoice,
    /// A name, or the path of the pprof file to write
    #[arg(default_value = "latest")]
    capture: Capture,
    /// How to sample: perf, samply or in-process on native; timer, epoch or fuel on wasm; none only times
    #[arg(long, default_value = "auto", value_parser = backend_flags::sampler())]
    sampler: SamplerFlag,
    /// Samples a second, at most 10000 [default: 999; less for long workloads, and more for short ones]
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
    /// Count native instructions and calls too, under Valgrind, however long that takes [default: for short cases]
    #[arg(long, conflicts_with = "no_exact")]
    exact: bool,
    /// Skip the runs that count instructions, calls and copied bytes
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
    options: RecordingOptions,
}

pub fn run(flags: Flags) -> Result<()> {
    flags.build.apply()?;
    flags.check()?;
    let best_core =
        || Cores::of_this_process().best().context("--pin needs Linux; leave it out here");
    let (output, capture) = (ViewFlags::from(flags.output), flags.capture);
    // A bad configuration should be known before the wait.
    output.view()?;

    let backend = flags.backends.as_flag();
    let why = (flags.sampler.0 != Some(Sampler::None))
        .then_some(format!("twinprof why{backend}{}", flags.build.as_typed()?));
    let recorded = record(Request {
        settings: Settings {
            sampler: flags.sampler.0,
            hz: flags.hz,
            runs: flags.runs,
            core: flags.pin.then(best_core).transpose()?,
            options: flags.options,
            kept_files: Default::default(),
            machine: machine::facts(),
            command: super::arguments(),
        },
        workload: flags.build.workload()?,
        backends: flags.backends,
        capture: capture.clone(),
        exact: (flags.exact || flags.no_exact).then_some(flags.exact),
        allocations: flags.alloc,
        firefox: flags.firefox,
    })?;

    let view = output.view_of(recorded.len())?;
    let mut summaries = summaries(&recorded, &siblings(&capture, &recorded), &view)?;
    let view = View { top: Some(BACKEND_ROWS), ..view };
    summaries.backends = native_first(&recorded).and_then(|all| compare_backends(&all, &view)).ok();
    summaries.backends.take_if(|compared| compared.functions.is_empty());
    super::summary::print(summaries, &capture, &output, why)
}

impl Flags {
    /// A flag that would have no effect is refused.
    fn check(&self) -> Result<()> {
        let (spec, sampler) = (&self.build.spec, self.sampler.0);
        let members = self.backends.members();
        let has_native =
            members.iter().any(|backend| backend.capabilities().platform == Platform::Host);
        // A script goes to whichever back end can run it.
        let of_workload = spec.engines.given().filter(|_| spec.script.is_none());
        for (option, _) in of_workload.chain(self.options.given()) {
            let has_it = |backend: &&dyn Backend| {
                backend.capabilities().options.iter().any(|own| own.name == option.name)
            };
            if let Some(owner) =
                backends::ALL.iter().copied().find(has_it).filter(|_| !members.iter().any(has_it))
            {
                bail!("--{} is for `record {}`, or a group that has it", option.name, owner.name());
            }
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
            !has_native || !spec.has_wasm_flags(),
            "--target, --module and the flags that go with them are for `record wasm`"
        );
        let offered = backends::named(name.0)?.capabilities().samplers;
        if let Some((last, others)) = offered.split_last()
            && sampler.is_some_and(|sampler| !offered.contains(&sampler))
        {
            let others = String::from_iter(others.iter().map(|other| format!(", {other}")));
            bail!("on {name}, --sampler can be auto{others} or {last}");
        }
        Ok(())
    }
}
