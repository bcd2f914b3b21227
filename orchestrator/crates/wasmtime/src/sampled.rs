//! Turns a guest's trace into samples.

use rustc_hash::FxHashMap;
use twinprof_formats::symbols::add_location_at;
use twinprof_measure::capture::samples::SampledRuns;
use twinprof_measure::capture::timeline::Reading;
use twinprof_model::profile::{Labels, LocationId, ProfileBuilder, Sampler, StackId, names};

use super::names::Names;
use super::trace::{GuestFrame, GuestStack};
use super::wire::GuestReport;

/// Resolves guest stacks. It remembers locations, so it must always get the same module and
/// profile.
#[derive(Default)]
pub struct StackResolver {
    locations: FxHashMap<GuestFrame, LocationId>,
}

impl StackResolver {
    pub fn add_run(
        &mut self,
        report: &GuestReport,
        run: u32,
        sampler: Sampler,
        hz: u32,
        symbols: &mut Names,
        samples: &mut SampledRuns,
    ) {
        let (meter, interval): (fn(Reading) -> u64, u64) = match sampler {
            Sampler::Fuel => (|reading| reading.fuel, super::engine::fuel_interval(hz)),
            _ => (|reading| reading.cpu_ns, 1_000_000_000 / u64::from(hz)),
        };
        // A sample weighs what was spent since the one before: ticks come by the wall clock, so on
        // a busy machine their count says little.
        let (mut weighed, mut spent) = (Vec::new(), 0);
        for &(at, stack) in &report.trace.ticks {
            if let Some(span) = report.timeline.span_at(at.wall_ns) {
                let weight = meter(span.measured_until(at)).saturating_sub(spent);
                weighed.push((stack, span.phase.clone(), weight));
                spent += weight;
            }
        }
        let rest = meter(report.timeline.total()).saturating_sub(spent);
        match weighed.last_mut() {
            None => samples.add_unseen(names::NOT_SAMPLED, run, None, rest),
            // This much is only the rounding of a run to whole samples.
            Some((_, _, weight)) if rest <= 2 * interval.max(*weight) => *weight += rest,
            Some(_) => samples.add_unseen(names::LOST, run, None, rest),
        }

        let mut resolved = vec![None; report.trace.stacks.len()];
        for (index, phase, weight) in weighed {
            let stack = *resolved[index].get_or_insert_with(|| {
                self.resolve(&report.trace.stacks[index], symbols, &mut samples.builder)
            });
            // Ticks keep coming while the guest sleeps, and are then no evidence of anything.
            let count = i64::from(weight > interval / 10);
            samples.add(stack, Labels { run: Some(run), phase, thread: None }, weight, count);
        }
    }

    fn resolve(
        &mut self,
        stack: &GuestStack,
        symbols: &mut Names,
        builder: &mut ProfileBuilder,
    ) -> StackId {
        let (mut frames, mut locations) = (&stack.frames[..], Vec::new());
        if stack.in_host {
            let (depth, name) = symbols.host_work(frames);
            frames = &frames[depth..];
            locations.push(builder.named_location(&name));
        }
        // An adapter is a cost only where it is running: as a caller, it would take in all below
        // it.
        let is_running = |depth| depth == 0 && !stack.in_host;
        for (depth, frame) in frames.iter().enumerate() {
            if symbols.is_adapter(frame) && !is_running(depth) {
                continue;
            }
            let resolve = || {
                add_location_at(builder, &symbols.frames(frame), frame.offset.unwrap_or(0).into())
            };
            locations.push(*self.locations.entry(*frame).or_insert_with(resolve));
        }
        if stack.truncated {
            locations.push(builder.named_location(names::TRUNCATED));
        }
        builder.stack(&locations)
    }
}
