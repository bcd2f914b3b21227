//! `twinprof why`.

use anyhow::Result;
use twinprof_analysis::render::Format;
use twinprof_model::system::say;

use super::build_flags::{BenchesFlag, BuildFlags, benches_flag};
use super::view_flags::FormatFlag;
use super::{backend_flags, next};
use crate::workflow::choice::BackendChoice;
use crate::workflow::prepare::{Pattern, find_suites};
use crate::workflow::why::{Request, why};

/// As many findings as fit on a screen.
const DEFAULT_TOP: usize = 5;

/// Say what to change, with the evidence and the most that it can gain
#[derive(clap::Args)]
#[command(after_help = "Example: twinprof why --benches=parse")]
pub struct Flags {
    /// Only the findings in functions whose names hold this text
    #[arg(value_parser = super::some_text)]
    function: Option<String>,
    #[command(flatten)]
    benches: BenchesFlag,
    /// Where to run it; may be repeated
    #[arg(long, default_value = "both", value_parser = backend_flags::choice())]
    backend: Vec<BackendChoice>,
    /// How many findings to list; 0 is all [default: 5, and all in JSON]
    #[arg(long, value_name = "N")]
    top: Option<usize>,
    #[command(flatten)]
    format: FormatFlag,
    #[command(flatten)]
    build: BuildFlags,
}

pub fn run(mut flags: Flags) -> Result<()> {
    let pattern = flags.build.apply_by_case(flags.benches.benches)?;
    let (BuildFlags { workload: name, spec, .. }, here) = (&flags.build, std::env::current_dir()?);
    let suites = || find_suites(name.as_deref(), spec, &here).map(|suites| suites.all);
    // With nothing named, the project's own workload comes first, then its suites, then any program.
    let workloads = match flags.build.clone().workload() {
        _ if pattern.is_some() => suites()?,
        Ok(workload) if workload.is_configured || name.is_some() || spec.choices() > 0 => {
            vec![workload]
        }
        found => suites().or_else(|_| found.map(|workload| vec![workload]))?,
    };
    let is_a_guess = name.is_none()
        && spec.choices() == 0
        && !workloads[0].is_configured
        && workloads[0].suite().is_none();
    let case = workloads[0].case().map(str::to_owned);
    let is_whole_suite = workloads[0].suite().is_some() && case.is_none();
    let by_case = benches_flag(pattern.as_deref().or(is_whole_suite.then_some("")));
    let mut advice = why(&Request {
        workloads,
        pattern: Pattern::new(pattern.as_deref(), case.as_deref()),
        backends: &flags.backend,
        function: flags.function.as_deref(),
    })
    .inspect_err(|_| {
        if is_a_guess {
            say("This program was the only one to try. `twinprof init` adds a workload of your own.");
        }
    })?;
    match flags.top.unwrap_or(if flags.format.format == Format::Json { 0 } else { DEFAULT_TOP }) {
        0 => {}
        top => advice.cut_to(top),
    }
    let backend = match flags.backend[..] {
        [only] => only.as_flag(),
        _ => String::new(),
    };
    let next = next::prove_an_edit(&format!("{backend}{by_case}{}", flags.build.as_typed()?));
    flags.format.print(&advice, &[&next])
}
