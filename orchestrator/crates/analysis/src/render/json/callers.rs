//! The JSON of `callers`.

use schemars::JsonSchema;
use serde::Serialize;
use twinprof_model::profile::BackendName;

use super::{Amount, Caveat, Measure, VERSION, Version, caveats};
use crate::analysis::{self, Link};

/// Who causes a function's or a bucket's cost, and what it spends that on.
#[derive(Serialize, JsonSchema)]
pub struct Callers {
    schema: Version,
    backend: Option<BackendName>,
    #[serde(flatten)]
    measure: Measure,
    name: String,
    is_bucket: bool,
    /// Of the whole profile.
    total: Amount,
    /// Of the samples that it is in. The callers add up to this, and so do the callees.
    value: Amount,
    callers: Vec<Caller>,
    callees: Vec<Callee>,
    caveats: Vec<Caveat>,
}

#[derive(Serialize, JsonSchema)]
struct Caller {
    /// Null for stacks without a caller in the library.
    name: Option<String>,
    file: Option<String>,
    line: Option<u32>,
    /// What the caller called on the way, or how the stack was cut.
    through: Option<String>,
    value: Amount,
}

#[derive(Serialize, JsonSchema)]
struct Callee {
    /// Null for the function's own code.
    name: Option<String>,
    bucket: Option<String>,
    value: Amount,
}

impl From<&analysis::Callers<'_>> for Callers {
    fn from(found: &analysis::Callers) -> Self {
        let amount = |value| Amount::new(value, found.metric);
        let caller = |(link, value): &(Link, i64)| {
            let (file, line) = link.place.clone().unzip();
            let (name, through) = (link.function.clone(), link.note.clone());
            Caller { name, file, line, through, value: amount(*value) }
        };
        let callee = |(link, value): &(Link, i64)| Callee {
            name: link.function.clone(),
            bucket: link.note.clone().filter(|_| link.function.is_some()),
            value: amount(*value),
        };
        Self {
            schema: VERSION,
            backend: found.facts.map(|facts| facts.backend),
            measure: found.metric.into(),
            name: found.name.clone(),
            is_bucket: found.is_bucket,
            total: amount(found.total),
            value: amount(found.value),
            callers: found.callers.shown.iter().map(caller).collect(),
            callees: found.callees.shown.iter().map(callee).collect(),
            caveats: caveats(&found.caveats),
        }
    }
}
