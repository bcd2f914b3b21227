//! The JSON that scripts rely on. Fields may be added, and never renamed or removed.
//!
//! docs/schema.json is made from these types, and their comments are its descriptions.

mod ab;
mod backends;
mod benches;
mod bisect;
mod budget;
mod callers;
mod diff;
mod guide;
mod lines;
mod lists;
mod resources;
mod scale;
mod size;
mod summary;
#[cfg(test)]
mod tests;
mod tune;
mod why;

pub use ab::AbOutput;
pub use backends::Backends;
pub use benches::Benches;
pub use bisect::Bisect;
pub use budget::Budgets;
pub use callers::Callers;
pub use diff::Diff;
pub use guide::{ExitCode, Guide, GuideStep, JsonKey};
pub use lines::Lines;
pub use lists::{Captures, Findings, Ledger};
pub use resources::Resources;
pub use scale::Scale;
use schemars::JsonSchema;
use serde::Serialize;
pub use size::Size;
pub use summary::Summary;
pub use tune::Tune;
use twinprof_model::profile::{self, Metric};
pub use why::Why;

/// The version of this schema. Added fields do not change it.
#[derive(Serialize, JsonSchema)]
#[schemars(extend("const" = VERSION.0))]
struct Version(u32);

const VERSION: Version = Version(1);

/// A file gives one object, and a named capture an array with one for each back end.
#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
#[schemars(inline)]
pub enum OneOrEach<T> {
    One(T),
    Each(Vec<T>),
}

impl<T> OneOrEach<T> {
    pub fn new(mut each: Vec<T>, is_named: bool) -> Self {
        if is_named || each.is_empty() { Self::Each(each) } else { Self::One(each.swap_remove(0)) }
    }
}

/// A value in its metric's unit. It is an integer unless another tool's file has fractions.
#[derive(Clone, Copy, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Amount {
    Whole(i64),
    Fractional(f64),
}

impl Amount {
    /// `value` is as the profile stores it.
    pub fn new(value: i64, metric: &Metric) -> Self {
        if metric.decimals == 0 {
            Self::Whole(value)
        } else {
            Self::Fractional(metric.real(value as f64))
        }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Measure {
    metric: String,
    unit: String,
}

impl From<&Metric> for Measure {
    fn from(metric: &Metric) -> Self {
        Self { metric: metric.name.to_string(), unit: metric.unit.name().to_owned() }
    }
}

/// What a result does not know, and what to do about it.
#[derive(Serialize, JsonSchema)]
pub struct Caveat {
    /// A stable name.
    code: String,
    /// For people; its wording may change.
    message: String,
}

pub fn caveats<'a>(all: impl IntoIterator<Item = &'a profile::Caveat>) -> Vec<Caveat> {
    let caveat =
        |each: &profile::Caveat| Caveat { code: each.code().to_owned(), message: each.to_string() };
    all.into_iter().map(caveat).collect()
}

pub fn pretty(value: &impl Serialize) -> String {
    serde_json::to_string_pretty(value).expect("every key is a string")
}

pub fn compact(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("every key is a string")
}
