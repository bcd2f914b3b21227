//! Ceilings on exact counts, and how a measurement stands against them.

use std::path::PathBuf;

use anyhow::{Context, Result};
use indexmap::IndexMap;
use twinprof_model::profile::{
    BackendName, Budget, CEILINGS, Caveat, CaveatKind, Counts, DOWNLOAD, Metric, MetricKind,
    NATIVE_PREFIX, OutputDigest, Profile, SIZE, names,
};
use twinprof_model::system::failure::Failure;

use super::attribution::{Attribution, Row};
use super::moves::{Move, find_moves};
use super::scoped::ScopedProfile;
use super::{ALLOCATION, View, caveats, find_function};

const HEADROOM_PERCENT: u64 = 1;

/// Names the instructions below the allocator, which depend on the state of the heap.
pub const ALLOCATOR_ROW: &str = "[allocator]";

/// The counted runs of one workload, on each back end that its budget covers.
pub struct Measurement {
    /// Says how it was built, and has no counts.
    pub build: Budget,
    pub output: Option<OutputDigest>,
    /// By metric, for those that vary.
    varying: IndexMap<String, Caveat>,
    totals: Measured,
    /// `None` if stacks were pruned, which makes these too low by an amount that varies.
    cumulative_instructions: Option<Measured>,
    /// By metric, largest first.
    charged: IndexMap<String, Measured>,
    /// By metric: the part of each function's charge that is below the allocator.
    in_allocator: IndexMap<String, Counts>,
}

type Measured = IndexMap<String, Count>;

#[derive(Clone, Copy)]
pub struct Count {
    value: u64,
    /// How far another build may differ from it through hash seeds and addresses alone.
    variation: u64,
}

impl Count {
    /// This count and the later one may each be off by `margin`.
    fn new(value: i64, margin: i64) -> Self {
        Self { value: value as u64, variation: 2 * margin as u64 }
    }

    fn headroom(self) -> u64 {
        self.variation.max(self.value * HEADROOM_PERCENT / 100)
    }

    fn with_headroom(self) -> u64 {
        self.value + self.headroom()
    }
}

/// One ceiling against what was measured.
pub struct Standing {
    pub name: String,
    pub is_function: bool,
    pub ceiling: u64,
    /// `None` for what this build does not have.
    pub measured: Option<u64>,
    /// The ceiling before this command moved it.
    pub was: Option<u64>,
    /// Whether it has far more headroom than a new one would get, in which a loss could hide.
    pub has_slack: bool,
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
    pub caveats: Vec<Caveat>,
}

pub struct WorkloadBudget {
    pub workload: String,
    /// The report, or why it was not checked.
    pub report: Result<BudgetReport, Failure>,
    pub caveats: Vec<Caveat>,
}

pub struct BudgetReport {
    /// Where it was counted.
    pub backend: BackendName,
    pub namespace: Vec<String>,
    pub ships: Option<String>,
    /// For a case: how many iterations the counts are of.
    pub iterations: Option<u64>,
    pub outcome: BudgetOutcome,
    pub standings: Vec<Standing>,
    pub grown: Vec<Growth>,
    pub moves: Vec<Move>,
    /// Why its native ceilings could not be checked, where the others could.
    pub unchecked: Option<Failure>,
    pub output_differs: bool,
    pub is_breached: bool,
}

/// A path is the budget file's.
pub enum BudgetOutcome {
    Within,
    PartlyChecked,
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
        self.each.iter().all(|budget| budget.why_unchecked().is_none())
    }

    pub fn is_breached(&self) -> bool {
        self.checked().any(|report| report.is_breached)
    }
}

impl WorkloadBudget {
    pub fn why_unchecked(&self) -> Option<&Failure> {
        self.report.as_ref().map_or_else(Some, |report| report.unchecked.as_ref())
    }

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
    if metric.ends_with(&*Metric::INSTRUCTIONS.name) || metric == DOWNLOAD { 40 } else { 10 }
}

fn largest_first(rows: &[Row], count: fn(&Row) -> Count) -> Measured {
    let mut counts: Measured = rows.iter().map(|row| (row.name.clone(), count(row))).collect();
    counts.retain(|_, count| count.value > 0);
    counts.sort_by(|a_name, a, b_name, b| b.value.cmp(&a.value).then(a_name.cmp(b_name)));
    counts
}

