//! Turns results into text, Markdown, JSON, SVG or HTML.

mod backends;
mod benches;
mod bisect;
mod budget;
mod callers;
mod diff;
mod doctor;
mod document;
mod guide;
mod help;
mod html;
mod json;
mod lines;
mod list;
mod machine_code;
mod markdown;
mod markup;
mod names;
mod numbers;
mod overview;
mod resources;
mod scale;
mod size;
mod size_retention;
mod summary;
mod svg;
mod text;
mod text_line;
mod text_table;
mod trial;
mod tune;
mod verdict;
mod why;
mod write_up;

pub use callers::AllCallers;
use document::{Block, Document};
pub use guide::Guide;
pub use help::{Question, help};
pub use html::{HtmlPage, plots};
pub use list::Listed;
pub use overview::{Overview, overview};
pub use resources::ResourcesPage;
pub use size::{SizeList, SizePage};
pub use svg::flame_graphs;
use twinprof_model::profile::{Caveat, Facts, MachineFacts, Metric, Profile, Selection};
use twinprof_model::system::terminal::Look;
pub use write_up::write_up;

use crate::analysis::{Backends, Diff, Summary};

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
    /// A caveat about how the back ends differ from each other.
    pub shared_caveat: Option<Caveat>,
    /// Whether the capture is named, which makes its JSON an array however many back ends it has.
    pub is_named: bool,
    /// The top rows of the back ends against one another, to end with.
    pub backends: Option<Backends<'a>>,
    /// Whether to show only each summary's table, so that several fit on a screen.
    pub is_brief: bool,
    /// What the commands to run next are made from, if any should be suggested.
    pub next: Option<AfterSummary>,
}

pub struct AfterSummary {
    pub capture: String,
    /// The flags that chose what is shown, each after a space.
    pub view_flags: String,
    /// The name of a capture that this one is meant to be compared with.
    pub earlier: Option<&'static str>,
    /// The command that says what to change in the workload that was just recorded.
    pub why: Option<String>,
}

/// A result, with the flags to append to the command that it suggests.
pub struct WithFlags<'a, T>(pub &'a T, pub &'a str);

/// What a written report is made from.
pub struct Report<'a> {
    /// The summaries of the capture, or of the later one if there are two.
    pub summaries: Summaries<'a>,
    pub diff: Option<Diff<'a>>,
    pub backends: Option<Backends<'a>>,
    /// The profiles with their paths, the earlier capture's first.
    pub profiles: Vec<(String, &'a Profile)>,
    pub command: &'a [String],
}

impl Report<'_> {
    fn title(&self) -> String {
        let name = |(summary, path): &(Summary, String)| {
            let file = path.rsplit('/').next().unwrap_or(path);
            summary.facts.map_or(file, |facts| &facts.build.workload).to_owned()
        };
        self.summaries.each.first().map(name).unwrap_or_default()
    }
}

/// A result that can be printed in every format.
pub trait Page {
    type Json: serde::Serialize;

    fn document(&self) -> Document;

    /// Returns what Markdown shows, where that is laid out otherwise than text.
    fn markdown(&self) -> Document {
        self.document()
    }

    fn json(&self) -> Self::Json;

    /// Renders the result. Only text uses `look`, and it ends with the commands in `next` unless
    /// the page suggests its own.
    fn render_for(&self, format: Format, look: Look, next: &[String]) -> String {
        match format {
            Format::Text => {
                let mut document = self.document();
                if !next.is_empty() && !matches!(document.last(), Some(Block::Next(_))) {
                    document.push(Block::Next(next.to_vec()));
                }
                text::write(&document, look)
            }
            Format::Markdown => markdown::write(&self.markdown()),
            Format::Json => json::pretty(&self.json()) + "\n",
        }
    }

    /// Renders as for a pipe, with no command to run next.
    fn render(&self, format: Format) -> String {
        self.render_for(format, Look::PLAIN, &[])
    }
}

/// Where a view's figures come from.
fn origin(facts: Option<&Facts>, selection: &Selection, metric: &Metric) -> Vec<String> {
    let facts = facts.into_iter().flat_map(|facts| {
        [facts.build.workload.clone(), facts.backend.to_string()]
            .into_iter()
            .chain(facts.build.revision.as_ref().map(ToString::to_string))
    });
    facts.chain([metric_title(metric)]).chain(selected(selection)).collect()
}

fn metric_title(metric: &Metric) -> String {
    format!("{}{}", metric.name, if metric.is_simulated() { " (simulated)" } else { "" })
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
        let chosen = caveats.iter().filter(|caveat| caveat.kind.comes_first() == first);
        let messages: Vec<String> = chosen.map(Caveat::to_string).collect();
        (!messages.is_empty()).then_some(Block::Caveats(messages))
    };
    group(true).into_iter().chain(body).chain(group(false)).collect()
}
