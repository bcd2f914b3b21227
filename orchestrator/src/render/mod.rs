//! Turns results into text, Markdown or JSON.

mod budget;
mod diff;
mod doctor;
mod document;
mod json;
mod list;
mod markdown;
mod names;
mod numbers;
mod summary;
mod text;
mod trial;

use crate::analysis::Summary;
use crate::profile::{Caveat, Selection};
use document::{Block, Document};
pub use list::Listed;
pub use names::shell_word;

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
    pub next_step: Option<String>,
}

/// A result that can be printed in every format.
pub trait Page {
    fn document(&self) -> Document;

    fn json(&self) -> serde_json::Value;

    fn render(&self, format: Format) -> String {
        match format {
            Format::Text => text::write(&self.document()),
            Format::Markdown => markdown::write(&self.document()),
            Format::Json => format!("{:#}\n", self.json()),
        }
    }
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
