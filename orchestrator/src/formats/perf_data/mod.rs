//! Reads perf.data, unwinding and symbolizing its stacks in this process.
//!
//! `perf script` would do that too, but can take minutes on inlined frames, stops at 127 frames,
//! and in some versions unwinds lld's layout wrongly.

mod address_space;
mod guarded;
mod layout;
mod packed;
mod records;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result};

use super::tally::{Amount, MetricId, Tally};
use crate::profile::{Caveat, Note, Profile, Sample, names};
use crate::symbols::Binaries;
use crate::system::files;
pub use records::read;

/// `source` is the contents of `path`, and is not needed if the file there is just as they are.
pub fn read_profile(
    mut source: impl Read,
    path: Option<&Path>,
    is_as_stored: bool,
) -> Result<Profile> {
    let file = match path.filter(|_| is_as_stored) {
        Some(path) => File::open(path)?,
        None => files::spool(&mut source)?,
    };
    let mut binaries = Binaries::for_profile(path);
    let mut tally = Tally::default();
    let recording = read(file, |_, _| true, &mut binaries, &mut tally.builder)?;
    for (number, sample) in (1..).zip(&recording.samples) {
        let event = recording.events.get(sample.event).and_then(Option::as_deref);
        let metric = event_metric(&mut tally, event, sample.period.is_some());
        let stored = Sample { stack: sample.stack, labels: tally.thread(sample.thread.as_deref()) };
        (tally.add(stored, metric, Amount::whole(sample.period.unwrap_or(1)), 1))
            .with_context(|| format!("at sample {number}"))?;
    }
    let default = tally.most_observed();
    tally.add_lost(recording.lost_samples)?;
    let mut profile = tally.finish(default)?;
    profile.caveats.extend(missing_callers(&profile));
    profile.caveats.extend(binaries.caveat());
    Ok(profile)
}

fn missing_callers(profile: &Profile) -> Option<Caveat> {
    let metric = profile.default_metric();
    let is_marked = |stack| {
        profile.frames(stack).any(|f| profile.function(f.function).name == names::UNKNOWN_CALLER)
    };
    let marked = profile.weighted_stacks(metric).filter(|(stack, _)| is_marked(*stack));
    let share = marked.map(|(_, value)| value).sum::<i64>() as f64 / profile.total(metric)? as f64;
    let message = format!(
        "For {:.1}% of the total, a function that was called through a pointer may be missing from \
         the stack, at {}. Its cost then goes to its caller. --call-graph dwarf finds those that \
         frame pointers skip, but not those that end in a tail call.",
        share * 100.0,
        names::UNKNOWN_CALLER
    );
    (share > 0.01).then(|| Caveat::Noted(Note::new("missing_callers", message)))
}

/// Each event is a metric, except that a hybrid CPU's `cpu_core/X/` and `cpu_atom/X/` are one.
pub fn event_metric(tally: &mut Tally, event: Option<&str>, has_periods: bool) -> MetricId {
    let event = event.unwrap_or(if has_periods { "period" } else { "samples" });
    let hybrid =
        ["cpu_core/", "cpu_atom/", "cpu_lowpower/"].iter().find_map(|pmu| event.strip_prefix(pmu));
    let name = match hybrid.and_then(|rest| rest.split_once('/')) {
        Some((name, "")) => name,
        Some((name, modifiers)) => &format!("{name}:{}", modifiers.trim_start_matches(':')),
        None => event,
    };
    tally.metric(name, if has_periods { "period" } else { "count" })
}
