//! `twinprof clean`.

use anyhow::Result;
use twinprof_measure::project::{self, storage};
use twinprof_model::system::say;

/// Remove twinprof's builds from the project's target folder; captures stay
#[derive(clap::Args)]
#[command(after_help = "Example: twinprof clean")]
pub struct Flags {}

pub fn run(_: Flags) -> Result<()> {
    let target = project::workspace(&std::env::current_dir()?)?.target_directory;
    let megabytes = storage::clean(target.as_std_path())?.div_ceil(1_000_000);
    say(format_args!("Removed {megabytes} MB from {target}/twinprof"));
    Ok(())
}
