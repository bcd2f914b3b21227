//! What a diff says.

use super::document::{Block, Cell, Column, Document, Role, Table};
use super::names::shorten;
use super::numbers::{amount, beside, plural, relative_change, signed};
use super::{Page, json, with_caveats};
use crate::analysis::{Change, Comparison, Diff, Verdict};
use crate::profile::{Facts, Metric, MetricKind};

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
    let mut body = vec![Block::Heading(heading(diff), Vec::new()), Block::Table(totals(diff))];
    for comparison in diff.comparisons.iter().filter(|comparison| comparison.is_cost) {
        body.extend(functions(comparison, &diff.namespace));
    }
    let mut document = with_caveats(&diff.caveats, body);
    document.extend(closing(diff));
    document
}

fn heading(diff: &Diff) -> Vec<String> {
    let both = |part: fn(&Facts) -> Option<String>, always_both: bool| {
        let [before, after] = diff.facts.map(|facts| facts.and_then(part));
        let (before, after) = before.zip(after)?;
        Some(if before == after && !always_both { before } else { format!("{before} → {after}") })
    };
    let output = match diff.caveats.iter().any(|caveat| caveat.is_different_output()) {
        true => "OUTPUT DIFFERS",
        false if diff.output_identical => "output identical",
        false => "no output to compare",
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

fn totals(diff: &Diff) -> Table {
    let informative =
        diff.comparisons.iter().filter(|c| c.is_cost || c.total.verdict != Verdict::Same);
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
    Table::new(columns, informative.map(row))
}

pub fn verdict(comparison: &Comparison) -> String {
    let is_exact = matches!(comparison.kind, MetricKind::Exact | MetricKind::SampledFuel);
    let word = match comparison.total.verdict {
        Verdict::Unclear if !comparison.is_judged => "untested",
        Verdict::Unclear => "unclear: within chance",
        Verdict::Better if !comparison.is_cost => "fewer",
        Verdict::Worse if !comparison.is_cost => "more",
        verdict => &verdict.to_string(),
    };
    if is_exact && comparison.is_judged { format!("{word} (exact)") } else { word.to_owned() }
}

fn functions(comparison: &Comparison, namespace: &[String]) -> Vec<Block> {
    let Comparison { metric, is_judged, changed, unchanged, .. } = *comparison;
    let is_exact = comparison.kind == MetricKind::Exact;
    let is_shown =
        |change: &Change| change.verdict.is_change() || !is_judged && change.before != change.after;
    let names = shorten(comparison.functions.iter().map(|(name, _)| &**name), namespace);
    let named =
        names.into_iter().map(Cell::Function).zip(comparison.functions.iter().map(|(_, c)| c));
    let mut shown: Vec<(Cell, &Change)> = named.filter(|(_, change)| is_shown(change)).collect();
    let left_out = changed.saturating_sub(shown.len());
    shown.extend(
        is_shown(&comparison.outside).then(|| ("outside the library".into(), &comparison.outside)),
    );

    let label = label(comparison);
    if shown.is_empty() {
        let sentence = match comparison.total.verdict {
            Verdict::Same => return Vec::new(),
            _ if changed + unchanged == 0 => return Vec::new(),
            _ => format!("{label}: no function changed beyond noise."),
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
    let title = match (is_exact, is_judged) {
        (true, _) => label.clone(),
        (false, true) => format!("{label}, beyond noise"),
        (false, false) => format!("{label}, untested"),
    };
    let mut columns = vec![Column::new(title, Role::Name)];
    columns.extend(["before", "after", "change", ""].map(|title| Column::new(title, Role::Number)));

    let others = plural(unchanged, "other function");
    let notes = [
        comparison
            .cost_moved
            .then(|| "The cost moved between functions: the total is flat.".to_owned()),
        (left_out > 0).then(|| format!("{left_out} more changed (--top 0).")),
        (is_judged && unchanged > 0)
            .then(|| format!("{others} {}.", if is_exact { "unchanged" } else { "within noise" })),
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
        || diff.comparisons.iter().filter(|c| c.kind == MetricKind::SampledTime && c.is_judged);
    let is_open = times().any(|comparison| comparison.total.verdict == Verdict::Unclear);
    let lines = [
        counts_work
            .then_some("Instructions and fuel are work, not time: a cache miss counts as one."),
        is_open.then_some(
            "A profile shows where time moved. To learn whether time was saved: twinprof ab",
        ),
    ];
    let lines: Vec<String> = lines.into_iter().flatten().map(str::to_owned).collect();
    (!lines.is_empty()).then_some(Block::Lines(lines))
}
