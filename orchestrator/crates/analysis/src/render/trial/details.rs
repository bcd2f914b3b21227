//! All that `ab` knows of one benchmark.

use twinprof_model::profile::Metric;

use super::timed_on;
use crate::analysis::{
    BackendTrial, BenchmarkTrial, Change, FunctionChanges, Resolution, Timed, Trial, Verdict,
};
use crate::render::document::{Block, Cell, Document, Role, Table};
use crate::render::machine;
use crate::render::names::shorten;
use crate::render::numbers::{amount, change, compact, relative_change, signed, size, time};

const SHOWN_FUNCTIONS: usize = 6;
const LONG_RUN_NS: f64 = 300e6;

pub fn of(trial: &Trial, benchmark: &BenchmarkTrial) -> Document {
    if timed(trial).next().is_none() {
        return Vec::new();
    }
    let mut blocks = vec![Block::Table(times(trial)), Block::Table(other_costs(trial))];
    for on in &benchmark.backends {
        let moved = on.work().into_iter().flat_map(|work| {
            let changes = work.moved(work.least_growth).map(|(changes, _)| changes);
            let others = changes.filter(|changes| changes.metric != Metric::INSTRUCTIONS);
            let instructions =
                work.metrics.first().filter(|_| work.least_growth == 0.0 || work.has_moved());
            instructions
                .into_iter()
                .chain(others)
                .map(|changes| per_iteration(changes, work.iterations))
        });
        let tables = moved.chain(on.sampled.clone());
        blocks
            .extend(tables.filter_map(|changes| functions_behind(&changes, &benchmark.namespace)));
    }
    let moves = trial.outcomes().flat_map(|(_, on)| on.functions()).map(|changes| &changes.moves);
    blocks.extend(moves.into_iter().find_map(|moves| crate::render::diff::moves(moves)));
    let unclear = timed(trial).filter(|(on, _)| on.verdict() == Some(Verdict::Unclear));
    // So few pairs say nothing of what more of them could show.
    let telling = unclear.filter(|(_, timed)| !timed.may_hide_a_loss());
    let limits: Vec<String> = telling.filter_map(resolution).collect();
    blocks.extend((!limits.is_empty()).then_some(Block::Lines(limits)));
    blocks
}

fn timed(trial: &Trial) -> impl Iterator<Item = (&BackendTrial, &Timed)> {
    trial.outcomes().filter_map(|(_, on)| Some((on, on.timed()?)))
}

fn per_iteration(changes: &FunctionChanges, iterations: u64) -> FunctionChanges {
    let changed =
        changes.changed.iter().map(|(name, change)| (name.clone(), change.divided_by(iterations)));
    FunctionChanges { changed: changed.collect(), ..changes.clone() }
}

/// Lists the totals for one iteration: instructions and crossings, and other work where it moved.
fn counted(trial: &Trial) -> Vec<(&FunctionChanges, Change)> {
    let mut totals = Vec::new();
    for work in trial.outcomes().filter_map(|(_, on)| on.work()) {
        for changes in &work.metrics {
            let is_always_shown =
                [Metric::INSTRUCTIONS, Metric::CROSSINGS].contains(&changes.metric);
            let is_shown =
                |total: &Change| total.verdict.is_change() || is_always_shown && total.before > 0;
            totals.extend(
                changes
                    .total
                    .filter(is_shown)
                    .map(|total| (changes, total.divided_by(work.iterations))),
            );
        }
    }
    totals
}

fn resolution((on, timed): (&BackendTrial, &Timed)) -> Option<String> {
    let Resolution { detectable, smaller, time_for_smaller, is_within_reach } =
        timed.resolution()?;
    let seen =
        format!("On {} it could have seen a change of {:.1}%.", on.backend, 100.0 * detectable);
    if !is_within_reach {
        return Some(format!(
            "{seen} No number of seconds would show {}% here; exact counts can.",
            100.0 * smaller
        ));
    }
    let seconds = time_for_smaller.as_secs_f64().max(1.0);
    let step = 10_f64.powf((seconds.log10() - 1.0).floor().max(0.0));
    let is_long = timed.layouts.is_some() && timed.time.before > LONG_RUN_NS;
    Some(format!(
        "{seen} To see {}% takes about `--backend {} --seconds {}`{}.",
        100.0 * smaller,
        on.backend,
        (seconds / step).ceil() * step,
        if is_long { ", or less with a shorter workload, which fits more layouts" } else { "" }
    ))
}

