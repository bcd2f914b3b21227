//! What a diff says.

use twinprof_model::profile::{CaveatKind, Facts, Metric, MetricKind};

use super::document::{Block, Cell, Column, Document, Role, Table};
use super::names::shorten;
use super::numbers::{amount, beside, plural, relative_change, signed};
use super::{Page, json, with_caveats};
use crate::analysis::{Change, Comparison, Diff, Method, Move, Verdict};

impl Page for Diff<'_> {
    type Json = json::Diff;

    fn document(&self) -> Document {
        document(self)
    }

    fn json(&self) -> Self::Json {
        self.into()
    }
}

fn document(diff: &Diff) -> Document {
    let mut body = vec![
        Block::Heading(vec![headline(diff)], vec![heading(diff).join(" · ")]),
        Block::Table(totals(diff)),
    ];
    for comparison in diff.comparisons.iter().filter(|comparison| comparison.is_cost) {
        body.extend(functions(comparison, &diff.namespace, usize::MAX));
    }
    body.extend(moves(&diff.moves));
    let mut document = with_caveats(&diff.caveats, body);
    document.extend(closing(diff));
    document
}

pub fn moves(moves: &[Move]) -> Option<Block> {
    (!moves.is_empty()).then(|| Block::Lines(moves.iter().map(Move::to_string).collect()))
}

pub fn headline(diff: &Diff) -> String {
    let costs = || diff.comparisons.iter().filter(|comparison| comparison.is_cost);
    let sentence = |(verdict, word): (Verdict, &str)| {
        let changes =
            Vec::from_iter(costs().filter(|cost| cost.total.verdict == verdict).map(|cost| {
                format!("{} {}", label(cost), relative_change(cost.total.before, cost.total.after))
            }));
        (!changes.is_empty()).then(|| format!("{word}: {}.", changes.join(", ")))
    };
    let found = [(Verdict::Worse, "WORSE"), (Verdict::Better, "BETTER")].map(sentence);
    let found = Vec::from_iter(found.into_iter().flatten());
    match costs().any(|comparison| comparison.changed > 0) {
        _ if !found.is_empty() => found.join(" "),
        true => "NO CHANGE SHOWN in total, but some functions changed.".to_owned(),
        false if costs().any(Comparison::is_judged) => "NO CHANGE SHOWN.".to_owned(),
        false => {
            "NO VERDICT: these profiles allow no test, so any difference may be noise.".to_owned()
        }
    }
}

pub fn heading(diff: &Diff) -> Vec<String> {
    let both = |part: fn(&Facts) -> Option<String>, always_both: bool| {
        let [before, after] = diff.facts.map(|facts| facts.and_then(part));
        let (before, after) = before.zip(after)?;
        Some(if before == after && !always_both { before } else { format!("{before} → {after}") })
    };
    let output = if diff.caveats.iter().any(|caveat| caveat.kind == CaveatKind::DifferentOutput) {
        "OUTPUT DIFFERS"
    } else if diff.output_identical {
        "output identical"
    } else {
        "no output to compare"
    };
    let parts = [
        both(|facts| Some(facts.build.workload.clone()), false),
        both(|facts| Some(facts.build.revision.as_ref()?.to_string()), true),
        Some(output.to_owned()),
    ];
    parts.into_iter().flatten().chain(super::selected(diff.selection)).collect()
}

pub fn label(comparison: &Comparison) -> String {
    let name = &comparison.metric.name;
    comparison.backend.map_or(name.to_string(), |backend| format!("{backend} {name}"))
}

pub fn totals(diff: &Diff) -> Table {
    let is_informative = |comparison: &&Comparison| {
        let Change { before, after, .. } = comparison.total;
        let is_zero = (before, after) == (0, 0) && diff.comparisons.len() > 1;
        !is_zero && (comparison.is_cost || before != after)
    };
    let row = |comparison: &Comparison| {
        let Change { before, after, .. } = comparison.total;
        let [first, second] = [before, after].map(|value| amount(value as f64, comparison.metric));
        let cells =
            [label(comparison), first, second, relative_change(before, after), verdict(comparison)];
        cells.map(Cell::from).into()
    };
    let columns = [
        ("total", Role::Text),
        ("before", Role::Number),
        ("after", Role::Number),
        ("change", Role::Number),
        ("verdict", Role::Text),
    ];
    Table::new(columns, diff.comparisons.iter().filter(is_informative).map(row))
}

