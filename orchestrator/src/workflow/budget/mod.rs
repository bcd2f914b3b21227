//! Sets, checks and moves budgets.

mod cases;
mod counting;
mod rebuild;
mod system;
#[cfg(test)]
mod tests;

use anyhow::{Context, Result, bail, ensure};
use counting::{Counter, Measured};
pub use rebuild::{Action, Wanted, stored_keys};
use rebuild::{BudgetedWorkload, Subjects};
use twinprof_analysis::analysis::{
    BudgetOutcome, BudgetReport, BudgetReports, Standing, WorkloadBudget, not_counted,
};
use twinprof_measure::capture::benchmark::COUNTED_TOGETHER;
use twinprof_measure::project::budget_file::BudgetFile;
use twinprof_measure::project::ledger::Ledger;
use twinprof_measure::project::workload::{Workload, WorkloadKind};
use twinprof_measure::project::{git, lock_records, machine};
use twinprof_model::profile::{
    BackendName, Budget, Caveat, CaveatKind, Entry, EntryResult, Metric, NATIVE_PREFIX,
    OutputDigest,
};
use twinprof_model::system::failure::Failure;
use twinprof_model::system::files;
use twinprof_model::system::status::Countdown;
use twinprof_model::system::text::shell_word;

/// A budget that a command moves, with the ledger's entry for that.
struct Change {
    name: String,
    new: Budget,
    entry: Option<Entry>,
}

pub fn budget(wanted: &Wanted, action: &Action) -> Result<BudgetReports> {
    let mut counter = Counter::default();
    let (file, mut subjects, is_alone) = subjects(wanted, action, &mut counter)?;
    subjects.retain(|(name, _)| wanted.share.has(name));
    let empty = wanted
        .share
        .why_empty()
        .filter(|_| subjects.is_empty())
        .map(|why| CaveatKind::EmptyPartition.says(why));
    let has_other_budgets = file.names().any(|name| subjects.iter().all(|(own, _)| own != name));
    let (mut budgets, mut changes) = (Vec::new(), Vec::new());
    let countdown = Countdown::new();
    // One that fails does not keep the others from their turn.
    for group in subjects.chunks(COUNTED_TOGETHER) {
        countdown.advance(budgets.len() as f64, subjects.len() as f64);
        let applicable = group.iter().map(|(_, subject)| {
            let subject = subject.as_ref().map_err(Failure::clone)?;
            ensure_it_applies(action, subject, &file)?;
            Ok(subject)
        });
        let applicable: Vec<Result<_, Failure>> = applicable.collect();
        let records_output = matches!(action, Action::Set(_) | Action::Accept(_));
        let counted: Vec<_> = applicable.iter().flatten().copied().collect();
        let mut measured = counter.measure(&counted, records_output).into_iter();
        for ((name, _), subject) in group.iter().zip(applicable) {
            let measured = subject.and_then(|_| measured.next().expect("each was measured"));
            budgets.push(
                match measured
                    .and_then(|measured| Ok(apply(action, measured, &file, &mut changes)?))
                {
                    Ok(budget) => budget,
                    Err(failure) if is_alone => return Err(failure.into()),
                    Err(failure) => WorkloadBudget {
                        workload: name.clone(),
                        report: Err(failure),
                        caveats: Vec::new(),
                    },
                },
            );
        }
    }
    store(&file, changes)?;
    let unbudgeted =
        matches!(action, Action::Check).then(|| cases::without_budget(wanted, &file, &counter));
    Ok(BudgetReports {
        each: budgets,
        has_other_budgets,
        caveats: unbudgeted.flatten().into_iter().chain(empty).collect(),
    })
}