impl Measurement {
    /// `profile` is of the budget's own back end, whose output and functions it keeps.
    pub fn of(profile: &Profile, build: Budget) -> Self {
        let output = profile.facts.as_ref().and_then(|facts| facts.counting.output.clone());
        let (varying, totals, charged, in_allocator) = Default::default();
        let mut measurement = Self {
            build,
            output,
            varying,
            totals,
            cumulative_instructions: None,
            charged,
            in_allocator,
        };
        measurement.cumulative_instructions = measurement.add(profile);
        measurement
    }

    /// Adds one back end's counts, and returns its functions' cumulative instructions if they are whole.
    pub fn add(&mut self, profile: &Profile) -> Option<IndexMap<String, Count>> {
        let facts = profile.facts.as_ref()?;
        let prefix = if facts.backend == BackendName::NATIVE { NATIVE_PREFIX } else { "" };
        self.build.native = facts.counting.system.clone().or(self.build.native.take());
        let scoped = ScopedProfile::new(profile, &View::default());
        let mut cumulative_instructions = None;
        for name in CEILINGS {
            let metric = name.strip_prefix(prefix).and_then(|own| profile.metric(own));
            let Some(metric) = metric.filter(|metric| profile.kind(metric) == MetricKind::Exact)
            else {
                continue;
            };
            let Attribution { rows, total, bucket_names, .. } = scoped.attribute(metric);
            let mut count = Count::new(total.value, total.count_margin);
            // A few bytes more, or a little more in the C library, are slight beside all the instructions.
            if [Metric::COPIED_BYTES, Metric::FILLED_BYTES, Metric::SYSTEM_INSTRUCTIONS]
                .contains(metric)
            {
                let instructions = profile.total(&Metric::INSTRUCTIONS).unwrap_or(0) as u64;
                count.variation = count.variation.max(instructions * HEADROOM_PERCENT / 100);
            }
            self.totals.insert(name.to_owned(), count);
            let charge = |row: &Row| Count::new(row.charged.value, row.charged.count_margin);
            self.charged.insert(name.to_owned(), largest_first(&rows, charge));
            if ![Metric::ALLOC_OBJECTS, Metric::ALLOC_SPACE].contains(metric) {
                let in_allocator = |row: &Row| {
                    let below = row
                        .rest
                        .iter()
                        .filter(|((bucket, _), _)| bucket_names[*bucket] == ALLOCATION);
                    (row.name.clone(), below.map(|(_, value)| *value as u64).sum::<u64>())
                };
                self.in_allocator.insert(name.to_owned(), rows.iter().map(in_allocator).collect());
            }
            let caveats = caveats::of_metric(&scoped, metric);
            let of_kind = |kind| caveats.iter().find(|caveat| caveat.kind == kind).cloned();
            if *metric == Metric::INSTRUCTIONS && of_kind(CaveatKind::PrunedStacks).is_none() {
                let cumulative = |row: &Row| Count::new(row.cumulative, row.cumulative_margin);
                cumulative_instructions = Some(largest_first(&rows, cumulative));
            }
            self.varying
                .extend(of_kind(CaveatKind::VaryingCounts).map(|caveat| (name.to_owned(), caveat)));
        }
        cumulative_instructions
    }

    /// Returns the functions' charges, with the allocator's part of them as a row of its own.
    fn with_allocator_apart(&self, metric: &str) -> Measured {
        let mut counts = self.charged.get(metric).cloned().unwrap_or_default();
        let mut allocator = Count { value: 0, variation: 0 };
        for (function, count) in &mut counts {
            let part =
                self.in_allocator.get(metric).and_then(|parts| parts.get(function)).unwrap_or(&0);
            count.value -= part;
            allocator.value += part;
        }
        counts.insert(ALLOCATOR_ROW.to_owned(), allocator);
        counts.retain(|_, count| count.value > 0);
        counts.sort_by(|_, a, _, b| b.value.cmp(&a.value));
        counts
    }

    pub fn with_size(mut self, bytes: u64) -> Self {
        self.totals.insert(SIZE.to_owned(), Count { value: bytes, variation: 0 });
        self
    }

