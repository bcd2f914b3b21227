//! Counts a module's work exactly, by rewriting it to keep counters for each calling context.
//!
//! `flow` decides which stretches of a function need a counter, `layout` where things go in the
//! counters' memory, and `instrument` rewrites the module. While it runs, `contexts` hands out
//! memory and `counters` leaves `setup` out. Afterwards `attribute` turns counters into samples.

mod attribute;
mod body;
mod contexts;
mod counters;
mod flow;
mod instrument;
mod layout;
mod spanning;
#[cfg(test)]
mod tests;

use anyhow::{Result, ensure};

use super::engine::Mode;
use super::runner::Runner;
use super::{Counting, Program};
use crate::capture::{DEFAULT_HZ, Settings};
use crate::profile::{BuildFacts, CountingFacts, ProfileBuilder};
use crate::symbols::WasmSymbols;
use crate::system::files::Scratch;
use attribute::Wanted;
pub use counters::{Counters, CountingPlan, Counts, enter_from_host, link, restart, settle};
use layout::Layout;
pub use layout::MEMORY_BYTES;

/// Counting is slower than the run that the user's time limit was meant for.
const TIMEOUT_FACTOR: u32 = 4;

/// Adds exact metrics to `builder`. A failure costs only those, and the facts say why.
pub fn count(
    program: &Program,
    symbols: &mut WasmSymbols,
    build: &BuildFacts,
    counting: &Counting,
    settings: &Settings,
    builder: &mut ProfileBuilder,
) -> CountingFacts {
    let mut facts = CountingFacts::default();
    let other_build = counting.allocations.filter(|other| other.path != program.path);
    let allocations = counting.allocations.is_some() && other_build.is_none();
    let why = |error: anyhow::Error| Some(format!("{error:#}").replace('\n', " "));

    if counting.instructions || allocations {
        let wanted = Wanted { instructions: counting.instructions, allocations };
        match count_once(program, symbols, build, wanted, settings, builder) {
            Ok(counted) => facts = counted,
            Err(error) if wanted.instructions => facts.why_no_instructions = why(error),
            Err(error) => facts.why_no_allocations = why(error),
        }
    }
    if let Some(other) = other_build {
        let wanted = Wanted { instructions: false, allocations: true };
        let counted = WasmSymbols::new(&other.bytes).map_err(Into::into).and_then(|mut symbols| {
            count_once(other, &mut symbols, build, wanted, settings, builder)
        });
        facts.why_no_allocations = counted.map_or_else(why, |counted| counted.why_no_allocations);
    }
    facts
}

/// Whether the functions through which Rust allocates are still there to be counted.
pub fn has_allocation_hooks(program: &Program) -> bool {
    let layout =
        WasmSymbols::new(&program.bytes).map(|symbols| Layout::new(&program.bytes, &symbols));
    layout.is_ok_and(|layout| layout.is_ok_and(|layout| layout.has_allocation_hooks()))
}

fn count_once(
    program: &Program,
    symbols: &mut WasmSymbols,
    build: &BuildFacts,
    wanted: Wanted,
    settings: &Settings,
    builder: &mut ProfileBuilder,
) -> Result<CountingFacts> {
    let layout = Layout::new(&program.bytes, symbols)?;
    let instrumented = instrument::instrument(&program.bytes, &layout)?;
    let timeout = settings.timeout.saturating_mul(TIMEOUT_FACTOR);
    let runner = Runner::new(
        &instrumented,
        program,
        Mode::Counted,
        &Settings { timeout, ..settings.clone() },
    )?;
    let scratch = Scratch::new()?;
    let plan = CountingPlan::new(&layout, symbols, build, scratch.file("counters"));
    let finished = runner.run(DEFAULT_HZ, Some(plan.clone()), None)?;
    let counts = finished.report.counts.unwrap_or_default();
    ensure!(!counts.contexts.is_empty(), "no function of the module was called");

    let why_no_allocations =
        attribute::add_samples(&layout, &plan, &counts, wanted, symbols, builder)?;
    Ok(CountingFacts {
        time: Some(finished.facts.time),
        output: finished.facts.output,
        contexts: counts.contexts.len(),
        why_no_allocations,
        ..CountingFacts::default()
    })
}
