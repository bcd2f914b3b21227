//! `twinprof ledger`.

use anyhow::Result;
use twinprof_measure::project::config::Config;
use twinprof_measure::project::ledger::Ledger;

use super::view_flags::FormatFlag;

/// Show what has been tried, and how it went
#[derive(clap::Args)]
#[command(after_help = "Example: twinprof ledger create_node")]
pub struct Flags {
    /// Only entries with all these words in their note, functions, verdict or revisions
    text: Vec<String>,
    #[command(flatten)]
    format: FormatFlag,
}

pub fn run(flags: Flags) -> Result<()> {
    let here = std::env::current_dir()?;
    let mut entries = Ledger::open(&Config::find(&here)?.project_folder(&here))?.entries;
    entries.retain(|entry| entry.mentions(&flags.text.join(" ")));
    flags.format.print(&entries[..], if entries.is_empty() { &[] } else { &["ab --note IDEA"] })
}
