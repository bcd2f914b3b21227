//! `twinprof bisect`.

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use twinprof_analysis::render::WithFlags;
use twinprof_measure::capture::backend::Role;
use twinprof_model::profile::{BackendName, Metric};

use super::build_flags::BuildFlags;
use super::view_flags::FormatFlag;
use super::{backend_flags, next};
use crate::workflow::bisect::{Request, bisect};
use crate::workflow::choice::one_backend;

const METRICS: [(&str, Metric); 9] = [
    ("instructions", Metric::INSTRUCTIONS),
    ("calls", Metric::CALLS),
    ("copied_bytes", Metric::COPIED_BYTES),
    ("filled_bytes", Metric::FILLED_BYTES),
    ("crossings", Metric::CROSSINGS),
    ("allocations", Metric::ALLOC_OBJECTS),
    ("alloc_objects", Metric::ALLOC_OBJECTS),
    ("alloc_space", Metric::ALLOC_SPACE),
    ("size", Metric::SIZE),
];

/// Find each commit at which an exact count stepped, and the functions that moved
#[derive(clap::Args)]
#[command(after_help = "Example: twinprof bisect v1.0.0 --bench parse --case req/req")]
pub struct Flags {
    /// The older revision
    good: String,
    /// The newer revision
    #[arg(default_value = "HEAD")]
    bad: String,
    /// What to follow [default: instructions, and any other counted work that differs between the two]
    #[arg(long, value_parser = metric())]
    metric: Option<Metric>,
    /// The least change that is a step
    #[arg(long, value_name = "PERCENT", default_value = "1", value_parser = percent)]
    threshold: f64,
    /// Where to count [default: wasm, or else whichever can run the workload; for a case, native if wasm has no step]
    #[arg(long, value_parser = backend_flags::one())]
    backend: Option<BackendName>,
    #[command(flatten)]
    format: FormatFlag,
    #[command(flatten)]
    build: BuildFlags,
}

pub fn run(flags: Flags) -> Result<()> {
    flags.build.apply()?;
    let typed = flags.build.as_typed()?;
    let workload = flags.build.workload()?;
    let request = Request {
        backend: one_backend(flags.backend, Role::Counting, &workload)?,
        workload: &workload,
        metric: flags.metric,
        threshold: flags.threshold / 100.0,
        ends: [&flags.good, &flags.bad],
    };
    let mut found = bisect(&request)?;
    // A case is short enough to count natively too, where it may have code of its own.
    if flags.backend.is_none()
        && request.metric.is_none()
        && workload.suite().is_some()
        && found.steps.is_empty()
    {
        let native = one_backend(Some(BackendName::NATIVE), Role::Counting, &workload)?;
        if native.name() != request.backend.name() && native.can_count().is_ok() {
            found = Some(bisect(&Request { backend: native, ..request })?)
                .filter(|native| !native.steps.is_empty())
                .unwrap_or(found);
        }
    }
    let is_own = |budget: &str| next::is_budget_of(&workload, budget);
    let next = next::guard(&workload.project_folder, is_own, &typed);
    flags.format.print(&WithFlags(&found, &typed), &[&next])
}

fn metric() -> impl TypedValueParser<Value = Metric> {
    let named =
        |text: String| METRICS.into_iter().find(|(name, _)| *name == text).ok_or("no such metric");
    PossibleValuesParser::new(METRICS.map(|(name, _)| name))
        .try_map(named)
        .map(|(_, metric)| metric)
}

fn percent(text: &str) -> Result<f64, &'static str> {
    let number = text.trim_end_matches('%').parse().ok();
    number
        .filter(|number| (0.0..f64::INFINITY).contains(number))
        .ok_or("give a percentage, such as 0.5")
}
