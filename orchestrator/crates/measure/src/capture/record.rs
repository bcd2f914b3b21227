//! The loop that records a capture: a warm-up, the counts, and then the sampled runs.

use std::time::Duration;

use anyhow::Result;

use super::backend::{Loaded, Sessions, WarmUp};
use super::count::{Counting, add_counts};
use super::samples::SampledRuns;
use super::settings::Settings;
use super::{notes, operations};
use twinprof_model::profile::{Facts, Profile};
use twinprof_model::system::status::Countdown;

pub fn record(loaded: &Loaded, counting: &Counting, settings: &Settings) -> Result<Profile> {
    let mut recorder = loaded.runnable.recorder(settings)?;
    loaded.announce("warm-up");
    let WarmUp { facts: warm_up, sampled_ns } = recorder.warm_up()?;
    let schedule = settings.schedule(warm_up.time, sampled_ns);
    // A counted run takes about as long as two.
    let run = Duration::from_nanos(warm_up.time.wall_ns);
    let countdown = Countdown::of(run * (schedule.runs + 2 * u32::from(counting.instructions)));
    let mut facts = Facts {
        sampler: recorder.sampler(),
        hz: schedule.hz,
        warm_up: Some(warm_up),
        ..loaded.facts(settings)
    };
    let mut samples = SampledRuns::new(recorder.metric(), schedule.runs);

    // Counting comes first, so that the summary follows the last run at once.
    add_counts(loaded, counting, settings, &mut samples.builder, &mut facts)?;

    let batch = match recorder.sessions() {
        Sessions::ForEachRun => 1,
        Sessions::Few => schedule.runs_in_small_file(sampled_ns),
        Sessions::One => schedule.runs,
    };
    for first in (1..=schedule.runs).step_by(batch as usize) {
        let last = schedule.runs.min(first + batch - 1);
        countdown.set(run * (schedule.runs + 1 - first));
        let which =
            if first == last { format!("run {first}") } else { format!("runs {first} to {last}") };
        loaded.announce(format_args!("{which} of {}", schedule.runs));
        facts.runs.extend(recorder.sample(first..=last, schedule.hz, &mut samples)?);
    }
    recorder.amend(&mut facts)?;

    let mut profile = samples.finish(facts);
    loaded.artifact.restore_paths(&mut profile);
    let found = notes::of_recording(&profile);
    let operations = operations::of_hot_lines(loaded, &profile);
    if let Some(facts) = &mut profile.facts {
        facts.notes.extend(found);
        facts.operations = operations;
    }
    Ok(profile)
}
