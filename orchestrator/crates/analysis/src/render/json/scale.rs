//! The JSON of `scale`.

use schemars::JsonSchema;
use serde::Serialize;
use twinprof_model::profile::{BackendName, Metric};

use super::{Caveat, VERSION, Version, caveats};
use crate::analysis::{self, Scaling};

/// How charged costs grow. In `instructions`, a byte of a bulk copy or fill counts as one.
#[derive(Serialize, JsonSchema)]
pub struct Scale {
    schema: Version,
    workload: String,
    backend: BackendName,
    /// Those that were counted, least first.
    sizes: Vec<u64>,
    /// The one that `share` is at.
    usual_size: u64,
    #[serde(flatten)]
    work: Growths,
    /// Null if they could not be counted.
    allocated: Option<Growths>,
    left_out: Vec<SizeLeftOut>,
    caveats: Vec<Caveat>,
}

#[derive(Serialize, JsonSchema)]
struct Growths {
    metric: String,
    total: FittedValues,
    outside: FittedValues,
    /// The superlinear ones first.
    functions: Vec<FunctionGrowth>,
}

#[derive(Serialize, JsonSchema)]
struct FittedValues {
    /// One for each size.
    values: Vec<i64>,
    /// For a superlinear function, that of its fastest-growing term. Null without three sizes.
    exponent: Option<f64>,
    /// It grows faster than n log n.
    superlinear: bool,
}

#[derive(Serialize, JsonSchema)]
struct FunctionGrowth {
    name: String,
    #[serde(flatten)]
    growth: FittedValues,
    /// `FILE:LINE`, where its cost outgrew the input by most.
    line: Option<String>,
    /// What that line calls.
    callee: Option<String>,
    share: f64,
    /// At 100 times the usual size.
    projected_share: Option<f64>,
}

#[derive(Serialize, JsonSchema)]
struct SizeLeftOut {
    size: u64,
    reason: String,
}

impl From<&analysis::CostGrowth> for FittedValues {
    fn from(growth: &analysis::CostGrowth) -> Self {
        let exponent = growth.fit.map(|fit| (fit.exponent * 1000.0).round() / 1000.0);
        Self { values: growth.values.clone(), exponent, superlinear: growth.is_superlinear() }
    }
}

impl Growths {
    fn new(all: &analysis::Growths, metric: &Metric) -> Self {
        let function = |it: &analysis::CostGrowth| FunctionGrowth {
            name: it.name.clone(),
            growth: it.into(),
            line: it.place.as_ref().map(|place| format!("{}:{}", place.file, place.line)),
            callee: it.place.as_ref().and_then(|place| place.callee.clone()),
            share: it.share,
            projected_share: it.projected_share,
        };
        Self {
            metric: metric.name.to_string(),
            total: (&all.total).into(),
            outside: (&all.outside).into(),
            functions: all.functions.iter().map(function).collect(),
        }
    }
}

impl From<&Scaling> for Scale {
    fn from(found: &Scaling) -> Self {
        let left_out = found.left_out.iter().cloned();
        Self {
            schema: VERSION,
            workload: found.workload.clone(),
            backend: found.backend,
            sizes: found.sizes.clone(),
            usual_size: found.sizes[found.usual],
            work: Growths::new(&found.work, &Metric::INSTRUCTIONS),
            allocated: found.allocated.as_ref().map(|it| Growths::new(it, &Metric::ALLOC_SPACE)),
            left_out: left_out.map(|(size, reason)| SizeLeftOut { size, reason }).collect(),
            caveats: caveats(&found.caveats),
        }
    }
}
