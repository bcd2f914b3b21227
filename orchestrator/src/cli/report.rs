//! `twinprof report`.

use std::path::PathBuf;

use anyhow::Result;
use twinprof_measure::project::captures::{self, Capture, store};
use twinprof_model::system::interrupt;

use super::view_flags::{DEFAULT_TOP, ScopeFlags};
use crate::workflow::report::{Request, report, report_last_trial};

const LAST_TRIAL: &str = "ab";

/// Write a page to explore, a write-up for a pull request, or a flame graph
#[derive(clap::Args)]
#[command(after_help = "Example: twinprof report before after -o report.html")]
pub struct Flags {
    /// A name, a profile's path, or `ab` for the result of the last `twinprof ab`
    #[arg(default_value = "latest")]
    capture: Capture,
    /// A later capture, to compare with the first
    after: Option<Capture>,
    /// A file that ends in .html, .md or .svg [default: target/twinprof/report.html]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// How many functions the write-up lists; 0 is all
    #[arg(long, value_name = "N", default_value_t = DEFAULT_TOP)]
    top: usize,
    /// Keep the text of your source out of the page
    #[arg(long)]
    no_source: bool,
    #[command(flatten)]
    scope: ScopeFlags,
}

pub fn run(flags: Flags) -> Result<()> {
    interrupt::watch()?;
    let is_captured = || captures::names().iter().any(|name| name == LAST_TRIAL);
    if flags.capture.to_string() == LAST_TRIAL && flags.after.is_none() && !is_captured() {
        return report_last_trial(&flags.output.unwrap_or_else(|| store().with_file_name("pr.md")));
    }
    report(Request {
        capture: &flags.capture,
        later: flags.after.as_ref(),
        part: flags.scope.part.part(),
        view: flags.scope.view(flags.top)?,
        output: &flags.output.unwrap_or_else(|| store().with_file_name("report.html")),
        has_source: !flags.no_source,
        command: &super::arguments(),
    })
}
