//! `twinprof list`.

use anyhow::Result;
use twinprof_model::system::text::shell_word;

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
    let all = list();
    let next = all.first().map(|newest| format!("summary {}", shell_word(&newest.name)));
    flags.format.print(&all[..], next.as_deref().as_slice())
}
