//! The loop that records a capture: a warm-up, the counts, and then the sampled runs.

use std::time::Duration;

use anyhow::Result;
use twinprof_model::profile::{Facts, Metric, Profile, names};
use twinprof_model::system::say;
use twinprof_model::system::status::Countdown;

use super::backend::{Loaded, Sessions, WarmUp};
use super::count::add_counts;
use super::samples::SampledRuns;
use super::settings::Settings;
use super::{notes, operations};
use crate::capture::backend::Recorder;
use crate::instrument::CountRequest;

/// With this share of its time in cut stacks, a recording is made again with another sampler.
const NOTABLY_TRUNCATED: f64 = 0.05;

pub fn record(loaded: &Loaded, counting: CountRequest, settings: &Settings) -> Result<Profile> {
    let recorder = loaded.runnable.recorder(settings)?;
    let deeper = recorder.sampler_for_deep_stacks();
    let profile = record_with(recorder, loaded, counting, settings)?;
    let truncated = truncated_share(&profile);
    let Some(sampler) = deeper.filter(|_| truncated > NOTABLY_TRUNCATED) else {
        return Ok(profile);
    };
    loaded.announce(format_args!("stacks were cut short, so recording again with {sampler}"));
    let settings = settings.with_sampler(sampler);
    let recorder = loaded.runnable.recorder(&settings);
    let again = recorder.and_then(|recorder| record_with(recorder, loaded, counting, &settings));
    Ok(again.ok().filter(|again| truncated_share(again) < truncated / 2.0).unwrap_or(profile))
}

fn truncated_share(profile: &Profile) -> f64 {
    let is_truncated = |stack| {
        let root = profile.frames(stack).next_back();
        root.is_some_and(|frame| profile.function(frame.function).name == names::TRUNCATED)
    };
    let cut = profile.weighted_stacks(&Metric::CPU).filter(|(stack, _)| is_truncated(*stack));
    cut.map(|(_, time)| time).sum::<i64>() as f64
        / profile.total(&Metric::CPU).unwrap_or(0).max(1) as f64
}

fn record_with(
    mut recorder: Box<dyn Recorder + '_>,
    loaded: &Loaded,
    counting: CountRequest,
    settings: &Settings,
) -> Result<Profile> {
    loaded.announce("warm-up");
    let WarmUp { facts: warm_up, sampled_ns } = recorder.warm_up()?;
    let schedule = settings.schedule(warm_up.time, sampled_ns);
    let run = Duration::from_nanos(warm_up.time.wall_ns);
    let capabilities = loaded.backend.capabilities();
    let counted_run = run * capabilities.counting_slowdown * u32::from(counting.instructions);
    if counting.instructions && capabilities.counts_slowly() {
        say(format_args!(
            "Counting {} instructions takes up to about {:.0} s, {} times as long as a run.",
            capabilities.name,
            counted_run.as_secs_f64().ceil() + 1.0,
            capabilities.counting_slowdown
        ));
    }
    let countdown = Countdown::of(run * schedule.runs + counted_run);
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
