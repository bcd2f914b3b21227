//! Tells a change from noise. docs/results.md gives the rules and their reasons.

use schemars::JsonSchema;
use serde::Serialize;

use super::attribution::Series;
use super::statistics::{Estimate, count_p_value, holm, median};
use crate::profile::Profile;

/// Fewer runs than this say too little about their own spread.
pub const MIN_RUNS: usize = 3;
/// The least that the totals of two separate captures must differ by.
const TOTAL_FLOOR: f64 = 0.10;
/// The least that a row must move by, beyond what drift explains.
const ROW_FLOOR: f64 = 0.25;
/// How much slower the machine may have run, for captures that did not time it.
const ASSUMED_SLOWDOWN: f64 = 1.25;
/// Functions suffer unequally from a slow machine: up to the typical one's ratio to this power.
const UNEVENNESS: f64 = 1.5;
const ROWS_FOR_DRIFT: usize = 8;
const WELL_SAMPLED: i64 = 30;
/// A row with fewer samples on both sides together could not pass, so it is not tested.
const TESTABLE: f64 = 12.0;
const COUNT_RISK: f64 = 0.01;
const SPREAD_RISK: f64 = 0.05;
pub const SAME_WITHIN: f64 = 0.01;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Better,
    Worse,
    Same,
    Unclear,
}

impl Verdict {
    /// For values that have no noise.
    pub fn exact(before: i64, after: i64) -> Self {
        match after.cmp(&before) {
            std::cmp::Ordering::Less => Self::Better,
            std::cmp::Ordering::Equal => Self::Same,
            std::cmp::Ordering::Greater => Self::Worse,
        }
    }

    pub fn is_change(self) -> bool {
        matches!(self, Self::Better | Self::Worse)
    }
}

impl std::fmt::Display for Verdict {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// Something on both sides of a diff: before, then after.
pub type Both<'a> = [&'a Series; 2];

pub struct Judgement {
    pub total: Verdict,
    /// A verdict for each row, and the 95% margin of its change.
    pub rows: Vec<(Verdict, Option<f64>)>,
    /// How much slower the machine itself ran, where enough rows show it.
    pub drift: Option<f64>,
}

/// The time of the same fixed work after each run: before, then after. Either may be empty.
pub struct Paces(pub [Vec<f64>; 2]);

impl Paces {
    pub fn of(profiles: [&Profile; 2]) -> Self {
        Self(profiles.map(|profile| {
            let runs = profile.facts.iter().flat_map(|facts| &facts.runs);
            runs.filter_map(|run| Some(run.pace_ns? as f64)).collect()
        }))
    }

    /// The ratio of after's mean to before's.
    fn ratio(&self) -> f64 {
        let [before, after] =
            self.0.each_ref().map(|paces| paces.iter().sum::<f64>() / paces.len() as f64);
        if before > 0.0 && after > 0.0 { after / before } else { 1.0 }
    }

    /// How much slower than the best pace seen each side may have run throughout. A pace is only a
    /// glimpse, so two slow ones are enough.
    fn slowdowns(&self) -> Option<[f64; 2]> {
        let best = self.0.iter().flatten().copied().reduce(f64::min).filter(|best| *best > 0.0)?;
        let [before, after] = self.0.clone().map(|mut paces| {
            paces.sort_by(|a, b| b.total_cmp(a));
            Some(paces.get(1).or(paces.first())? / best)
        });
        Some([before?, after?])
    }

    /// The nearest ratio of after to before that the machine could explain.
    fn clamp(&self, ratio: f64) -> f64 {
        let [before, after] = self.slowdowns().unwrap_or([ASSUMED_SLOWDOWN; 2]);
        ratio.max(1.0 / before).min(after)
    }

    /// Neighbours that slow the core also evict its caches, which the pace does not feel.
    fn disturbance(&self) -> f64 {
        self.slowdowns().map_or(1.0, |[before, after]| before.max(after).cbrt())
    }
}

