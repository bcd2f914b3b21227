//! What an engine is given to name its samples with, and what it makes of them.

use indexmap::IndexMap;
use twinprof_formats::symbols::WasmSymbols;
use twinprof_model::profile::{Caveat, LocationId, ProfileBuilder};

use super::outline::Outline;
use crate::capture::timeline::Timeline;

pub struct Sampling<'a, 'm> {
    pub outline: &'a Outline<'m>,
    pub symbols: &'a mut WasmSymbols<'m>,
    pub builder: &'a mut ProfileBuilder,
    /// The timeline of each sampled run.
    pub timelines: &'a [Timeline],
    /// The moments, by the host's clock, at which it left a mark in the sampler's output.
    pub clock_marks_us: &'a [u64],
    pub has_glue: bool,
}

/// The stacks that were seen in each phase of a run. A stack's leaf comes first, and an empty one
/// stands for a sample that the engine dropped.
pub type ByPhase = IndexMap<Option<String>, Vec<Vec<LocationId>>>;

#[derive(Default)]
pub struct Sampled {
    pub by_run: Vec<ByPhase>,
    /// The engine tells only which function ran, and not where in it.
    pub is_physical: bool,
    pub caveats: Vec<Caveat>,
}
