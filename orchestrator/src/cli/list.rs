//! `twinprof list`.

use anyhow::Result;

use super::view_flags::FormatFlag;
use crate::workflow::list::list;

/// Show the named captures
#[derive(clap::Args)]
#[command(after_help = "Example: twinprof list")]
pub struct Flags {
    #[command(flatten)]
    format: FormatFlag,
}

pub fn run(flags: Flags) -> Result<()> {
    flags.format.print(&list()[..])
}