/// Judges sampled values. Those that do not depend on the machine's speed come without `paces`.
pub fn judge(totals: Both, rows: &[Both], paces: Option<&Paces>) -> Judgement {
    // From the rows that have samples, since `[kernel]` and `[lost]` have weight without any.
    let rates = [0, 1].map(|side| {
        let sampled = rows.iter().map(|row| row[side]).filter(|series| series.samples > 0);
        totals[side].samples as f64 / sampled.map(|series| series.value as f64).sum::<f64>()
    });
    let drifts = paces.is_some();
    let drift = paces.and_then(|paces| Some(paces.clamp(drift(rows)?)));
    let explained = paces.map_or(1.0, |paces| drift.unwrap_or(paces.clamp(ratio(totals))));
    let (by_pace, disturbance) = paces.map_or((1.0, 1.0), |p| (p.ratio(), p.disturbance()));
    let by_drift = drift.map_or(1.0, |drift| drift.powf(UNEVENNESS));
    let innocent = [explained, by_pace, by_drift, disturbance, 1.0 / disturbance];
    let innocent = [f64::min, f64::max].map(|extreme| innocent.into_iter().fold(1.0, extreme));

    let evidence = Evidence { totals, rates, explained, innocent, drifts };
    let rows = evidence.judge_rows(rows);
    let total = match drifts {
        true => evidence.judge_total(),
        false => Verdict::exact(totals[0].value, totals[1].value),
    };
    Judgement { total, rows, drift }
}

/// Most functions are untouched by an edit, so their median ratio is the machine's doing.
fn drift(rows: &[Both]) -> Option<f64> {
    let well_sampled =
        rows.iter().filter(|row| row.iter().all(|side| side.samples >= WELL_SAMPLED));
    let ratios: Vec<f64> = well_sampled.map(|row| ratio(*row)).collect();
    median(&ratios).filter(|_| ratios.len() >= ROWS_FOR_DRIFT)
}

fn ratio([before, after]: Both) -> f64 {
    if before.value == after.value { 1.0 } else { after.value as f64 / before.value as f64 }
}

/// Whether `ratio` is further from 1 than `floor`, upward or downward.
fn beyond(ratio: f64, floor: f64) -> bool {
    ratio.ln().abs() > floor.ln_1p()
}

/// What each run alone would have given. A function that slows with the machine is steadiest as a
/// share of its run, and one that does not is steadiest as measured; this takes the steadier.
pub fn steadied_runs(row: &Series, total: &Series) -> Option<Estimate> {
    let runs = row
        .by_run
        .iter()
        .zip(&total.by_run)
        .map(|(&part, &whole)| (part as f64, whole.max(1) as f64));
    let as_share =
        Vec::from_iter(runs.clone().map(|(part, whole)| part / whole * total.value as f64));
    let as_measured = Vec::from_iter(runs.map(|(part, _)| part * row.by_run.len() as f64));
    let both = Estimate::of(&as_share).zip(Estimate::of(&as_measured));
    both.map(|(a, b)| a.or_if_steadier(b)).filter(|_| row.by_run.len() >= MIN_RUNS)
}

struct Evidence<'a> {
    totals: Both<'a>,
    /// Samples for each unit of value, on each side. Not finite for a side without samples.
    rates: [f64; 2],
    /// The ratio of after to before that the machine alone could explain.
    explained: f64,
    /// The least and the greatest ratio that it could explain at a stretch.
    innocent: [f64; 2],
    drifts: bool,
}

