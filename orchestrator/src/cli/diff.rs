//! `twinprof diff`.

use std::process::ExitCode;

use anyhow::Result;

use super::view_flags::ViewFlags;
use crate::project::captures::Capture;
use crate::workflow::open::{open, pair};
use crate::{analysis, render};

/// Show what changed between two captures, and whether that is more than noise
#[derive(clap::Args)]
#[command(after_help = "Example: twinprof diff before after --format markdown")]
pub struct Flags {
    /// A name, or a pprof file's path
    before: Capture,
    /// A name, or a pprof file's path
    after: Capture,
    /// Exit with 1 if a cost is worse or the output differs
    #[arg(long)]
    fail_on_worse: bool,
    #[command(flatten)]
    view: ViewFlags,
}

pub fn run(flags: Flags) -> Result<ExitCode> {
    let (view, backend) = (flags.view.view()?, flags.view.backend.only());
    let (before, after) = (open(&flags.before, backend)?, open(&flags.after, backend)?);
    let (pairs, unpaired) = pair([&flags.before, &flags.after], &before, &after)?;
    let mut diff = analysis::diff(&pairs, &view)?;
    diff.caveats.extend(unpaired);
    super::print(&render::diff(&diff, flags.view.output.format))?;
    Ok(if flags.fail_on_worse && diff.is_worse() {
        super::GATE_FAILED.into()
    } else {
        ExitCode::SUCCESS
    })
}
