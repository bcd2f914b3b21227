//! Sets, checks and moves a workload's budget.

use anyhow::{Context, Result, bail, ensure};

use super::record::{Subject, WasmJob, WasmRequest};
use crate::analysis::{BudgetOutcome, BudgetReport, Measurement, Standing};
use crate::capture::Settings;
use crate::capture::wasm::Invocation;
use crate::profile::{BackendName, Budget, Entry, EntryResult};
use crate::project::budget_file::BudgetFile;
use crate::project::ledger::Ledger;
use crate::project::toolchain::Toolchain;
use crate::project::workload::Workload;
use crate::project::{git, machine};
use crate::system::files;

pub enum Action {
    /// With parts of the names of functions that get a ceiling of their own.
    Set(Vec<String>),
    Check,
    Tighten,
    /// With the reason.
    Accept(String),
}

pub fn budget(workload: &Workload, action: &Action) -> Result<BudgetReport> {
    let folder = &workload.project_folder;
    let file = BudgetFile::open(folder)?;
    let (rustc, shown) = (Toolchain::of(workload.folder())?.version, file.path.display());
    ensure_it_applies(action, workload, &file, &rustc)?;

    let (now, namespace, why_uncounted) = measure(workload, rustc)?;
    let functions = if let Action::Set(functions) = action { &functions[..] } else { &[] };
    let old = file.get(&workload.name).cloned().map_or_else(|| now.budget(functions), Ok)?;
    let standings = old.standings(&now)?;
    // A ceiling that cannot be checked must not pass for one that holds.
    if let Some(Standing { name, is_function, .. }) =
        standings.iter().find(|each| each.measured.is_none())
    {
        let why = why_uncounted
            .filter(|_| !is_function)
            .unwrap_or("no function of that name ran".to_owned());
        bail!(
            "{name} has a ceiling in {shown}, but cannot be counted: {why}. Mend or remove its line"
        );
    }
    let (output_differs, is_over) =
        (old.output != now.output, standings.iter().any(Standing::is_over));
    let report = BudgetReport {
        backend: BackendName::WASM,
        namespace,
        outcome: BudgetOutcome::Within,
        grown: old.grown(&now, &standings),
        standings,
        output_differs,
        is_breached: output_differs || is_over,
    };

    let mut pending = Vec::new();
    let (outcome, new) = match action {
        Action::Set(_) => (BudgetOutcome::Set(file.path.clone()), Some(old)),
        Action::Accept(why) if report.is_breached || !old.is_for(&now.rustc, &now.flags) => {
            pending = Ledger::open(folder)?.with(&accepted(&report, why, workload))?;
            (BudgetOutcome::Accepted, Some(old.accepting(&now)?))
        }
        Action::Accept(_) => (BudgetOutcome::NothingToAccept, None),
        _ if output_differs => (BudgetOutcome::OutputDiffers, None),
        _ if is_over => (BudgetOutcome::Over, None),
        Action::Check => (BudgetOutcome::Within, None),
        Action::Tighten => match Some(old.tightened(&now)?).filter(|new: &Budget| *new != old) {
            Some(new) => (BudgetOutcome::Tightened(file.path.clone()), Some(new)),
            None => (BudgetOutcome::NothingToTighten, None),
        },
    };
    let Some(new) = new else { return Ok(BudgetReport { outcome, ..report }) };
    // The file may have been edited during the build.
    let current = BudgetFile::open(folder)?;
    ensure!(
        current.get(&workload.name) == file.get(&workload.name),
        "{shown} changed meanwhile; run this again"
    );
    pending.push(current.with(&workload.name, &new)?);
    files::commit(pending)?;
    Ok(BudgetReport {
        outcome,
        standings: new.standings(&now)?,
        is_breached: false,
        output_differs: false,
        ..report
    })
}

/// Fails now, before the user has waited for a build.
fn ensure_it_applies(
    action: &Action,
    workload: &Workload,
    file: &BudgetFile,
    rustc: &str,
) -> Result<()> {
    let (name, shown, flags) = (&workload.name, file.path.display(), workload.build_flags());
    let old = file.get(name);
    if let Action::Set(_) = action {
        ensure!(
            old.is_none(),
            "{name} already has a budget in {shown}. `twinprof budget tighten` lowers it, and \
             `twinprof budget accept --why TEXT` raises it"
        );
        return Ok(());
    }
    let old = old.with_context(|| {
        format!("{name} has no budget in {shown}; record one with `twinprof budget set`")
    })?;
    if let Action::Accept(_) = action {
        return Ledger::open(&workload.project_folder).map(drop);
    }
    let remedy = "whose counts cannot be compared. Use that one, or move the budget to this one with `twinprof budget accept --why TEXT`";
    ensure!(
        old.rustc == rustc,
        "the budget was recorded with {}, and this is a different compiler, {rustc}, {remedy}",
        old.rustc
    );
    ensure!(
        old.flags == flags,
        "the budget is for the build with the flags {:?}, and this is one with {flags:?}, {remedy}",
        old.flags
    );
    Ok(())
}

/// With the namespace, and why allocations were not counted if they were not.
fn measure(
    workload: &Workload,
    rustc: String,
) -> Result<(Measurement, Vec<String>, Option<String>)> {
    let request = WasmRequest {
        sampler: None,
        exact: true,
        allocations: true,
        invocation: Invocation::default(),
    };
    let job = WasmJob::prepare(request, &Subject::Workload(Box::new(workload.clone())))?;
    let (namespace, size) = (job.facts.namespace.clone(), job.size());
    let profile = job.count_only(&Settings::default())?;
    let now = Measurement::of(&profile, rustc, workload.build_flags(), size);
    Ok((now, namespace, profile.facts.and_then(|facts| facts.counting.why_no_allocations)))
}

fn accepted(report: &BudgetReport, why: &str, workload: &Workload) -> Entry {
    let over = report.standings.iter().filter(|standing| standing.is_over());
    let results = over.map(|each| {
        EntryResult::new(each.name.clone(), -each.room().unwrap_or(-1.0), None, "over its ceiling")
    });
    let output =
        report.output_differs.then(|| EntryResult::new("output".to_owned(), 0.0, None, "differs"));
    Entry {
        verdict: "budget accepted".to_owned(),
        revisions: git::revision(workload.folder()).iter().map(ToString::to_string).collect(),
        results: results.chain(output).collect(),
        ..Entry::new(
            why,
            &workload.name,
            machine::facts(),
            report.grown.iter().map(|row| &row.function),
        )
    }
}
