//! What a profile's numbers measure.

use std::borrow::Cow;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Metric {
    pub name: Cow<'static, str>,
    pub unit: Unit,
    /// Values are whole numbers of the unit divided by ten to this power.
    pub decimals: u8,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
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
    /// Time, or events such as cycles that vary with the machine as time does.
    SampledTime,
    /// wasmtime's fuel, whose total is exact and whose rows are sampled the same way in every run.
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
    pub const CROSSINGS: Self = Self::new("crossings", Unit::Count);
    pub const COPIED_BYTES: Self = Self::new("copied_bytes", Unit::Bytes);
    pub const FILLED_BYTES: Self = Self::new("filled_bytes", Unit::Bytes);
    /// Native instructions in shared libraries and the loader, which differ between machines.
    pub const SYSTEM_INSTRUCTIONS: Self = Self::new("system_instructions", Unit::Count);
    pub const CACHE_MISSES: Self = Self::new("cache_misses", Unit::Count);
    pub const BRANCH_MISSES: Self = Self::new("branch_misses", Unit::Count);
    pub const ALLOC_OBJECTS: Self = Self::new("alloc_objects", Unit::Count);
    pub const ALLOC_SPACE: Self = Self::new("alloc_space", Unit::Bytes);
    pub const INUSE_SPACE: Self = Self::new("inuse_space", Unit::Bytes);
    pub const PEAK_SPACE: Self = Self::new("peak_space", Unit::Bytes);
    pub const SIZE: Self = Self::new("size", Unit::Bytes);

    const fn new(name: &'static str, unit: Unit) -> Self {
        Self { name: Cow::Borrowed(name), unit, decimals: 0 }
    }

    pub fn named(name: &str, unit: &str) -> Self {
        Self { name: name.to_owned().into(), unit: Unit::from_name(unit), decimals: 0 }
    }

    /// Converts a stored value to the metric's unit.
    pub fn real(&self, value: f64) -> f64 {
        value / 10_f64.powi(self.decimals.into())
    }

    /// The nanoseconds in one unit of a metric of time. perf's clocks have a period of a
    /// nanosecond.
    pub fn nanoseconds(&self) -> Option<f64> {
        let is_clock = ["cpu-clock", "task-clock"].iter().any(|clock| self.name.starts_with(clock));
        self.unit.nanoseconds().or((is_clock && self.unit.name() == "period").then_some(1.0))
    }

    /// Whether counts of this name come from a model of a processor. Sampled ones are perf's own.
    pub fn is_simulated(&self) -> bool {
        [Self::CACHE_MISSES, Self::BRANCH_MISSES].contains(self)
    }

    pub fn is_sample_count(&self) -> bool {
        ["samples", "sample"].contains(&&*self.name) && self.decimals == 0
    }

    /// Classifies the metric. `is_counted` comes from the profile's file, because the name does not
    /// imply it: Go samples its `alloc_space`.
    pub fn kind(&self, is_counted: bool) -> MetricKind {
        if self.is_sample_count() {
            MetricKind::SampleCount
        } else if *self == Self::FUEL {
            MetricKind::SampledFuel
        } else if self.unit.nanoseconds().is_some() {
            MetricKind::SampledTime
        } else if is_counted {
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

    /// The nanoseconds in one of this unit, if it is a unit of time.
    pub fn nanoseconds(&self) -> Option<f64> {
        let names = ["nanoseconds", "microseconds", "milliseconds", "seconds"];
        Some(1000_f64.powi(names.iter().position(|name| *name == self.name())? as i32))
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
