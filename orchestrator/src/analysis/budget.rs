//! Ceilings on exact counts, and how a measurement stands against them.

use std::path::PathBuf;

use anyhow::{Context, Result};
use indexmap::IndexMap;

use super::attribution::{Attribution, Row};
use super::viewed::Viewed;
use super::{View, caveats, find_function};
use crate::profile::{
    BackendName, Budget, CEILINGS, Caveat, Counts, Metric, MetricKind, OutputDigest, Profile, SIZE,
};

const HEADROOM_PERCENT: u64 = 1;

/// One counted run.
pub struct Measurement {
    pub rustc: String,
    pub flags: String,
    pub output: Option<OutputDigest>,
    totals: Counts,
    /// `None` if stacks were pruned, which makes these too low by an amount that varies.
    cumulative_instructions: Option<Counts>,
    /// By metric, largest first.
    charged: IndexMap<String, Counts>,
}

/// One ceiling against what was measured.
pub struct Standing {
    pub name: String,
    pub is_function: bool,
    pub ceiling: u64,
    /// `None` for what this build does not have.
    pub measured: Option<u64>,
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

impl Standing {
    pub fn is_over(&self) -> bool {
        self.measured > Some(self.ceiling)
    }

    /// How far under the ceiling it is, as a fraction; negative if over.
    pub fn room(&self) -> Option<f64> {
        Some(1.0 - self.measured? as f64 / self.ceiling as f64).filter(|room| room.is_finite())
    }
}

fn with_headroom(count: u64) -> u64 {
    count + count * HEADROOM_PERCENT / 100
}

/// How many functions' counts a budget keeps, to name those that grow.
fn functions_kept(metric: &str) -> usize {
    if metric == Metric::INSTRUCTIONS.name { 40 } else { 10 }
}

fn largest_first(rows: &[Row], value: fn(&Row) -> i64) -> Counts {
    let counted = rows.iter().filter(|row| value(row) > 0);
    let mut counts: Counts = counted.map(|row| (row.name.clone(), value(row) as u64)).collect();
    counts.sort_by(|a_name, a, b_name, b| b.cmp(a).then(a_name.cmp(b_name)));
    counts
}

impl Measurement {
    pub fn of(profile: &Profile, rustc: String, flags: String, size: u64) -> Self {
        let viewed = Viewed::new(profile, &View::default());
        let caveats = caveats::of_metric(profile, &Metric::INSTRUCTIONS);
        let is_pruned = caveats.iter().any(|caveat| matches!(caveat, Caveat::PrunedStacks { .. }));
        let (mut charged, mut cumulative_instructions) = (IndexMap::new(), None);
        let mut totals = Counts::new();
        let metrics = CEILINGS.iter().filter_map(|name| profile.metric(name));
        for metric in metrics.filter(|metric| profile.kind(metric) == MetricKind::Exact) {
            let Attribution { rows, total, .. } = viewed.attribute(metric);
            totals.insert(metric.name.to_string(), total.value as u64);
            charged.insert(metric.name.to_string(), largest_first(&rows, |row| row.charged.value));
            if *metric == Metric::INSTRUCTIONS && !is_pruned {
                cumulative_instructions = Some(largest_first(&rows, |row| row.cumulative));
            }
        }
        totals.insert(SIZE.to_owned(), size);
        Self {
            rustc,
            flags,
            output: profile.facts.as_ref().and_then(|facts| facts.counting.output.clone()),
            totals,
            cumulative_instructions,
            charged,
        }
    }

    fn by_function(&self) -> Result<&Counts> {
        self.cumulative_instructions.as_ref().context(
            "this workload has too many different stacks for a function's cumulative count to be \
             exact, so functions can have no ceilings; give it a smaller or less varied input",
        )
    }

