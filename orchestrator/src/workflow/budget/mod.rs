//! Sets, checks and moves budgets.

mod cases;
mod measure;
mod rebuild;
#[cfg(test)]
mod tests;

use anyhow::{Context, Result, bail, ensure};

use measure::{Measured, Meter};
use rebuild::BudgetedWorkload;
pub use rebuild::{Action, Wanted};
use twinprof_analysis::analysis::{
    BudgetOutcome, BudgetReport, BudgetReports, Standing, WorkloadBudget,
};
use twinprof_measure::project::budget_file::BudgetFile;
use twinprof_measure::project::ledger::Ledger;
use twinprof_measure::project::workload::Workload;
use twinprof_measure::project::{git, lock_records, machine};
use twinprof_model::profile::{Budget, Entry, EntryResult};
use twinprof_model::system::files;

/// Also returns why each budget that was not checked was not.
pub fn budget(wanted: &Wanted, action: &Action) -> Result<(BudgetReports, Vec<anyhow::Error>)> {
    let mut meter = Meter::default();
    let file = BudgetFile::open(&wanted.project_folder()?)?;
    let by_own_name = match wanted.only_in(&file, action) {
        Some(name) => Some(vec![(name.clone(), Ok(wanted.as_it_was_set(&name, &file, action)?))]),
        None => cases::wanted(wanted, action, &file, &mut meter)?,
    };
    if let Some(subjects) = by_own_name {
        let has_other_budgets = file.names().count() > 1;
        let (each, mut errors) = apply_to_each(action, subjects, &file, meter);
        // As in `benches`, a case that cannot run there gets its reason, and fails no other.
        if matches!(action, Action::Set(_)) && errors.len() < each.len() {
            errors.clear();
        }
        return Ok((BudgetReports { each, has_other_budgets }, errors));
    }
    let is_for_all = matches!(action, Action::Check | Action::Tighten);
    let every_budget = if is_for_all { wanted.every_budget()? } else { None };
    let Some((file, names)) = every_budget else {
        let workload = wanted.workload()?;
        let file = BudgetFile::open(&workload.project_folder)?;
        let has_other_budgets = file.names().any(|name| *name != workload.name);
        let each =
            vec![apply(action, wanted.subject(workload, &file, action)?, &file, &mut meter)?];
        return Ok((BudgetReports { each, has_other_budgets }, Vec::new()));
    };
    let subjects =
        names.into_iter().map(|name| (name.clone(), wanted.as_it_was_set(&name, &file, action)));
    let (each, errors) = apply_to_each(action, subjects, &file, meter);
    Ok((BudgetReports { each, has_other_budgets: false }, errors))
}

/// One that fails does not keep the others from their turn.
fn apply_to_each(
    action: &Action,
    subjects: impl IntoIterator<Item = (String, Result<BudgetedWorkload>)>,
    file: &BudgetFile,
    mut meter: Meter,
) -> (Vec<WorkloadBudget>, Vec<anyhow::Error>) {
    let (mut each, mut errors) = (Vec::new(), Vec::new());
    for (name, subject) in subjects {
        let applied = subject.and_then(|subject| apply(action, subject, file, &mut meter));
        each.push(applied.unwrap_or_else(|error| {
            let report = Err(format!("{error:#}"));
            errors.push(error.context(format!("{name} was not checked")));
            WorkloadBudget { workload: name, report, caveats: Vec::new() }
        }));
    }
    (each, errors)
}

