//! Adds the samples of several runs to one profile, whose values then describe an average run.

use twinprof_model::profile::{Facts, Labels, Metric, Profile, ProfileBuilder, Sample, StackId};

pub struct SampledRuns {
    pub builder: ProfileBuilder,
    metric: Metric,
    runs: u64,
    /// What dividing by the number of runs left over, carried on so that totals stay exact.
    remainder: u64,
}

impl SampledRuns {
    pub fn new(metric: Metric, runs: u32) -> Self {
        // Fuel samples are the same in every run. More copies would pass for more evidence.
        let runs = if metric == Metric::FUEL { 1 } else { runs };
        let mut builder = ProfileBuilder::default();
        builder.declare(&Metric::SAMPLES);
        builder.declare(&metric);
        Self { builder, metric, runs: runs.into(), remainder: 0 }
    }

    /// Gives what the sampler could not see a row of its own. Spreading it over the rows that were
    /// seen would inflate them.
    pub fn add_unseen(&mut self, name: &str, run: u32, phase: Option<String>, weight: u64) {
        if weight > 0 {
            let location = self.builder.named_location(name);
            let stack = self.builder.stack(&[location]);
            self.add(stack, Labels { run: Some(run), phase, thread: None }, weight, 0);
        }
    }

    /// Adds a weighted sample. `count` is how many samples of evidence it stands for.
    pub fn add(&mut self, stack: StackId, labels: Labels, weight: u64, count: i64) {
        if labels.run.is_some_and(|run| u64::from(run) > self.runs) {
            return;
        }
        let value = (weight + self.remainder) / self.runs;
        self.remainder = (weight + self.remainder) % self.runs;
        let sample = Sample { stack, labels: self.builder.labels(labels) };
        self.builder.sample(sample, [(&Metric::SAMPLES, count), (&self.metric, value as i64)]);
    }

    pub fn finish(self, facts: Facts) -> Profile {
        self.builder.finish(&self.metric, Some(facts))
    }
}
