//! One workload's budget, as it is stored.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde::Deserialize;

use super::CountedSystem;
use super::{BackendName, OutputDigest};

pub const SIZE: &str = "size";
/// Starts the name of a ceiling on what is counted natively. The others are on wasm.
pub const NATIVE_PREFIX: &str = "native_";
pub const CEILINGS: [&str; 9] = [
    "instructions",
    "crossings",
    "copied_bytes",
    "filled_bytes",
    "alloc_objects",
    "alloc_space",
    SIZE,
    "native_instructions",
    "native_system_instructions",
];

pub type Counts = IndexMap<String, u64>;

/// One workload's part of the budget file.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Budget {
    pub rustc: String,
    /// Names the work, with what twinprof.toml adds. It is compared, and only format 1 is built from it.
    #[serde(default)]
    pub flags: String,
    #[serde(default = "counted_in_wasmtime")]
    pub backend: BackendName,
    /// What was given on the command line, by its keys in twinprof.toml, to build it again. Formats 1
    /// and 2 have none.
    pub given: Option<serde_json::Map<String, serde_json::Value>>,
    /// Format 2 kept what was given as flags.
    #[serde(default)]
    pub options: String,
    /// The variables that changed how cargo compiled.
    #[serde(default)]
    pub environment: BTreeMap<String, String>,
    /// As cargo found them. `None` in format 1, which has no options or environment either.
    pub rustflags: Option<Vec<String>>,
    /// Where the native ceilings were counted, if there are any.
    pub native: Option<CountedSystem>,
    pub output: Option<OutputDigest>,
    /// By metric, and `size`.
    pub ceilings: Counts,
    /// On cumulative instructions.
    #[serde(default)]
    pub function_ceilings: Counts,
    /// By metric: the top functions' charged counts, when the ceilings last moved.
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
