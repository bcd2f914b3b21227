//! Writes a trial to the ledger, however it went.

use std::cmp::Ordering;
use std::path::Path;

use anyhow::Result;
use indexmap::IndexSet;

use twinprof_analysis::analysis::{CaseTrials, Timed, Trial, Verdict};
use twinprof_measure::project::ledger::Ledger;
use twinprof_measure::project::lock_records;
use twinprof_model::profile::{Entry, EntryResult};
use twinprof_model::system::{files, say};

pub fn write_note(trial: &Trial, note: &str, folder: &Path) -> Result<()> {
    let mut results = Vec::new();
    for each in &trial.backends {
        let (what, time) =
            (|metric: &str| format!("{} {metric}", each.backend), each.timed.as_ref());
        results.push(match time {
            Some(timed) => EntryResult::new(
                what(&timed.pairing.metric().name),
                timed.time.change,
                Some(timed.time.interval),
                each.verdict(),
            ),
            None => EntryResult::new(what("code"), 0.0, None, Verdict::Same),
        });
        let size = match each.size[1].cmp(&each.size[0]) {
            Ordering::Less => "smaller",
            Ordering::Equal => "same",
            Ordering::Greater => "larger",
        };
        results
            .extend(time.map(|_| EntryResult::new(what("size"), each.size_change(), None, size)));
    }
    results.extend(trial.functions.as_ref().and_then(|functions| {
        let (total, what) = (functions.total?, functions.label());
        let change = total.difference() / total.before.max(1) as f64;
        Some(EntryResult::new(what, change, None, total.verdict))
    }));

    if trial.is_void() {
        results.iter_mut().for_each(|result| "not judged".clone_into(&mut result.verdict));
    }

    let any = |verdict| trial.backends.iter().any(|each| each.verdict() == verdict);
    let verdict = match (trial.is_void(), trial.output_differs()) {
        (true, _) => "output differs".to_owned(),
        (_, true) => format!("{}, with another output", overall(any)),
        _ => overall(any),
    };
    let changed = trial.functions.iter().flat_map(|functions| &functions.changed);
    let entry = Entry {
        verdict,
        revisions: trial.sides.to_vec(),
        results,
        ..Entry::new(note, &trial.workload, trial.machine.clone(), changed.map(|(name, _)| name))
    };
    append(&entry, folder)
}

/// Only the cases that were timed have results.
pub fn write_note_on_cases(trials: &CaseTrials, note: &str, folder: &Path) -> Result<()> {
    let mut results = Vec::new();
    for case in &trials.cases {
        results.extend(case.times.iter().map(|(backend, Timed { time, pairing, .. }, _)| {
            let what = format!("{} {backend} {}", trials.label(case), pairing.metric().name);
            EntryResult::new(what, time.change, Some(time.interval), time.verdict)
        }));
    }
    let counts = trials.cases.iter().flat_map(|case| &case.counts);
    let changed = IndexSet::<_>::from_iter(counts.flat_map(|(it, _)| &it.changed).map(|it| &it.0));
    let entry = Entry {
        verdict: overall(|verdict| trials.with_verdict(verdict).next().is_some()),
        revisions: trials.sides.to_vec(),
        results,
        ..Entry::new(note, "benches", trials.machine.clone(), changed.into_iter())
    };
    append(&entry, folder)
}

fn overall(any: impl Fn(Verdict) -> bool) -> String {
    match [Verdict::Better, Verdict::Worse, Verdict::Unclear].into_iter().find(|it| any(*it)) {
        Some(Verdict::Better) if any(Verdict::Worse) => "mixed".to_owned(),
        verdict => verdict.unwrap_or(Verdict::Same).to_string(),
    }
}

fn append(entry: &Entry, folder: &Path) -> Result<()> {
    let _lock = lock_records(folder)?;
    let ledger = Ledger::open(folder)?;
    files::commit(ledger.with(entry)?)?;
    say(format_args!("Noted in {}", ledger.path.display()));
    Ok(())
}
