//! `twinprof backends`.

use anyhow::Result;
use twinprof_analysis::analysis::compare_backends;
use twinprof_measure::project::captures::Capture;
use twinprof_model::system::text::shell_words;

use super::view_flags::ViewFlags;
use crate::workflow::open::{native_first, open_backends};

/// Show which functions are slower on one back end than on another, and why
#[derive(clap::Args)]
#[command(after_help = "Example: twinprof backends before")]
pub struct Flags {
    /// A name that has several back ends, or the native profile
    #[arg(default_value = "latest")]
    capture: Capture,
    /// The profiles of the other back ends
    #[arg(value_name = "WASM")]
    others: Vec<Capture>,
    #[command(flatten)]
    view: ViewFlags,
}

pub fn run(flags: Flags) -> Result<()> {
    let stored = open_backends(&flags.capture, &flags.others, flags.view.part())?;
    let compared = compare_backends(&native_first(&stored)?, &flags.view.view()?)?;
    let top = compared.functions.first().map(|row| {
        let words = shell_words(&[flags.capture.to_string(), row.name.clone()]);
        format!("lines {words}{}", flags.view.as_typed())
    });
    flags.view.output.format.print(&compared, top.as_deref().as_slice())
}
