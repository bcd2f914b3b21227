//! `twinprof callers`.

use anyhow::Result;
use twinprof_analysis::analysis::callers_in_each;
use twinprof_analysis::render::AllCallers;
use twinprof_measure::project::captures::Capture;
use twinprof_model::system::text::shell_words;

use super::view_flags::ViewFlags;
use crate::workflow::open::open;

/// Show who causes a function's or a bucket's cost, and what it calls
#[derive(clap::Args)]
#[command(after_help = "Example: twinprof callers before allocation")]
pub struct Flags {
    /// A name, or a profile's path
    capture: Capture,
    /// A bucket, or any unambiguous part of a function's name
    #[arg(value_parser = super::some_text)]
    function: String,
    #[command(flatten)]
    view: ViewFlags,
}

pub fn run(flags: Flags) -> Result<()> {
    let view = flags.view.view()?;
    let stored =
        view.having_metric(open(&flags.capture, &flags.view.part())?, |stored| &stored.profile)?;
    let view = flags.view.view_of(stored.len())?;
    let (mut each, mut missing) = (Vec::new(), None);
    let profiles = Vec::from_iter(stored.iter().map(|stored| &stored.profile));
    for (stored, found) in stored.iter().zip(callers_in_each(&profiles, &flags.function, &view)) {
        match found {
            Ok(found) => each.push(found),
            Err(error) => {
                missing =
                    Some(error.context(
                        stored.backend().map_or(format!("in {}", flags.capture), |backend| {
                            format!("on {backend}")
                        }),
                    ))
            }
        }
    }
    if let Some(error) = missing.take_if(|_| each.is_empty()) {
        return Err(error);
    }
    let missing = missing.map(|error| format!("Not shown {error:#}"));
    // A bucket has no lines, but its costliest caller has.
    let caller = each[0].callers.shown.iter().find_map(|(link, _)| link.function.clone());
    let function = if each[0].is_bucket { caller } else { Some(flags.function) };
    let has_lines = profiles
        .iter()
        .flat_map(|profile| profile.locations())
        .flatten()
        .any(|frame| frame.line > 0);
    let next = function.filter(|_| has_lines).map(|function| {
        let words = shell_words(&[flags.capture.to_string(), function]);
        format!("lines {words}{}", flags.view.as_typed())
    });
    let page = AllCallers { each, missing, is_named: matches!(flags.capture, Capture::Named(_)) };
    flags.view.output.format.print(&page, next.as_deref().as_slice())
}