    /// Adds a package's download, and the bytes of its parts, by which a breach names what grew.
    pub fn with_download(mut self, sizes: &super::Sizes) -> Self {
        let Some(download) = sizes.download else { return self };
        let count = |value| Count { value, variation: 0 };
        let mut parts = Measured::new();
        let rows = sizes.functions.iter().chain(&sizes.data).map(|row| (&*row.name, row.bytes));
        let others = [
            ("[glue]", download.glue.raw),
            (names::NAMES, download.module.raw - download.stripped.raw),
        ];
        for (name, bytes) in rows.chain(others) {
            // An edit above would rename a piece of data by moving its line.
            let start = super::size::without_line(name);
            parts
                .entry(if start == name { name.to_owned() } else { format!("{start}}}") })
                .or_insert(count(0))
                .value += bytes;
        }
        parts.sort_by(|_, a, _, b| b.value.cmp(&a.value));
        self.totals.insert(DOWNLOAD.to_owned(), count(download.total().brotli));
        self.charged.insert(DOWNLOAD.to_owned(), parts);
        self
    }

    fn by_function(&self) -> Result<&Measured> {
        self.cumulative_instructions.as_ref().context(
            "this workload has too many different stacks for a function's cumulative count to be \
             exact, so functions can have no ceilings; give it a smaller or less varied input",
        )
    }

    /// Returns the top functions of each metric.
    fn counts(&self, has_allocator_apart: bool) -> IndexMap<String, Counts> {
        let top = |(metric, charged): (&String, &Measured)| {
            let counts = if has_allocator_apart {
                self.with_allocator_apart(metric)
            } else {
                charged.clone()
            };
            let counts = counts.into_iter().take(functions_kept(metric));
            (metric.clone(), counts.map(|(name, count)| (name, count.value)).collect())
        };
        self.charged.iter().map(top).collect()
    }

