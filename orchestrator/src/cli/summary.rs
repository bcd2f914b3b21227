//! `twinprof summary`.

use anyhow::Result;

use super::view_flags::{FormatFlag, ViewFlags};
use crate::analysis::{View, between_backends, summarize};
use crate::project::captures::Capture;
use crate::render::{Format, Summaries, shell_word};
use crate::workflow::open::{Stored, open};

/// Show where a capture's cost goes, by the library's own functions
#[derive(clap::Args)]
#[command(after_help = "Example: twinprof summary before --backend wasm --top 30")]
pub struct Flags {
    /// A name, or a profile's path
    #[arg(default_value = "latest")]
    capture: Capture,
    #[command(flatten)]
    view: ViewFlags,
}

pub fn run(flags: Flags) -> Result<()> {
    let view = flags.view.view()?;
    let stored = open(&flags.capture, &flags.view.part.part())?;
    print(&flags.capture, &stored, &[], &view, flags.view.output.format)
}

/// `siblings` are the capture's other back ends, which are only checked against.
pub fn print(
    capture: &Capture,
    stored: &[Stored],
    siblings: &[Stored],
    view: &View,
    format: FormatFlag,
) -> Result<()> {
    let shown = view.having_metric(stored.iter().collect(), |stored| &stored.profile)?.into_iter();
    let each = shown.map(|s| Ok((summarize(&s.profile, view)?, s.path.display().to_string())));
    let facts = stored.iter().chain(siblings).filter_map(|stored| stored.profile.facts.as_ref());
    let summaries = Summaries {
        each: each.collect::<Result<_>>()?,
        shared_caveat: between_backends(facts),
        is_named: matches!(capture, Capture::Named(_)),
        next_step: next_step(capture).filter(|_| format.format == Format::Text),
    };
    format.print(&summaries)
}

fn next_step(capture: &Capture) -> Option<String> {
    let Capture::Named(name) = capture else { return None };
    Some(match &**name {
        "after" => "twinprof diff before after".to_owned(),
        "latest" => {
            "record one named before, edit, record one named after: twinprof diff before after"
                .to_owned()
        }
        _ => format!("edit, record one named after: twinprof diff {} after", shell_word(name)),
    })
}
