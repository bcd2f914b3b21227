//! The JSON that scripts rely on. Fields may be added, and never renamed or removed.

use serde_json::{Value, json};

use super::Summaries;
use crate::analysis::{Change, Comparison, Diff, Summary};
use crate::profile::Caveat;

const SCHEMA: u32 = 1;

pub fn summaries(all: &Summaries) -> String {
    let mut objects =
        all.each.iter().map(|(each, path)| summary(each, path, all.shared_caveat.as_ref()));
    format!(
        "{:#}\n",
        if all.is_named { objects.collect() } else { objects.next().unwrap_or_default() }
    )
}

fn summary(summary: &Summary, path: &str, shared_caveat: Option<&Caveat>) -> Value {
    let facts = summary.facts;
    let metrics = summary.metrics.iter().map(
        |(metric, total)| json!({"name": metric.name, "unit": metric.unit.name(), "total": total}),
    );
    let functions = summary.rows.iter().map(|row| {
        json!({
            "name": row.name,
            "self": row.own,
            "charged": row.charged,
            "cumulative": row.cumulative,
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
        "total": summary.total,
        "samples": summary.samples,
        "metrics": Value::from_iter(metrics),
        "namespace": summary.namespace,
        "outside": summary.outside,
        "unseen": named_values(&summary.unseen),
        "functions": Value::from_iter(functions),
        "buckets": named_values(&summary.buckets),
        "runs": facts.map_or(&[][..], |facts| &facts.runs),
        "counted_run": facts.and_then(|facts| {
            let time = facts.counting.time?;
            Some(json!({"wall_ns": time.wall_ns, "cpu_ns": time.cpu_ns, "contexts": facts.counting.contexts}))
        }),
        "caveats": caveats(shared_caveat.into_iter().chain(&summary.caveats)),
    })
}

pub fn diff(diff: &Diff) -> String {
    let comparisons = Value::from_iter(diff.comparisons.iter().map(comparison));
    format!(
        "{:#}\n",
        json!({"schema": SCHEMA, "caveats": caveats(&diff.caveats), "comparisons": comparisons})
    )
}

fn comparison(comparison: &Comparison) -> Value {
    let change = |change: &Change| json!({"before": change.before, "after": change.after, "verdict": change.verdict});
    let functions = comparison.functions.iter().map(|(name, values)| {
        let mut function = change(values);
        function["name"] = json!(name);
        function
    });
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

fn named_values(values: &[(impl AsRef<str>, i64)]) -> Value {
    values.iter().map(|(name, value)| json!({"name": name.as_ref(), "value": value})).collect()
}

fn caveats<'a>(caveats: impl IntoIterator<Item = &'a Caveat>) -> Value {
    caveats.into_iter().map(|c| json!({"code": c.code(), "message": c.to_string()})).collect()
}
