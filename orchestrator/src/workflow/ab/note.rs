//! Writes a trial to the ledger, however it went.

use std::cmp::Ordering;
use std::path::Path;

use anyhow::Result;
use twinprof_analysis::analysis::{BackendTrial, Outcome, Timed, Trial, Verdict};
use twinprof_measure::project::ledger::Ledger;
use twinprof_measure::project::lock_records;
use twinprof_model::profile::{Entry, EntryResult};
use twinprof_model::system::{files, say};

const FAILED: &str = "failed";
const NOT_MEASURED: &str = "not measured";

pub fn write_note(trial: &Trial, note: &str, folder: &Path) -> Result<()> {
    let mut results = Vec::new();
    for (benchmark, on) in trial.outcomes() {
        let case =
            if trial.is_by_case { format!("{} ", trial.label(benchmark)) } else { String::new() };
        let what = |metric: &str| format!("{case}{} {metric}", on.backend);
        let verdict = on.verdict().map(|verdict| verdict.to_string());
        match (&on.outcome, on.timed()) {
            (Outcome::Unchanged(..), _) if trial.is_by_case => {}
            (_, Some(Timed { pairing, time, .. })) => {
                let what = what(&pairing.metric().name);
                results.push(EntryResult::new(
                    what,
                    time.change,
                    Some(time.interval),
                    verdict.unwrap_or_default(),
                ));
            }
            (Outcome::Failed(_), _) => results.push(EntryResult::new(
                what("cpu"),
                0.0,
                None,
                verdict.unwrap_or(FAILED.into()),
            )),
            _ => results.push(EntryResult::new(what("cpu"), 0.0, None, NOT_MEASURED)),
        }
        if let Some(change) = on.size_change().filter(|_| !trial.is_by_case) {
            let word = match change.total_cmp(&0.0) {
                Ordering::Less => "smaller",
                Ordering::Equal => "same",
                Ordering::Greater => "larger",
            };
            results.push(EntryResult::new(what("size"), change, None, word));
        }
        for (changes, total) in on.work().into_iter().flat_map(|work| work.moved(work.least_growth))
        {
            results.push(EntryResult::new(
                what(&changes.metric.name),
                total.fraction(),
                None,
                total.verdict,
            ));
        }
    }
    if trial.is_void() {
        results.iter_mut().for_each(|result| "not judged".clone_into(&mut result.verdict));
    }
    let moved = trial.outcomes().filter(|(_, on)| !matches!(on.outcome, Outcome::Unchanged(..)));
    let changed =
        moved.flat_map(|(_, on)| on.functions().take(1)).flat_map(|changes| &changes.changed);
    let workload = if trial.is_by_case { "benches" } else { &trial.workload };
    let entry = Entry {
        verdict: overall(trial),
        revisions: trial.sides.to_vec(),
        results,
        ..Entry::new(note, workload, trial.machine.clone(), changed.map(|(name, _)| name))
    };
    append(&entry, folder)
}

fn overall(trial: &Trial) -> String {
    let any = |test: fn(&BackendTrial) -> bool| trial.outcomes().any(|(_, on)| test(on));
    let by_time = match [Verdict::Better, Verdict::Worse].map(|verdict| trial.has_verdict(verdict))
    {
        _ if trial.check_failed() => return "check failed".to_owned(),
        [true, true] if trial.is_void() => return "output differs, mixed".to_owned(),
        _ if trial.is_void() => return "output differs".to_owned(),
        _ if any(|on| matches!(on.outcome, Outcome::Failed(_)) && on.verdict().is_none()) => {
            return FAILED.to_owned();
        }
        _ if !any(|on| on.verdict().is_some()) => return NOT_MEASURED.to_owned(),
        [true, true] => "mixed",
        [true, false] => "better",
        [false, true] => "worse",
        _ if trial.has_verdict(Verdict::Unclear) => "unclear",
        _ => "same",
    };
    let output = if trial.output_differs() { ", with another output" } else { "" };
    let gaps = if any(|on| matches!(on.outcome, Outcome::NotMeasured(_))) {
        ", in part not measured"
    } else {
        ""
    };
    format!("{by_time}{output}{gaps}")
}

fn append(entry: &Entry, folder: &Path) -> Result<()> {
    let _lock = lock_records(folder)?;
    let ledger = Ledger::open(folder)?;
    files::commit(ledger.with(std::slice::from_ref(entry))?)?;
    say(format_args!("Noted in {}", ledger.path.display()));
    Ok(())
}