fn apply(
    action: &Action,
    subject: BudgetedWorkload,
    file: &BudgetFile,
    meter: &mut Meter,
) -> Result<WorkloadBudget> {
    let (workload, shown) = (&subject.workload, file.path.display());
    let stored = file.get(&workload.name);
    ensure_it_applies(action, &subject, file)?;

    let Measured { now, namespace, why_no_allocations } = meter.measure(&subject)?;
    let functions = if let Action::Set(functions) = action { &functions[..] } else { &[] };
    let old = stored.cloned().map_or_else(|| now.budget(functions), Ok)?;
    let standings = now.standings(&old)?;
    // A ceiling that cannot be checked must not pass for one that holds.
    if let Some(Standing { name, is_function, .. }) =
        standings.iter().find(|each| each.measured.is_none())
    {
        let why = match why_no_allocations {
            _ if *is_function => "no function of that name ran".to_owned(),
            Some(why) => why,
            None => format!("{} does not count it", subject.backend.name()),
        };
        bail!(
            "{name} has a ceiling in {shown}, but cannot be counted: {why}. Mend or remove its line"
        );
    }
    let (output_differs, is_over) =
        (old.output != now.output, standings.iter().any(Standing::is_over));
    let mut report = BudgetReport {
        backend: subject.backend.name(),
        namespace,
        iterations: workload.spec.iterations.map(Into::into),
        outcome: BudgetOutcome::Within,
        grown: now.grown(&old, &standings),
        standings,
        output_differs,
        is_breached: output_differs || is_over,
    };

    let mut entry = None;
    let (outcome, new) = match action {
        Action::Set(_) => (BudgetOutcome::Set(file.path.clone()), Some(old)),
        Action::Accept(why) if report.is_breached || !old.is_for(&subject.build) => {
            entry = Some(accepted(&report, why, workload));
            (BudgetOutcome::Accepted, Some(now.accepting(&old)?))
        }
        Action::Accept(_) => (BudgetOutcome::NothingToAccept, None),
        _ if output_differs => (BudgetOutcome::OutputDiffers, None),
        _ if is_over => (BudgetOutcome::Over, None),
        Action::Check => (BudgetOutcome::Within, None),
        Action::Tighten => match Some(now.tightened(&old)?).filter(|new: &Budget| *new != old) {
            Some(new) => (BudgetOutcome::Tightened(file.path.clone()), Some(new)),
            None => (BudgetOutcome::NothingToTighten, None),
        },
    };
    let mut caveats = subject.caveats.clone();
    if let Some(new) = &new {
        store(workload, stored, new, entry)?;
        let standings = now.standings(new)?;
        report = BudgetReport { standings, is_breached: false, output_differs: false, ..report };
    } else {
        caveats.extend(stored.and_then(|stored| subject.other_rustflags(stored)));
    }
    report.outcome = outcome;
    Ok(WorkloadBudget { workload: workload.name.clone(), report: Ok(report), caveats })
}

/// Both files are read again under the lock, since others may have changed them during the build.
fn store(
    workload: &Workload,
    old: Option<&Budget>,
    new: &Budget,
    entry: Option<Entry>,
) -> Result<()> {
    let folder = &workload.project_folder;
    let _lock = lock_records(folder)?;
    let file = BudgetFile::open(folder)?;
    ensure!(
        file.get(&workload.name) == old,
        "{} changed meanwhile; run this again",
        file.path.display()
    );
    let mut pending = match entry {
        Some(entry) => Ledger::open(folder)?.with(&entry)?,
        None => Vec::new(),
    };
    pending.push(file.with(&workload.name, new)?);
    files::commit(pending)
}

/// Fails now, before the user has waited for a build.
fn ensure_it_applies(action: &Action, subject: &BudgetedWorkload, file: &BudgetFile) -> Result<()> {
    let (name, shown, now) = (&subject.workload.name, file.path.display(), &subject.build);
    let (old, which) = (file.get(name), subject.workload_flag(file));
    if let Action::Set(_) = action {
        ensure!(
            old.is_none(),
            "{name} already has a budget in {shown}. `twinprof budget tighten{which}` lowers it, \
             and `twinprof budget accept{which} --why TEXT` raises it"
        );
        return Ok(());
    }
    let old = old.with_context(|| {
        format!("{name} has no budget in {shown}; record one with `twinprof budget set` and the same flags")
    })?;
    if let Action::Accept(_) = action {
        return Ledger::open(&subject.workload.project_folder).map(drop);
    }
    let remedy = format!(
        "whose counts cannot be compared. Use that one, or move the budget to this one with \
         `twinprof budget accept{which} --why TEXT`"
    );
    ensure!(
        old.rustc == now.rustc,
        "the budget was recorded with {}, and this is a different compiler, {}, {remedy}",
        old.rustc,
        now.rustc
    );
    ensure!(
        old.flags == now.flags,
        "the budget is for the build with the flags {:?}, and this is one with {:?}, {remedy} and \
         the same flags",
        old.flags,
        now.flags
    );
    ensure!(
        old.backend == now.backend,
        "the budget was counted on {}, and this is {}, {remedy} and the same flags",
        old.backend,
        now.backend
    );
    Ok(())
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
