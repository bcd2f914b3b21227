//! The JSON of `resources`.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Amount, Caveat, VERSION, Version, caveats};
use crate::analysis::{self, Resource, ResourceSeries, Trend};

/// What a process held over time. Each series has a value for each of `seconds`.
#[derive(Serialize, JsonSchema)]
pub struct Resources {
    schema: Version,
    subject: String,
    /// It ended by itself before the time was over.
    ended: bool,
    /// Since it was started, or since following began.
    seconds: Vec<f64>,
    #[serde(flatten)]
    own: ProcessSeries,
    /// The same for all its descendants together. Empty if it had none.
    children: ProcessSeries,
    caveats: Vec<Caveat>,
}

#[derive(Serialize, JsonSchema)]
struct ProcessSeries {
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    series: IndexMap<Resource, Vec<Amount>>,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    trends: IndexMap<Resource, Trend>,
    /// For each second. Null if it was followed too briefly.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    rates: IndexMap<Resource, Option<f64>>,
    /// The median, or for CPU the mean.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    typical: IndexMap<Resource, f64>,
}

impl ProcessSeries {
    fn new(all: &[ResourceSeries]) -> Self {
        let values = |series: &ResourceSeries| {
            let amount = |value: &f64| match series.resource {
                Resource::CpuPercent => Amount::Fractional((value * 10.0).round() / 10.0),
                _ => Amount::Whole(*value as i64),
            };
            series.values.iter().map(amount).collect()
        };
        Self {
            series: all.iter().map(|it| (it.resource, values(it))).collect(),
            trends: all.iter().map(|it| (it.resource, it.trend)).collect(),
            rates: all.iter().map(|it| (it.resource, it.rate)).collect(),
            typical: all.iter().map(|it| (it.resource, it.typical)).collect(),
        }
    }
}

impl From<&analysis::Resources> for Resources {
    fn from(found: &analysis::Resources) -> Self {
        Self {
            schema: VERSION,
            subject: found.subject.clone(),
            ended: found.has_ended,
            seconds: found.seconds.iter().map(|it| (it * 1e4).round() / 1e4).collect(),
            own: ProcessSeries::new(&found.own),
            children: ProcessSeries::new(&found.children),
            caveats: caveats(&found.caveats),
        }
    }
}
