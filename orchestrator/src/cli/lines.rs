//! `twinprof lines`.

use anyhow::Result;
use twinprof_measure::project::captures::Capture;

use super::build_flags::BuildFlags;
use super::next;
use super::view_flags::ViewFlags;
use crate::workflow::lines::{add_machine_code, annotate};
use crate::workflow::open::open;
use crate::workflow::why;

/// Show a function's source, with each line's time and exact instructions
#[derive(clap::Args)]
#[command(after_help = "Example: twinprof lines before parse_line")]
pub struct Flags {
    /// A name, or a profile's path
    capture: Capture,
    /// Any unambiguous part of a function's name
    #[arg(value_parser = super::some_text)]
    function: String,
    /// Also show the machine code of each line, with its samples, runs and loops
    #[arg(long)]
    asm: bool,
    #[command(flatten)]
    view: ViewFlags,
}

pub fn run(flags: Flags) -> Result<()> {
    let stored = open(&flags.capture, &flags.view.part())?;
    let facts = stored.first().and_then(|stored| stored.profile.facts.as_ref());
    let next = facts.map(|facts| next::prove_an_edit(&BuildFlags::recorded_in(&facts.command)));
    let mut lines =
        annotate(&stored, &flags.function, &flags.view.view()?, &why::of_stored(&stored))?;
    if flags.asm {
        add_machine_code(&mut lines);
    }
    flags.view.output.format.print(&lines, next.as_deref().as_slice())
}
