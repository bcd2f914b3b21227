//! Builds a profile, storing each function, location, stack and set of labels once.

use std::hash::Hash;

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::{
    Facts, Frame, Function, FunctionId, Labels, LabelsId, LocationId, Metric, Profile, Sample,
    StackId,
};

type Interner<T> = IndexSet<T, FxBuildHasher>;

#[derive(Default)]
pub struct ProfileBuilder {
    functions: Interner<Function>,
    locations: Interner<Box<[Frame]>>,
    stacks: Interner<Box<[LocationId]>>,
    labels: Interner<Labels>,
    samples: Vec<Sample>,
    columns: Vec<(Metric, Vec<i64>)>,
}

impl ProfileBuilder {
    pub fn function(&mut self, function: &Function) -> FunctionId {
        let known = self.functions.get_index_of(function);
        FunctionId::new(known.unwrap_or_else(|| self.functions.insert_full(function.clone()).0))
    }

    /// `frames` lists the innermost inlined frame first, and is not empty.
    pub fn location(&mut self, frames: &[Frame]) -> LocationId {
        LocationId::new(intern_slice(&mut self.locations, frames))
    }

    /// A location that is nothing but a name.
    pub fn named_location(&mut self, name: &str) -> LocationId {
        let function = self.function(&Function::named(name));
        self.location(&[Frame { function, line: 0 }])
    }

    pub fn stack(&mut self, leaf_first: &[LocationId]) -> StackId {
        StackId::new(intern_slice(&mut self.stacks, leaf_first))
    }

    pub fn labels(&mut self, labels: Labels) -> LabelsId {
        LabelsId::new(self.labels.insert_full(labels).0)
    }

    /// Makes `metric` part of the profile even if no sample has it, and returns its position.
    pub fn declare(&mut self, metric: &Metric) -> usize {
        self.columns.iter().position(|(known, _)| known == metric).unwrap_or_else(|| {
            self.columns.push((metric.clone(), Vec::new()));
            self.columns.len() - 1
        })
    }

    /// Adds a sample, which is 0 in every metric that `values` leaves out.
    pub fn sample<'m>(
        &mut self,
        sample: Sample,
        values: impl IntoIterator<Item = (&'m Metric, i64)>,
    ) {
        for (metric, value) in values {
            let position = self.declare(metric);
            let column = &mut self.columns[position].1;
            column.resize(self.samples.len(), 0);
            column.push(value);
        }
        self.samples.push(sample);
    }

    pub fn finish(mut self, default_metric: &Metric, facts: Option<Facts>) -> Profile {
        let default_metric = self.declare(default_metric);
        for (_, column) in &mut self.columns {
            column.resize(self.samples.len(), 0);
        }
        Profile {
            functions: self.functions.into_iter().collect(),
            locations: self.locations.into_iter().collect(),
            stacks: self.stacks.into_iter().collect(),
            labels: self.labels.into_iter().collect(),
            samples: self.samples,
            columns: self.columns,
            default_metric,
            facts,
        }
    }
}

fn intern_slice<T: Copy + Eq + Hash>(interner: &mut Interner<Box<[T]>>, items: &[T]) -> usize {
    interner.get_index_of(items).unwrap_or_else(|| interner.insert_full(items.into()).0)
}

#[cfg(test)]
impl ProfileBuilder {
    /// Adds a sample from names, root first. `a ; b` is a call, `a > b` inlining, `a@f` a file.
    pub fn test_sample(&mut self, stack: &str, run: Option<u32>, values: &[(Metric, i64)]) {
        let mut locations = Vec::new();
        for location in stack.rsplit(" ; ") {
            let frames: Vec<Frame> = location
                .rsplit(" > ")
                .map(|frame| {
                    let (name, file) = frame.split_once('@').unwrap_or((frame, ""));
                    let function = Function { file: file.to_owned(), ..Function::named(name) };
                    Frame { function: self.function(&function), line: 0 }
                })
                .collect();
            locations.push(self.location(&frames));
        }
        let stack = self.stack(&locations);
        let labels = self.labels(Labels { run, ..Labels::default() });
        self.sample(Sample { stack, labels }, values.iter().map(|(metric, v)| (metric, *v)));
    }
}
