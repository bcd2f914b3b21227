//! One workload's budget, as it is stored.

use indexmap::IndexMap;
use serde::Deserialize;

use super::OutputDigest;

pub const SIZE: &str = "size";
pub const CEILINGS: [&str; 4] = ["instructions", "alloc_objects", "alloc_space", SIZE];

pub type Counts = IndexMap<String, u64>;

/// One workload's part of the budget file.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Budget {
    pub rustc: String,
    /// The flags that set this build apart from the default one.
    #[serde(default)]
    pub flags: String,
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
