//! The JSON of `why`.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Serialize;
use twinprof_model::profile::BackendName;

use super::{Caveat, VERSION, Version, caveats};
use crate::analysis::{Advice, Coverage, Finding, Site};

/// What to change, with the largest share first.
#[derive(Serialize, JsonSchema)]
pub struct Why {
    schema: Version,
    caveats: Vec<Caveat>,
    findings: Vec<Advised>,
    /// One for each case on each back end.
    coverage: Vec<Covered>,
}

/// `case`, `backend`, `share` and `evidence` are those of the run in which its share is largest.
#[derive(Serialize, JsonSchema)]
pub struct Advised {
    kind: String,
    title: String,
    #[serde(flatten)]
    place: LibraryLine,
    case: Option<String>,
    backend: BackendName,
    /// The fraction of the time that it covers. Null where there are too few samples.
    share: Option<f64>,
    evidence: String,
    change: String,
    /// Its share of that case on each back end that shows it.
    shares: IndexMap<String, Option<f64>>,
    /// Every case that shows it.
    cases: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
struct LibraryLine {
    function: String,
    file: String,
    line: u32,
}

#[derive(Serialize, JsonSchema)]
struct Covered {
    case: Option<String>,
    backend: BackendName,
    /// The fraction of the time that has no known cause.
    unexplained: Option<f64>,
    hottest: Vec<HotLine>,
}

#[derive(Serialize, JsonSchema)]
struct HotLine {
    #[serde(flatten)]
    place: LibraryLine,
    share: f64,
}

impl From<&Site> for LibraryLine {
    fn from(site: &Site) -> Self {
        Self { function: site.function.clone(), file: site.file.clone(), line: site.line }
    }
}

impl From<&Finding> for Advised {
    fn from(finding: &Finding) -> Self {
        let largest = &finding.sightings[0];
        Self {
            kind: finding.kind.to_owned(),
            title: finding.title.to_owned(),
            place: (&finding.site).into(),
            case: largest.case.clone(),
            backend: largest.backend,
            share: largest.share,
            evidence: largest.evidence.clone(),
            change: finding.change.to_owned(),
            shares: finding
                .shares()
                .into_iter()
                .map(|(backend, share)| (backend.to_string(), share))
                .collect(),
            cases: finding.cases().into_iter().map(str::to_owned).collect(),
        }
    }
}

impl From<&Advice> for Why {
    fn from(advice: &Advice) -> Self {
        let covered = |run: &Coverage| Covered {
            case: run.case.clone(),
            backend: run.backend,
            unexplained: run.unexplained,
            hottest: run
                .hottest
                .iter()
                .map(|(site, share)| HotLine { place: site.into(), share: *share })
                .collect(),
        };
        Self {
            schema: VERSION,
            caveats: caveats(&advice.caveats),
            findings: advice.findings.iter().map(Into::into).collect(),
            coverage: advice.coverage.iter().map(covered).collect(),
        }
    }
}
