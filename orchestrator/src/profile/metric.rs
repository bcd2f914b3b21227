//! What a profile's numbers measure.

use std::borrow::Cow;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Metric {
    pub name: Cow<'static, str>,
    pub unit: Unit,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Unit {
    Nanoseconds,
    Count,
    Bytes,
    Other(String),
}

/// How a metric's values came about, which decides how they may be compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MetricKind {
    /// The number of samples: evidence for other metrics, never a cost itself.
    SampleCount,
    SampledTime,
    /// Its total is exact and its rows are sampled, alike in every run.
    SampledFuel,
    Exact,
    Unknown,
}

impl Metric {
    pub const SAMPLES: Self = Self::new("samples", Unit::Count);
    pub const CPU: Self = Self::new("cpu", Unit::Nanoseconds);
    pub const FUEL: Self = Self::new("fuel", Unit::Count);
    pub const INSTRUCTIONS: Self = Self::new("instructions", Unit::Count);
    pub const CALLS: Self = Self::new("calls", Unit::Count);
    pub const COPIED_BYTES: Self = Self::new("copied_bytes", Unit::Bytes);
    pub const ALLOC_OBJECTS: Self = Self::new("alloc_objects", Unit::Count);
    pub const ALLOC_SPACE: Self = Self::new("alloc_space", Unit::Bytes);

    const fn new(name: &'static str, unit: Unit) -> Self {
        Self { name: Cow::Borrowed(name), unit }
    }

    /// Only in twinprof's own files are counts known to be exact: Go samples its allocations.
    pub fn kind(&self, recorded_by_twinprof: bool) -> MetricKind {
        let exact = [
            Self::INSTRUCTIONS,
            Self::CALLS,
            Self::COPIED_BYTES,
            Self::ALLOC_OBJECTS,
            Self::ALLOC_SPACE,
        ];
        if *self == Self::SAMPLES {
            MetricKind::SampleCount
        } else if *self == Self::FUEL {
            MetricKind::SampledFuel
        } else if self.unit == Unit::Nanoseconds {
            MetricKind::SampledTime
        } else if recorded_by_twinprof && exact.contains(self) {
            MetricKind::Exact
        } else {
            MetricKind::Unknown
        }
    }
}

impl Unit {
    pub fn from_name(name: &str) -> Self {
        let known = [Self::Nanoseconds, Self::Count, Self::Bytes];
        let found = known.into_iter().find(|unit| unit.name() == name);
        found.unwrap_or_else(|| Self::Other(name.to_owned()))
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Nanoseconds => "nanoseconds",
            Self::Count => "count",
            Self::Bytes => "bytes",
            Self::Other(name) => name,
        }
    }
}
