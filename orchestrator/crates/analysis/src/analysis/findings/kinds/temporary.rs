//! Blocks that are freed by the function that allocates them, or by its caller.

use std::collections::{HashMap, HashSet};

use twinprof_model::profile::StackId;

use crate::analysis::findings::Covered;
use crate::analysis::findings::{Claim, Evidence, Kind};

pub const ALLOCATES: [&str; 6] =
    ["*malloc", "*calloc", "*_alloc", "*_alloc_zeroed", "*::alloc", "*::malloc"];
const FREES: [&str; 3] = ["*free", "*_dealloc", "*::dealloc"];
const ALLOCATING: [&str; 4] =
    ["alloc::alloc::alloc*", "*::try_allocate_in", "*::exchange_malloc", "*::finish_grow"];
const DROPPING: [&str; 3] =
    ["core::ptr::drop_in_place", "core::ptr::drop_glue", "alloc::alloc::dealloc*"];

/// A tree's or a list's nodes are the collection itself, and no buffer could stand for them.
const NODES: [&str; 2] = ["alloc::collections::btree", "alloc::collections::linked_list"];

pub struct Temporary;

impl Kind for Temporary {
    fn name(&self) -> &'static str {
        "temporary"
    }

    fn claims(&self, evidence: &Evidence) -> Vec<Claim> {
        let allocations = evidence.calls_under(&[&ALLOCATING[..], &ALLOCATES].concat(), &ALLOCATES);
        let (frees, of_collections) = (frees(evidence), evidence.time_under(&NODES));
        let claim = |(function, mut covered): (String, Covered)| {
            if let Some(nodes) = of_collections.get(&function) {
                covered.stacks.retain(|stack, _| !nodes.stacks.contains_key(stack));
                covered.stacks.keys().next()?;
            }
            let (made, near) =
                (*allocations.get(&function)?, evidence.with_callers(&function, &covered));
            let freed =
                near.iter().filter_map(|function| frees.get(function)).sum::<i64>().min(made);
            (2 * freed > made).then(|| Claim {
                covered: covered.with(drops_of(made, evidence, &near)),
                title: "Short-lived blocks are allocated",
                evidence: format!(
                    "It makes {}, and it and its callers free {}% as many.",
                    evidence.rate(made, "allocations"),
                    100 * freed / made
                ),
                change: "Reuse one buffer, keep the value on the stack, or iterate \
                         without collecting.",
            })
        };
        evidence
            .time_under(&[&ALLOCATING[..], &ALLOCATES].concat())
            .into_iter()
            .filter_map(claim)
            .collect()
    }
}

/// Counts the blocks that each function frees.
fn frees(evidence: &Evidence) -> HashMap<String, i64> {
    evidence.calls_under(&[&DROPPING[..], &FREES].concat(), &FREES)
}

/// Returns the time that these functions spend on dropping values, if `made` blocks are most of those
/// that they free. Otherwise that time is other values'.
pub fn drops_of(
    made: i64,
    evidence: &Evidence,
    functions: &HashSet<String>,
) -> HashMap<StackId, i64> {
    let frees = frees(evidence);
    let is_theirs = |function: &String| {
        functions.contains(function) && frees.get(function).is_some_and(|freed| *freed < 2 * made)
    };
    let all = evidence.time_under(&[&DROPPING[..], &FREES].concat()).into_iter();
    all.filter(|(function, _)| is_theirs(function))
        .flat_map(|(_, covered)| covered.stacks)
        .collect()
}