    /// `functions` are parts of the names of those that get a ceiling of their own.
    pub fn budget(&self, functions: &[String]) -> Result<Budget> {
        let ceiling = |(name, count): (&String, &u64)| (name.clone(), with_headroom(*count));
        let chosen = functions.iter().map(|part| {
            let counts = self.by_function()?;
            let name = find_function(part, counts.keys().map(String::as_str))?;
            Ok((name.to_owned(), with_headroom(counts[name])))
        });
        let top = |(metric, counts): (&String, &Counts)| {
            let counts = counts.iter().take(functions_kept(metric));
            (metric.clone(), counts.map(|(name, count)| (name.clone(), *count)).collect())
        };
        Ok(Budget {
            rustc: self.rustc.clone(),
            flags: self.flags.clone(),
            output: self.output.clone(),
            ceilings: self.totals.iter().map(ceiling).collect(),
            function_ceilings: chosen.collect::<Result<_>>()?,
            counts: self.charged.iter().map(top).collect(),
        })
    }
}

impl Budget {
    pub fn is_for(&self, rustc: &str, flags: &str) -> bool {
        self.rustc == rustc && self.flags == flags
    }

    pub fn standings(&self, now: &Measurement) -> Result<Vec<Standing>> {
        let of = |ceilings: &Counts, measured: &Counts, is_function| {
            let standing = |(name, &ceiling): (&String, &u64)| Standing {
                name: name.clone(),
                is_function,
                ceiling,
                measured: measured.get(name).copied(),
            };
            Vec::from_iter(ceilings.iter().map(standing))
        };
        let mut all = of(&self.ceilings, &now.totals, false);
        if !self.function_ceilings.is_empty() {
            all.extend(of(&self.function_ceilings, now.by_function()?, true));
        }
        Ok(all)
    }

    /// In each metric that is over a ceiling, the functions that are charged more than when the
    /// ceilings last moved, most first.
    pub fn grown(&self, now: &Measurement, standings: &[Standing]) -> Vec<Growth> {
        let over = standings.iter().filter(|standing| standing.is_over());
        let over = Vec::from_iter(
            over.map(|each| if each.is_function { CEILINGS[0] } else { &each.name }),
        );
        let mut grown = Vec::new();
        for (metric, recorded) in
            self.counts.iter().filter(|(metric, _)| over.contains(&metric.as_str()))
        {
            // One that was not recorded was below all that were.
            let is_full = recorded.len() >= functions_kept(metric);
            let floor = recorded.values().min().copied().filter(|_| is_full).unwrap_or(0);
            let mut rows: Vec<Growth> = (now.charged.get(metric).into_iter().flatten())
                .map(|(function, &after)| Growth {
                    metric: metric.clone(),
                    function: function.clone(),
                    before: recorded.get(function).copied(),
                    after,
                })
                .filter(|row| row.after > row.before.unwrap_or(floor))
                .collect();
            rows.sort_by_key(|row| std::cmp::Reverse(row.after - row.before.unwrap_or(floor)));
            grown.extend(rows);
        }
        grown
    }

    /// Lowers each ceiling that has more than its headroom.
    pub fn tightened(&self, now: &Measurement) -> Result<Self> {
        let moved = self.moved(now, |ceiling, count| ceiling.min(with_headroom(count)))?;
        let is_lower = (&moved.ceilings, &moved.function_ceilings)
            != (&self.ceilings, &self.function_ceilings);
        Ok(if is_lower { moved } else { self.clone() })
    }

    /// Raises each ceiling that is exceeded. For another build, all are set anew.
    pub fn accepting(&self, now: &Measurement) -> Result<Self> {
        let is_anew = !self.is_for(&now.rustc, &now.flags);
        self.moved(
            now,
            |ceiling, count| {
                if is_anew || count > ceiling { with_headroom(count) } else { ceiling }
            },
        )
    }

    fn moved(&self, now: &Measurement, new_ceiling: impl Fn(u64, u64) -> u64) -> Result<Self> {
        let moved = |ceilings: &Counts, measured: &Counts| {
            let each = |(name, &ceiling): (&String, &u64)| {
                (
                    name.clone(),
                    measured.get(name).map_or(ceiling, |count| new_ceiling(ceiling, *count)),
                )
            };
            ceilings.iter().map(each).collect()
        };
        Ok(Self {
            ceilings: moved(&self.ceilings, &now.totals),
            function_ceilings: moved(
                &self.function_ceilings,
                now.by_function().unwrap_or(&Counts::new()),
            ),
            ..now.budget(&[])?
        })
    }
}
