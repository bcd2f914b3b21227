//! `twinprof backends`.

use anyhow::Result;

use super::view_flags::ViewFlags;
use crate::analysis::compare_backends;
use crate::project::captures::Capture;
use crate::workflow::open::{native_and_wasm, open_backends};

/// Show which functions are slower on wasm than natively, and why
#[derive(clap::Args)]
#[command(after_help = "Example: twinprof backends before")]
pub struct Flags {
    /// A name that has both back ends, or the native profile
    #[arg(default_value = "latest")]
    capture: Capture,
    /// The wasm profile
    wasm: Option<Capture>,
    #[command(flatten)]
    view: ViewFlags,
}

pub fn run(flags: Flags) -> Result<()> {
    let stored = open_backends(&flags.capture, flags.wasm.as_ref(), flags.view.part())?;
    flags
        .view
        .output
        .format
        .print(&compare_backends(&native_and_wasm(&stored)?, &flags.view.view()?)?)
}
