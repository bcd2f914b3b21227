//! Builds a profile, storing each function, location, stack and set of labels once.

use std::hash::BuildHasher;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{
    Column, Facts, Frame, Function, FunctionId, Labels, LabelsId, LocationId, Metric, Profile,
    Sample, StackId, Stacks,
};

type Interner<T> = IndexSet<T, FxBuildHasher>;

#[derive(Clone, Default)]
pub struct ProfileBuilder {
    functions: Interner<Function>,
    locations: Interner<(Box<[Frame]>, u64)>,
    frames_in_locations: usize,
    stacks: Stacks,
    /// Finds a stack that is already stored. A hash collision only stores the later stack
    /// repeatedly.
    stacks_by_hash: FxHashMap<u64, StackId>,
    most_indexed_stacks: Option<usize>,
    labels: Interner<Labels>,
    pub(super) samples: Vec<Sample>,
    pub(super) columns: Vec<Column>,
}

impl ProfileBuilder {
    pub fn function(&mut self, function: &Function) -> FunctionId {
        let known = self.functions.get_index_of(function);
        FunctionId::new(known.unwrap_or_else(|| self.functions.insert_full(function.clone()).0))
    }

    /// `frames` lists the innermost inlined frame first, and is not empty.
    pub fn location(&mut self, frames: &[Frame]) -> LocationId {
        self.location_at(frames, 0)
    }

    /// Adds the location of the one instruction at `address` in its file.
    pub fn location_at(&mut self, frames: &[Frame], address: u64) -> LocationId {
        let (index, is_new) = self.locations.insert_full((frames.into(), address));
        self.frames_in_locations += if is_new { frames.len() } else { 0 };
        LocationId::new(index)
    }

    /// Adds a location that has only a function name, with no file or line.
    pub fn named_location(&mut self, name: &str) -> LocationId {
        let function = self.function(&Function::named(name));
        self.location(&[Frame::new(function, 0)])
    }

    pub fn stack(&mut self, leaf_first: &[LocationId]) -> StackId {
        let (new, hash) =
            (StackId::new(self.stacks.ends.len()), FxBuildHasher.hash_one(leaf_first));
        match self.stacks_by_hash.get(&hash) {
            Some(&known) if self.stacks.get(known) == leaf_first => return known,
            None if self.most_indexed_stacks.is_none_or(|most| new.index() < most) => {
                self.stacks_by_hash.insert(hash, new);
            }
            _ => {}
        }
        self.stacks.locations.extend(leaf_first);
        self.stacks.ends.push(self.stacks.locations.len());
        new
    }

    /// Makes a builder for a file whose writer has added up most equal stacks already. An index of
    /// very many would outgrow the processor's cache, so a late stack is stored whenever it comes.
    pub fn for_merged_stacks() -> Self {
        Self { most_indexed_stacks: Some(50_000), ..Self::default() }
    }

    /// Lends each stack so far, in order, to have its provisional locations replaced.
    pub fn provisional_stacks(&mut self) -> impl Iterator<Item = &mut [LocationId]> {
        self.stacks_by_hash = FxHashMap::default();
        let (mut rest, mut start) = (&mut self.stacks.locations[..], 0);
        self.stacks
            .ends
            .iter()
            .map_while(move |&end| rest.split_off_mut(..end - std::mem::replace(&mut start, end)))
    }

    /// The lengths of all the different locations and stacks together.
    pub fn stored_frames(&self) -> usize {
        self.frames_in_locations + self.stacks.locations.len()
    }

    pub fn labels(&mut self, labels: Labels) -> LabelsId {
        LabelsId::new(self.labels.insert_full(labels).0)
    }

