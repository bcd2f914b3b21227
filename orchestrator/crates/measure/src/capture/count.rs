//! The loop that counts: one run, and more where hash seeds or threads may move the counts.

use anyhow::Result;

use super::backend::Loaded;
use super::settings::Settings;
use crate::instrument::CountRequest;
use crate::project::source::Source;
use twinprof_model::profile::{CountingFacts, Facts, Metric, Note, Profile, ProfileBuilder};
use twinprof_model::system::failure::run_failure;

/// Counts that differ in a second run are taken this many times in all, to learn their spread.
const VARYING_RUNS: u32 = 4;

/// Which exact counts are wanted.
#[derive(Default)]
pub struct Counting {
    pub instructions: bool,
    pub allocations: bool,
    /// `setup` is counted too.
    pub with_setup: bool,
    /// With `allocations`: what is live at the end, and at the peak.
    pub live_bytes: bool,
    /// To compare sizes: filled bytes count as copied, and one seed is enough.
    pub for_growth: bool,
    /// The build to count allocations in, if it is not the ordinary one.
    pub allocations_in: Option<Loaded>,
}

impl Counting {
    /// Builds `source` again, if allocations need that.
    pub fn new(
        loaded: &Loaded,
        source: &Source,
        instructions: bool,
        allocations: bool,
    ) -> Result<Self> {
        let allocations_in =
            if allocations { loaded.rebuild_for_allocations(source)? } else { None };
        Ok(Self { instructions, allocations, allocations_in, ..Self::default() })
    }

    /// The same, with its own build changed as the ordinary one was.
    pub fn map<'a>(&'a self, change: impl FnOnce(&'a Loaded) -> Result<Loaded>) -> Result<Self> {
        Ok(Self { allocations_in: self.allocations_in.as_ref().map(change).transpose()?, ..*self })
    }
}

/// A profile of counts alone. Here it is a failure if instructions cannot be counted.
pub fn count(loaded: &Loaded, counting: &Counting, settings: &Settings) -> Result<Profile> {
    let (mut builder, mut facts) = (ProfileBuilder::default(), loaded.facts(settings));
    add_counts(loaded, counting, settings, &mut builder, &mut facts)?;
    if let Some(why) = &facts.counting.why_no_instructions {
        return Err(run_failure!("{why}"));
    }
    let mut profile = builder.finish(&Metric::INSTRUCTIONS, Some(facts));
    loaded.artifact.restore_paths(&mut profile);
    Ok(profile)
}

pub fn add_counts(
    loaded: &Loaded,
    counting: &Counting,
    settings: &Settings,
    builder: &mut ProfileBuilder,
    facts: &mut Facts,
) -> Result<()> {
    let sampled_metrics = builder.metrics().count();
    let instructions = counting.instructions && loaded.backend.counts_instructions();
    let allocations = counting.allocations && counting.allocations_in.is_none();
    let Counting { with_setup, live_bytes, for_growth, .. } = *counting;
    let request =
        CountRequest { instructions, allocations, with_setup, live_bytes, for_growth, seed: 0 };
    if instructions || allocations {
        loaded.announce("counting");
        facts.counting = count_build(loaded, request, settings, builder, &mut facts.notes)?;
    }
    if let Some(other) = counting.allocations_in.as_ref().filter(|_| counting.allocations) {
        loaded.announce("counting allocations");
        let request = CountRequest { instructions: false, allocations: true, ..request };
        let counted = count_build(other, request, settings, builder, &mut facts.notes)?;
        if instructions {
            facts.counting.why_no_allocations = counted.why_no_allocations;
            facts.counting.why_no_live_bytes = counted.why_no_live_bytes;
        } else {
            facts.counting = counted;
        }
        facts.notes.extend(other.artifact.notes.iter().cloned());
        facts.notes.dedup();
    }
    facts.notes.extend(facts.counting.why_no_live_bytes.iter().map(|why| {
        Note::new("no_live_bytes", format!("inuse_space and peak_space are unknown: {why}."))
    }));
    let counted = builder.metrics().skip(sampled_metrics);
    facts.exact_metrics = counted.map(|metric| metric.name.to_string()).collect();
    Ok(())
}

/// The values are those of seed 0, so that two captures of one build agree where they can.
fn count_build(
    loaded: &Loaded,
    request: CountRequest,
    settings: &Settings,
    builder: &mut ProfileBuilder,
    notes: &mut Vec<Note>,
) -> Result<CountingFacts> {
    let start = builder.sample_count();
    let first = loaded.runnable.count(request, settings, builder)?;
    if !first.may_vary || request.for_growth {
        return Ok(first.facts);
    }
    let mut repeats = builder.repeats_of(start);
    for seed in 1..VARYING_RUNS {
        loaded.announce("counting again, to see whether the counts repeat");
        let again = loaded.runnable.count(CountRequest { seed, ..request }, settings, builder)?;
        let failure = again.facts.why_no_instructions.or(again.facts.why_no_allocations);
        if let Some(why) =
            failure.filter(|why| first.facts.why_no_allocations.as_ref() != Some(why))
        {
            let message = format!(
                "The counts may depend on hash seeds, but by how much is unknown: with another \
                 seed, {why}. Give the hash maps a fixed hasher."
            );
            notes.push(Note::new("varying_counts", message));
            break;
        }
        if !builder.take_repeat(&mut repeats) {
            break;
        }
    }
    builder.store_spreads(repeats);
    Ok(first.facts)
}
