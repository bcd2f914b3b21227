//! The JSON of `list`, `ledger` and `doctor`.

use schemars::JsonSchema;
use serde::Serialize;
use twinprof_model::profile::{BackendName, Entry, Finding, Revision};

use super::{VERSION, Version};
use crate::render::Listed;

/// The named captures, newest first.
#[derive(Serialize, JsonSchema)]
pub struct Captures {
    schema: Version,
    captures: Vec<Capture>,
}

/// One back end of a named capture.
#[derive(Serialize, JsonSchema)]
struct Capture {
    name: String,
    backend: BackendName,
    workload: Option<String>,
    revision: Option<Revision>,
    /// The median run's.
    wall_ns: Option<u64>,
    /// RFC 3339, in UTC.
    recorded: String,
    path: String,
    /// Why the file cannot be read.
    error: Option<String>,
}

/// What has been tried, and how it went.
#[derive(Serialize, JsonSchema)]
pub struct Ledger {
    schema: Version,
    entries: Vec<Entry>,
}

/// What this machine has and lacks.
#[derive(Serialize, JsonSchema)]
pub struct Findings {
    schema: Version,
    findings: Vec<Finding>,
}

impl From<&[Listed]> for Captures {
    fn from(all: &[Listed]) -> Self {
        let capture = |listed: &Listed| {
            let build = listed.facts.as_ref().ok().map(|facts| &facts.build);
            Capture {
                name: listed.name.clone(),
                backend: listed.backend,
                workload: build.map(|build| build.workload.clone()),
                revision: build.and_then(|build| build.revision.clone()),
                wall_ns: listed.wall_ns,
                recorded: listed.recorded.clone(),
                path: listed.path.clone(),
                error: listed.facts.as_ref().err().cloned(),
            }
        };
        Self { schema: VERSION, captures: all.iter().map(capture).collect() }
    }
}

impl From<&[Entry]> for Ledger {
    fn from(entries: &[Entry]) -> Self {
        Self { schema: VERSION, entries: entries.to_vec() }
    }
}

impl From<&[Finding]> for Findings {
    fn from(findings: &[Finding]) -> Self {
        Self { schema: VERSION, findings: findings.to_vec() }
    }
}
