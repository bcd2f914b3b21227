//! `twinprof clean`.

use anyhow::Result;
use twinprof_measure::project::{self, storage};
use twinprof_model::system::say;

/// Remove twinprof's builds of this project from its target folder and the cache; captures stay
#[derive(clap::Args)]
#[command(after_help = "Example: twinprof clean")]
pub struct Flags {}

pub fn run(_: Flags) -> Result<()> {
    let workspace = project::workspace(&std::env::current_dir()?)?;
    let target = workspace.target_directory;
    let built = storage::clean(target.as_std_path())?.div_ceil(1_000_000);
    let cached = storage::clean_cache(workspace.workspace_root.as_std_path())?.div_ceil(1_000_000);
    say(format_args!(
        "Removed {built} MB from {target}/twinprof, and {cached} MB from twinprof's cache"
    ));
    Ok(())
}
