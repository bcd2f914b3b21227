//! Very many calls of a function of very few instructions.

use std::collections::HashMap;

use twinprof_model::profile::{BackendName, Metric, StackId};

use crate::analysis::findings::hot_loops::{HotLoop, TIGHT, is_call};
use crate::analysis::findings::observed::{Covered, Site, amount, physical_leaf, site_of};
use crate::analysis::findings::{Claim, Evidence, Kind};
use crate::analysis::scoped::{Part, ScopedProfile};

/// Beside a longer body the call itself is slight. wasm spells out each operand.
const LONGEST_NATIVE: f64 = 25.0;
const LONGEST_WASM: f64 = 60.0;

pub struct NotInlined;

impl Kind for NotInlined {
    fn name(&self) -> &'static str {
        "not-inlined"
    }

    fn claims(&self, evidence: &Evidence) -> Vec<Claim> {
        let Some(counted) = &evidence.counted else { return Vec::new() };
        let [calls, instructions] = [Metric::CALLS, Metric::INSTRUCTIONS].map(|metric| {
            let mut sums = HashMap::<&str, i64>::new();
            for (stack, value) in counted.profile.weighted_stacks(&metric) {
                if let Some(leaf) = physical_leaf(counted.profile, stack) {
                    *sums.entry(&counted.profile.function(leaf.function).name).or_default() +=
                        value;
                }
            }
            sums
        });
        let mut own_time = HashMap::<&str, Covered>::new();
        for (&stack, &time) in &evidence.weights {
            if let Some((function, site)) = callee(&evidence.timed, stack) {
                own_time.entry(function).or_default().add(site, stack, time);
            }
        }
        // Some processors give all of a tiny function's samples to the instruction after its call.
        for (stack, _) in counted.profile.weighted_stacks(&Metric::CALLS) {
            if let Some((function, site)) = callee(counted, stack) {
                own_time.entry(function).or_default().lines.entry(site).or_default();
            }
        }
        let longest =
            if evidence.backend == BackendName::NATIVE { LONGEST_NATIVE } else { LONGEST_WASM };
        let claim = |(function, covered): (&str, Covered)| {
            let count = *calls.get(function)?;
            let each = *instructions.get(function)? as f64 / count as f64;
            // A tight loop around the call is then compiled anew as well.
            let name = function.rsplit("::").next()?;
            let calls_it = |found: &&HotLoop| {
                found.native_length() <= TIGHT
                    && found.runs_of(|text| is_call(text) && text.contains(name)) >= found.turns
            };
            let around =
                evidence.loops.iter().filter(calls_it).flat_map(|found| found.covered().stacks);
            (each <= longest).then(|| Claim {
                covered: covered.with(around.collect()),
                title: "A tiny function is called, and not inlined",
                evidence: format!(
                    "It gets {}, of {} instructions each.",
                    evidence.rate(count, "calls"),
                    amount(each)
                ),
                change: "Mark it `#[inline]`, or call it through a generic or an enum \
                         in place of a pointer.",
            })
        };
        own_time.into_iter().filter_map(claim).collect()
    }
}

/// Returns the function of the library that a stack ends in, and its first line. One that only the
/// harness calls has no call to save.
fn callee<'a>(scoped: &ScopedProfile<'a>, stack: StackId) -> Option<(&'a str, Site)> {
    let leaf = physical_leaf(scoped.profile, stack)?;
    let mut listed = scoped.frames(stack).filter(|(_, role)| role.part == Part::Listed);
    let (_, role) = listed.find(|(frame, _)| *frame == leaf).filter(|_| listed.next().is_some())?;
    let function = scoped.profile.function(leaf.function);
    Some((&function.name, Site { line: function.start_line, ..site_of(scoped, leaf, role.row) }))
}
