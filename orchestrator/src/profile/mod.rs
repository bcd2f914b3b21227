//! The one model that every sampler and format produces, and that every analysis reads.

mod builder;
mod caveat;
mod facts;
mod metric;
pub mod names;
mod namespace;

pub use builder::ProfileBuilder;
pub use caveat::Caveat;
pub use facts::{
    Backend, BuildFacts, CountingFacts, CrateRoot, FORMAT_VERSION, Facts, MachineFacts,
    OutputDigest, Revision, RunFacts, Sampler, Timing,
};
pub use metric::{Metric, MetricKind, Unit};
pub use namespace::{Home, Namespace};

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
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Labels {
    /// Counted from 1.
    pub run: Option<u32>,
    pub phase: Option<String>,
    pub thread: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Sample {
    pub stack: StackId,
    pub labels: LabelsId,
}

#[derive(Debug, Default)]
pub struct Profile {
    functions: Vec<Function>,
    locations: Vec<Box<[Frame]>>,
    stacks: Vec<Box<[LocationId]>>,
    labels: Vec<Labels>,
    samples: Vec<Sample>,
    /// For each metric, a value for each sample.
    columns: Vec<(Metric, Vec<i64>)>,
    default_metric: usize,
    pub facts: Option<Facts>,
}

impl Profile {
    pub fn functions(&self) -> &[Function] {
        &self.functions
    }

    /// Each location is one physical frame: its inlined frames, innermost first, then itself.
    pub fn locations(&self) -> &[Box<[Frame]>] {
        &self.locations
    }

    /// Leaf first.
    pub fn stack(&self, stack: StackId) -> &[LocationId] {
        &self.stacks[stack.index()]
    }

    /// Every frame of a stack, inlined ones included, leaf first.
    pub fn frames(&self, stack: StackId) -> impl DoubleEndedIterator<Item = &Frame> {
        self.stack(stack).iter().flat_map(|location| &self.locations[location.index()])
    }

    pub fn labels(&self, labels: LabelsId) -> &Labels {
        &self.labels[labels.index()]
    }

    pub fn samples(&self) -> &[Sample] {
        &self.samples
    }

    pub fn metrics(&self) -> impl Iterator<Item = &Metric> {
        self.columns.iter().map(|(metric, _)| metric)
    }

    pub fn metric(&self, name: &str) -> Option<&Metric> {
        self.metrics().find(|metric| metric.name == name)
    }

    pub fn default_metric(&self) -> &Metric {
        &self.columns[self.default_metric].0
    }

    pub fn kind(&self, metric: &Metric) -> MetricKind {
        metric.kind(self.facts.is_some())
    }

    /// A value for each sample, or `None` if the profile lacks the metric.
    pub fn values(&self, metric: &Metric) -> Option<&[i64]> {
        let column = self.columns.iter().find(|(candidate, _)| candidate == metric)?;
        Some(&column.1)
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
