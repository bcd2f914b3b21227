//! Fits how each function's cost grows with the size of the input.

mod fit;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

pub use fit::{Fit, MIN_SIZES};
use twinprof_model::profile::{BackendName, Caveat, Metric, Profile};

use super::buckets::ALLOCATION;
use super::scoped::{Part, ScopedProfile};
use super::view::View;

/// Shares are projected to this many times the usual size.
pub const PROJECTED_FACTOR: f64 = 100.0;
/// A function with less of the largest run than this is never named.
const LEAST_SHARE: f64 = 0.001;

/// The result of `scale`.
pub struct Scaling {
    pub workload: String,
    pub backend: BackendName,
    pub namespace: Vec<String>,
    /// The case that has the largest size, if the workload is a suite.
    pub largest_case: Option<String>,
    /// The sizes that ran, smallest first.
    pub sizes: Vec<u64>,
    /// The index of the size that stands for "now".
    pub usual: usize,
    /// The growth of work: instructions, plus one for each byte of a bulk copy or fill.
    pub work: Growths,
    pub allocated: Option<Growths>,
    /// The sizes that were left out, each with the reason.
    pub left_out: Vec<(u64, String)>,
    pub caveats: Vec<Caveat>,
}

pub struct Growths {
    pub total: CostGrowth,
    /// What no function of the library is charged for.
    pub outside: CostGrowth,
    /// The functions, superlinear ones first, and then by their cost at the largest size.
    pub functions: Vec<CostGrowth>,
}

pub struct CostGrowth {
    pub name: String,
    /// The charged cost at each size.
    pub values: Vec<i64>,
    pub fit: Option<Fit>,
    /// The line at which the cost outgrew the input by most.
    pub place: Option<Place>,
    pub share: f64,
    /// The share of the total at [`PROJECTED_FACTOR`] times the usual size.
    pub projected_share: Option<f64>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub file: String,
    pub line: u32,
    /// What that line calls, unless the cost is its own.
    pub callee: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Cost {
    Work,
    AllocatedBytes,
}

/// For each function, and for `None` outside the library: the value of each place at each size.
type Charges = BTreeMap<Option<String>, BTreeMap<Option<Place>, Vec<i64>>>;

impl Scaling {
    /// Fits the growth of `runs`, which is not empty and has each size once, smallest first.
    pub fn new(runs: &[(u64, Profile)], usual_size: u64) -> Self {
        let facts = runs[0].1.facts.clone().unwrap_or_default();
        let sizes = Vec::from_iter(runs.iter().map(|(size, _)| *size));
        let usual =
            (0..sizes.len()).min_by_key(|&index| sizes[index].abs_diff(usual_size)).unwrap_or(0);
        let scoped =
            Vec::from_iter(runs.iter().map(|run| ScopedProfile::new(&run.1, &View::default())));
        let growths = |cost| Growths::new(&scoped, &sizes, usual, cost);
        let has_allocations = runs.iter().all(|(_, run)| run.total(&Metric::ALLOC_SPACE).is_some());
        Self {
            workload: facts.build.workload,
            backend: facts.backend,
            namespace: facts.build.namespace,
            work: growths(Cost::Work),
            allocated: has_allocations.then(|| growths(Cost::AllocatedBytes)),
            largest_case: None,
            sizes,
            usual,
            left_out: Vec::new(),
            caveats: facts.notes,
        }
    }

