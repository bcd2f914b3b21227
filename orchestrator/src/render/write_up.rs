//! The Markdown report: what a pull request needs to say.

use super::document::{Block, Document, Role, Table};
use super::numbers::{amount, grouped, plural};
use super::{Page, Report, backends, markdown, verdict};
use crate::profile::{Facts, Profile};
use crate::system::text::shell_word;

pub fn write_up(report: &Report) -> String {
    let title = |text: &str| Block::Title(text.to_owned());
    let mut document: Document = vec![
        title(&format!("Profile of {}", report.title())),
        Block::Lines(verdict::sentences(report)),
    ];
    document.extend(
        report
            .diff
            .iter()
            .flat_map(|diff| [title("Before and after")].into_iter().chain(diff.document())),
    );
    document.push(title(if report.diff.is_some() {
        "Top functions, after"
    } else {
        "Top functions"
    }));
    document.extend(report.summaries.document());
    document.extend(report.backends.iter().flat_map(|compared| {
        [title(&backends::title(compared))].into_iter().chain(compared.document())
    }));
    document.extend([title("What was validated"), Block::Lines(validated(report))]);
    document.extend([title("How it was measured"), Block::Table(profiles(report))]);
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
    markdown::write(&document)
}

fn distinct(all: impl Iterator<Item = String>) -> Vec<String> {
    indexmap::IndexSet::<String>::from_iter(all).into_iter().collect()
}

fn machine(Facts { machine, build, .. }: &Facts) -> String {
    let parts =
        super::machine(machine).chain([plural(machine.cores, "core")]).chain(build.rustc.clone());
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
        ];
        cells.map(|cell| cell.unwrap_or_default().into()).into()
    };
    let texts = ["profile", "back end", "revision"].map(|title| (title, Role::Text));
    Table::new(
        texts.into_iter().chain(["total", "samples", "runs"].map(|title| (title, Role::Number))),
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
        _ => return vec!["Nothing: these profiles record no output to compare.".to_owned()],
    };
    [checked]
        .into_iter()
        .chain(
            (unknown > 0)
                .then(|| format!("No output is known for {}.", plural(unknown, "profile"))),
        )
        .collect()
}
