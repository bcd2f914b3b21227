//! `twinprof guide`.

use anyhow::Result;
use twinprof_analysis::render::Guide;

use super::view_flags::FormatFlag;

/// Print the working loop in a page, for a person or a coding agent
#[derive(clap::Args)]
#[command(after_help = "Example: twinprof guide --format markdown")]
pub struct Flags {
    #[command(flatten)]
    format: FormatFlag,
}

pub fn run(flags: Flags) -> Result<()> {
    flags.format.print(&Guide, &[])
}