pub fn verdict(comparison: &Comparison) -> String {
    let Comparison { total, method, is_cost, metric, .. } = comparison;
    let word = match (total.verdict, method) {
        (_, Method::DifferentWorkloads) => return "unclear: different workloads".to_owned(),
        (Verdict::Unclear, Method::Untested) => "untested",
        (Verdict::Unclear, _) if total.is_withheld => "unclear: samples were lost",
        (Verdict::Unclear, Method::Counted) => "unclear",
        (Verdict::Unclear, Method::Sampled) => "unclear: within chance",
        (Verdict::Better, _) if !is_cost => "fewer",
        (Verdict::Worse, _) if !is_cost => "more",
        (verdict, _) => &verdict.to_string(),
    };
    match total.margin {
        Some(margin) => format!("{word} (varies by ± {})", amount(margin, metric)),
        None if comparison.has_exact_total() && comparison.is_judged() => format!("{word} (exact)"),
        None => word.to_owned(),
    }
}

pub fn functions(comparison: &Comparison, namespace: &[String], most: usize) -> Vec<Block> {
    let Comparison { metric, changed, unchanged, .. } = *comparison;
    let is_judged = comparison.is_judged();
    let is_shown =
        |change: &Change| change.verdict.is_change() || !is_judged && change.before != change.after;
    let names = shorten(comparison.functions.iter().map(|(name, _)| &**name), namespace);
    let named =
        names.into_iter().map(Cell::Function).zip(comparison.functions.iter().map(|(_, c)| c));
    let mut shown: Vec<(Cell, &Change)> =
        named.filter(|(_, change)| is_shown(change)).take(most).collect();
    let left_out = changed.saturating_sub(shown.len());
    shown.extend(
        is_shown(&comparison.outside).then(|| ("outside the library".into(), &comparison.outside)),
    );

    let label = label(comparison);
    if shown.is_empty() {
        let sentence = match comparison.total.verdict {
            Verdict::Same => return Vec::new(),
            _ if changed + unchanged == 0 || !is_judged => return Vec::new(),
            _ => format!("{label}: no function is shown to have changed."),
        };
        return vec![Block::line(sentence)];
    }
    let row = |(name, change): (Cell, &Change)| {
        let difference = change.difference();
        let margin = change
            .margin
            .map_or(String::new(), |m| format!(" ± {}", beside(m, difference, metric)));
        let [before, after] =
            [change.before, change.after].map(|value| amount(value as f64, metric));
        let verdict = if is_judged { change.verdict.to_string() } else { String::new() };
        vec![
            name,
            before.into(),
            after.into(),
            (signed(difference, metric) + &margin).into(),
            verdict.into(),
        ]
    };
    let (title, others) = match comparison.method {
        Method::Counted if comparison.has_exact_total() => (label, "unchanged"),
        Method::Counted => (label, "unchanged, or within their margins"),
        Method::Sampled => (format!("{label}, beyond noise"), "not shown to have changed"),
        Method::Untested | Method::DifferentWorkloads => (format!("{label}, untested"), ""),
    };
    let mut columns = vec![Column::new(title, Role::Name)];
    columns.extend(["before", "after", "change", ""].map(|title| Column::new(title, Role::Number)));

    let notes = [
        comparison
            .cost_moved
            .then(|| "The cost moved between functions: the total is flat.".to_owned()),
        (left_out > 0).then(|| format!("{left_out} more changed (--top 0).")),
        (is_judged && unchanged > 0)
            .then(|| format!("{} {others}.", plural(unchanged, "other function"))),
    ];
    let notes: Vec<String> = notes.into_iter().flatten().collect();
    let table = Block::Table(Table { columns, rows: shown.into_iter().map(row).collect() });
    [table]
        .into_iter()
        .chain((!notes.is_empty()).then(|| Block::Lines(vec![notes.join(" ")])))
        .collect()
}

fn closing(diff: &Diff) -> Option<Block> {
    let counts_work =
        diff.comparisons.iter().any(|c| [Metric::INSTRUCTIONS, Metric::FUEL].contains(c.metric));
    let times =
        || diff.comparisons.iter().filter(|c| c.kind == MetricKind::SampledTime && c.is_judged());
    let is_open = times().any(|comparison| comparison.total.verdict == Verdict::Unclear);
    let lines = [
        counts_work
            .then_some("Instructions and fuel are work, not time: a cache miss counts as one."),
        is_open.then_some(
            "A profile shows where time moved. `twinprof ab` shows whether time was saved.",
        ),
    ];
    let lines: Vec<String> = lines.into_iter().flatten().map(str::to_owned).collect();
    (!lines.is_empty()).then_some(Block::Lines(lines))
}