    /// Makes `metric` part of the profile even if no sample has it, and returns its position.
    pub fn declare(&mut self, metric: &Metric) -> usize {
        self.columns.iter().position(|known| known.metric == *metric).unwrap_or_else(|| {
            let (values, counts, spreads) = Default::default();
            self.columns.push(Column { metric: metric.clone(), values, counts, spreads });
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
            let column = &mut self.columns[position].values;
            column.resize(self.samples.len(), 0);
            column.push(value);
        }
        self.samples.push(sample);
    }

    /// Sets all samples at once. `columns` has their values in each metric, in the order declared.
    pub fn set_samples(&mut self, samples: Vec<Sample>, columns: Vec<Vec<i64>>) {
        self.samples = samples;
        self.columns.iter_mut().zip(columns).for_each(|(column, values)| column.values = values);
    }

    /// Says how many observations the last sample's value in `metric` rests on.
    pub fn count_last(&mut self, metric: &Metric, count: i64) {
        let position = self.declare(metric);
        let counts = self.columns[position].counts.get_or_insert_default();
        counts.resize(self.samples.len() - 1, 0);
        counts.push(count);
    }

    /// Turns the column `counts` into the observations that `metric` rests on.
    pub fn use_as_counts(&mut self, counts: &Metric, metric: &Metric) {
        let position = self.declare(counts);
        let counts = self.columns.remove(position).values;
        let position = self.declare(metric);
        self.columns[position].counts = Some(counts);
    }

    /// Turns the column `spreads` into the record of how far `metric` varied between runs.
    pub fn use_as_spreads(&mut self, spreads: &Metric, metric: &Metric) {
        let position = self.declare(spreads);
        let spreads = self.columns.remove(position).values;
        let position = self.declare(metric);
        self.columns[position].spreads = Some(spreads);
    }

    pub fn frames(&self, location: LocationId) -> &[Frame] {
        &self.locations[location.index()].0
    }

    pub fn name(&self, function: FunctionId) -> &str {
        &self.functions[function.index()].name
    }

    pub fn functions(&self) -> impl Iterator<Item = &Function> {
        self.functions.iter()
    }

    pub fn metrics(&self) -> impl Iterator<Item = &Metric> {
        self.columns.iter().map(|column| &column.metric)
    }

    pub fn sample_count(&self) -> usize {
        self.samples.len()
    }

    pub fn finish(mut self, default_metric: &Metric, facts: Option<Facts>) -> Profile {
        let default_metric = self.declare(default_metric);
        for Column { values, counts, spreads, .. } in &mut self.columns {
            for numbers in [values].into_iter().chain(counts).chain(spreads) {
                numbers.resize(self.samples.len(), 0);
            }
        }
        Profile {
            addresses: self.locations.iter().map(|(_, address)| *address).collect(),
            functions: self.functions.into_iter().collect(),
            locations: self.locations.into_iter().map(|(frames, _)| frames).collect(),
            stacks: self.stacks,
            labels: self.labels.into_iter().collect(),
            samples: self.samples,
            columns: self.columns,
            default_metric,
            facts,
            ..Profile::default()
        }
    }
}

#[doc(hidden)]
impl ProfileBuilder {
    /// Adds a sample from names, root first. `a ; b` is a call, `a > b` inlining, `a@f#7` a file and line.
    pub fn test_sample(&mut self, stack: &str, run: Option<u32>, values: &[(Metric, i64)]) {
        let mut locations = Vec::new();
        for location in stack.rsplit(" ; ") {
            let frames: Vec<Frame> = location
                .rsplit(" > ")
                .map(|frame| {
                    let (name, file) = frame.split_once('@').unwrap_or((frame, ""));
                    let (file, line) = file.split_once('#').unwrap_or((file, "0"));
                    let function = Function { file: file.to_owned(), ..Function::named(name) };
                    Frame::new(self.function(&function), line.parse().unwrap())
                })
                .collect();
            locations.push(self.location(&frames));
        }
        let stack = self.stack(&locations);
        let labels = self.labels(Labels { run, ..Labels::default() });
        self.sample(Sample { stack, labels }, values.iter().map(|(metric, v)| (metric, *v)));
    }
}
