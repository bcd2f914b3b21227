//! Ceilings on exact counts, and how a measurement stands against them.

use std::path::PathBuf;

use anyhow::{Context, Result};
use indexmap::IndexMap;

use super::attribution::{Attribution, Row};
use super::scoped::ScopedProfile;
use super::{View, caveats, find_function};
use twinprof_model::profile::{
    BackendName, Budget, CEILINGS, Caveat, Counts, Metric, MetricKind, OutputDigest, Profile, SIZE,
};

const HEADROOM_PERCENT: u64 = 1;

/// One counted run.
pub struct Measurement {
    /// Says how it was built, and has no counts.
    build: Budget,
    pub output: Option<OutputDigest>,
    /// By metric, for those that vary.
    varying: IndexMap<String, Caveat>,
    totals: Measured,
    /// `None` if stacks were pruned, which makes these too low by an amount that varies.
    cumulative_instructions: Option<Measured>,
    /// By metric, largest first.
    charged: IndexMap<String, Measured>,
}

type Measured = IndexMap<String, Count>;

#[derive(Clone, Copy)]
struct Count {
    value: u64,
    /// How far another build may differ from it through hash seeds and addresses alone.
    variation: u64,
}

impl Count {
    /// This count and the later one may each be off by `margin`.
    fn new(value: i64, margin: i64) -> Self {
        Self { value: value as u64, variation: 2 * margin as u64 }
    }

    fn with_headroom(self) -> u64 {
        self.value + self.variation.max(self.value * HEADROOM_PERCENT / 100)
    }
}

/// One ceiling against what was measured.
pub struct Standing {
    pub name: String,
    pub is_function: bool,
    pub ceiling: u64,
    /// `None` for what this build does not have.
    pub measured: Option<u64>,
    /// `budget tighten` would lower it.
    pub can_be_lowered: bool,
    /// For a metric that is not exact.
    pub caveat: Option<Caveat>,
}

pub struct Growth {
    pub metric: String,
    pub function: String,
    /// `None` for one that was not among the top functions.
    pub before: Option<u64>,
    pub after: u64,
}

/// What a `budget` command found and did, for each workload that it covers.
pub struct BudgetReports {
    pub each: Vec<WorkloadBudget>,
    /// The file has budgets besides these, so an advised command must name its workload.
    pub has_other_budgets: bool,
}

pub struct WorkloadBudget {
    pub workload: String,
    /// Or why it was not checked.
    pub report: Result<BudgetReport, String>,
    pub caveats: Vec<Caveat>,
}

pub struct BudgetReport {
    /// Where it was counted.
    pub backend: BackendName,
    pub namespace: Vec<String>,
    /// For a case: how many iterations the counts are of.
    pub iterations: Option<u64>,
    pub outcome: BudgetOutcome,
    pub standings: Vec<Standing>,
    pub grown: Vec<Growth>,
    pub output_differs: bool,
    pub is_breached: bool,
}

/// A path is the budget file's.
pub enum BudgetOutcome {
    Within,
    Over,
    OutputDiffers,
    Set(PathBuf),
    Tightened(PathBuf),
    NothingToTighten,
    Accepted,
    NothingToAccept,
}

impl BudgetReports {
    pub fn checked(&self) -> impl Iterator<Item = &BudgetReport> {
        self.each.iter().filter_map(|each| each.report.as_ref().ok())
    }

    pub fn are_all_checked(&self) -> bool {
        self.each.iter().all(|each| each.report.is_ok())
    }

    pub fn is_breached(&self) -> bool {
        self.checked().any(|report| report.is_breached)
    }
}

impl WorkloadBudget {
    pub fn all_caveats(&self) -> Vec<Caveat> {
        let standings = self.report.iter().flat_map(|report| &report.standings);
        self.caveats.iter().chain(standings.flat_map(|each| &each.caveat)).cloned().collect()
    }
}

impl Standing {
    pub fn is_over(&self) -> bool {
        self.measured > Some(self.ceiling)
    }

    /// How far under the ceiling it is, as a fraction; negative if over.
    pub fn room(&self) -> Option<f64> {
        Some(1.0 - self.measured? as f64 / self.ceiling as f64).filter(|room| room.is_finite())
    }
}

/// How many functions' counts a budget keeps, to name those that grow.
fn functions_kept(metric: &str) -> usize {
    if metric == Metric::INSTRUCTIONS.name { 40 } else { 10 }
}

