//! Tells a change from noise.
//!
//! These rules compare two separate captures, between which the machine's speed may have changed.
//! The `noise` module estimates how much the machine could explain. The bounds were fitted to
//! captures from one noisy host.
//!
//! - A function has changed if it moved 25% further than the machine could explain, beyond counting
//!   noise (a binomial test at 1%), and beyond the spread between runs (Welch's test at 5%). Holm's
//!   method corrects both tests for the number of functions.
//! - The total has changed if it moved 10% further than the machine could explain, by more than the
//!   range of either side's runs, and beyond Welch's test at 1%. It is the same if its 99% interval
//!   lies inside ±1%.
//! - With fewer than three runs, the test of counting noise takes the place of Welch's.
//!
//! Unplaced cost may be any function's, so a function keeps its verdict only if it passes the same
//! tests with all of that cost added to its lesser side. twinprof measures its totals apart from
//! the samples, so they keep their verdicts. Another tool's total only estimates its lost samples,
//! and must change by more than those.

use schemars::JsonSchema;
use serde::Serialize;
use twinprof_model::profile::names::UNSEEN;

use super::attribution::{Attribution, Row, Series};
use super::noise::{Calibration, MachineNoise};
use super::statistics::{Estimate, count_p_value, holm, median, variance};

/// Fewer runs than this say too little about their own spread.
pub const MIN_RUNS: usize = 3;
/// The least that the totals of two separate captures must differ by.
const TOTAL_FLOOR: f64 = 0.10;
/// The least that a row must move by, beyond what drift explains.
const ROW_FLOOR: f64 = 0.25;
/// A steady value's standard deviation over the runs is at most this part of it.
const STEADY: f64 = 0.07;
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
    /// Compares two values that have no noise.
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
type Both<'a> = [&'a Series; 2];

/// One function, or what is outside the library, on both sides.
#[derive(Clone, Copy)]
pub struct RowPair<'a> {
    pub charged: Both<'a>,
    /// The part of `charged` that is not unplaced.
    certain: Both<'a>,
}

impl<'a> RowPair<'a> {
    pub fn of_function(rows: [Option<&'a Row>; 2], sides: [&'a Attribution; 2]) -> Self {
        let charged = [0, 1].map(|side| rows[side].map_or(&sides[side].zero, |row| &row.charged));
        // Where every function is listed, `[lost]` and its like are rows too.
        let is_unseen = rows.iter().flatten().any(|row| UNSEEN.contains(&&*row.name));
        let certain = [0, 1].map(|side| {
            let is_unplaced = is_unseen && charged[side].value <= sides[side].unplaced.value;
            if is_unplaced { &sides[side].zero } else { charged[side] }
        });
        Self { charged, certain }
    }

    pub fn outside(sides: [&'a Attribution; 2]) -> Self {
        Self { charged: sides.map(|s| &s.outside), certain: sides.map(|s| &s.surely_outside) }
    }

    /// The two values at their closest: the lesser with all of its side's unplaced cost, and the
    /// greater with none.
    fn closest(&self, sides: [&Attribution; 2]) -> [Series; 2] {
        let lesser = usize::from(self.charged[1].value < self.charged[0].value);
        let (mut closest, unplaced) = (self.certain.map(Series::clone), &sides[lesser].unplaced);
        closest[lesser].value += unplaced.value;
        for (run, more) in closest[lesser].by_run.iter_mut().zip(&unplaced.by_run) {
            *run += more;
        }
        closest
    }
}

pub struct Judgement {
    pub total: RowVerdict,
    pub rows: Vec<RowVerdict>,
    /// How much slower the machine itself ran, where enough rows show it.
    pub drift: Option<f64>,
}

#[derive(Clone, Copy)]
pub struct RowVerdict {
    pub verdict: Verdict,
    /// The change's margin: at 95% for samples, and the most that a varying count may move.
    pub margin: Option<f64>,
    /// Whether the row has no verdict only because unplaced cost could explain the change.
    pub is_withheld: bool,
}

impl RowVerdict {
    fn new(verdict: Verdict) -> Self {
        Self { verdict, margin: None, is_withheld: false }
    }

