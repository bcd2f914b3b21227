//! The one model that every sampler and format produces, and that every analysis reads.

mod anatomy;
mod backend_name;
mod budget;
mod builder;
mod caveat;
mod entry;
mod facts;
mod finding;
mod listing;
mod metric;
pub mod names;
mod namespace;
mod operations;
mod recipe;
mod repeats;
mod resources;
mod size_policy;
mod variation;

pub use anatomy::{Anatomy, Reach, ReachNode};
pub use backend_name::BackendName;
pub use budget::{Budget, CEILINGS, Counts, DOWNLOAD, NATIVE_PREFIX, SIZE};
pub use builder::ProfileBuilder;
pub use caveat::{Caveat, CaveatKind};
pub use entry::{Entry, EntryResult, LEDGER_FORMAT};
pub use facts::{
    BuildFacts, CountedSystem, CountingFacts, CrateRoot, FORMAT_VERSION, Facts, FirstCall,
    MAX_STACK_BYTES, MachineFacts, OutputDigest, ProcessUsage, Revision, RunFacts, Sampler,
    SourceDigests, Timing,
};
pub use finding::Finding;
pub use listing::{CodeRuns, Instruction, Listing};
pub use metric::{Metric, MetricKind, Unit};
pub use namespace::{Home, Namespace, is_std_file, without_std_folder};
pub use operations::{Operations, line_of};
pub use recipe::Recipe;
pub use resources::{History, Moment};
pub use size_policy::SizePolicy;
pub use twinprof_platform::Held;
pub use variation::Variation;

