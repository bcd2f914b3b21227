//! Turns results into text, Markdown, JSON, SVG or HTML.

mod backends;
mod benches;
mod budget;
mod callers;
mod diff;
mod doctor;
mod document;
mod html;
mod json;
mod lines;
mod list;
mod markdown;
mod markup;
mod names;
mod numbers;
mod summary;
mod svg;
mod text;
mod trial;
mod verdict;
mod write_up;

use crate::analysis::{Backends, Diff, Summary};
use crate::profile::{Caveat, Facts, MachineFacts, Metric, Profile, Selection};
pub use callers::AllCallers;
use document::{Block, Document};
pub use html::HtmlPage;
pub use list::Listed;
pub use svg::flame_graphs;
pub use write_up::write_up;

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Markdown,
    Json,
}

/// The summaries of one capture, each with the path of its file.
pub struct Summaries<'a> {
    pub each: Vec<(Summary<'a>, String)>,
    /// What holds between them.
    pub shared_caveat: Option<Caveat>,
    /// A named capture is a JSON array, however many back ends it has.
    pub is_named: bool,
    /// The top rows of the back ends against one another, to end with.
    pub backends: Option<Backends<'a>>,
    /// The capture, if commands to run next should be suggested.
    pub next_for: Option<String>,
}

/// What a written report is made from.
pub struct Report<'a> {
    /// Of the later capture, if there are two.
    pub summaries: Summaries<'a>,
    pub diff: Option<Diff<'a>>,
    pub backends: Option<Backends<'a>>,
    /// Each with its path, the earlier capture's first.
    pub profiles: Vec<(String, &'a Profile)>,
    pub command: &'a [String],
}

impl Report<'_> {
    fn title(&self) -> String {
        let name = |(summary, path): &(Summary, String)| {
            summary.facts.map_or(path, |facts| &facts.build.workload).clone()
        };
        self.summaries.each.first().map(name).unwrap_or_default()
    }
}

/// A result that can be printed in every format.
pub trait Page {
    type Json: serde::Serialize;

    fn document(&self) -> Document;

    fn json(&self) -> Self::Json;

    fn render(&self, format: Format) -> String {
        match format {
            Format::Text => text::write(&self.document()),
            Format::Markdown => markdown::write(&self.document()),
            Format::Json => json::pretty(&self.json()) + "\n",
        }
    }
}

/// Where a view's figures come from.
fn origin(facts: Option<&Facts>, selection: &Selection, metric: &Metric) -> Vec<String> {
    let facts = facts.into_iter().flat_map(|facts| {
        [facts.build.workload.clone(), facts.backend.to_string()]
            .into_iter()
            .chain(facts.build.revision.as_ref().map(ToString::to_string))
    });
    facts.chain([metric.name.to_string()]).chain(selected(selection)).collect()
}

fn machine(MachineFacts { cpu, load, .. }: &MachineFacts) -> impl Iterator<Item = String> {
    cpu.clone().into_iter().chain(load.map(|load| format!("load {load:.1}")))
}

fn selected(Selection { phase, thread }: &Selection) -> impl Iterator<Item = String> {
    let phase = phase.iter().map(|phase| format!("phase {phase}"));
    phase.chain(thread.iter().map(|thread| format!("thread {thread}")))
}

/// Puts the caveats that come first above `body`, and the others below it.
fn with_caveats(caveats: &[Caveat], body: Document) -> Document {
    let group = |first: bool| {
        let chosen = caveats.iter().filter(|caveat| caveat.comes_first() == first);
        let messages: Vec<String> = chosen.map(Caveat::to_string).collect();
        (!messages.is_empty()).then_some(Block::Caveats(messages))
    };
    group(true).into_iter().chain(body).chain(group(false)).collect()
}