    /// The steepest of the totals, the superlinear functions and those with a hundredth of the
    /// work, if its exponent is above `limit`.
    pub fn steepest_above(&self, limit: f64) -> Option<(&CostGrowth, f64)> {
        let is_large = |growth: &&CostGrowth| {
            growth.values.last() >= self.work.total.values.last().map(|total| total / 100).as_ref()
        };
        let large = self.work.functions.iter().filter(is_large).chain([&self.work.total]);
        let candidates = [&self.work]
            .into_iter()
            .chain(&self.allocated)
            .flat_map(Growths::superlinear)
            .chain(large);
        let exponents = candidates.filter_map(|growth| Some((growth, growth.fit?.exponent)));
        // Exponents are compared as printed, since a linear function's counts are not exactly on a
        // line.
        let above = exponents.filter(|(_, exponent)| (exponent * 100.0).round() / 100.0 > limit);
        above.max_by(|a, b| a.1.total_cmp(&b.1))
    }
}

impl Growths {
    fn new(runs: &[ScopedProfile], sizes: &[u64], usual: usize, cost: Cost) -> Self {
        let (charges, last) = (charges(runs, cost), sizes.len() - 1);
        let sum = |parts: &mut dyn Iterator<Item = &Vec<i64>>| {
            parts.fold(vec![0; sizes.len()], |sum, part| {
                sum.iter().zip(part).map(|(a, b)| a + b).collect()
            })
        };
        let totals = sum(&mut charges.values().flat_map(BTreeMap::values));
        let growth = |name: &str, values: Vec<i64>, place| {
            let mut fit = Fit::of(sizes, &values);
            if let Some(fit) = &mut fit {
                let is_notable = values[last] as f64 >= LEAST_SHARE * totals[last] as f64;
                // A doubling vector asks for between one and two times what it needs.
                fit.is_superlinear &= is_notable && (cost == Cost::Work || fit.excess > 2.0);
            }
            let share = values[usual] as f64 / totals[usual].max(1) as f64;
            CostGrowth { name: name.to_owned(), values, fit, place, share, projected_share: None }
        };
        let of_places = |name: &str, places: &BTreeMap<Option<Place>, Vec<i64>>| {
            let stretch = sizes[last] as f64 / sizes[0] as f64;
            let beyond = |costs: &[i64]| {
                ((costs[last] as f64 - stretch * costs[0] as f64).max(0.0) as i64, costs[last])
            };
            let place = places.iter().max_by_key(|(_, values)| beyond(values));
            growth(name, sum(&mut places.values()), place.and_then(|(place, _)| place.clone()))
        };
        let named =
            charges.iter().filter_map(|(name, places)| Some(of_places(name.as_ref()?, places)));
        let mut growths = Self {
            functions: named.collect(),
            outside: of_places(
                "outside the library",
                charges.get(&None).unwrap_or(&BTreeMap::new()),
            ),
            total: growth("in all", totals.clone(), None),
        };
        if let Some(fit) = &mut growths.total.fit {
            fit.exponent = fit.slope;
        }
        growths.functions.sort_by_key(|function| {
            (!function.is_superlinear(), std::cmp::Reverse(function.values[last]))
        });
        if growths.total.fit.is_some() {
            growths.project(PROJECTED_FACTOR * sizes[usual] as f64 / sizes[last] as f64);
        }
        growths
    }

    /// Projects each function's share to `factor` times the largest size.
    fn project(&mut self, factor: f64) {
        let value = |growth: &CostGrowth| {
            let last = growth.values.last().copied().unwrap_or(0) as f64;
            last * growth.fit.map_or(factor, |fit| fit.growth_over(factor))
        };
        let total: f64 = self.functions.iter().chain([&self.outside]).map(value).sum();
        for growth in self.functions.iter_mut().chain([&mut self.outside]) {
            growth.projected_share = Some(value(growth) / total);
        }
    }

    pub fn superlinear(&self) -> impl Iterator<Item = &CostGrowth> {
        self.functions.iter().chain([&self.outside]).filter(|growth| growth.is_superlinear())
    }
}

impl CostGrowth {
    pub fn is_superlinear(&self) -> bool {
        self.fit.is_some_and(|fit| fit.is_superlinear)
    }
}

fn charges(runs: &[ScopedProfile], cost: Cost) -> Charges {
    let metrics: &[Metric] = match cost {
        Cost::Work => &[Metric::INSTRUCTIONS, Metric::COPIED_BYTES, Metric::FILLED_BYTES],
        Cost::AllocatedBytes => &[Metric::ALLOC_SPACE],
    };
    let mut by_function = Charges::new();
    for ((size, scoped), metric) in
        runs.iter().enumerate().flat_map(|run| metrics.iter().map(move |metric| (run, metric)))
    {
        for (stack, value) in scoped.profile.weighted_stacks(metric) {
            let below = || scoped.frames(stack).take_while(|(_, role)| role.part != Part::Listed);
            // Whether a block must move to grow is luck. Allocated bytes show that cost instead.
            let is_allocators =
                |part| matches!(part, Part::Bucket(id) if scoped.bucket_name(id) == ALLOCATION);
            if matches!(cost, Cost::Work)
                && *metric != Metric::INSTRUCTIONS
                && below().any(|(_, role)| is_allocators(role.part))
            {
                continue;
            }
            let charged = scoped.frames(stack).find(|(_, role)| role.part == Part::Listed);
            let place = charged.filter(|(frame, _)| frame.line > 0).map(|(frame, _)| Place {
                file: scoped.profile.function(frame.function).file.clone(),
                line: frame.line,
                callee: below().last().map(|(_, role)| scoped.name(role.row).to_owned()),
            });
            let places = by_function
                .entry(charged.map(|(_, role)| owner(scoped.name(role.row))))
                .or_default();
            places.entry(place).or_insert_with(|| vec![0; runs.len()])[size] += value;
        }
    }
    by_function
}

/// Names a closure after its function, so that one quadratic search is not reported twice.
fn owner(name: &str) -> String {
    name.trim_end_matches("::{closure}").to_owned()
}
