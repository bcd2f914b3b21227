//! Charges each sample to its innermost frame in the namespace.

use rustc_hash::FxHashMap;

use super::viewed::{Below, Part, Viewed};
use crate::profile::{Frame, Metric};

/// A metric's value, with the evidence for it.
#[derive(Clone, Default)]
pub struct Series {
    pub value: i64,
    pub samples: i64,
    /// The part of `value` that each run gave.
    pub by_run: Vec<i64>,
}

#[derive(Default)]
pub struct Row {
    pub name: String,
    pub own: i64,
    pub charged: Series,
    pub cumulative: i64,
    /// The charge that is not its own, by bucket and by the function that it called.
    pub rest: FxHashMap<(usize, usize), i64>,
    /// The same, by bucket and by the function that the time is really in.
    pub helpers: FxHashMap<(usize, usize), i64>,
    /// The charge at each of its lines.
    pub lines: FxHashMap<Frame, i64>,
}

pub struct Attribution {
    /// One for each shown name in the profile. Those outside the view have no values.
    pub rows: Vec<Row>,
    pub bucket_names: Vec<String>,
    pub total: Series,
    pub outside: Series,
}

impl Viewed<'_> {
    pub fn attribute(&self, metric: &Metric) -> Attribution {
        let runs = self.profile.runs();
        let empty = Series { by_run: vec![0; runs.len()], ..Series::default() };
        let row =
            |name: &String| Row { name: name.clone(), charged: empty.clone(), ..Row::default() };
        let mut rows: Vec<Row> = self.names.iter().map(row).collect();
        let (mut total, mut outside) = (empty.clone(), empty.clone());
        // So that a function counts once in a sample, however it recurses.
        let mut last_sample_seen_in = vec![usize::MAX; rows.len()];

        let values = self.profile.values(metric).unwrap_or_default();
        let counts = self.profile.counts(metric);
        for (index, (sample, &value)) in self.profile.samples().iter().zip(values).enumerate() {
            if value == 0 {
                continue;
            }
            let run =
                self.profile.labels(sample.labels).run.and_then(|r| runs.binary_search(&r).ok());
            let add = |series: &mut Series| {
                series.value += value;
                series.samples += counts.map_or(0, |counts| counts[index]);
                run.inspect(|&run| series.by_run[run] += value);
            };
            add(&mut total);

            let (mut charged, mut below) = (false, Below::default());
            for (frame, role) in self.frames(sample.stack) {
                if role.part != Part::Listed {
                    below.pass(role);
                    continue;
                }
                let row = &mut rows[role.row];
                if std::mem::replace(&mut last_sample_seen_in[role.row], index) != index {
                    row.cumulative += value;
                }
                if !std::mem::replace(&mut charged, true) {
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
                }
            }
            if !charged {
                add(&mut outside);
            }
        }
        Attribution {
            rows,
            bucket_names: self.bucket_names.iter().cloned().collect(),
            total,
            outside,
        }
    }
}
