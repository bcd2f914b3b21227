//! Sets, checks and moves a workload's budget.

use anyhow::{Context, Result, ensure};

use super::record::{Subject, WasmJob, WasmRequest};
use crate::analysis::{Budget, BudgetReport, Measurement, Standing};
use crate::capture::Settings;
use crate::capture::wasm::Invocation;
use crate::profile::{Entry, EntryResult, LEDGER_FORMAT};
use crate::project::budget_file::BudgetFile;
use crate::project::ledger::{self, Ledger};
use crate::project::toolchain::Toolchain;
use crate::project::workload::Workload;
use crate::project::{git, machine};
use crate::system::files;

const NOTED_FUNCTIONS: usize = 5;

pub enum Action {
    /// With parts of the names of functions that get a ceiling of their own.
    Set(Vec<String>),
    Check,
    Tighten,
    /// With the reason.
    Accept(String),
}

pub fn budget(workload: Workload, action: &Action) -> Result<BudgetReport> {
    let file = BudgetFile::open(&workload.project_folder)?;
    let (name, shown) = (workload.name.clone(), file.path.display().to_string());
    let rustc = Toolchain::of(workload.folder())?.version;
    let old = file.get(&name).cloned();
    match (action, &old) {
        (Action::Set(_), old) => ensure!(
            old.is_none(),
            "{name} already has a budget in {shown}. `twinprof budget tighten` lowers it, and \
             `twinprof budget accept --why TEXT` raises it"
        ),
        (Action::Accept(_), Some(_)) => drop(Ledger::open(&workload.project_folder)?),
        (_, old) => {
            let old = old.as_ref().with_context(|| {
                format!("{name} has no budget in {shown}; record one with `twinprof budget set`")
            })?;
            ensure!(
                old.rustc == rustc,
                "the budget was recorded with {}, and this is a different compiler, {rustc}, whose \
                 counts cannot be compared. Use that one, or move the budget to this one with \
                 `twinprof budget accept --why TEXT`",
                old.rustc
            );
        }
    }

    let (folder, revision) = (workload.project_folder.clone(), git::revision(workload.folder()));
    let request = WasmRequest {
        sampler: None,
        exact: true,
        allocations: true,
        invocation: Invocation::default(),
    };
    let job = WasmJob::prepare(request, &Subject::Workload(Box::new(workload)))?;
    let (namespace, size) = (job.facts.namespace.clone(), job.size());
    let profile = job.count_only(&Settings::default())?;
    let now = Measurement::of(&profile, rustc, size);

    let functions = if let Action::Set(functions) = action { &functions[..] } else { &[] };
    let old = old.map_or_else(|| now.budget(functions), Ok)?;
    let standings = old.standings(&now);
    let uncounted =
        profile.facts.as_ref().and_then(|facts| facts.counting.why_no_allocations.as_ref());
    if let Some(why) = uncounted
        .filter(|_| standings.iter().any(|each| !each.is_function && each.measured.is_none()))
    {
        anyhow::bail!("allocations have a ceiling in {shown}, but cannot be counted: {why}");
    }
    let output_differs = old.output != now.output;
    let is_breached = output_differs || standings.iter().any(Standing::is_over);
    let grown = if standings.iter().any(Standing::is_over) { old.grown(&now) } else { Vec::new() };
    let mut report = BudgetReport {
        workload: name.clone(),
        namespace,
        outcome: String::new(),
        standings,
        grown,
        output_differs,
        is_breached,
    };

    let (outcome, new, mut pending) = match action {
        Action::Set(_) => (format!("Budget set in {shown}. Commit it."), Some(old), Vec::new()),
        Action::Accept(why) if is_breached || old.rustc != now.rustc => {
            let entry = accepted(&report, why, revision.iter().map(ToString::to_string).collect());
            (
                "Accepted, with the reason in the ledger. Commit both files.".to_owned(),
                Some(old.accepting(&now)?),
                Ledger::open(&folder)?.with(&entry)?,
            )
        }
        Action::Accept(_) => {
            ("Within budget, so there is nothing to accept.".to_owned(), None, Vec::new())
        }
        _ if is_breached => (
            if output_differs { "OUTPUT DIFFERS from the budget's." } else { "OVER BUDGET." }
                .to_owned(),
            None,
            Vec::new(),
        ),
        Action::Check => ("Within budget.".to_owned(), None, Vec::new()),
        Action::Tighten => match Some(old.tightened(&now)?).filter(|new: &Budget| *new != old) {
            Some(new) => (format!("Tightened {shown}. Commit it."), Some(new), Vec::new()),
            None => ("Within budget, and no ceiling can be lowered.".to_owned(), None, Vec::new()),
        },
    };
    if let Some(new) = new {
        pending.push(file.with(&name, &new)?);
        files::commit(pending)?;
        (report.standings, report.is_breached, report.output_differs) =
            (new.standings(&now), false, false);
    }
    Ok(BudgetReport { outcome, ..report })
}

fn accepted(report: &BudgetReport, why: &str, revisions: Vec<String>) -> Entry {
    let over = report.standings.iter().filter(|standing| standing.is_over());
    let results = over.map(|standing| {
        EntryResult::new(
            standing.name.clone(),
            -standing.room().unwrap_or(-1.0),
            None,
            "over its ceiling",
        )
    });
    let output =
        report.output_differs.then(|| EntryResult::new("output".to_owned(), 0.0, None, "differs"));
    Entry {
        format: LEDGER_FORMAT,
        date: ledger::now(),
        note: why.to_owned(),
        verdict: "budget accepted".to_owned(),
        workload: report.workload.clone(),
        revisions,
        machine: machine::facts(),
        results: results.chain(output).collect(),
        functions: report
            .grown
            .iter()
            .take(NOTED_FUNCTIONS)
            .map(|row| row.function.clone())
            .collect(),
    }
}
