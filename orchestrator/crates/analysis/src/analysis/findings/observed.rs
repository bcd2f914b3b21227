//! What was measured of a benchmark, and the library's lines that its stacks are charged to.

use std::collections::HashMap;

use indexmap::IndexMap;
use twinprof_model::profile::{Frame, Function, Listing, Metric, Profile, StackId};

use crate::analysis::machine_code::key;
use crate::analysis::scoped::{Part, ScopedProfile};

pub const CLOSURE: &str = "::{closure";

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

impl Observed<'_> {
    /// Returns a test for the physical functions that take enough time for a loop in them to matter.
    pub fn hot_functions(timed: &Profile) -> impl Fn(&Function) -> bool + use<'_> {
        let mut times = HashMap::<&str, i64>::new();
        for (stack, time) in timed.weighted_stacks(&Metric::CPU) {
            if let Some(leaf) = physical_leaf(timed, stack) {
                *times.entry(key(timed.function(leaf.function))).or_default() += time;
            }
        }
        let least = super::LEAST_SHARE * timed.total(&Metric::CPU).unwrap_or(0) as f64;
        move |function| times.get(key(function)).is_some_and(|time| *time as f64 >= least)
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

pub fn amount(value: f64) -> String {
    match value {
        1e6.. => format!("{:.1} million", value / 1e6),
        _ if value < 10.0 && value.fract() != 0.0 => format!("{value:.1}"),
        _ => format!("{value:.0}"),
    }
}

pub fn outside_closures(name: &str) -> &str {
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