    /// `functions` are parts of the names of those that get a ceiling of their own.
    pub fn budget(&self, functions: &[String]) -> Result<Budget> {
        let ceiling = |(name, count): (&String, &Count)| (name.clone(), count.with_headroom());
        let chosen = functions.iter().map(|part| {
            let counts = self.by_function()?;
            let name = find_function(part, counts.keys().map(String::as_str))?;
            Ok((name.to_owned(), counts[name].with_headroom()))
        });
        Ok(Budget {
            output: self.output.clone(),
            ceilings: self.totals.iter().map(ceiling).collect(),
            function_ceilings: chosen.collect::<Result<_>>()?,
            counts: self.counts(true),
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
                was: None,
                measured: measured.get(name).map(|count| count.value),
                caveat: self.varying.get(name).filter(|_| !is_function).cloned(),
                has_slack: measured.get(name).is_some_and(|count| {
                    // A count's variation is itself an estimate, which differs from check to check.
                    let times = if self.varying.contains_key(name) { 5 } else { 2 };
                    count.value + times * count.headroom() < ceiling
                }),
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
    pub fn grown(&self, budget: &Budget, standings: &[Standing]) -> (Vec<Growth>, Vec<Move>) {
        let own_metric = self.totals.keys().next().map_or("", String::as_str);
        let over = standings.iter().filter(|standing| standing.is_over());
        let over: Vec<&str> =
            over.map(|over| if over.is_function { own_metric } else { &over.name }).collect();
        // Budgets before format 3 charged the allocator's work to its callers.
        let counts_of = |metric: &str| match budget.given {
            Some(_) => self.with_allocator_apart(metric),
            None => self.charged.get(metric).cloned().unwrap_or_default(),
        };
        let (then, now) =
            (budget.counts.get(own_metric).into_iter().flatten(), counts_of(own_metric));
        let moves = find_moves(
            &then.map(|(name, count)| (&**name, *count as i64)).collect(),
            &now.iter().map(|(name, count)| (&**name, count.value as i64)).collect(),
        );
        let mut grown = Vec::new();
        for (metric, recorded) in
            budget.counts.iter().filter(|(metric, _)| over.contains(&metric.as_str()))
        {
            // A function that was not recorded was below all that were.
            let is_full = recorded.len() >= functions_kept(metric);
            let floor = recorded.values().min().copied().filter(|_| is_full).unwrap_or(0);
            let mut rows = Vec::new();
            for (function, count) in counts_of(metric) {
                let earlier_names =
                    moves.iter().filter(|moved| moved.to == function).map(|moved| &moved.from);
                let counts =
                    earlier_names.chain([&function]).filter_map(|name| recorded.get(name).copied());
                let before = counts.reduce(|sum, count| sum + count);
                if count.value > before.unwrap_or(floor) + count.variation {
                    rows.push(Growth {
                        metric: metric.clone(),
                        function,
                        before,
                        after: count.value,
                    });
                }
            }
            rows.sort_by_key(|row| std::cmp::Reverse(row.after - row.before.unwrap_or(floor)));
            grown.extend(rows);
        }
        (grown, if over.is_empty() { Vec::new() } else { moves })
    }

    /// Lowers each ceiling that has more than its headroom.
    pub fn tightened(&self, budget: &Budget) -> Result<Budget> {
        let mut moved = self.moved(budget, |ceiling, count| ceiling.min(count.with_headroom()))?;
        for (name, ceiling) in self.of_another_system(budget) {
            moved.ceilings.insert(name.clone(), *ceiling);
        }
        let is_lower = (&moved.ceilings, &moved.function_ceilings)
            != (&budget.ceilings, &budget.function_ceilings);
        // An output that varied when the budget was set has not been tried again.
        let kept = Budget { output: budget.output.clone(), ..moved };
        Ok(match budget.given {
            _ if !is_lower => budget.clone(),
            Some(_) => Budget {
                native: budget.native.clone(),
                native_output: budget.native_output.clone(),
                ..kept
            },
            // It stays in its format, which says how it is built.
            None => Budget {
                ceilings: kept.ceilings,
                function_ceilings: kept.function_ceilings,
                counts: self.counts(false),
                ..budget.clone()
            },
        })
    }

    /// Lists the native ceilings that this machine's counts say nothing of.
    fn of_another_system<'b>(&self, budget: &'b Budget) -> Vec<(&'b String, &'b u64)> {
        let Some((then, now)) = budget.native.as_ref().zip(self.build.native.as_ref()) else {
            return Vec::new();
        };
        let is_same_processor = (&then.triple, &then.features) == (&now.triple, &now.features);
        let is_foreign = |name: &str| match name.strip_prefix(NATIVE_PREFIX) {
            Some(own) if own == Metric::SYSTEM_INSTRUCTIONS.name => then != now,
            Some(_) => !is_same_processor,
            None => false,
        };
        budget.ceilings.iter().filter(|(name, _)| is_foreign(name)).collect()
    }

    /// Raises each ceiling that is exceeded. For another build, all are set anew.
    pub fn accepting(&self, budget: &Budget) -> Result<Budget> {
        let is_anew = !budget.is_comparable_with(&self.build);
        let mut moved = self.moved(budget, |ceiling, count| {
            if is_anew || count.value > ceiling { count.with_headroom() } else { ceiling }
        })?;
        // The native ceilings stay another machine's, unless they must move, and are then all this one's.
        let foreign = self.of_another_system(budget);
        let own = format!("{NATIVE_PREFIX}{}", Metric::INSTRUCTIONS.name);
        let stays = !is_anew && moved.ceilings.get(&own) == budget.ceilings.get(&own);
        for (name, ceiling) in &foreign {
            let anew = self.totals.get(*name).filter(|_| !stays);
            moved
                .ceilings
                .insert((*name).clone(), anew.map_or(**ceiling, |count| count.with_headroom()));
        }
        if stays && !foreign.is_empty() {
            moved.native.clone_from(&budget.native);
        }
        // Another back end may count more.
        if budget.backend != self.build.backend {
            moved.ceilings = self.budget(&[])?.ceilings;
        }
        Ok(moved)
    }

    /// Adds a ceiling for each count that has none, and leaves the others as they are.
    pub fn extending(&self, budget: &Budget) -> Result<Budget> {
        let mut extended = self.moved(budget, |ceiling, _| ceiling)?;
        for (name, count) in &self.totals {
            extended.ceilings.entry(name.clone()).or_insert(count.with_headroom());
        }
        Ok(extended)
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
    use twinprof_model::profile::{Facts, ProfileBuilder};

    use super::*;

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
