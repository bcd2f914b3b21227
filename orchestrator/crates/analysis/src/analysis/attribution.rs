//! Charges each sample to its innermost frame in the namespace.

use std::collections::HashMap;

use rustc_hash::FxHashMap;
use twinprof_model::profile::{Frame, Metric, StackId, names};

use super::scoped::{Below, Part, ScopedProfile};
use super::unplaced::Unplaced;

/// A spread is the range of only four runs, so a count's margin is this many times as wide.
const SPREADS_IN_MARGIN: i64 = 3;

/// A metric's value, with the evidence for it.
#[derive(Clone, Default)]
pub struct Series {
    pub value: i64,
    pub samples: i64,
    /// The part of `value` that each run gave.
    pub by_run: Vec<i64>,
    /// For a count: how far it may move with hash seeds and addresses alone. 0 if it is exact.
    pub count_margin: i64,
}

impl Series {
    fn add(&mut self, other: &Self) {
        self.value += other.value;
        self.samples += other.samples;
        self.count_margin += other.count_margin;
        self.by_run.iter_mut().zip(&other.by_run).for_each(|(sum, part)| *sum += part);
    }
}

#[derive(Default)]
pub struct Row {
    pub name: String,
    pub own: i64,
    pub charged: Series,
    pub cumulative: i64,
    /// How far `cumulative` may move by chance. See [`Series::count_margin`].
    pub cumulative_margin: i64,
    /// The charge that is not its own, by bucket and by the function that it called.
    pub rest: FxHashMap<(usize, usize), i64>,
    /// The charge that is not its own, by bucket and by the function that the time is really in.
    pub helpers: FxHashMap<(usize, usize), i64>,
    /// The charge at each of its lines.
    pub lines: FxHashMap<Frame, i64>,
}

pub struct Attribution {
    /// A row for each shown name in the profile. Those outside the view have no values.
    pub rows: Vec<Row>,
    pub bucket_names: Vec<String>,
    pub total: Series,
    pub outside: Series,
    /// The value of a function that has no samples.
    pub zero: Series,
    /// The cost that may belong to any function.
    pub unplaced: Series,
    /// The part of `outside` that is not unplaced.
    pub surely_outside: Series,
    /// How far `total` may be off: another tool's total has only an estimate of its lost samples.
    pub total_error: i64,
    /// Samples for each unit of value. Not finite without samples.
    pub sampling_rate: f64,
}

impl Attribution {
    /// Indexes the rows that have any value by their names.
    pub fn rows_by_name(&self) -> HashMap<&str, &Row> {
        let used = self.rows.iter().filter(|row| row.cumulative != 0 || row.charged.value != 0);
        used.map(|row| (&*row.name, row)).collect()
    }
}

impl ScopedProfile<'_> {
    pub fn attribute(&self, metric: &Metric) -> Attribution {
        let runs = self.profile.runs();
        let zero = Series { by_run: vec![0; runs.len()], ..Series::default() };
        let row =
            |name: &String| Row { name: name.clone(), charged: zero.clone(), ..Row::default() };
        let mut rows: Vec<Row> = self.names.iter().map(row).collect();
        let [mut total, mut outside, mut unplaced, mut surely_outside] =
            [(); 4].map(|()| zero.clone());
        let (mut lost, mut without_samples) = (0, 0);
        // Each row keeps the last sample that it was in, so that recursion counts only once.
        let mut cumulative = vec![(usize::MAX, 0); rows.len()];
        let listed = self.listed_rows();
        // A sample that is a listed function's own is first added to its location. That takes far
        // less memory than a row and its lines do, and so stays in the cache.
        let mut at_leaf: Vec<Option<(StackId, Series)>> =
            vec![None; self.profile.locations().len()];

        let values = self.profile.values(metric).unwrap_or_default();
        let (counts, spreads) = (self.profile.counts(metric), self.profile.spreads(metric));
        for (index, (sample, &value)) in self.profile.samples().iter().zip(values).enumerate() {
            let margin = spreads.map_or(0, |spreads| spreads[index] * SPREADS_IN_MARGIN);
            if value == 0 && margin == 0 {
                continue;
            }
            let run =
                self.profile.labels(sample.labels).run.and_then(|r| runs.binary_search(&r).ok());
            let samples = counts.map_or(0, |counts| counts[index]);
            let add = |series: &mut Series| {
                series.value += value;
                series.samples += samples;
                series.count_margin += margin;
                if let Some(run) = run {
                    series.by_run[run] += value;
                }
            };
            add(&mut total);
            let why_unplaced = self.unplaced(sample.stack);
            if why_unplaced.is_some() {
                add(&mut unplaced);
            }
            if why_unplaced == Some(Unplaced::Unseen(names::LOST)) {
                lost += value;
            }
            if samples == 0 {
                without_samples += value;
            }

            listed.for_each(sample.stack, |row| {
                let (last_sample, sum) = &mut cumulative[row];
                if std::mem::replace(last_sample, index) != index {
                    *sum += value;
                    if margin != 0 {
                        rows[row].cumulative_margin += margin;
                    }
                }
            });
            if let Some(leaf) = listed.listed_leaf(sample.stack) {
                add(&mut at_leaf[leaf].get_or_insert_with(|| (sample.stack, zero.clone())).1);
                continue;
            }
            let mut below = Below::default();
            let mut frames = self.frames(sample.stack);
            let innermost = frames.find(|(_, role)| {
                if role.part != Part::Listed {
                    below.pass(*role);
                }
                role.part == Part::Listed
            });
            if let Some((frame, role)) = innermost {
                let row = &mut rows[role.row];
                add(&mut row.charged);
                *row.lines.entry(frame).or_default() += value;
                match below.callee {
                    None => row.own += value,
                    Some(callee) => {
                        let helper = self.helper(sample.stack, frame).unwrap_or(callee);
                        *row.rest.entry((below.bucket(), callee)).or_default() += value;
                        *row.helpers.entry((below.bucket(), helper)).or_default() += value;
                    }
                }
            } else {
                add(&mut outside);
                if why_unplaced.is_none() {
                    add(&mut surely_outside);
                }
            }
        }
        for (stack, series) in at_leaf.into_iter().flatten() {
            let Some((frame, role)) = self.frames(stack).next() else { continue };
            let row = &mut rows[role.row];
            row.own += series.value;
            *row.lines.entry(frame).or_default() += series.value;
            row.charged.add(&series);
        }
        for (row, (_, sum)) in rows.iter_mut().zip(cumulative) {
            row.cumulative = sum;
        }
        let left_out = self.left_out_by_selection(metric);
        unplaced.value += left_out;
        Attribution {
            rows,
            bucket_names: self.bucket_names.iter().cloned().collect(),
            sampling_rate: total.samples as f64 / (total.value - without_samples) as f64,
            total_error: left_out + if self.profile.facts.is_none() { lost } else { 0 },
            total,
            outside,
            zero,
            unplaced,
            surely_outside,
        }
    }
}
