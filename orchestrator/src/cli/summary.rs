//! `twinprof summary`.

use anyhow::Result;
use twinprof_analysis::render::{Format, Summaries};
use twinprof_measure::project::captures::Capture;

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
    print(summaries, &flags.capture, &flags.view)
}

pub fn print(summaries: Summaries, capture: &Capture, flags: &ViewFlags) -> Result<()> {
    let format = flags.output.format;
    let next_for =
        Some(capture.to_string()).filter(|capture| format.format == Format::Text && capture != "-");
    format.print(
        &Summaries {
            is_named: matches!(capture, Capture::Named(_)),
            is_brief: flags.is_brief(summaries.each.len()),
            next_for,
            ..summaries
        },
        &[],
    )
}
