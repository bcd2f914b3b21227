//! The JSON of the `budget` commands.

use schemars::JsonSchema;
use serde::Serialize;
use twinprof_model::profile::BackendName;

use super::{Caveat, VERSION, Version, caveats};
use crate::analysis::{self, BudgetReport, BudgetReports, Standing};

/// How each workload stands against its budget.
#[derive(Serialize, JsonSchema)]
pub struct Budgets {
    schema: Version,
    /// The first that was checked, whose `ceilings` and `grown` follow.
    workload: String,
    /// True if it is for any workload. False is a pass only where `checked` is true.
    breached: bool,
    /// True if it is for any workload.
    output_differs: bool,
    /// Every workload was checked.
    checked: bool,
    #[serde(flatten)]
    first: Counts,
    workloads: Vec<WorkloadBudget>,
    /// Those of all the workloads.
    caveats: Vec<Caveat>,
}

#[derive(Serialize, JsonSchema)]
struct WorkloadBudget {
    workload: String,
    checked: bool,
    /// Why it was not checked.
    reason: Option<String>,
    /// Where it was counted. This and the next two are null if it was not checked.
    backend: Option<BackendName>,
    /// A ceiling is exceeded, or the output differs.
    breached: Option<bool>,
    output_differs: Option<bool>,
    #[serde(flatten)]
    counts: Counts,
    caveats: Vec<Caveat>,
}

#[derive(Default, Serialize, JsonSchema)]
struct Counts {
    ceilings: Vec<Ceiling>,
    /// In each metric that is over, the functions that grew since the ceilings last moved.
    grown: Vec<Growth>,
}

#[derive(Serialize, JsonSchema)]
struct Ceiling {
    /// A metric, `size` or a function. A metric that is counted natively starts with `native_`.
    name: String,
    function: bool,
    ceiling: u64,
    /// The ceiling before `tighten` or `accept` moved it.
    #[serde(skip_serializing_if = "Option::is_none")]
    was: Option<u64>,
    measured: Option<u64>,
    over: bool,
}

#[derive(Serialize, JsonSchema)]
struct Growth {
    name: String,
    metric: String,
    /// Null for a function that was not among the top ones.
    before: Option<u64>,
    after: u64,
}

impl From<&BudgetReports> for Budgets {
    fn from(reports: &BudgetReports) -> Self {
        let workload = |each: &analysis::WorkloadBudget| {
            let report = each.report.as_ref().ok();
            WorkloadBudget {
                workload: each.workload.clone(),
                checked: each.why_unchecked().is_none(),
                reason: each.why_unchecked().map(ToString::to_string),
                backend: report.map(|report| report.backend),
                breached: report.map(|report| report.is_breached),
                output_differs: report.map(|report| report.output_differs),
                counts: report.map(Counts::from).unwrap_or_default(),
                caveats: caveats(&each.all_caveats()),
            }
        };
        let first = reports.each.iter().find(|each| each.report.is_ok()).or(reports.each.first());
        Self {
            schema: VERSION,
            workload: first.map(|first| first.workload.clone()).unwrap_or_default(),
            breached: reports.is_breached(),
            output_differs: reports.checked().any(|report| report.output_differs),
            checked: reports.are_all_checked(),
            first: reports.checked().next().map(Counts::from).unwrap_or_default(),
            workloads: reports.each.iter().map(workload).collect(),
            caveats: reports
                .each
                .iter()
                .flat_map(|each| caveats(&each.all_caveats()))
                .chain(caveats(&reports.caveats))
                .collect(),
        }
    }
}

impl From<&BudgetReport> for Counts {
    fn from(report: &BudgetReport) -> Self {
        let ceiling = |each: &Standing| Ceiling {
            name: each.name.clone(),
            function: each.is_function,
            ceiling: each.ceiling,
            was: each.was,
            measured: each.measured,
            over: each.is_over(),
        };
        let growth = |row: &analysis::Growth| Growth {
            name: row.function.clone(),
            metric: row.metric.clone(),
            before: row.before,
            after: row.after,
        };
        Self {
            ceilings: report.standings.iter().map(ceiling).collect(),
            grown: report.grown.iter().map(growth).collect(),
        }
    }
}
