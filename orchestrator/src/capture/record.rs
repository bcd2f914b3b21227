//! The loop that records a capture: a warm-up, the counts, and then the sampled runs.

use anyhow::Result;

use super::backend::{Loaded, WarmUp};
use super::count::{Counting, add_counts};
use super::notes;
use super::samples::SampledRuns;
use super::settings::Settings;
use crate::profile::{Facts, Profile};

pub fn record(loaded: &Loaded, counting: &Counting, settings: &Settings) -> Result<Profile> {
    let mut recorder = loaded.runnable.recorder(settings)?;
    loaded.announce("warm-up");
    let WarmUp { facts: warm_up, sampled_ns } = recorder.warm_up()?;
    let schedule = settings.schedule(warm_up.time, sampled_ns);
    let mut facts = Facts {
        sampler: recorder.sampler(),
        hz: schedule.hz,
        warm_up: Some(warm_up),
        ..loaded.facts(settings)
    };
    let mut samples = SampledRuns::new(recorder.metric(), schedule.runs);

    // Counting comes first, so that the summary follows the last run at once.
    add_counts(loaded, counting, settings, &mut samples.builder, &mut facts)?;

    // A session for each run keeps a sampler's temporary file small.
    let batch = if recorder.needs_one_session() { schedule.runs } else { 1 };
    for first in (1..=schedule.runs).step_by(batch as usize) {
        if batch == 1 {
            loaded.announce(format_args!("run {first} of {}", schedule.runs));
        } else {
            loaded.announce(format_args!("{batch} runs"));
        }
        facts.runs.extend(recorder.sample(first..=first + batch - 1, schedule.hz, &mut samples)?);
    }
    recorder.amend(&mut facts)?;

    let mut profile = samples.finish(facts);
    loaded.artifact.restore_paths(&mut profile);
    let found = notes::of_recording(&profile);
    if let Some(facts) = &mut profile.facts {
        facts.notes.extend(found);
    }
    Ok(profile)
}
