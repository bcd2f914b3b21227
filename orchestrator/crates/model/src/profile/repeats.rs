//! Compares counted runs of one build with each other, to learn how far their counts vary.

use std::hash::{Hash, Hasher};
use std::ops::Range;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHasher};

use super::{Column, Frame, LocationId, Metric, Profile, ProfileBuilder, Sample};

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
                self.add_spread(sample, column, most - least);
            }
        }
    }

    /// Hashes every count of the samples from `start` on.
    pub fn digest_from(&self, start: usize) -> u64 {
        let mut hasher = FxHasher::default();
        self.samples[start..].hash(&mut hasher);
        for column in &self.columns {
            (&column.metric.name, column.values.get(start..)).hash(&mut hasher);
        }
        hasher.finish()
    }

    /// Returns a profile of the spreads that `store_spreads` added from sample `start` on.
    pub fn spreads_from(&self, start: usize, metric: &Metric) -> Profile {
        let mut only = self.clone();
        only.samples.drain(..start);
        only.columns.retain(|column| column.spreads.is_some());
        for Column { values, counts, spreads, .. } in &mut only.columns {
            *spreads = spreads.as_ref().map(|all| all.get(start..).unwrap_or_default().to_vec());
            (*values, *counts) = Default::default();
        }
        only.finish(metric, None)
    }

    /// Adds the spreads of a profile that `spreads_from` made.
    pub fn add_spreads(&mut self, known: &Profile) {
        let mut locations = vec![None; known.locations().len()];
        for metric in known.metrics() {
            let spreads = known.spreads(metric).unwrap_or_default();
            for (sample, &spread) in known.samples().iter().zip(spreads).filter(|(_, n)| **n > 0) {
                let own = |id: &LocationId| {
                    *locations[id.index()].get_or_insert_with(|| self.copy_location(known, *id))
                };
                let stack: Vec<LocationId> = known.stack(sample.stack).iter().map(own).collect();
                let labels = self.labels(known.labels(sample.labels).clone());
                let (stack, column) = (self.stack(&stack), self.declare(metric));
                self.add_spread(Sample { stack, labels }, column, spread);
            }
        }
    }

    fn copy_location(&mut self, other: &Profile, id: LocationId) -> LocationId {
        let own = |frame: &Frame| Frame {
            function: self.function(other.function(frame.function)),
            ..*frame
        };
        let frames: Vec<Frame> = other.locations()[id.index()].iter().map(own).collect();
        self.location_at(&frames, other.address(id.index()).unwrap_or(0))
    }

    fn add_spread(&mut self, sample: Sample, column: usize, spread: i64) {
        let spreads = self.columns[column].spreads.get_or_insert_default();
        spreads.resize(self.samples.len(), 0);
        spreads.push(spread);
        self.samples.push(sample);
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