impl Evidence<'_> {
    fn judge_total(&self) -> Verdict {
        let [before, after] = self.totals;
        if before.value == after.value && before.by_run == after.by_run {
            return Verdict::Same;
        }
        let runs = self.totals.map(|total| {
            Vec::from_iter(
                total.by_run.iter().map(|&part| (part * total.by_run.len() as i64) as f64),
            )
        });
        let spread = |runs: &Vec<f64>| {
            let (least, most) =
                runs.iter().fold((f64::MAX, 0.0_f64), |(l, m), &r| (l.min(r), m.max(r)));
            (most / least - 1.0).max(0.0)
        };
        let floor = runs.iter().map(spread).fold(TOTAL_FLOOR, f64::max);
        let estimates = runs.each_ref().map(|r| Estimate::of(r).filter(|_| r.len() >= MIN_RUNS));
        let p_value = match estimates {
            [Some(before), Some(after)] => {
                let change = after.minus(before);
                if change.mean.abs() + change.margin(0.99) < SAME_WITHIN * before.mean {
                    return Verdict::Same;
                }
                change.p_value()
            }
            _ => self.count_p_value(self.totals, 1.0),
        };
        let ratio = ratio(self.totals);
        let beyond_the_machine =
            beyond(ratio / self.nearest_innocent_ratio(self.totals), TOTAL_FLOOR);
        match p_value < COUNT_RISK && beyond(ratio, floor) && beyond_the_machine {
            true => Verdict::exact(before.value, after.value),
            false => Verdict::Unclear,
        }
    }

    fn judge_rows(&self, rows: &[Both]) -> Vec<(Verdict, Option<f64>)> {
        let is_testable = |row: &usize| self.counts(rows[*row]).iter().sum::<f64>() >= TESTABLE;
        let tested: Vec<usize> = (0..rows.len()).filter(is_testable).collect();
        let p_values = |test: fn(&Self, Both, f64) -> f64| {
            let against_nearest = |row: Both| test(self, row, self.nearest_innocent_ratio(row));
            Vec::from_iter(tested.iter().map(|&row| against_nearest(rows[row])))
        };
        let beyond_counting = holm(&p_values(Self::count_p_value), COUNT_RISK);
        let beyond_spread = holm(&p_values(Self::spread_p_value), SPREAD_RISK);

        let identical =
            |[before, after]: Both| before.value == after.value && before.by_run == after.by_run;
        let untested = |row: &Both| match identical(*row) && identical(self.totals) {
            true => (Verdict::Same, None),
            false => (Verdict::Unclear, None),
        };
        let mut verdicts: Vec<_> = rows.iter().map(untested).collect();
        let floor = if self.drifts { ROW_FLOOR } else { 0.0 };
        for (test, &index) in tested.iter().enumerate() {
            let row = rows[index];
            let is_large = beyond(ratio(row) / self.nearest_innocent_ratio(row), floor);
            if beyond_counting[test] && beyond_spread[test] && is_large {
                verdicts[index].0 = Verdict::exact(row[0].value, row[1].value);
            }
            verdicts[index].1 = Some(self.margin(row));
        }
        verdicts
    }

    /// A row has changed only if it has both as measured and with the drift divided out, so it is
    /// tested against whichever ratio that the machine could explain is nearest to its own.
    fn nearest_innocent_ratio(&self, row: Both) -> f64 {
        ratio(row).max(self.innocent[0]).min(self.innocent[1])
    }

    /// Samples differ in weight, so these are the counts that the values stand for.
    fn counts(&self, row: Both) -> [f64; 2] {
        [0, 1].map(|side| row[side].value as f64 * self.rates[side])
    }

    fn count_p_value(&self, row: Both, innocent_ratio: f64) -> f64 {
        let [before, after] = self.counts(row);
        count_p_value(before, after, innocent_ratio * self.rates[1] / self.rates[0])
    }

    fn spread_p_value(&self, row: Both, innocent_ratio: f64) -> f64 {
        self.change(row, innocent_ratio).map_or(0.0, Estimate::p_value)
    }

    fn change(&self, row: Both, innocent_ratio: f64) -> Option<Estimate> {
        let [before, after] = [0, 1].map(|side| steadied_runs(row[side], self.totals[side]));
        Some(after?.minus(before?.scaled(innocent_ratio)))
    }

    fn margin(&self, row: Both) -> f64 {
        let counting_variance: f64 =
            (0..2).map(|side| row[side].value.abs() as f64 / self.rates[side]).sum();
        let between_runs = self.change(row, 1.0).map_or(0.0, |change| change.margin(0.95));
        let by_drift = row[0].value.min(row[1].value) as f64 * (self.explained - 1.0).abs();
        between_runs.max(1.96 * counting_variance.sqrt()) + by_drift
    }
}