macro_rules! index_type {
    ($($name:ident),*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(u32);

        impl $name {
            fn new(index: usize) -> Self {
                Self(index as u32)
            }

            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

index_type!(FunctionId, LocationId, StackId, LabelsId);

impl LocationId {
    /// Makes a placeholder for a location that is not known yet. It must be replaced through
    /// [`ProfileBuilder::provisional_stacks`].
    pub fn provisional(number: u32) -> Self {
        Self(number)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Function {
    pub name: String,
    /// The mangled symbol, or empty.
    pub system_name: String,
    /// The file that defines the function, or empty.
    pub file: String,
    pub start_line: u32,
}

impl Function {
    pub fn named(name: &str) -> Self {
        Self { name: name.to_owned(), ..Self::default() }
    }
}

/// A function and a line of its file, 0 where unknown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Frame {
    pub function: FunctionId,
    pub line: u32,
    /// Whether the debug info has no line here, so that `line` is that of the code around it.
    pub is_inferred: bool,
}

impl Frame {
    pub fn new(function: FunctionId, line: u32) -> Self {
        Self { function, line, is_inferred: false }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Labels {
    /// The number of the run, counted from 1.
    pub run: Option<u32>,
    pub phase: Option<String>,
    pub thread: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Sample {
    pub stack: StackId,
    pub labels: LabelsId,
}

#[derive(Clone, Debug, Default)]
pub struct Profile {
    functions: Vec<Function>,
    locations: Vec<Box<[Frame]>>,
    /// The address of each location in its file, or 0 where it stands for no one instruction.
    addresses: Vec<u64>,
    stacks: Stacks,
    labels: Vec<Labels>,
    samples: Vec<Sample>,
    columns: Vec<Column>,
    default_metric: usize,
    pub facts: Option<Facts>,
    /// The caveats that arose while the profile was read or filtered. They are not stored.
    pub caveats: Vec<Caveat>,
    /// The phase or thread that the profile was narrowed to, if any.
    pub selection: Selection,
    /// How much of the default metric was dropped by selecting a thread, for having no known
    /// thread.
    pub unlabelled: i64,
}

#[derive(Clone, Debug, Default)]
pub struct Selection {
    pub phase: Option<String>,
    pub thread: Option<String>,
}

#[derive(Clone, Debug)]
struct Column {
    metric: Metric,
    /// The metric's value in each sample.
    values: Vec<i64>,
    /// How many observations each value is made of, where the `samples` metric does not say.
    counts: Option<Vec<i64>>,
    /// How far each value of an exact metric varied between counted runs, if any did.
    spreads: Option<Vec<i64>>,
}

/// All stacks end to end: a box for each would take a third more memory.
#[derive(Clone, Debug, Default)]
struct Stacks {
    locations: Vec<LocationId>,
    ends: Vec<usize>,
}

impl Stacks {
    fn get(&self, stack: StackId) -> &[LocationId] {
        let start = stack.index().checked_sub(1).map_or(0, |previous| self.ends[previous]);
        &self.locations[start..self.ends[stack.index()]]
    }
}

impl Profile {
    pub fn functions(&self) -> &[Function] {
        &self.functions
    }

    /// Each location is one physical frame: its inlined frames, innermost first, then itself.
    pub fn locations(&self) -> &[Box<[Frame]>] {
        &self.locations
    }

    /// Returns the address, in its file, of the instruction that was sampled at a location.
    pub fn address(&self, location: usize) -> Option<u64> {
        Some(self.addresses[location]).filter(|address| *address > 0)
    }

    /// Returns a stack's locations, leaf first.
    pub fn stack(&self, stack: StackId) -> &[LocationId] {
        self.stacks.get(stack)
    }

    /// Every frame of a stack, inlined ones included, leaf first.
    pub fn frames(&self, stack: StackId) -> impl DoubleEndedIterator<Item = &Frame> {
        self.stack(stack).iter().flat_map(|location| &self.locations[location.index()])
    }

    /// The line that the innermost physical frame of a stack counts for.
    pub fn leaf_line(&self, stack: StackId) -> Option<(String, u32)> {
        let chain = &self.locations[self.stack(stack).first()?.index()];
        line_of(chain.iter().map(|frame| (self.function(frame.function), frame.line)))
    }

    pub fn function(&self, function: FunctionId) -> &Function {
        &self.functions[function.index()]
    }

    pub fn labels(&self, labels: LabelsId) -> &Labels {
        &self.labels[labels.index()]
    }

    pub fn samples(&self) -> &[Sample] {
        &self.samples
    }

    pub fn metrics(&self) -> impl Iterator<Item = &Metric> {
        self.columns.iter().map(|column| &column.metric)
    }

    pub fn metric(&self, name: &str) -> Option<&Metric> {
        self.metrics().find(|metric| metric.name == name)
    }

    pub fn default_metric(&self) -> &Metric {
        &self.columns[self.default_metric].metric
    }

    pub fn set_default_metric(&mut self, metric: &Metric) {
        let position = self.columns.iter().position(|column| column.metric == *metric);
        self.default_metric = position.unwrap_or(self.default_metric);
    }

    pub fn kind(&self, metric: &Metric) -> MetricKind {
        let is_sampled = self.own_counts(metric).is_some();
        let mut exact = self.facts.iter().flat_map(|facts| &facts.exact_metrics);
        match metric.kind(exact.any(|name| *name == metric.name)) {
            MetricKind::Unknown if is_sampled => MetricKind::SampledTime,
            kind => kind,
        }
    }

    fn column(&self, metric: &Metric) -> Option<&Column> {
        self.columns.iter().find(|column| column.metric == *metric)
    }

    /// A value for each sample, or `None` if the profile lacks the metric.
    pub fn values(&self, metric: &Metric) -> Option<&[i64]> {
        Some(&self.column(metric)?.values)
    }

    /// Returns the stack and value of each sample in which `metric` is not 0.
    pub fn weighted_stacks<'a>(
        &'a self,
        metric: &Metric,
    ) -> impl Iterator<Item = (StackId, i64)> + use<'a> {
        let weighted = self.samples.iter().zip(self.values(metric).unwrap_or_default());
        weighted.filter(|(_, value)| **value != 0).map(|(sample, value)| (sample.stack, *value))
    }

    /// For each sample, how many observations its value in `metric` rests on.
    pub fn counts(&self, metric: &Metric) -> Option<&[i64]> {
        let shared = || self.values(self.metrics().find(|other| other.is_sample_count())?);
        self.own_counts(metric).or_else(shared)
    }

    /// Returns `metric`'s own observation counts, without falling back on the `samples` metric.
    pub fn own_counts(&self, metric: &Metric) -> Option<&[i64]> {
        self.column(metric)?.counts.as_deref()
    }

    /// For each sample, the range of its value over counted runs with different hash seeds. `None`
    /// if nothing varied.
    pub fn spreads(&self, metric: &Metric) -> Option<&[i64]> {
        self.column(metric)?.spreads.as_deref()
    }

    pub fn sample_count(&self, metric: &Metric) -> Option<i64> {
        Some(self.counts(metric)?.iter().sum())
    }

    /// The labels of the samples, each set once.
    pub fn all_labels(&self) -> &[Labels] {
        &self.labels
    }

    /// Makes every sample whose labels are not wanted weigh nothing.
    pub fn keep_only(&mut self, is_wanted: impl Fn(&Labels) -> bool) {
        let wanted: Vec<bool> = self.labels.iter().map(is_wanted).collect();
        self.keep_samples(&Vec::from_iter(
            self.samples.iter().map(|sample| wanted[sample.labels.index()]),
        ));
    }

    /// Makes every sample in these functions, or in what they call, weigh nothing.
    pub fn leave_out(&mut self, names: &[&str]) {
        let is_named =
            Vec::from_iter(self.functions.iter().map(|function| names.contains(&&*function.name)));
        let is_outside = |sample: &Sample| {
            self.frames(sample.stack).all(|frame| !is_named[frame.function.index()])
        };
        self.keep_samples(&Vec::from_iter(self.samples.iter().map(is_outside)));
    }

    fn keep_samples(&mut self, kept: &[bool]) {
        for Column { values, counts, spreads, .. } in &mut self.columns {
            for numbers in [values].into_iter().chain(counts).chain(spreads) {
                for (number, is_kept) in numbers.iter_mut().zip(kept) {
                    *number *= i64::from(*is_kept);
                }
            }
        }
    }

    /// Moves each function for which `new_file` has an answer to that file.
    pub fn rewrite_files(&mut self, mut new_file: impl FnMut(&Function) -> Option<String>) {
        for function in &mut self.functions {
            if let Some(file) = new_file(function) {
                function.file = file;
            }
        }
    }

    /// Gives each metric as many decimals as the metric of that name in `other`, unless it would
    /// overflow.
    pub fn add_decimals_of(&mut self, other: &Self) {
        for Column { metric, values, .. } in &mut self.columns {
            let wanted = other.metric(&metric.name).map_or(0, |theirs| theirs.decimals);
            let factor = 10_i64.pow(wanted.saturating_sub(metric.decimals).into());
            if values.iter().map(|value| value.abs()).sum::<i64>().checked_mul(factor).is_some() {
                values.iter_mut().for_each(|value| *value *= factor);
                metric.decimals = metric.decimals.max(wanted);
            }
        }
    }

    pub fn total(&self, metric: &Metric) -> Option<i64> {
        Some(self.values(metric)?.iter().sum())
    }

    /// The run numbers that the samples carry, in order.
    pub fn runs(&self) -> Vec<u32> {
        let mut runs: Vec<u32> = self.labels.iter().filter_map(|labels| labels.run).collect();
        runs.sort_unstable();
        runs.dedup();
        runs
    }
}
