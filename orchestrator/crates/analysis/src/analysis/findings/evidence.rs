//! The questions that a kind of finding can ask of a benchmark's samples and counts.

use std::cell::{OnceCell, RefCell};
use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use twinprof_model::profile::{BackendName, Metric, StackId};

use super::hot_loops::{self, HotLoop};
use super::observed::{
    CLOSURE, Covered, Observed, Site, amount, innermost_site, outside_closures, physical_leaf,
    site_of,
};
use crate::analysis::View;
use crate::analysis::buckets::matches_any;
use crate::analysis::scoped::{Part, ScopedProfile};

/// With fewer samples than this, a share would be a guess.
const LEAST_SAMPLES: i64 = 100;
const MUCH_OF_A_LINE: f64 = 0.25;
const FEW_INSTRUCTIONS: f64 = 0.1;
/// Functions that only do what their caller asked of a trait. A derived one has no line to change.
const HELPERS: [&str; 5] = [
    "core::clone::Clone",
    "core::cmp",
    "core::hash::Hash",
    "core::ops::drop::Drop",
    "core::default::Default",
];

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
    /// The stacks that are charged to each line of the library.
    lines: IndexMap<Site, Covered>,
    /// The instructions that are charged to each line. Many benchmarks never need them.
    line_counts: OnceCell<HashMap<Site, i64>>,
    /// The instructions below each list of patterns, which a kind asks about for many functions.
    work: RefCell<HashMap<String, HashMap<String, i64>>>,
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
        let mut lines = IndexMap::<Site, Covered>::new();
        for (&stack, &value) in &weights {
            if let Some(site) = innermost_site(&timed, stack) {
                lines.entry(site).or_default().stacks.insert(stack, value);
            }
        }
        let cases =
            observed.counted.and_then(|counted| Some(&counted.facts.as_ref()?.build.iterations));
        Self {
            backend: observed.timed.facts.as_ref().map(|facts| facts.backend).unwrap_or_default(),
            loops: hot_loops::find(observed, &timed, &weights),
            timed,
            lines,
            line_counts: OnceCell::new(),
            work: RefCell::default(),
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

    /// Takes in the rest of each line that is much of this waste. A change there also saves the calls
    /// and lets the compiler merge what is left, so the share would otherwise be no ceiling.
    pub fn widen(&self, covered: &mut Covered) {
        for (site, waste) in covered.lines.iter().filter(|(site, _)| site.line > 0) {
            let Some(line) = self.lines.get(site) else { continue };
            if MUCH_OF_A_LINE * line.value() as f64 <= *waste as f64 {
                covered.stacks.extend(&line.stacks);
            }
        }
    }

    /// Returns the rest of `function`, if this waste is most of its time and its other lines run few
    /// instructions. Those wait for the waste, as a load does for a new block, so a change speeds them up too.
    pub fn waiting_for(&self, function: &str, waste: &Covered) -> HashMap<StackId, i64> {
        let is_wasted = |line: &Covered| {
            let wasted = line.stacks.keys().filter_map(|stack| waste.stacks.get(stack));
            2 * wasted.sum::<i64>() > line.value()
        };
        let lines = self.lines.iter().filter(|(site, _)| site.function == function);
        let (wasted, rest): (HashMap<_, _>, HashMap<_, _>) =
            lines.partition(|(_, line)| is_wasted(line));
        let time =
            |lines: &HashMap<_, &Covered>| lines.values().map(|line| line.value()).sum::<i64>();
        if rest.is_empty() || time(&wasted) <= time(&rest) {
            return HashMap::new();
        }
        let counts = self.line_counts().iter().filter(|(site, _)| site.function == function);
        let all: i64 = counts.clone().map(|(_, count)| count).sum();
        let elsewhere: i64 =
            counts.filter(|(site, _)| !wasted.contains_key(site)).map(|(_, count)| count).sum();
        if elsewhere as f64 >= FEW_INSTRUCTIONS * all as f64 {
            return HashMap::new();
        }
        rest.into_values().flat_map(|line| line.stacks.clone()).collect()
    }

    fn line_counts(&self) -> &HashMap<Site, i64> {
        self.line_counts.get_or_init(|| {
            let mut counts = HashMap::new();
            let Some(counted) = &self.counted else { return counts };
            for (stack, count) in counted.profile.weighted_stacks(&Metric::INSTRUCTIONS) {
                if let Some(site) = innermost_site(counted, stack) {
                    *counts.entry(site).or_default() += count;
                }
            }
            counts
        })
    }

    pub fn by_line(&self) -> IndexMap<Site, f64> {
        self.lines.iter().map(|(site, line)| (site.clone(), self.share_of(line.value()))).collect()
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
        let mut known = self.work.borrow_mut();
        let work = known.entry(patterns.join("\n"));
        match work
            .or_insert_with(|| self.counts_under(patterns, &Metric::INSTRUCTIONS))
            .get(function)
        {
            Some(count) => format!("It runs {} in {place}.", self.rate(*count, "instructions")),
            None => format!("The samples are in {place}."),
        }
    }
}

/// Groups the stacks that are in a function that matches, by the library function that calls that.
/// The library's own closures and trait helpers may be below it, and none of its other code.
fn under(
    scoped: &ScopedProfile,
    patterns: &[&str],
    stacks: impl Iterator<Item = (StackId, i64)>,
) -> IndexMap<String, Covered> {
    // Most names are never asked about, and matching one is slow.
    let among = |patterns| {
        let answers = vec![OnceCell::new(); scoped.names.len()];
        move |row: usize| *answers[row].get_or_init(|| matches_any(patterns, scoped.name(row)))
    };
    let (is_match, is_helper) = (among(patterns), among(&HELPERS));
    let site = |stack| {
        let mut has_matched = false;
        for (frame, role) in scoped.frames(stack) {
            if role.part != Part::Listed || is_helper(role.row) {
                has_matched = has_matched || is_match(role.row);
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
