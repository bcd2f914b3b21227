//! The innermost loops that ran, each with its machine code, its exact turns and its samples.

use std::collections::HashMap;

use twinprof_model::profile::{BackendName, Instruction, Listing, StackId};

use super::observed::{Covered, Observed, amount, physical_leaf, site_of};
use crate::analysis::loops::{Loop, loops};
use crate::analysis::machine_code::RunsByAddress;
use crate::analysis::machine_code::key;
use crate::analysis::scoped::{Part, ScopedProfile};

/// A way out of a loop is followed for so many instructions, to see where it leads.
const EXIT_LENGTH: usize = 16;
const NEARLY_ALL: f64 = 0.97;
/// In a loop of more instructions than this, a few more or less are slight.
pub const TIGHT: f64 = 30.0;

pub struct HotLoop<'a> {
    /// The instructions that ran, each with how often.
    pub body: Vec<(&'a Instruction, u64)>,
    pub turns: u64,
    /// How often the loop was entered, at most.
    pub entries: u64,
    /// For each branch out of the loop, how often it was tested and the first call that it leads to.
    pub exits: Vec<(u64, &'a str)>,
    samples: Vec<(super::Site, StackId, i64)>,
    is_wasm: bool,
}

impl HotLoop<'_> {
    pub fn covered(&self) -> Covered {
        let mut covered = Covered::default();
        self.samples
            .iter()
            .for_each(|(site, stack, time)| covered.add(site.clone(), *stack, *time));
        covered
    }

    /// Counts the runs of the instructions whose text passes the test.
    pub fn runs_of(&self, test: impl Fn(&str) -> bool) -> u64 {
        self.body
            .iter()
            .filter(|(instruction, _)| test(&instruction.text))
            .map(|(_, runs)| runs)
            .sum()
    }

    pub fn instructions_a_turn(&self) -> f64 {
        self.runs_of(|_| true) as f64 / self.turns as f64
    }

    /// Returns about how long a turn is on a processor, since wasm spells out each operand.
    pub fn native_length(&self) -> f64 {
        self.instructions_a_turn() / if self.is_wasm { 3.0 } else { 1.0 }
    }

    pub fn turns_an_entry(&self) -> f64 {
        self.turns as f64 / self.entries.max(1) as f64
    }

    pub fn shape(&self) -> String {
        let [turns, length] = [self.turns_an_entry(), self.instructions_a_turn()].map(amount);
        format!("The loop takes about {turns} turns at a time, of {length} instructions each")
    }
}

pub fn find<'a>(
    observed: &'a Observed,
    timed: &ScopedProfile,
    weights: &HashMap<StackId, i64>,
) -> Vec<HotLoop<'a>> {
    let Some(facts) = observed.counted.and_then(|counted| counted.facts.as_ref()) else {
        return Vec::new();
    };
    let runs = RunsByAddress::of(&facts.counting.code_runs, observed.case);
    let mut found = Vec::new();
    for listing in &observed.listings {
        let runs: Vec<u64> =
            listing.instructions.iter().map(|each| runs.at(each.address)).collect();
        let mut ran = loops(&listing.instructions);
        ran.retain(|each| runs[each.head] > 0);
        let is_around = |outer: &Loop, inner: &Loop| {
            inner.head != outer.head && outer.members.binary_search(&inner.head).is_ok()
        };
        let samples = samples_in(listing, timed, weights);
        for each in ran.iter().filter(|outer| !ran.iter().any(|inner| is_around(outer, inner))) {
            let own =
                samples.iter().filter(|(index, ..)| each.members.binary_search(index).is_ok());
            let own = in_owner(timed, own.map(|&(_, stack, time)| (stack, time)).collect());
            let is_wasm = facts.backend != BackendName::NATIVE;
            found.push(describe(&listing.instructions, each, &runs, own, is_wasm));
        }
    }
    found
}

/// Gives each sample of a loop its line in the function that has the loop, which is the innermost
/// that nearly all of them are in. A helper that is inlined into the body has no loop to change.
fn in_owner(
    timed: &ScopedProfile,
    samples: Vec<(StackId, i64)>,
) -> Vec<(super::Site, StackId, i64)> {
    let sites = |stack| {
        let listed = timed.frames(stack).filter(|(_, role)| role.part == Part::Listed);
        listed.map(|(frame, role)| site_of(timed, frame, role.row))
    };
    let placed = |function: &str| -> Vec<_> {
        let place = |&(stack, time)| {
            Some((sites(stack).find(|site| site.function == function)?, stack, time))
        };
        samples.iter().filter_map(place).collect()
    };
    let total: i64 = samples.iter().map(|(_, time)| time).sum();
    let heaviest = samples.iter().max_by_key(|(_, time)| *time);
    let mut candidates = heaviest
        .into_iter()
        .flat_map(|(stack, _)| sites(*stack))
        .map(|site| placed(&site.function));
    let is_nearly_all = |own: &Vec<(_, _, i64)>| {
        own.iter().map(|(.., time)| time).sum::<i64>() as f64 >= NEARLY_ALL * total as f64
    };
    candidates.find(is_nearly_all).unwrap_or_default()
}

/// Lists the stacks that end in a function's own code, each with the index of its instruction.
fn samples_in(
    listing: &Listing,
    timed: &ScopedProfile,
    weights: &HashMap<StackId, i64>,
) -> Vec<(usize, StackId, i64)> {
    let profile = timed.profile;
    let place = |(&stack, &time): (&StackId, &i64)| {
        let leaf = profile.function(physical_leaf(profile, stack)?.function);
        let address = profile
            .address(profile.stack(stack)[0].index())
            .filter(|_| key(leaf) == key(&listing.function))?;
        let index =
            listing.instructions.partition_point(|each| each.address <= address).checked_sub(1)?;
        (address < listing.end).then_some((index, stack, time))
    };
    weights.iter().filter_map(place).collect()
}

fn describe<'a>(
    code: &'a [Instruction],
    found: &Loop,
    runs: &[u64],
    samples: Vec<(super::Site, StackId, i64)>,
    is_wasm: bool,
) -> HotLoop<'a> {
    let successors = |index: usize| {
        let addresses = code[index].next.iter().flatten();
        addresses.filter_map(|address| code.binary_search_by_key(address, |each| each.address).ok())
    };
    let is_inside = |index: &usize| found.members.binary_search(index).is_ok();
    let enters =
        |index: &usize| !is_inside(index) && successors(*index).any(|next| next == found.head);
    let first_call = |start: usize| {
        let only_next =
            |index: &usize| successors(*index).next().filter(|_| successors(*index).count() == 1);
        let way = std::iter::successors(Some(start), only_next).take(EXIT_LENGTH);
        way.map(|index| &*code[index].text).find(|text| is_call(text))
    };
    let exits = found.members.iter().flat_map(|&member| {
        let calls = successors(member).filter(|next| !is_inside(next)).filter_map(&first_call);
        calls.map(move |call| (runs[member], call))
    });
    HotLoop {
        body: found
            .members
            .iter()
            .filter(|index| runs[**index] > 0)
            .map(|&index| (&code[index], runs[index]))
            .collect(),
        turns: runs[found.head],
        entries: (0..code.len()).filter(enters).map(|index| runs[index]).sum(),
        exits: exits.collect(),
        samples,
        is_wasm,
    }
}

pub fn mnemonic(text: &str) -> &str {
    text.split(' ').next().unwrap_or_default()
}

pub fn is_call(text: &str) -> bool {
    ["call", "call_indirect", "bl", "blr"].contains(&mnemonic(text))
}