    fn withhold(&mut self) {
        (self.verdict, self.is_withheld) = (Verdict::Unclear, true);
    }
}

/// Judges values that no test applies to: equal ones are the same, and all others unclear.
pub fn untested(sides: [&Attribution; 2], rows: &[RowPair]) -> Judgement {
    let plain = |[before, after]: Both| {
        RowVerdict::new(if before.value == after.value { Verdict::Same } else { Verdict::Unclear })
    };
    let rows = rows.iter().map(|row| plain(row.charged)).collect();
    Judgement { total: plain(sides.map(|side| &side.total)), rows, drift: None }
}

/// Judges counts, which are exact unless they vary with hash seeds or addresses.
pub fn judge_counts(sides: [&Attribution; 2], rows: &[RowPair]) -> Judgement {
    let of_counts = |[before, after]: Both| {
        // A side whose few runs happened to agree may vary as much as the other.
        let margin = 2 * before.count_margin.max(after.count_margin);
        let is_within = (1..=margin as u64).contains(&after.value.abs_diff(before.value));
        let verdict =
            if is_within { Verdict::Unclear } else { Verdict::exact(before.value, after.value) };
        RowVerdict { margin: (margin > 0).then_some(margin as f64), ..RowVerdict::new(verdict) }
    };
    // Counts repeat, so only a change in the unplaced amount can have come from a function.
    let newly_unplaced = sides[1].unplaced.value - sides[0].unplaced.value;
    let of_row = |row: &RowPair| {
        let (mut judged, [before, after]) = (of_counts(row.charged), row.certain);
        let without_unplaced = Verdict::exact(before.value, after.value);
        let with_unplaced = Verdict::exact(before.value, after.value + newly_unplaced);
        if judged.verdict.is_change() && [without_unplaced, with_unplaced] != [judged.verdict; 2] {
            judged.withhold();
        }
        judged
    };
    let total = of_counts(sides.map(|side| &side.total));
    Judgement { total, rows: rows.iter().map(of_row).collect(), drift: None }
}

/// Judges sampled values. Those that do not depend on the machine's speed have no `calibration`.
pub fn judge(
    sides: [&Attribution; 2],
    rows: &[RowPair],
    calibration: Option<&Calibration>,
) -> Judgement {
    let totals = sides.map(|side| &side.total);
    let charged = Vec::from_iter(rows.iter().map(|row| row.charged));
    let drift = calibration.and_then(|calibration| Some(calibration.clamp(drift(&charged)?)));
    let evidence = Evidence {
        totals,
        rates: sides.map(|side| side.sampling_rate),
        noise: calibration.map_or(MachineNoise::NONE, |c| c.noise(drift, ratio(totals))),
        row_floor: if calibration.is_some() { ROW_FLOOR } else { 0.0 },
    };

    let mut verdicts = evidence.judge_rows(&charged);
    if sides.iter().any(|side| side.unplaced.value != 0) {
        // A change stands only if it passes the same tests with the unplaced cost set against it.
        let closest = Vec::from_iter(
            rows.iter()
                .zip(&verdicts)
                .map(|(row, judged)| judged.verdict.is_change().then(|| row.closest(sides))),
        );
        let retested = closest.iter().zip(&charged).map(|(closest, charged)| {
            closest.as_ref().map_or(*charged, |closest| closest.each_ref())
        });
        let again = evidence.judge_rows(&Vec::from_iter(retested));
        for (judged, again) in verdicts.iter_mut().zip(again) {
            if judged.verdict.is_change() && judged.verdict != again.verdict {
                judged.withhold();
            }
        }
    }

    let mut total = RowVerdict::new(if calibration.is_some() {
        evidence.judge_total()
    } else {
        Verdict::exact(totals[0].value, totals[1].value)
    });
    let errors = sides.map(|side| side.total_error);
    let (error, difference) = ((errors[0] + errors[1]) as f64, totals[1].value - totals[0].value);
    let could_be_error = match total.verdict {
        Verdict::Same => errors[0] != errors[1] && error > SAME_WITHIN * totals[0].value as f64,
        Verdict::Unclear => false,
        Verdict::Better | Verdict::Worse => {
            let lesser = totals[0].value.min(totals[1].value) as f64;
            error > 0.0 && difference.abs() as f64 - error < TOTAL_FLOOR * (lesser + error)
        }
    };
    if could_be_error {
        total.withhold();
    }
    Judgement { total, rows: verdicts, drift }
}

/// Returns the median function's ratio. An edit leaves most functions untouched, so that ratio is
/// the machine's doing.
fn drift(rows: &[Both]) -> Option<f64> {
    let well_sampled =
        rows.iter().filter(|row| row.iter().all(|side| side.samples >= WELL_SAMPLED));
    let ratios: Vec<f64> = well_sampled.map(|row| ratio(*row)).collect();
    median(&ratios).filter(|_| ratios.len() >= ROWS_FOR_DRIFT)
}

fn ratio([before, after]: Both) -> f64 {
    if before.value == after.value { 1.0 } else { after.value as f64 / before.value as f64 }
}

/// Whether a value is alike in all runs. Code that waits for a shared cache is not.
fn is_steady(series: &Series) -> bool {
    let runs = Vec::from_iter(series.by_run.iter().map(|&value| value as f64));
    let mean = runs.iter().sum::<f64>() / runs.len() as f64;
    let one_sample = series.value as f64 / series.samples.max(1) as f64;
    variance(&runs).is_some_and(|variance| variance.sqrt() <= one_sample.max(STEADY * mean))
}

/// Whether `ratio` is further from 1 than `floor`, upward or downward.
fn beyond(ratio: f64, floor: f64) -> bool {
    ratio.ln().abs() > floor.ln_1p()
}

/// A row's mean and standard error over the runs. A function that slows with the machine varies
/// least as a share of its run, and one that does not as measured; this takes whichever varies
/// less.
pub fn estimate_from_runs(row: &Series, total: &Series) -> Option<Estimate> {
    let runs = row
        .by_run
        .iter()
        .zip(&total.by_run)
        .map(|(&part, &whole)| (part as f64, whole.max(1) as f64));
    let as_share =
        Vec::from_iter(runs.clone().map(|(part, whole)| part / whole * total.value as f64));
    let as_measured = Vec::from_iter(runs.map(|(part, _)| part * row.by_run.len() as f64));
    let both = Estimate::of(&as_share).zip(Estimate::of(&as_measured));
    both.map(|(a, b)| a.or_if_less_variable(b)).filter(|_| row.by_run.len() >= MIN_RUNS)
}

struct Evidence<'a> {
    totals: Both<'a>,
    /// Samples for each unit of value, on each side. Not finite for a side without samples.
    rates: [f64; 2],
    noise: MachineNoise,
    /// The least that a row must move by, beyond `noise`.
    row_floor: f64,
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
        let beyond_the_machine = self.is_beyond_the_machine(self.totals, TOTAL_FLOOR);
        if p_value < COUNT_RISK && beyond(ratio, floor) && beyond_the_machine {
            Verdict::exact(before.value, after.value)
        } else {
            Verdict::Unclear
        }
    }

    fn judge_rows(&self, rows: &[Both]) -> Vec<RowVerdict> {
        let is_testable = |row: &usize| self.counts(rows[*row]).iter().sum::<f64>() >= TESTABLE;
        let tested: Vec<usize> = (0..rows.len()).filter(is_testable).collect();
        let p_values = |test: fn(&Self, Both, f64) -> f64| {
            let against_nearest = |row: Both| test(self, row, self.null_ratio(row));
            Vec::from_iter(tested.iter().map(|&row| against_nearest(rows[row])))
        };
        let beyond_counting = holm(&p_values(Self::count_p_value), COUNT_RISK);
        let beyond_spread = holm(&p_values(Self::spread_p_value), SPREAD_RISK);

        let identical =
            |[before, after]: Both| before.value == after.value && before.by_run == after.by_run;
        let untested = |row: &Both| {
            let is_same = identical(*row) && identical(self.totals);
            RowVerdict::new(if is_same { Verdict::Same } else { Verdict::Unclear })
        };
        let mut verdicts: Vec<_> = rows.iter().map(untested).collect();
        for (test, &index) in tested.iter().enumerate() {
            let row = rows[index];
            let is_large = self.is_beyond_the_machine(row, self.row_floor);
            if beyond_counting[test] && beyond_spread[test] && is_large {
                verdicts[index].verdict = Verdict::exact(row[0].value, row[1].value);
            }
            verdicts[index].margin = Some(self.margin(row));
        }
        verdicts
    }

    /// Whether a row moved by more than the machine explains. A cache can be lost for a whole
    /// capture, so even a steady value must move further than that would cause.
    fn is_beyond_the_machine(&self, row: Both, floor: f64) -> bool {
        let (ratio, by_cache) = (ratio(row), self.noise.by_cache);
        let null_for_cache = ratio.max(by_cache.min(1.0)).min(by_cache.max(1.0));
        beyond(ratio / self.null_ratio(row), floor) && beyond(ratio / null_for_cache, floor)
    }

    /// The null hypothesis of a row's tests: of the ratios that machine noise could cause, the one
    /// nearest to the row's own.
    fn null_ratio(&self, row: Both) -> f64 {
        let MachineNoise { range, range_with_cache, .. } = self.noise;
        let [least, most] = if row.into_iter().all(is_steady) { range } else { range_with_cache };
        ratio(row).max(least).min(most)
    }

    /// Returns the sample counts that a row's values stand for, since samples differ in weight.
    fn counts(&self, row: Both) -> [f64; 2] {
        [0, 1].map(|side| row[side].value as f64 * self.rates[side])
    }

    fn count_p_value(&self, row: Both, null_ratio: f64) -> f64 {
        let [before, after] = self.counts(row);
        count_p_value(before, after, null_ratio * self.rates[1] / self.rates[0])
    }

    fn spread_p_value(&self, row: Both, null_ratio: f64) -> f64 {
        self.change(row, null_ratio).map_or(0.0, Estimate::p_value)
    }

    fn change(&self, row: Both, null_ratio: f64) -> Option<Estimate> {
        let [before, after] = [0, 1].map(|side| estimate_from_runs(row[side], self.totals[side]));
        Some(after?.minus(before?.scaled(null_ratio)))
    }

    fn margin(&self, row: Both) -> f64 {
        let counting_variance: f64 =
            (0..2).map(|side| row[side].value.abs() as f64 / self.rates[side]).sum();
        let between_runs = self.change(row, 1.0).map_or(0.0, |change| change.margin(0.95));
        let by_drift = row[0].value.min(row[1].value) as f64 * (self.noise.likely - 1.0).abs();
        between_runs.max(1.96 * counting_variance.sqrt()) + by_drift
    }
}
