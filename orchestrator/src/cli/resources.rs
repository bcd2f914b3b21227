//! `twinprof resources`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rustix::process::Pid;
use twinprof_analysis::render::ResourcesPage;
use twinprof_measure::project::spec::WorkloadSpec;
use twinprof_model::profile::BackendName;
use twinprof_model::system::text::parse_seconds;

use super::backend_flags;
use super::build_flags::BuildFlags;
use super::view_flags::FormatFlag;
use crate::workflow::resources::{Request, Subject, resources};

/// Follow memory, threads, descriptors and CPU over time, and say which of them grow
///
/// It follows the workload, or --pid, or a command after `--`. If a workload is named, what follows
/// `--` is its arguments. What twinprof started is ended when the time is over.
#[derive(clap::Args)]
#[command(after_help = "Example: twinprof resources --settle 2 -- ./server")]
pub struct Flags {
    /// A process that is already running, which is only read
    #[arg(long, value_parser = clap::value_parser!(i32).range(1..), conflicts_with_all = ["choice", "backend", "args"])]
    pid: Option<i32>,
    /// Where to run the workload; wasm adds its linear memory [default: native]
    #[arg(long, value_parser = backend_flags::one())]
    backend: Option<BackendName>,
    /// How long to follow it, after --settle
    #[arg(long, value_name = "N", default_value = "10", value_parser = parse_seconds)]
    seconds: Duration,
    /// Leave out this much of the start
    #[arg(long, value_name = "SECS", default_value = "0", value_parser = seconds_or_none)]
    settle: Duration,
    /// Also write a page of plots
    #[arg(short, long, value_name = "FILE.html")]
    output: Option<PathBuf>,
    #[command(flatten)]
    format: FormatFlag,
    #[command(flatten)]
    build: BuildFlags,
}

pub fn run(flags: Flags) -> Result<()> {
    flags.build.apply()?;
    let (typed, BuildFlags { workload, spec, .. }) = (flags.build.as_typed()?, &flags.build);
    let is_named = workload.is_some() || spec.choices() > 0 || spec.package.is_some();
    let subject = if flags.pid.is_some() || !is_named && !spec.args.is_empty() {
        ensure!(
            flags.backend.is_none()
                && *spec == WorkloadSpec { args: spec.args.clone(), ..WorkloadSpec::default() },
            "a command or a process is followed as it is, without --backend or flags for a build. To \
             pass arguments to a workload, name it with -w"
        );
        match flags.pid {
            Some(pid) => Subject::Process(Pid::from_raw(pid).context("no process has that id")?),
            None => Subject::Command(spec.args.clone()),
        }
    } else {
        Subject::Workload(flags.build.workload()?.into(), flags.backend)
    };
    let backend = match &subject {
        Subject::Workload(_, backend) => {
            Some(backend.map_or("both".to_owned(), |it| it.to_string()))
        }
        _ => None,
    };
    let request =
        Request { settle: flags.settle, length: flags.seconds, output: flags.output.as_deref() };
    let (found, outcome) = resources(subject, &request)?;
    let next = backend.as_ref().map(|_| format!("scale{typed}"));
    let record = backend.map(|backend| format!("record {backend} --alloc{typed}"));
    flags.format.print(&ResourcesPage { found, record }, next.as_deref().as_slice())?;
    outcome
}

fn seconds_or_none(text: &str) -> Result<Duration, &'static str> {
    if text.parse() == Ok(0.0) { Ok(Duration::ZERO) } else { parse_seconds(text) }
}
