//! Reads the samples of a process under `--prof`, and says how good they are.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use twinprof_model::profile::{Caveat, CaveatKind, ProfileBuilder};

use super::listing;
use super::log::{self, State, Tick};
use super::node::KNOWN_GOOD;
use super::stacks::{Resolver, Stack, engine_work};
use crate::backends::javascript::js_names;
use crate::backends::javascript::sampling::{ByPhase, Sampled, Sampling};
use crate::capture::timeline::Timeline;

pub const LOG: &str = "log";
/// host.mjs sends V8's listing of its code to this file.
const LISTING: &str = "code";
/// A smaller share of the samples is not worth a caveat.
const NOTABLE_SHARE: f64 = 0.05;
const NOTABLE_LOSS: f64 = 0.01;

/// The numbers of samples of each quality, from which caveats are made.
#[derive(Default)]
struct Tally {
    all: usize,
    physical: usize,
    estimated: usize,
    log_was_unreadable: bool,
    /// The share of the log's time for which V8 dropped the samples.
    lost_share: f64,
}

/// A file that V8 did not write counts as empty.
pub fn read(folder: &Path, sampling: &mut Sampling) -> Sampled {
    let open = |name| File::open(folder.join(name)).ok().map(BufReader::new);
    let log = open(LOG).map(log::read).unwrap_or_default();
    let listing = open(LISTING).map(listing::read).unwrap_or_default();
    // Each mark was logged a little before the host read its own clock.
    let marks = sampling.clock_marks_us.iter().zip(&log.clock_marks_ns);
    let log_start_ns =
        marks.filter_map(|(host_us, log_ns)| (1000 * host_us).checked_sub(*log_ns)).min();
    let mut tally = Tally {
        log_was_unreadable: log_start_ns.is_none() || log.ticks.is_empty(),
        lost_share: log.lost_share(),
        ..Tally::default()
    };
    let mut resolver =
        Resolver::new(sampling.outline, sampling.symbols, &listing, sampling.has_glue);
    let mut by_run = Vec::new();
    for timeline in sampling.timelines {
        let ticks = log.ticks.iter().filter_map(|tick| Some((log_start_ns? + tick.at_ns, tick)));
        by_run.push(stacks_by_phase(ticks, timeline, &mut resolver, sampling.builder, &mut tally));
    }
    Sampled { by_run, is_physical: false, caveats: caveats(tally) }
}

fn caveats(tally: Tally) -> Vec<Caveat> {
    let mut notes = Vec::new();
    let Tally { all, physical, estimated, log_was_unreadable, lost_share } = tally;
    let percent = |part: usize| {
        let share = part as f64 / all as f64;
        (share >= NOTABLE_SHARE).then_some(100.0 * share)
    };
    if log_was_unreadable {
        let message = format!(
            "This V8's log of samples is not as expected, so there are times and no profile. {KNOWN_GOOD}."
        );
        notes.push(CaveatKind::UnreadableLog.says(message));
    }
    if lost_share >= NOTABLE_LOSS {
        let message = format!(
            "V8 dropped the samples of {:.0}% of the time. The others stand for it too, so each \
                 share may be off by that much. Record with a lower --hz.",
            100.0 * lost_share
        );
        notes.push(CaveatKind::LostSamples.says(message));
    }
    if let Some(percent) = percent(physical) {
        let message = format!(
            "This V8 did not list its code as expected, so {percent:.0}% of the samples show \
                 physical functions: inlined ones count as their callers, and lines are unknown. \
                 {KNOWN_GOOD}."
        );
        notes.push(CaveatKind::PhysicalFunctions.says(message));
    }
    if let Some(percent) = percent(estimated) {
        let message = format!(
            "{percent:.0}% of the samples fell in long stretches of arithmetic, for which V8 keeps \
                 no source positions. They are divided among the functions inlined there by \
                 interpolation; --metric instructions is exact."
        );
        notes.push(CaveatKind::InterpolatedSamples.says(message));
    }
    notes
}

fn stacks_by_phase<'t>(
    ticks: impl Iterator<Item = (u64, &'t Tick)>,
    timeline: &Timeline,
    resolver: &mut Resolver,
    builder: &mut ProfileBuilder,
    tally: &mut Tally,
) -> ByPhase {
    let mut by_phase = ByPhase::new();
    let (mut latest_phase, mut latest, mut latest_outside_wasm) =
        (None, Vec::new(), None::<Vec<_>>);
    for (at_ns, tick) in ticks {
        let Some(span) = timeline.span_at(at_ns).filter(|_| tick.state != State::Waiting) else {
            continue;
        };
        if latest_phase.replace(&span.phase) != Some(&span.phase) {
            (latest, latest_outside_wasm) = (Vec::new(), None);
        }
        let stack = if tick.state == State::CollectingGarbage {
            // V8 gives these ticks no stack. JavaScript's allocations cause them, so its latest
            // stack is the likeliest.
            let callers = latest_outside_wasm.as_ref().unwrap_or(&latest);
            Stack {
                locations: [&[builder.named_location(js_names::GC)], &callers[..]].concat(),
                ..Stack::default()
            }
        } else {
            let mut stack = resolver.resolve(tick, builder);
            if stack.locations.is_empty() {
                stack.locations.push(builder.named_location(&engine_work("")));
            } else if stack.leaf_is_wasm {
                latest.clone_from(&stack.locations);
            } else {
                latest_outside_wasm = Some(stack.locations.clone());
            }
            stack
        };
        if !stack.is_waiting {
            tally.all += 1;
            tally.physical += usize::from(stack.is_physical);
            tally.estimated += usize::from(stack.is_estimated);
            by_phase.entry(span.phase.clone()).or_default().push(stack.locations);
        }
    }
    by_phase
}
