//! `twinprof diff`.

use std::process::ExitCode;

use anyhow::{Result, ensure};
use twinprof_analysis::analysis;
use twinprof_measure::project::captures::Capture;
use twinprof_model::system::text::shell_words;

use super::build_flags::BuildFlags;
use super::view_flags::ViewFlags;
use crate::workflow::open::{open_both, pair};

/// Show what changed between two captures, and whether that is more than noise
#[derive(clap::Args)]
#[command(after_help = "Example: twinprof diff before after --format markdown")]
pub struct Flags {
    /// A name, or a profile's path
    before: Capture,
    /// A name, or a profile's path
    after: Capture,
    /// Exit with 1 if a cost is worse or the output differs, and with 2 if no cost could be tested
    #[arg(long)]
    fail_on_worse: bool,
    #[command(flatten)]
    view: ViewFlags,
}

pub fn run(flags: Flags) -> Result<ExitCode> {
    let [before, after] = open_both([&flags.before, &flags.after], &flags.view.part())?;
    let (pairs, unpaired) = pair([&flags.before, &flags.after], &before, &after)?;
    let mut diff = analysis::diff(&pairs, &flags.view.view_of(pairs.len())?)?;
    diff.caveats.extend(unpaired);
    let captures = shell_words(&[flags.before.to_string(), flags.after.to_string()]);
    let report = format!("report {captures} -o report.html{}", flags.view.as_typed());
    // A gain of uncommitted edits is what `ab` can prove.
    let edited = after
        .iter()
        .flat_map(|stored| &stored.profile.facts)
        .find(|facts| facts.build.revision.as_ref().is_some_and(|revision| revision.dirty));
    let is_own = matches!(flags.after, Capture::Named(_)) && !diff.is_worse();
    let ab = (edited.filter(|_| is_own))
        .map(|facts| format!("ab{}", BuildFlags::recorded_in(&facts.command)));
    let next = Vec::from_iter(ab.as_deref().into_iter().chain([&*report]));
    flags.view.output.format.print(&diff, &next)?;
    ensure!(
        !flags.fail_on_worse || diff.is_worse() || diff.has_verdict(),
        "--fail-on-worse cannot pass: these profiles allow no test. The caveats say why, and `twinprof ab` needs no profile"
    );
    Ok(super::gate(flags.fail_on_worse && diff.is_worse()))
}
