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
pub use records::read;
use twinprof_model::profile::{Profile, Sample};
use twinprof_model::system::files;

use super::tally::{Amount, MetricId, Tally};
use crate::symbols::Binaries;

/// Reads perf.data as a profile. If `is_as_stored`, the file at `path` holds the same bytes as
/// `source` and is read in place. Otherwise `source` is copied to a temporary file.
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
    profile.caveats.extend(binaries.caveat());
    Ok(profile)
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
