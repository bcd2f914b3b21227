//! One workload's budget, as it is stored.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde::Deserialize;

use super::{BackendName, OutputDigest};

pub const SIZE: &str = "size";
pub const CEILINGS: [&str; 5] = ["instructions", "crossings", "alloc_objects", "alloc_space", SIZE];

pub type Counts = IndexMap<String, u64>;

/// One workload's part of the budget file.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Budget {
    pub rustc: String,
    /// The flags that set this build apart from the default one.
    #[serde(default)]
    pub flags: String,
    #[serde(default = "counted_in_wasmtime")]
    pub backend: BackendName,
    /// The flags that it was set with on the command line, to build it again.
    #[serde(default)]
    pub options: String,
    /// The variables that changed how cargo compiled, likewise.
    #[serde(default)]
    pub environment: BTreeMap<String, String>,
    /// As cargo found them. `None` in format 1, which has no options or environment either.
    pub rustflags: Option<Vec<String>>,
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
        self.is_comparable_with(other) && self.rustflags.is_some()
    }

    /// The same, as far as is known.
    pub fn is_comparable_with(&self, other: &Self) -> bool {
        (&self.rustc, &self.flags, self.backend) == (&other.rustc, &other.flags, other.backend)
            && (self.rustflags.is_none()
                || (&self.rustflags, &self.environment) == (&other.rustflags, &other.environment))
    }
}

fn counted_in_wasmtime() -> BackendName {
    BackendName::WASM
}
