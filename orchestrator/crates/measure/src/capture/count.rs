//! The loop that counts: one run, and more where hash seeds or threads may move the counts.

use std::fs::File;

use anyhow::Result;
use twinprof_formats::formats::{self, pprof};
use twinprof_model::profile::{
    Caveat, CaveatKind, CountingFacts, Facts, Metric, Profile, ProfileBuilder,
};
use twinprof_model::system::failure::run_failure;

use super::backend::{Allocations, Loaded};
use super::settings::Settings;
use crate::instrument::CountRequest;
use crate::project::recipe::Platform;

/// Counts that differ in a second run are taken this many times in all, to learn their spread.
const VARYING_RUNS: u32 = 4;

/// Returns a profile of counts alone. Here it is a failure if instructions cannot be counted.
pub fn count(loaded: &Loaded, request: CountRequest) -> Result<Profile> {
    let settings = Settings::default();
    let (mut builder, mut facts) = (ProfileBuilder::default(), loaded.facts(&settings));
    add_counts(loaded, request, &settings, &mut builder, &mut facts)?;
    if let Some(why) = &facts.counting.why_no_instructions {
        return Err(run_failure!("{why}"));
    }
    let mut profile = builder.finish(&Metric::INSTRUCTIONS, Some(facts));
    loaded.artifact.restore_paths(&mut profile);
    Ok(profile)
}

/// Adds exact metrics to `builder`. Allocations are counted only if `loaded` was built for them.
pub fn add_counts(
    loaded: &Loaded,
    request: CountRequest,
    settings: &Settings,
    builder: &mut ProfileBuilder,
    facts: &mut Facts,
) -> Result<()> {
    let sampled_metrics = builder.metrics().count();
    let allocations = request.allocations && matches!(loaded.allocations, Allocations::InThisBuild);
    if request.instructions || allocations {
        loaded.announce("counting");
        let request = CountRequest { allocations, ..request };
        facts.counting = count_build(loaded, request, settings, builder, &mut facts.notes)?;
    }
    match &loaded.allocations {
        Allocations::In(other) if request.allocations => {
            loaded.announce("counting allocations");
            let only_allocations = CountRequest { instructions: false, ..request };
            let counted =
                count_build(other, only_allocations, settings, builder, &mut facts.notes)?;
            if request.instructions {
                facts.counting.why_no_allocations = counted.why_no_allocations;
                facts.counting.why_no_live_bytes = counted.why_no_live_bytes;
                facts.counting.peak_live_bytes = counted.peak_live_bytes;
            } else {
                facts.counting = counted;
            }
            facts.notes.extend(other.artifact.notes.iter().cloned());
            facts.notes.dedup();
        }
        Allocations::Unknown(why) => facts.counting.why_no_allocations = Some(why.clone()),
        _ => {}
    }
    facts.notes.extend(facts.counting.why_no_live_bytes.iter().map(|why| {
        CaveatKind::NoLiveBytes.says(format!("inuse_space and peak_space are unknown: {why}."))
    }));
    let counted = builder.metrics().skip(sampled_metrics).filter(|metric| !metric.is_simulated());
    facts.exact_metrics = counted.map(|metric| metric.name.to_string()).collect();
    Ok(())
}

/// Counts one build, repeatedly if its counts may vary. The values kept are those of seed 0, so
/// that two captures of one build agree where they can.
fn count_build(
    loaded: &Loaded,
    request: CountRequest,
    settings: &Settings,
    builder: &mut ProfileBuilder,
    notes: &mut Vec<Caveat>,
) -> Result<CountingFacts> {
    let start = builder.sample_count();
    let first = loaded.runnable.count(request, settings, builder)?;
    notes.extend(first.caveat);
    if !first.may_vary || request.once {
        return Ok(first.facts);
    }
    // On wasm the seed decides every count, so the same first run of a build has the same spreads,
    // and they are kept with the build. Natively two runs may agree by luck.
    let is_seeded = loaded.backend.capabilities().platform != Platform::Host;
    let name = format!("{}-{:016x}.spreads", loaded.backend.name(), builder.digest_from(start));
    let files = &loaded.artifact.files;
    if let Some(known) = files.if_derived(&name).and_then(|path| formats::read(&path).ok()) {
        builder.add_spreads(&known);
        return Ok(first.facts);
    }
    let end = builder.sample_count();
    match measure_spreads(loaded, request, settings, builder, start, &first.facts)? {
        Some(why_unknown) => notes.push(why_unknown),
        None if !is_seeded => {}
        None => {
            let spreads = builder.spreads_from(end, &Metric::INSTRUCTIONS);
            // A folder that cannot be written only costs the runs again.
            let _ =
                files.derived(&name, |path| pprof::write_whole(&spreads, &mut File::create(path)?));
        }
    }
    Ok(first.facts)
}

/// Counts with other seeds, and adds how far each count of the samples from `start` on moves.
/// Returns a caveat if a run failed.
fn measure_spreads(
    loaded: &Loaded,
    request: CountRequest,
    settings: &Settings,
    builder: &mut ProfileBuilder,
    start: usize,
    first: &CountingFacts,
) -> Result<Option<Caveat>> {
    let (mut repeats, mut caveat) = (builder.repeats_of(start), None);
    for seed in 1..VARYING_RUNS {
        loaded.announce("counting again, to see whether the counts repeat");
        let again = loaded.runnable.count(CountRequest { seed, ..request }, settings, builder)?;
        let failure = again.facts.why_no_instructions.or(again.facts.why_no_allocations);
        if let Some(why) = failure.filter(|why| first.why_no_allocations.as_ref() != Some(why)) {
            let message = format!(
                "The counts may depend on hash seeds, but by how much is unknown: with another \
                 seed, {why}. Give the hash maps a fixed hasher."
            );
            caveat = Some(CaveatKind::VaryingCounts.says(message));
            break;
        }
        if !builder.take_repeat(&mut repeats) {
            break;
        }
    }
    builder.store_spreads(repeats);
    Ok(caveat)
}
