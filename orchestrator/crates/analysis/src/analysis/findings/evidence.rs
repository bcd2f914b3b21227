//! The questions that a kind of finding can ask of a benchmark's samples and counts.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use twinprof_model::profile::{BackendName, Frame, Function, Listing, Metric, Profile, StackId};

use super::hot_loops::{self, HotLoop};
use crate::analysis::View;
use crate::analysis::buckets::matches_any;
use crate::analysis::scoped::{Part, ScopedProfile};

/// With fewer samples than this, a share would be a guess.
const LEAST_SAMPLES: i64 = 100;
/// Functions that only do what their caller asked of a trait. A derived one has no line to change.
const HELPERS: [&str; 5] = [
    "core::clone::Clone",
    "core::cmp",
    "core::hash::Hash",
    "core::ops::drop::Drop",
    "core::default::Default",
];
const CLOSURE: &str = "::{closure";

/// One benchmark on one back end.
pub struct Observed<'a> {
    pub case: Option<&'a str>,
    pub timed: &'a Profile,
    /// Exact counts of the same build, which may be of fewer iterations.
    pub counted: Option<&'a Profile>,
    /// The machine code of the functions that [`Observed::hot_functions`] names.
    pub listings: Vec<Listing>,
}

/// A line of the library.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Site {
    pub function: String,
    pub file: String,
    pub line: u32,
}

/// Stacks with their values, and the lines that they are charged to.
#[derive(Default)]
pub struct Covered {
    pub stacks: HashMap<StackId, i64>,
    pub lines: IndexMap<Site, i64>,
}

pub struct Evidence<'a> {
    pub backend: BackendName,
    pub timed: ScopedProfile<'a>,
    /// Whether `weights` are of time. Where there are too few samples, they are of instructions.
    pub is_sampled: bool,
    pub weights: HashMap<StackId, i64>,
    pub counted: Option<ScopedProfile<'a>>,
    pub loops: Vec<HotLoop<'a>>,
    /// How many iterations the counts are of, if they are of one case.
    iterations: Option<u64>,
    total: i64,
}

impl Observed<'_> {
    /// Returns a test for the physical functions that take enough time for a loop in them to matter.
    pub fn hot_functions(timed: &Profile) -> impl Fn(&Function) -> bool + use<'_> {
        let mut times = HashMap::<&str, i64>::new();
        for (stack, time) in timed.weighted_stacks(&Metric::CPU) {
            if let Some(leaf) = physical_leaf(timed, stack) {
                *times.entry(hot_loops::key(timed.function(leaf.function))).or_default() += time;
            }
        }
        let least = super::LEAST_SHARE * timed.total(&Metric::CPU).unwrap_or(0) as f64;
        move |function| {
            times.get(hot_loops::key(function)).is_some_and(|time| *time as f64 >= least)
        }
    }
}

pub fn physical_leaf(profile: &Profile, stack: StackId) -> Option<Frame> {
    profile.locations()[profile.stack(stack).first()?.index()].last().copied()
}

impl Site {
    pub fn is_in(&self, function: &str) -> bool {
        self.function == outside_closures(function)
    }
}

impl Covered {
    pub fn add(&mut self, site: Site, stack: StackId, value: i64) {
        *self.stacks.entry(stack).or_default() += value;
        *self.lines.entry(site).or_default() += value;
    }

    /// Takes in more time, which leaves the line as it is.
    pub fn with(mut self, more: HashMap<StackId, i64>) -> Self {
        self.stacks.extend(more);
        self
    }

    pub fn value(&self) -> i64 {
        self.stacks.values().sum()
    }

    pub fn site(&self) -> Option<Site> {
        let heaviest = self.lines.iter().max_by_key(|(site, value)| (site.line > 0, **value));
        heaviest.map(|(site, _)| site.clone())
    }
}

impl<'a> Evidence<'a> {
    pub fn new(observed: &'a Observed) -> Self {
        let is_sampled = observed.timed.sample_count(&Metric::CPU) >= Some(LEAST_SAMPLES);
        let (profile, metric) = match observed.counted {
            Some(counted) if !is_sampled => (counted, Metric::INSTRUCTIONS),
            _ => (observed.timed, Metric::CPU),
        };
        let mut weights = HashMap::new();
        for (stack, value) in profile.weighted_stacks(&metric) {
            *weights.entry(stack).or_default() += value;
        }
        let timed = ScopedProfile::new(profile, &View::default());
        let cases =
            observed.counted.and_then(|counted| Some(&counted.facts.as_ref()?.build.iterations));
        Self {
            backend: observed.timed.facts.as_ref().map(|facts| facts.backend).unwrap_or_default(),
            loops: hot_loops::find(observed, &timed, &weights),
            timed,
            is_sampled,
            total: weights.values().sum(),
            weights,
            counted: observed.counted.map(|counted| ScopedProfile::new(counted, &View::default())),
            iterations: cases.filter(|cases| cases.len() == 1).map(|cases| cases[0]),
        }
    }

    pub fn share_of(&self, value: i64) -> f64 {
        value as f64 / self.total.max(1) as f64
    }

    pub fn by_line(&self) -> IndexMap<Site, f64> {
        let mut lines = IndexMap::new();
        for (&stack, &value) in &self.weights {
            if let Some(site) = innermost_site(&self.timed, stack) {
                *lines.entry(site).or_default() += self.share_of(value);
            }
        }
        lines
    }

