//! One workload's budget, as it is stored.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde::Deserialize;

use super::{BackendName, CountedSystem, OutputDigest};

pub const SIZE: &str = "size";
/// The ceiling on all that a page fetches of a package, after brotli.
pub const DOWNLOAD: &str = "download";
/// The prefix of a ceiling on native counts. Ceilings without it are on wasm counts.
pub const NATIVE_PREFIX: &str = "native_";
pub const CEILINGS: [&str; 10] = [
    "instructions",
    "crossings",
    "copied_bytes",
    "filled_bytes",
    "alloc_objects",
    "alloc_space",
    SIZE,
    DOWNLOAD,
    "native_instructions",
    "native_system_instructions",
];

pub type Counts = IndexMap<String, u64>;

/// One workload's part of the budget file.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Budget {
    pub rustc: String,
    /// The flags that identify the work, including those from twinprof.toml. They are only
    /// compared, except in format 1, where the workload is also built from them.
    #[serde(default)]
    pub flags: String,
    #[serde(default = "counted_in_wasmtime")]
    pub backend: BackendName,
    /// The command-line options, keyed as in twinprof.toml, from which the workload is built again.
    /// Formats 1 and 2 have none.
    pub given: Option<serde_json::Map<String, serde_json::Value>>,
    /// The command-line options as flags, which is how format 2 stored them.
    #[serde(default)]
    pub options: String,
    /// The variables that changed how cargo compiled.
    #[serde(default)]
    pub environment: BTreeMap<String, String>,
    /// The rustflags as cargo found them. `None` in format 1, which has no options or environment
    /// either.
    pub rustflags: Option<Vec<String>>,
    /// The system on which the native ceilings were counted, if there are any.
    pub native: Option<CountedSystem>,
    pub output: Option<OutputDigest>,
    /// The native side's output, where the budget's own back end is another.
    pub native_output: Option<OutputDigest>,
    /// The ceilings on totals, keyed by a metric's name or by `size`.
    pub ceilings: Counts,
    /// The ceilings on single functions' cumulative instructions.
    #[serde(default)]
    pub function_ceilings: Counts,
    /// The top functions' charged counts for each metric, from when the ceilings last moved.
    #[serde(default)]
    pub counts: IndexMap<String, Counts>,
}

impl Budget {
    /// Whether `other` was built and counted in the same way.
    pub fn is_for(&self, other: &Self) -> bool {
        self.is_comparable_with(other) && self.given.is_some()
    }

    /// Whether nothing that this budget recorded differs in `other`.
    pub fn is_comparable_with(&self, other: &Self) -> bool {
        (&self.rustc, &self.flags, self.backend) == (&other.rustc, &other.flags, other.backend)
            && (self.rustflags.is_none()
                || (&self.rustflags, &self.environment) == (&other.rustflags, &other.environment))
    }
}

fn counted_in_wasmtime() -> BackendName {
    BackendName::WASM
}