fn times(trial: &Trial) -> Table {
    let row = |(on, Timed { time: paired, layouts, .. }): (&BackendTrial, &Timed)| {
        let [low, high] = paired.interval.map(|end| 100.0 * end);
        let limit = match on.verdict() {
            Some(Verdict::Unclear) if paired.change < 0.0 => {
                format!("any win is under {:.1}%", (-low * 10.0).ceil() / 10.0)
            }
            Some(Verdict::Unclear) => {
                format!("any loss is under {:.1}%", (high * 10.0).ceil() / 10.0)
            }
            _ => String::new(),
        };
        let cells = [
            timed_on(on),
            time(paired.before / on.iterations as f64),
            time(paired.after() / on.iterations as f64),
            format!("{:+.1}%", 100.0 * paired.change),
            format!("{low:+.1} … {high:+.1}"),
            format!("{}/{}", paired.won, paired.pairs),
            layouts.unwrap_or(1).to_string(),
            limit,
        ];
        cells.map(Cell::from).into()
    };
    let numbers = ["before", "after", "change", "99% interval", "pairs won", "layouts"]
        .map(|title| (title, Role::Number));
    Table::new(
        [("time", Role::Text)].into_iter().chain(numbers).chain([("", Role::Text)]),
        timed(trial).map(row),
    )
}

fn other_costs(trial: &Trial) -> Table {
    let mut rows = Vec::new();
    for (changes, Change { before, after, verdict, margin, .. }) in counted(trial) {
        let [first, second] = [before, after].map(|count| amount(count as f64, &changes.metric));
        let unclear = if verdict == Verdict::Unclear { "unclear: " } else { "" };
        let remark = margin.map_or("exact".to_owned(), |margin| {
            format!("{unclear}varies by ± {}", compact(margin))
        });
        rows.push([changes.label(), first, second, relative_change(before, after), remark]);
    }
    for (on, _) in timed(trial) {
        let Some([before, after]) = on.size else { continue };
        let by = relative_change(before as i64, after as i64);
        rows.push([
            format!("{} size", on.backend),
            size(before),
            size(after),
            by,
            "without debug info".to_owned(),
        ]);
    }
    for (on, timed) in timed(trial) {
        let Some(memory) = timed.peak_memory else { continue };
        let [before, after] = [memory.before, memory.after()].map(|bytes| size(bytes as u64));
        let remark = if memory.verdict.is_change() { "" } else { "not proved" };
        rows.push([
            format!("{} peak memory", on.backend),
            before,
            after,
            change(memory.change),
            remark.to_owned(),
        ]);
    }
    let numbers = ["before", "after", "change"].map(|title| (title, Role::Number));
    let columns = [("also", Role::Text)].into_iter().chain(numbers).chain([("", Role::Text)]);
    Table::new(columns, rows.into_iter().map(|cells| cells.map(Cell::from).into()))
}

fn functions_behind(functions: &FunctionChanges, namespace: &[String]) -> Option<Block> {
    let FunctionChanges { metric, changed, .. } = functions;
    if changed.is_empty() {
        let why =
            "No function's sampled time is shown to have changed; exact counts would name it.";
        return functions.total.is_none().then(|| Block::line(why));
    }
    let (shown, rest) = changed.split_at(changed.len().min(SHOWN_FUNCTIONS));
    let names = shorten(shown.iter().map(|(name, _)| &**name), namespace);
    let rows = names.into_iter().zip(shown).map(|(name, (_, change))| {
        vec![
            Cell::Function(name),
            signed(change.difference(), metric).into(),
            relative_change(change.before, change.after).into(),
        ]
    });
    let more = (!rest.is_empty()).then(|| vec![format!("{} more", rest.len()).into()]);
    let title = format!("behind it, by {}", functions.label());
    Some(Block::Table(Table::new(
        [(&*title, Role::Name), ("change", Role::Number), ("", Role::Number)],
        rows.chain(more),
    )))
}

pub fn for_the_commit(trial: &Trial) -> String {
    let part = |on: &BackendTrial| {
        let backend = timed_on(on);
        let Some(Timed { time: paired, .. }) = on.timed() else {
            return format!("{backend} not measured");
        };
        let [low, high] = paired.interval.map(|end| 100.0 * end);
        let [before, after] =
            [paired.before, paired.after()].map(|run| time(run / on.iterations as f64));
        match on.verdict() {
            Some(Verdict::Same) if on.is_code_identical => format!("{backend} code identical"),
            Some(Verdict::Same) => format!("{backend} unchanged within 1%"),
            Some(Verdict::Unclear) => {
                format!("{backend} no change shown ({low:+.1}% to {high:+.1}%)")
            }
            _ => format!(
                "{backend} {before} → {after} ({:+.1}%, {} pairs)",
                100.0 * paired.change,
                paired.pairs
            ),
        }
    };
    let mut parts: Vec<String> = trial.outcomes().map(|(_, on)| part(on)).collect();
    parts.extend(counted(trial).into_iter().map(|(changes, total)| match total.verdict {
        Verdict::Unclear => format!("{} no change shown", changes.label()),
        _ => format!("{} {}", changes.label(), relative_change(total.before, total.after)),
    }));
    parts.extend(trial.output_differs().then(|| "the output differs".to_owned()));
    parts.extend(machine(&trial.machine).reduce(|cpu, load| format!("{cpu}, {load}")));
    parts.join("; ")
}
