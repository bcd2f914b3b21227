//! One function's machine code, with the samples and the exact runs of each instruction.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use twinprof_model::profile::CodeRuns;

use twinprof_model::profile::{BackendName, Function, Listing, Metric, Profile};

use super::loops::{Loop, loops};
use super::scoped::ScopedProfile;

/// The code that one back end has for a function, within one physical function.
pub struct MachineCode {
    pub backend: BackendName,
    /// The physical function, which is another where the function was inlined.
    pub within: String,
    pub instructions: Vec<CostedInstruction>,
    pub loops: Vec<Loop>,
}

pub struct CostedInstruction {
    pub address: u64,
    pub text: String,
    /// The function's file and line. `None` for code of the physical function that is not its own.
    pub place: Option<(String, u32)>,
    pub is_inferred: bool,
    /// The function that this line calls, if the instruction was inlined from there.
    pub inlined: Option<String>,
    pub is_vector: bool,
    /// The sampled time, with that of whatever the instruction calls.
    pub cpu_ns: i64,
    /// How often it ran, if the capture has counts.
    pub runs: Option<u64>,
}

/// Identifies a function in a profile and in its build alike. Files are left out, since a profile's
/// paths may have been rewritten.
pub fn key(function: &Function) -> &str {
    if function.system_name.is_empty() { &function.name } else { &function.system_name }
}

/// The length and the runs of each range of code, by its start.
pub struct RunsByAddress(BTreeMap<u64, (u64, u64)>);

impl RunsByAddress {
    /// Adds up the runs in one phase, or in all.
    pub fn of(phases: &[CodeRuns], phase: Option<&str>) -> Self {
        let chosen = phases.iter().filter(|runs| phase.is_none() || runs.phase.as_deref() == phase);
        let mut runs = BTreeMap::new();
        for &[start, length, count] in chosen.flat_map(|runs| &runs.ranges) {
            let (_, sum) = runs.entry(start).or_insert((length, 0_u64));
            *sum = sum.saturating_add(count);
        }
        Self(runs)
    }

    pub fn at(&self, address: u64) -> u64 {
        let range = self.0.range(..=address).next_back();
        range
            .filter(|(start, (length, _))| address - *start < *length)
            .map_or(0, |(_, (_, runs))| *runs)
    }
}

/// What a profile knows of where a function's code is.
pub struct CodeSearch<'a> {
    pub profile: &'a Profile,
    /// The file of each instance of the function.
    files: HashMap<&'a str, &'a str>,
    /// For each physical function that holds it, the sampled time at each address.
    holders: HashMap<&'a str, BTreeMap<u64, i64>>,
}

impl<'a> CodeSearch<'a> {
    pub(super) fn new(scoped: &ScopedProfile<'a>, function: &str) -> Self {
        let profile = scoped.profile;
        let mut search = Self { profile, files: HashMap::new(), holders: HashMap::new() };
        for metric in [Metric::CPU, Metric::INSTRUCTIONS] {
            for (stack, value) in profile.weighted_stacks(&metric) {
                let own = scoped.frames(stack).find(|(_, role)| scoped.name(role.row) == function);
                let Some((frame, _)) = own else { continue };
                let mut locations = profile.stack(stack).iter().map(|location| location.index());
                let Some(location) =
                    locations.find(|index| profile.locations()[*index].contains(&frame))
                else {
                    continue;
                };
                let defined = profile.function(frame.function);
                search.files.insert(key(defined), &defined.file);
                let physical = profile.locations()[location].last().unwrap_or(&frame);
                let times =
                    search.holders.entry(key(profile.function(physical.function))).or_default();
                if let Some(address) = profile.address(location).filter(|_| metric == Metric::CPU) {
                    *times.entry(address).or_default() += value;
                }
            }
        }
        search
    }

    /// Whether a physical function has code of the function that ran.
    pub fn holds(&self, physical: &Function) -> bool {
        self.holders.contains_key(key(physical))
    }

    /// Puts the costs beside the listings' instructions, and returns the costliest copy first.
    pub fn annotate(&self, backend: BackendName, listings: Vec<Listing>) -> Vec<MachineCode> {
        let runs = self.runs();
        let mut copies: Vec<_> = listings
            .into_iter()
            .map(|listing| self.copy(backend, listing, runs.as_ref()))
            .collect();
        copies.retain(|copy| copy.cost() > (0, 0));
        copies.sort_by_key(|copy| Reverse(copy.cost()));
        copies
    }

    fn runs(&self) -> Option<RunsByAddress> {
        let (phases, selection) =
            (&self.profile.facts.as_ref()?.counting.code_runs, &self.profile.selection);
        // Counts are not kept by thread.
        (!phases.is_empty() && selection.thread.is_none())
            .then(|| RunsByAddress::of(phases, selection.phase.as_deref()))
    }

    fn copy(
        &self,
        backend: BackendName,
        listing: Listing,
        runs: Option<&RunsByAddress>,
    ) -> MachineCode {
        let times = &self.holders[key(&listing.function)];
        let ends =
            listing.instructions.iter().skip(1).map(|next| next.address).chain([listing.end]);
        let costed = listing.instructions.iter().zip(ends).map(|(instruction, end)| {
            let (address, chain) = (instruction.address, &instruction.chain);
            let depth =
                chain.iter().position(|(function, ..)| self.files.contains_key(key(function)));
            let own = depth.map(|depth| &chain[depth]);
            CostedInstruction {
                address,
                text: instruction.text.clone(),
                place: own.map(|(function, line, _)| (self.files[key(function)].to_owned(), *line)),
                is_inferred: own.is_some_and(|(_, _, is_inferred)| *is_inferred),
                inlined: depth.and_then(|depth| Some(chain[depth.checked_sub(1)?].0.name.clone())),
                is_vector: instruction.is_vector,
                cpu_ns: times.range(address..end.max(address)).map(|(_, time)| time).sum(),
                runs: runs.map(|runs| runs.at(address)),
            }
        });
        MachineCode {
            backend,
            within: listing.function.name.clone(),
            instructions: costed.collect(),
            loops: loops(&listing.instructions),
        }
    }
}

impl MachineCode {
    /// Returns the time and the instructions that ran in the function's own code here.
    fn cost(&self) -> (i64, u64) {
        let own = self.instructions.iter().filter(|instruction| instruction.place.is_some());
        (
            own.clone().map(|instruction| instruction.cpu_ns).sum(),
            own.filter_map(|instruction| instruction.runs).sum(),
        )
    }

    pub fn members<'a>(&'a self, of: &'a Loop) -> impl Iterator<Item = &'a CostedInstruction> {
        of.members.iter().map(|index| &self.instructions[*index])
    }

    pub fn turns(&self, of: &Loop) -> Option<u64> {
        self.instructions[of.head].runs
    }
}
