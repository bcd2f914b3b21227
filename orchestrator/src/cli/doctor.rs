//! `twinprof doctor`.

use anyhow::Result;
use twinprof_model::system::interrupt;

use super::view_flags::FormatFlag;
use crate::workflow::doctor::examine;

/// Try each sampler, and say what this machine lacks and how to mend it
#[derive(clap::Args)]
#[command(after_help = "Example: twinprof doctor")]
pub struct Flags {
    #[command(flatten)]
    format: FormatFlag,
}

pub fn run(flags: Flags) -> Result<()> {
    interrupt::watch()?;
    flags.format.print(&examine()[..], &["guide"])
}