fn largest_first(rows: &[Row], count: fn(&Row) -> Count) -> Measured {
    let mut counts: Measured = rows.iter().map(|row| (row.name.clone(), count(row))).collect();
    counts.retain(|_, count| count.value > 0);
    counts.sort_by(|a_name, a, b_name, b| b.value.cmp(&a.value).then(a_name.cmp(b_name)));
    counts
}

impl Measurement {
    pub fn of(profile: &Profile, build: Budget) -> Self {
        let scoped = ScopedProfile::new(profile, &View::default());
        let mut varying = IndexMap::new();
        let (mut charged, mut cumulative_instructions) = (IndexMap::new(), None);
        let mut totals = Measured::new();
        let metrics = CEILINGS.iter().filter_map(|name| profile.metric(name));
        for metric in metrics.filter(|metric| profile.kind(metric) == MetricKind::Exact) {
            let Attribution { rows, total, .. } = scoped.attribute(metric);
            totals.insert(metric.name.to_string(), Count::new(total.value, total.count_margin));
            let charge = |row: &Row| Count::new(row.charged.value, row.charged.count_margin);
            charged.insert(metric.name.to_string(), largest_first(&rows, charge));
            let caveats = caveats::of_metric(&scoped, metric);
            let is_pruned =
                caveats.iter().any(|caveat| matches!(caveat, Caveat::PrunedStacks { .. }));
            if *metric == Metric::INSTRUCTIONS && !is_pruned {
                let cumulative = |row: &Row| Count::new(row.cumulative, row.cumulative_margin);
                cumulative_instructions = Some(largest_first(&rows, cumulative));
            }
            if let Some(caveat) =
                caveats.into_iter().find(|c| matches!(c, Caveat::VaryingCounts { .. }))
            {
                varying.insert(metric.name.to_string(), caveat);
            }
        }
        Self {
            build,
            output: profile.facts.as_ref().and_then(|facts| facts.counting.output.clone()),
            varying,
            totals,
            cumulative_instructions,
            charged,
        }
    }

    pub fn with_size(mut self, bytes: u64) -> Self {
        self.totals.insert(SIZE.to_owned(), Count { value: bytes, variation: 0 });
        self
    }

    fn by_function(&self) -> Result<&Measured> {
        self.cumulative_instructions.as_ref().context(
            "this workload has too many different stacks for a function's cumulative count to be \
             exact, so functions can have no ceilings; give it a smaller or less varied input",
        )
    }

    /// `functions` are parts of the names of those that get a ceiling of their own.
    pub fn budget(&self, functions: &[String]) -> Result<Budget> {
        let ceiling = |(name, count): (&String, &Count)| (name.clone(), count.with_headroom());
        let chosen = functions.iter().map(|part| {
            let counts = self.by_function()?;
            let name = find_function(part, counts.keys().map(String::as_str))?;
            Ok((name.to_owned(), counts[name].with_headroom()))
        });
        let top = |(metric, counts): (&String, &Measured)| {
            let counts = counts.iter().take(functions_kept(metric));
            (metric.clone(), counts.map(|(name, count)| (name.clone(), count.value)).collect())
        };
        Ok(Budget {
            output: self.output.clone(),
            ceilings: self.totals.iter().map(ceiling).collect(),
            function_ceilings: chosen.collect::<Result<_>>()?,
            counts: self.charged.iter().map(top).collect(),
            ..self.build.clone()
        })
    }
}

impl Measurement {
    pub fn standings(&self, budget: &Budget) -> Result<Vec<Standing>> {
        let of = |ceilings: &Counts, measured: &Measured, is_function| {
            let standing = |(name, &ceiling): (&String, &u64)| Standing {
                name: name.clone(),
                is_function,
                ceiling,
                measured: measured.get(name).map(|count| count.value),
                caveat: self.varying.get(name).filter(|_| !is_function).cloned(),
                can_be_lowered: measured
                    .get(name)
                    .is_some_and(|count| count.with_headroom() < ceiling),
            };
            Vec::from_iter(ceilings.iter().map(standing))
        };
        let mut all = of(&budget.ceilings, &self.totals, false);
        if !budget.function_ceilings.is_empty() {
            all.extend(of(&budget.function_ceilings, self.by_function()?, true));
        }
        Ok(all)
    }

