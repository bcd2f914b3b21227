//! Compares counted runs of one build with each other, to learn how far their counts vary.

use std::ops::Range;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{ProfileBuilder, Sample};

/// One run's values, keyed by sample and column.
type Values = FxHashMap<(Sample, usize), i64>;

pub struct Repeats {
    /// Where the first run's samples end in the builder.
    end: usize,
    /// The least and the greatest value so far, by sample and column.
    ranges: IndexMap<(Sample, usize), [i64; 2], FxBuildHasher>,
}

impl ProfileBuilder {
    /// Starts comparing runs. The samples from `start` on are the first run's.
    pub fn repeats_of(&self, start: usize) -> Repeats {
        let end = self.samples.len();
        let ranges = self.values_in(start..end).into_iter().map(|(key, value)| (key, [value; 2]));
        Repeats { end, ranges: ranges.collect() }
    }

    /// Takes back the samples that one more run has added. Returns whether any count has varied.
    pub fn take_repeat(&mut self, repeats: &mut Repeats) -> bool {
        let values = self.values_in(repeats.end..self.samples.len());
        self.truncate(repeats.end);
        for key in values.keys() {
            repeats.ranges.entry(*key).or_default();
        }
        for (key, [least, most]) in &mut repeats.ranges {
            let value = values.get(key).copied().unwrap_or(0);
            (*least, *most) = (value.min(*least), value.max(*most));
        }
        repeats.ranges.values().any(|[least, most]| least != most)
    }

    /// Keeps the first run's values, and stores each one's range over all runs as its spread.
    pub fn store_spreads(&mut self, repeats: Repeats) {
        self.truncate(repeats.end);
        for ((sample, column), [least, most]) in repeats.ranges {
            if least != most {
                let spreads = self.columns[column].spreads.get_or_insert_default();
                spreads.resize(self.samples.len(), 0);
                spreads.push(most - least);
                self.samples.push(sample);
            }
        }
    }

    fn values_in(&self, samples: Range<usize>) -> Values {
        let mut values = Values::default();
        for (position, column) in self.columns.iter().enumerate() {
            let stored = column.values.iter().skip(samples.start);
            for (sample, &value) in self.samples[samples.clone()].iter().zip(stored) {
                if value != 0 {
                    *values.entry((*sample, position)).or_default() += value;
                }
            }
        }
        values
    }

    fn truncate(&mut self, samples: usize) {
        self.samples.truncate(samples);
        for column in &mut self.columns {
            column.values.truncate(samples);
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::profile::{Metric, ProfileBuilder};

    #[test]
    fn the_first_runs_values_stay_and_each_stack_gets_its_range() {
        let mut builder = ProfileBuilder::default();
        let add = |builder: &mut ProfileBuilder, run: &[(&str, i64)]| {
            for &(stack, count) in run {
                builder.test_sample(stack, None, &[(Metric::INSTRUCTIONS, count)]);
            }
        };
        add(&mut builder, &[("steady", 5), ("probe", 100)]);
        let mut repeats = builder.repeats_of(0);
        add(&mut builder, &[("probe", 100), ("steady", 5)]);
        assert!(!builder.take_repeat(&mut repeats));
        add(&mut builder, &[("steady", 5), ("probe", 93), ("collision", 2)]);
        assert!(builder.take_repeat(&mut repeats));
        builder.store_spreads(repeats);

        let profile = builder.finish(&Metric::INSTRUCTIONS, None);
        assert_eq!(profile.total(&Metric::INSTRUCTIONS), Some(105));
        let samples = profile.samples().iter().zip(profile.spreads(&Metric::INSTRUCTIONS).unwrap());
        let varied = samples.filter(|(_, spread)| **spread > 0).map(|(sample, spread)| {
            (
                &*profile.function(profile.frames(sample.stack).next().unwrap().function).name,
                *spread,
            )
        });
        assert_eq!(Vec::from_iter(varied), [("probe", 7), ("collision", 2)]);
    }
}
