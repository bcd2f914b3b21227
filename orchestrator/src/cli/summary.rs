//! `twinprof summary`.

use anyhow::Result;
use twinprof_analysis::render::{AfterSummary, Format, Summaries};
use twinprof_measure::project::captures::{self, Capture};

use super::view_flags::ViewFlags;
use crate::workflow::open::open;
use crate::workflow::summarize::summaries;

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
    let stored = open(&flags.capture, &flags.view.part())?;
    let summaries = summaries(&stored, &[], &flags.view.view_of(stored.len())?)?;
    print(summaries, &flags.capture, &flags.view, None)
}

pub fn print(
    summaries: Summaries,
    capture: &Capture,
    flags: &ViewFlags,
    why: Option<String>,
) -> Result<()> {
    let (format, name) = (flags.output.format, capture.to_string());
    let has_before = || captures::names().iter().any(|name| name == "before");
    let next = (format.format == Format::Text && name != "-").then(|| AfterSummary {
        earlier: (name == "after" && has_before()).then_some("before"),
        capture: name,
        view_flags: flags.as_typed(),
        why,
    });
    let is_named = matches!(capture, Capture::Named(_));
    let is_brief = flags.is_brief(summaries.each.len());
    format.print(&Summaries { is_named, is_brief, next, ..summaries }, &[])
}
