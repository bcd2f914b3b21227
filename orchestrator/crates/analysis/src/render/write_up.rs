//! The Markdown report: what a pull request needs to say on one screen, and the rest folded.

use twinprof_model::profile::{Caveat, Facts, Profile};
use twinprof_model::system::text::shell_word;

use super::document::{Block, Document, Role, Table};
use super::numbers::{amount, grouped, plural};
use super::{Page, Report, backends, diff, markdown, summary, verdict, with_caveats};
use crate::analysis::{Diff, Method};

/// How many rows a table has if it is not folded.
const OPEN_ROWS: usize = 5;

pub fn write_up(report: &Report) -> String {
    let mut document = match &report.diff {
        Some(diff) => change(diff),
        None => costs(report),
    };
    document.push(Block::Lines(validated(report)));
    let folded = |title: &str, inner| Block::Folded(title.to_owned(), inner);
    document.extend(report.diff.iter().map(|diff| folded("Every change", diff.document())));
    let title = if report.diff.is_some() { "Top functions, after" } else { "Top functions" };
    document.push(folded(title, report.summaries.document()));
    document.extend(
        report
            .backends
            .iter()
            .map(|compared| folded(&backends::title(compared), compared.document())),
    );
    document.push(folded("How it was measured", method(report)));
    markdown::write(&document)
}

/// Describes a diff. It lists the functions of the surest metric that shows any, preferring exact
/// counts.
fn change(diff: &Diff) -> Document {
    let mut body = vec![
        Block::Title(diff::headline(diff)),
        Block::List(diff::heading(diff)),
        Block::Table(diff::totals(diff)),
    ];
    let telling =
        diff.comparisons.iter().filter(|compared| compared.is_cost && compared.changed > 0);
    if let Some(surest) = telling.min_by_key(|compared| compared.method != Method::Counted) {
        body.extend(diff::functions(surest, &diff.namespace, OPEN_ROWS).into_iter().take(1));
    }
    with_first_caveats(&diff.caveats, body)
}

/// Adds the caveats that come first. The others go with the folded tables, and are only counted
/// here.
fn with_first_caveats(caveats: &[Caveat], mut body: Document) -> Document {
    let (first, others): (Vec<_>, Vec<_>) =
        caveats.iter().cloned().partition(|caveat| caveat.kind.comes_first());
    if !others.is_empty() {
        body.push(Block::line(format!("Folded below: {}.", plural(others.len(), "lesser caveat"))));
    }
    with_caveats(&first, body)
}

fn costs(report: &Report) -> Document {
    let mut body = vec![
        Block::Title(format!("Profile of {}", report.title())),
        Block::Lines(verdict::sentences(report)),
    ];
    let Some((first, _)) = report.summaries.each.first() else { return body };
    let mut table = summary::table(first);
    table.rows.truncate(OPEN_ROWS);
    body.extend([Block::List(summary::facts(first)), Block::Table(table)]);
    let caveats =
        Vec::from_iter(report.summaries.shared_caveat.iter().chain(&first.caveats).cloned());
    with_first_caveats(&caveats, body)
}

fn method(report: &Report) -> Document {
    let mut document = vec![Block::Table(profiles(report))];
    let facts = || report.profiles.iter().filter_map(|(_, profile)| profile.facts.as_ref());
    document.extend(
        distinct(facts().map(machine))
            .into_iter()
            .map(|machine| Block::line(format!("Machine: {machine}"))),
    );
    let commands = facts()
        .map(|facts| &facts.command[..])
        .chain([report.command])
        .filter(|words| !words.is_empty());
    document.push(Block::Code(distinct(commands.map(|words| {
        format!("twinprof {}", Vec::from_iter(words.iter().map(|word| shell_word(word))).join(" "))
    }))));
    document
}

fn distinct(all: impl Iterator<Item = String>) -> Vec<String> {
    indexmap::IndexSet::<String>::from_iter(all).into_iter().collect()
}

fn machine(Facts { machine, build, .. }: &Facts) -> String {
    let parts = machine
        .cpu
        .clone()
        .into_iter()
        .chain([plural(machine.cores, "core")])
        .chain(build.rustc.clone());
    Vec::from_iter(parts).join(", ")
}

fn profiles(report: &Report) -> Table {
    let row = |(path, profile): &(String, &Profile)| {
        let (metric, facts) = (profile.default_metric(), profile.facts.as_ref());
        let cells = [
            Some(path.clone()),
            facts.map(|facts| format!("{} ({})", facts.backend, facts.sampler)),
            facts.and_then(|facts| Some(facts.build.revision.as_ref()?.to_string())),
            profile
                .total(metric)
                .map(|total| format!("{} {}", amount(total as f64, metric), metric.name)),
            profile.sample_count(metric).map(grouped),
            facts.map(|facts| facts.runs.len().to_string()),
            facts.and_then(|facts| Some(format!("{:.1}", facts.machine.load?))),
        ];
        cells.map(|cell| cell.unwrap_or_default().into()).into()
    };
    let texts = ["profile", "back end", "revision"].map(|title| (title, Role::Text));
    Table::new(
        texts
            .into_iter()
            .chain(["total", "samples", "runs", "load"].map(|title| (title, Role::Number))),
        report.profiles.iter().map(row),
    )
}

fn validated(report: &Report) -> Vec<String> {
    let facts =
        Vec::from_iter(report.profiles.iter().filter_map(|(_, profile)| profile.facts.as_ref()));
    let outputs = Vec::from_iter(facts.iter().flat_map(|facts| facts.outputs()));
    let unknown = report.profiles.len()
        - facts.iter().filter(|facts| facts.outputs().next().is_some()).count();
    let checked = match outputs.first() {
        Some(first) if outputs.iter().any(|output| output != first) => {
            "The output is NOT the same in every run of these profiles; see the caveats.".to_owned()
        }
        Some(first) if first.bytes > 0 => format!(
            "The output was the same in all {} of these profiles: {}, FNV-1a {}.",
            plural(outputs.len(), "run"),
            plural(first.bytes as usize, "byte"),
            first.fnv1a
        ),
        _ => return vec!["These profiles record no output to compare.".to_owned()],
    };
    [checked]
        .into_iter()
        .chain(
            (unknown > 0)
                .then(|| format!("No output is known for {}.", plural(unknown, "profile"))),
        )
        .collect()
}