    /// Returns the time in the functions that match, by the library function that calls them.
    pub fn time_under(&self, patterns: &[&str]) -> IndexMap<String, Covered> {
        under(&self.timed, patterns, self.weights.iter().map(|(stack, value)| (*stack, *value)))
    }

    /// Returns the exact `metric` in the functions that match, by the library function that calls them.
    pub fn counts_under(&self, patterns: &[&str], metric: &Metric) -> HashMap<String, i64> {
        let Some(counted) = &self.counted else { return HashMap::new() };
        let found = under(counted, patterns, counted.profile.weighted_stacks(metric));
        found.into_iter().map(|(function, covered)| (function, covered.value())).collect()
    }

    /// Counts the calls of `callees` below `patterns`, by library function. Such functions wrap one
    /// another, so the most called one counts.
    pub fn calls_under(&self, patterns: &[&str], callees: &[&str]) -> HashMap<String, i64> {
        let Some(counted) = &self.counted else { return HashMap::new() };
        let profile = counted.profile;
        let mut calls = HashMap::new();
        for (function, covered) in under(counted, patterns, profile.weighted_stacks(&Metric::CALLS))
        {
            let mut by_callee = HashMap::<_, i64>::new();
            for (stack, count) in covered.stacks {
                let callee =
                    physical_leaf(profile, stack).map(|leaf| &profile.function(leaf.function).name);
                if let Some(callee) = callee.filter(|callee| matches_any(callees, callee)) {
                    *by_callee.entry(callee).or_default() += count;
                }
            }
            calls.extend(by_callee.into_values().max().map(|most| (function, most)));
        }
        calls
    }

    /// Names `function` and the library functions that call it in these stacks.
    pub fn with_callers(&self, function: &str, covered: &Covered) -> HashSet<String> {
        let caller = |stack: &StackId| {
            let listed = self.timed.frames(*stack).filter(|(_, role)| role.part == Part::Listed);
            let mut names = listed.map(|(_, role)| outside_closures(self.timed.name(role.row)));
            names.find(|name| *name == function).and_then(|_| names.find(|name| *name != function))
        };
        covered.stacks.keys().filter_map(caller).chain([function]).map(str::to_owned).collect()
    }

    /// Spells how often something happens, as in `12 calls an iteration`.
    pub fn rate(&self, count: i64, what: &str) -> String {
        let each = amount(count as f64 / self.iterations.unwrap_or(1) as f64);
        let what = match what.split_once(' ').unwrap_or((what, "")) {
            (noun, rest) if each == "1" => {
                format!("{} {rest}", noun.trim_end_matches('s')).trim_end().to_owned()
            }
            _ => what.to_owned(),
        };
        format!(
            "{each} {what} {}",
            if self.iterations.is_some() { "an iteration" } else { "a run" }
        )
    }

    /// Spells the instructions that `function` runs below `patterns`, or else what the samples show.
    pub fn work_under(&self, patterns: &[&str], function: &str, place: &str) -> String {
        match self.counts_under(patterns, &Metric::INSTRUCTIONS).get(function) {
            Some(count) => format!("It runs {} in {place}.", self.rate(*count, "instructions")),
            None => format!("The samples are in {place}."),
        }
    }
}

pub fn amount(value: f64) -> String {
    match value {
        1e6.. => format!("{:.1} million", value / 1e6),
        _ if value < 10.0 && value.fract() != 0.0 => format!("{value:.1}"),
        _ => format!("{value:.0}"),
    }
}

fn outside_closures(name: &str) -> &str {
    name.split_once(CLOSURE).map_or(name, |(function, _)| function)
}

pub fn site_of(scoped: &ScopedProfile, frame: Frame, row: usize) -> Site {
    let file = scoped.profile.function(frame.function).file.clone();
    Site { function: outside_closures(scoped.name(row)).to_owned(), file, line: frame.line }
}

pub fn innermost_site(scoped: &ScopedProfile, stack: StackId) -> Option<Site> {
    let (frame, role) = scoped.frames(stack).find(|(_, role)| role.part == Part::Listed)?;
    Some(site_of(scoped, frame, role.row))
}

/// Groups the stacks that are in a function that matches, by the library function that calls that.
/// The library's own closures and trait helpers may be below it, and none of its other code.
fn under(
    scoped: &ScopedProfile,
    patterns: &[&str],
    stacks: impl Iterator<Item = (StackId, i64)>,
) -> IndexMap<String, Covered> {
    let among =
        |patterns| Vec::from_iter(scoped.names.iter().map(|name| matches_any(patterns, name)));
    let (is_match, is_helper) = (among(patterns), among(&HELPERS));
    let site = |stack| {
        let mut has_matched = false;
        for (frame, role) in scoped.frames(stack) {
            if role.part != Part::Listed || is_helper[role.row] {
                has_matched |= is_match[role.row];
            } else if has_matched {
                return Some(site_of(scoped, frame, role.row));
            } else if !scoped.name(role.row).contains(CLOSURE) {
                break;
            }
        }
        None
    };
    let mut found = IndexMap::<String, Covered>::new();
    for (stack, value) in stacks {
        if let Some(site) = site(stack) {
            found.entry(site.function.clone()).or_default().add(site, stack, value);
        }
    }
    found
}
