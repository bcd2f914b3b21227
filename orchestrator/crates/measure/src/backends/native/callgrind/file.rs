//! Reads callgrind's file, as it is with the options that twinprof gives.
//!
//! Functions are known by their addresses, so of a calling context only its number is kept.

use std::collections::HashMap;
use std::io::BufRead;
use std::path::PathBuf;

use anyhow::{Context as _, Result};
use indexmap::{IndexMap, IndexSet};
use twinprof_model::profile::CodeRuns;

/// A function together with its callers, by callgrind's number.
pub type Context = u64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    /// An index of [`Counters::objects`].
    pub object: usize,
    /// The address as the object's file states it.
    pub address: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Cost {
    pub instructions: u64,
    pub calls: u64,
    /// Misses of the first level, for instructions and data.
    pub cache_misses: u64,
    pub branch_misses: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Call {
    pub caller: Context,
    pub site: Address,
    pub entry: Address,
}

/// What ran in one phase.
#[derive(Default)]
pub struct CallGraph {
    pub own: IndexMap<Context, IndexMap<Address, Cost>>,
    /// The calls, keyed by callee. A call's instructions are all those that ran below it.
    pub calls: IndexMap<Context, IndexMap<Call, Cost>>,
}

#[derive(Default)]
pub struct Counters {
    pub objects: IndexSet<PathBuf>,
    pub phases: IndexMap<Option<String>, CallGraph>,
    /// Whether the program asked for no parts, so that the part at its exit has all that it did.
    pub is_one_part: bool,
}

/// Reads the counters. `phases` maps each part that counts, numbered from 0, to its phase.
pub fn read(file: impl BufRead, phases: &HashMap<usize, Option<String>>) -> Result<Counters> {
    let mut counters = Counters::default();
    let mut objects_by_number = HashMap::new();
    let mut events = Vec::new();
    let (mut parts, mut phase) = (0, None);
    let (mut object, mut context) = (0, 0);
    let (mut called_object, mut callee, mut call) = (None, 0, None);

    for line in file.split(b'\n') {
        let line = String::from_utf8_lossy(&line?).into_owned();
        let malformed = || format!("a line is {line:?}");
        if line.starts_with(|first: char| first.is_ascii_digit()) {
            let mut numbers = line.split_whitespace().map(number);
            let at = Address { object, address: numbers.next().flatten().with_context(malformed)? };
            let mut cost =
                Cost::of(&events, numbers.collect::<Option<Vec<_>>>().with_context(malformed)?);
            let call = call.take();
            let Some(graph) = phase.map(|index: usize| &mut counters.phases[index]) else {
                continue;
            };
            if let Some((calls, entry)) = call {
                cost.calls = calls;
                let call = Call { caller: context, site: at, entry };
                graph.calls.entry(callee).or_default().entry(call).or_default().add(cost);
            } else {
                graph.own.entry(context).or_default().entry(at).or_default().add(cost);
            }
        } else if let Some(trigger) = line.strip_prefix("desc: Trigger: ") {
            counters.is_one_part = parts == 0 && trigger == "Program termination";
            let name = if counters.is_one_part { Some(None) } else { phases.get(&parts).cloned() };
            phase = name.map(|name| {
                let entry = counters.phases.entry(name);
                let index = entry.index();
                entry.or_default();
                index
            });
            parts += 1;
        } else if let Some(names) = line.strip_prefix("events:") {
            events = names.split_whitespace().map(str::to_owned).collect();
        } else if let Some((key, value)) = line.split_once('=') {
            let numbered = || {
                let (id, name) = value.strip_prefix('(')?.split_once(')')?;
                Some((number(id)?, name.trim_start()))
            };
            match key {
                "ob" | "cob" => {
                    let (id, path) = numbered().with_context(malformed)?;
                    let index = *objects_by_number
                        .entry(id)
                        .or_insert_with(|| counters.objects.insert_full(path.into()).0);
                    if key == "ob" { object = index } else { called_object = Some(index) }
                }
                "fn" => context = numbered().with_context(malformed)?.0,
                "cfn" => callee = numbered().with_context(malformed)?.0,
                "calls" => {
                    let mut numbers = value.split_whitespace().filter_map(number);
                    let (calls, address) =
                        numbers.next().zip(numbers.next()).with_context(malformed)?;
                    call = Some((
                        calls,
                        Address { object: called_object.take().unwrap_or(object), address },
                    ));
                }
                _ => {}
            }
        }
    }
    Ok(counters)
}

impl Counters {
    /// Returns how often each instruction of one object ran, whoever called it.
    pub fn code_runs(&self, object: usize) -> Vec<CodeRuns> {
        let of_phase = |(phase, graph): (&Option<String>, &CallGraph)| {
            let mut runs = std::collections::BTreeMap::<u64, u64>::new();
            for (at, cost) in graph.own.values().flatten().filter(|(at, _)| at.object == object) {
                *runs.entry(at.address).or_default() += cost.instructions;
            }
            let ranges = runs.into_iter().map(|(address, runs)| [address, 1, runs]).collect();
            CodeRuns { phase: phase.clone(), ranges }
        };
        self.phases.iter().map(of_phase).collect()
    }
}

fn number(text: &str) -> Option<u64> {
    text.strip_prefix("0x")
        .map_or_else(|| text.parse(), |digits| u64::from_str_radix(digits, 16))
        .ok()
}

impl Cost {
    /// Reads a line's values, which may leave out trailing zeros.
    fn of(events: &[String], values: Vec<u64>) -> Self {
        let mut cost = Self::default();
        for (event, value) in events.iter().zip(values) {
            match event.as_str() {
                "Ir" => cost.instructions = value,
                "I1mr" | "D1mr" | "D1mw" => cost.cache_misses += value,
                "Bcm" | "Bim" => cost.branch_misses += value,
                _ => {}
            }
        }
        cost
    }

    pub fn add(&mut self, more: Self) {
        self.instructions += more.instructions;
        self.calls += more.calls;
        self.cache_misses += more.cache_misses;
        self.branch_misses += more.branch_misses;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_parts_that_count_are_kept_and_names_from_the_others_hold() {
        let file = "desc: Trigger: Client Request\nevents: Ir D1mr Bcm\nob=(1) /a b\nfn=(1) f\n0x10 500\n\
                    desc: Trigger: Client Request\nob=(1)\nfn=(1)\n0x10 7 2 1\ncob=(2) /libc\ncfn=(2) g\n\
                    calls=3 0x90\n0x14 30\n0x10 1\ntotals: 38\n";
        let counters =
            read(file.as_bytes(), &HashMap::from([(1, Some("work".to_owned()))])).unwrap();
        assert_eq!(Vec::from_iter(&counters.objects), ["/a b", "/libc"].map(std::path::Path::new));
        let graph = &counters.phases[&Some("work".to_owned())];
        assert_eq!(
            graph.own[0][0],
            Cost { instructions: 8, calls: 0, cache_misses: 2, branch_misses: 1 }
        );
        let (call, cost) = graph.calls[&2_u64].first().unwrap();
        assert_eq!((call.site.address, call.entry), (0x14, Address { object: 1, address: 0x90 }));
        assert_eq!((cost.calls, cost.instructions), (3, 30));
    }
}