    /// In each metric that is over a ceiling, the functions that are charged more than when the
    /// ceilings last moved, most first.
    pub fn grown(&self, budget: &Budget, standings: &[Standing]) -> Vec<Growth> {
        let over = standings.iter().filter(|standing| standing.is_over());
        let over = Vec::from_iter(
            over.map(|each| if each.is_function { CEILINGS[0] } else { &each.name }),
        );
        let mut grown = Vec::new();
        for (metric, recorded) in
            budget.counts.iter().filter(|(metric, _)| over.contains(&metric.as_str()))
        {
            // One that was not recorded was below all that were.
            let is_full = recorded.len() >= functions_kept(metric);
            let floor = recorded.values().min().copied().filter(|_| is_full).unwrap_or(0);
            let mut rows = Vec::new();
            for (function, count) in self.charged.get(metric).into_iter().flatten() {
                let before = recorded.get(function).copied();
                if count.value > before.unwrap_or(floor) + count.variation {
                    let (metric, function) = (metric.clone(), function.clone());
                    rows.push(Growth { metric, function, before, after: count.value });
                }
            }
            rows.sort_by_key(|row| std::cmp::Reverse(row.after - row.before.unwrap_or(floor)));
            grown.extend(rows);
        }
        grown
    }

    /// Lowers each ceiling that has more than its headroom.
    pub fn tightened(&self, budget: &Budget) -> Result<Budget> {
        let moved = self.moved(budget, |ceiling, count| ceiling.min(count.with_headroom()))?;
        let is_lower = (&moved.ceilings, &moved.function_ceilings)
            != (&budget.ceilings, &budget.function_ceilings);
        Ok(if is_lower { moved } else { budget.clone() })
    }

    /// Raises each ceiling that is exceeded. For another build, all are set anew.
    pub fn accepting(&self, budget: &Budget) -> Result<Budget> {
        let is_anew = !budget.is_comparable_with(&self.build);
        let mut moved = self.moved(budget, |ceiling, count| {
            if is_anew || count.value > ceiling { count.with_headroom() } else { ceiling }
        })?;
        // Another back end may count more.
        if budget.backend != self.build.backend {
            moved.ceilings = self.budget(&[])?.ceilings;
        }
        Ok(moved)
    }

    fn moved(&self, budget: &Budget, new_ceiling: impl Fn(u64, Count) -> u64) -> Result<Budget> {
        let moved = |ceilings: &Counts, measured: &Measured| {
            let each = |(name, &ceiling): (&String, &u64)| {
                (
                    name.clone(),
                    measured.get(name).map_or(ceiling, |count| new_ceiling(ceiling, *count)),
                )
            };
            ceilings.iter().map(each).collect()
        };
        Ok(Budget {
            ceilings: moved(&budget.ceilings, &self.totals),
            function_ceilings: moved(
                &budget.function_ceilings,
                self.by_function().unwrap_or(&Measured::new()),
            ),
            ..self.budget(&[])?
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use twinprof_model::profile::{Facts, ProfileBuilder};

    fn measured(instructions: i64, spread: i64) -> Measurement {
        let mut builder = ProfileBuilder::default();
        let spreads = Metric::named("spread", "count");
        let values = [(Metric::INSTRUCTIONS, instructions), (spreads.clone(), spread)];
        builder.test_sample("mylib::fill", None, &values);
        builder.use_as_spreads(&spreads, &Metric::INSTRUCTIONS);
        let profile = builder.finish(&Metric::INSTRUCTIONS, Some(Facts::for_tests(&[1])));
        Measurement::of(&profile, Budget::default()).with_size(1)
    }

    #[test]
    fn the_headroom_covers_a_count_that_varies_by_more_than_one_percent() {
        let is_over = |spread| {
            let budget = measured(10_000, spread).budget(&["fill".to_owned()]).unwrap();
            let standings = measured(10_400, spread).standings(&budget).unwrap();
            Vec::from_iter(standings.iter().map(Standing::is_over))
        };
        // Instructions, size, and the function.
        assert_eq!([0, 200].map(is_over), [[true, false, true], [false; 3]]);
        let varying = measured(10_000, 200);
        let standings = varying.standings(&varying.budget(&[]).unwrap()).unwrap();
        assert_eq!(standings[0].caveat.as_ref().unwrap().code(), "varying_counts");
    }
}