/// Returns the budget file, the budgets that are meant, and whether the command names just one.
fn subjects(
    wanted: &Wanted,
    action: &Action,
    counter: &mut Counter,
) -> Result<(BudgetFile, Subjects, bool)> {
    let file = BudgetFile::open(&wanted.project_folder()?)?;
    let by_own_name = match wanted.only_in(&file, action) {
        Some(name) => Some(wanted.as_they_were_set([&*name], &file, action)),
        None => cases::wanted(wanted, action, &file, counter)?,
    };
    if let Some(subjects) = by_own_name {
        return Ok((file, subjects, false));
    }
    if matches!(action, Action::Check | Action::Tighten)
        && let Some((file, names)) = wanted.every_budget()?
    {
        let subjects = wanted.as_they_were_set(names.iter().map(String::as_str), &file, action);
        return Ok((file, subjects, false));
    }
    let workload = wanted.workload()?;
    let file = BudgetFile::open(&workload.project_folder)?;
    let subject = wanted.subject(workload, &file, action)?;
    Ok((file, vec![(subject.workload.name.clone(), Ok(subject))], true))
}

fn apply(
    action: &Action,
    measured: Measured,
    file: &BudgetFile,
    changes: &mut Vec<Change>,
) -> Result<WorkloadBudget> {
    let Measured { subject, now, namespace, why_no_allocations, why_no_native, mut caveats } =
        measured;
    let (workload, stored) = (&subject.workload, file.get(&subject.workload.name));
    let functions = if let Action::Set(functions) = action { &functions[..] } else { &[] };
    let old = stored.cloned().map_or_else(|| now.budget(functions), Ok)?;
    let mut standings = now.standings(&old)?;
    let mut unchecked = why_no_native;
    if old.native.is_none() {
        caveats.extend(unchecked.take().map(|why| not_counted("The native work", why.summary())));
    }
    if !matches!(action, Action::Accept(_)) {
        unchecked = unchecked.or(system::compare(&old, &now.build, &mut standings, &mut caveats));
    }
    // A ceiling that cannot be checked must not pass for one that holds.
    let is_explained =
        |standing: &Standing| unchecked.is_some() && standing.name.starts_with(NATIVE_PREFIX);
    if let Some(standing) =
        standings.iter().find(|standing| standing.measured.is_none() && !is_explained(standing))
    {
        let why = match why_no_allocations {
            _ if standing.is_function => "no function of that name ran".to_owned(),
            Some(why) => why,
            None => format!("{} does not count it", subject.backend.name()),
        };
        bail!(
            "{} has a ceiling in {}, but cannot be counted: {why}. Mend or remove its line",
            standing.name,
            file.path.display()
        );
    }

    // Before format 3, a case had no output.
    let is_known = |output: &&OutputDigest| output.bytes > 0 || workload.suite().is_none();
    let output_differs = old
        .output
        .as_ref()
        .filter(is_known)
        .is_some_and(|output| now.output.as_ref() != Some(output))
        || unchecked.is_none()
            && old.native_output.is_some()
            && old.native_output != now.build.native_output;
    let is_over = standings.iter().any(Standing::is_over);
    let (grown, moves) = now.grown(&old, &standings);
    let mut report = BudgetReport {
        backend: subject.backend.name(),
        namespace,
        ships: workload.what_ships(),
        iterations: workload.iterations(),
        outcome: BudgetOutcome::Within,
        standings,
        grown,
        moves,
        unchecked,
        output_differs,
        is_breached: output_differs || is_over,
    };
    let mut entry = None;
    let (outcome, new) = match action {
        Action::Set(_) if stored.is_none() => {
            (BudgetOutcome::Set(file.path.clone()), Some(old.clone()))
        }
        Action::Accept(why)
            if report.unchecked.is_none() && (report.is_breached || !old.is_for(&now.build)) =>
        {
            entry = Some(accepted(&report, why, workload));
            (BudgetOutcome::Accepted, Some(now.accepting(&old)?))
        }
        _ if output_differs => (BudgetOutcome::OutputDiffers, None),
        _ if is_over => (BudgetOutcome::Over, None),
        _ if report.unchecked.is_some() => (BudgetOutcome::PartlyChecked, None),
        Action::Set(_) => (BudgetOutcome::Set(file.path.clone()), Some(now.extending(&old)?)),
        Action::Accept(_) => (BudgetOutcome::NothingToAccept, None),
        Action::Check => (BudgetOutcome::Within, None),
        Action::Tighten => match Some(now.tightened(&old)?).filter(|new| *new != old) {
            Some(new) => (BudgetOutcome::Tightened(file.path.clone()), Some(new)),
            None => (BudgetOutcome::NothingToTighten, None),
        },
    };
    report.outcome = outcome;
    if let Some(new) = new {
        report.standings = now.standings(&new)?;
        for standing in &mut report.standings {
            let ceilings =
                if standing.is_function { &old.function_ceilings } else { &old.ceilings };
            standing.was =
                ceilings.get(&standing.name).copied().filter(|was| *was != standing.ceiling);
        }
        (report.is_breached, report.output_differs) = (false, false);
        changes.push(Change { name: workload.name.clone(), new, entry });
    } else {
        caveats
            .extend(subject.other_rustflags(&old).into_iter().chain(not_covered(&subject, &old)));
    }
    Ok(WorkloadBudget { workload: workload.name.clone(), report: Ok(report), caveats })
}

