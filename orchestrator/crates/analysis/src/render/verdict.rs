//! The few sentences with which a report opens.

use twinprof_model::profile::names::WITHOUT_SAMPLES;
use twinprof_model::profile::{Caveat, CaveatKind, Metric, Unit};

use super::names::shorten;
use super::numbers::{amount, percent, relative_change};
use super::{Report, backends, diff};
use crate::analysis::{Backends, Comparison, Proof, Summary};

pub fn sentences(report: &Report) -> Vec<String> {
    let mut sentences = Vec::new();
    match &report.diff {
        Some(diff) => {
            let first = diff.caveats.iter().filter(|caveat| caveat.kind.comes_first());
            sentences.extend(first.map(Caveat::statement));
            sentences.push(diff::headline(diff));
            sentences.extend(
                diff.comparisons.iter().filter(|comparison| comparison.is_cost).map(changed),
            );
        }
        None => {
            sentences.extend(report.summaries.each.iter().map(|(summary, _)| costliest(summary)))
        }
    }
    sentences.extend(report.backends.iter().map(compared));
    sentences
}

fn compared(backends: &Backends) -> String {
    let mut sentence = backends::totals(backends).join(", ");
    if let Some(row) = backends.functions.first()
        && row.extras.iter().any(|extra| extra.proof == Proof::Proved && extra.time > 0)
    {
        let name = shorten([&*row.name].into_iter(), &backends.namespace).concat();
        sentence += &format!("; {name} loses most");
    }
    sentence + "."
}

fn changed(comparison: &Comparison) -> String {
    let (before, after) = (comparison.total.before, comparison.total.after);
    let [first, second] = [before, after].map(|value| amount(value as f64, comparison.metric));
    format!(
        "{}: {first} → {second} ({}), {}.",
        diff::label(comparison),
        relative_change(before, after),
        diff::verdict(comparison)
    )
}

pub fn costliest(summary: &Summary) -> String {
    let backend = summary.facts.map_or(String::new(), |facts| format!(" on {}", facts.backend));
    let (total, name) = (amount(summary.total as f64, summary.metric), &summary.metric.name);
    let whole = match summary.metric {
        metric if *metric == Metric::CPU => format!("{total} of CPU time{backend}"),
        metric if metric.unit == Unit::Count => format!("{total} {name}{backend}"),
        _ => format!("{total} ({name}){backend}"),
    };
    let names = shorten(summary.rows.iter().map(|row| &*row.name), &summary.namespace);
    let is_rough = summary.caveats.iter().any(|caveat| caveat.kind == CaveatKind::FewSamples);
    let doubt = if is_rough { ", but by too few samples to trust" } else { "" };
    match summary.rows.first().zip(names.first()) {
        Some((row, _)) if WITHOUT_SAMPLES.contains(&&*row.name) => format!(
            "Too few samples to say what costs most: {}% of {whole} has none.",
            percent(row.charged as f64, summary.total)
        ),
        Some((row, name)) => format!(
            "{name} costs most: {}% of {whole}{doubt}.",
            percent(row.charged as f64, summary.total)
        ),
        None if summary.total == 0 || summary.samples == Some(0) => {
            format!("The profile is empty: it has no samples{backend}.")
        }
        None if summary.namespace.is_empty() => format!("No function has any part of {whole}."),
        None => format!("No function of the library has any part of {whole}."),
    }
}
