//! The JSON that scripts rely on. Fields may be added, and never renamed or removed.

use serde_json::{Value, json};

use super::Summaries;
use crate::analysis::{Change, Comparison, Diff, Summary};
use crate::profile::{Caveat, Metric};

pub const SCHEMA: u32 = 1;

pub fn summaries(all: &Summaries) -> Value {
    one_or_all(
        all.each.iter().map(|(each, path)| summary(each, path, all.shared_caveat.as_ref())),
        all.is_named,
    )
}

/// A name gives an array, however many back ends it has, and a file one object.
pub fn one_or_all(mut objects: impl Iterator<Item = Value>, is_named: bool) -> Value {
    if is_named { objects.collect() } else { objects.next().unwrap_or_default() }
}

fn summary(summary: &Summary, path: &str, shared_caveat: Option<&Caveat>) -> Value {
    let facts = summary.facts;
    let number = |value| number(value, summary.metric);
    let named_values = |values: &[(String, i64)]| named_values(values, summary.metric);
    let metrics = summary.metrics.iter().map(
        |(metric, total)| json!({"name": metric.name, "unit": metric.unit.name(), "total": self::number(*total, metric)}),
    );
    let functions = summary.rows.iter().map(|row| {
        json!({
            "name": row.name,
            "self": number(row.own),
            "charged": number(row.charged),
            "cumulative": number(row.cumulative),
            "buckets": named_values(&row.buckets),
            "calls": row.calls.map(|calls| calls.count),
            "instructions_per_call": row.calls.map(|calls| calls.instructions_each),
        })
    });
    json!({
        "schema": SCHEMA,
        "path": path,
        "workload": facts.map(|facts| &facts.build.workload),
        "backend": facts.map(|facts| facts.backend),
        "sampler": facts.map(|facts| facts.sampler),
        "metric": summary.metric.name,
        "unit": summary.metric.unit.name(),
        "total": number(summary.total),
        "samples": summary.samples,
        "metrics": Value::from_iter(metrics),
        "namespace": summary.namespace,
        "outside": number(summary.outside),
        "unseen": self::named_values(&summary.unseen, summary.metric),
        "phase": summary.selection.phase,
        "thread": summary.selection.thread,
        "threads": named_values(&summary.threads),
        "functions": Value::from_iter(functions),
        "buckets": named_values(&summary.buckets),
        "runs": facts.map_or(&[][..], |facts| &facts.runs),
        "cold_run": facts.map(|facts| &facts.warm_up),
        "start_up_ns": summary.runs.as_ref().and_then(|runs| Some(runs.start_up_ns?.0)),
        "pinned_core": facts.map(|facts| facts.pinned_core),
        "peak_live_bytes": facts.map(|facts| facts.counting.peak_live_bytes),
        "counted_run": facts.and_then(|facts| {
            let time = facts.counting.time?;
            Some(json!({"wall_ns": time.wall_ns, "cpu_ns": time.cpu_ns, "contexts": facts.counting.contexts}))
        }),
        "caveats": caveats(shared_caveat.into_iter().chain(&summary.caveats)),
    })
}

pub fn diff(diff: &Diff) -> Value {
    let comparisons = Value::from_iter(diff.comparisons.iter().map(comparison));
    json!({"schema": SCHEMA, "caveats": caveats(&diff.caveats), "comparisons": comparisons})
}

fn comparison(comparison: &Comparison) -> Value {
    let change = |change: &Change| change_json(None, change, comparison.metric);
    let functions = comparison
        .functions
        .iter()
        .map(|(name, values)| change_json(Some(name), values, comparison.metric));
    json!({
        "backend": comparison.backend,
        "metric": comparison.metric.name,
        "unit": comparison.metric.unit.name(),
        "total": change(&comparison.total),
        "outside": change(&comparison.outside),
        "cost_moved": comparison.cost_moved,
        "functions": Value::from_iter(functions),
    })
}

pub fn change_json(name: Option<&String>, change: &Change, metric: &Metric) -> Value {
    let [before, after] = [change.before, change.after].map(|value| number(value, metric));
    let mut values = json!({"before": before, "after": after, "verdict": change.verdict});
    name.into_iter().for_each(|name| values["name"] = json!(name));
    values
}

pub fn number(value: i64, metric: &Metric) -> Value {
    if metric.decimals == 0 { value.into() } else { metric.real(value as f64).into() }
}

fn named_values(values: &[(impl AsRef<str>, i64)], metric: &Metric) -> Value {
    let named = |(name, value): &(_, i64)| json!({"name": AsRef::<str>::as_ref(name), "value": number(*value, metric)});
    values.iter().map(named).collect()
}

pub fn caveats<'a>(caveats: impl IntoIterator<Item = &'a Caveat>) -> Value {
    caveats.into_iter().map(|c| json!({"code": c.code(), "message": c.to_string()})).collect()
}