/// Says what a budget has no ceilings on, and how to add them.
fn not_covered(subject: &BudgetedWorkload, old: &Budget) -> Option<Caveat> {
    let workload = &subject.workload;
    let has_native_side =
        matches!(workload.kind, WorkloadKind::Program(_) | WorkloadKind::Suite { .. });
    let gaps = [
        (has_native_side && old.native.is_none(), "native work"),
        (
            old.backend != BackendName::NATIVE
                && !old.ceilings.contains_key(&*Metric::COPIED_BYTES.name),
            "bulk copies",
        ),
        (subject.lacks_download(old), "the download"),
    ];
    let gaps: Vec<&str> =
        gaps.into_iter().filter_map(|(is_gap, what)| is_gap.then_some(what)).collect();
    let command = if workload.suite().is_some() {
        "--benches".to_owned()
    } else {
        workload.given.other_flags(&workload.project_folder)
    };
    let command = if command.is_empty() {
        format!(" -w {}", shell_word(&workload.name))
    } else {
        format!(" {command}")
    };
    (!gaps.is_empty()).then(|| {
        CaveatKind::NotCovered
            .says(format!("No ceiling covers {}.", gaps.join(" or ")))
            .with_remedy(format!("`twinprof budget set{command}` adds them, and keeps the others."))
    })
}

/// Both files are read again under the lock, since others may have changed them during the build.
fn store(as_read: &BudgetFile, changes: Vec<Change>) -> Result<()> {
    if changes.is_empty() {
        return Ok(());
    }
    let folder = as_read.folder();
    let _lock = lock_records(folder)?;
    let mut file = BudgetFile::open(folder)?;
    for Change { name, new, .. } in &changes {
        ensure!(
            file.get(name) == as_read.get(name),
            "{} changed meanwhile; run this again",
            file.path.display()
        );
        file.set(name, new)?;
    }
    let entries: Vec<Entry> = changes.into_iter().filter_map(|change| change.entry).collect();
    let mut pending =
        if entries.is_empty() { Vec::new() } else { Ledger::open(folder)?.with(&entries)? };
    pending.push(file.pending()?);
    files::commit(pending)
}

/// Fails now, before the user has waited for a build.
fn ensure_it_applies(action: &Action, subject: &BudgetedWorkload, file: &BudgetFile) -> Result<()> {
    let (name, shown, now) = (&subject.workload.name, file.path.display(), &subject.build);
    let (old, which) = (file.get(name), subject.workload_flag(file));
    if let Action::Set(_) = action {
        ensure!(
            old.is_none_or(|old| subject.would_extend(old)),
            "{name} already has a budget in {shown}. `twinprof budget tighten{which}` lowers it, \
             and `twinprof budget accept{which} --why TEXT` raises it"
        );
        if old.is_none() {
            return Ok(());
        }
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
