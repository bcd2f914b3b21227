//! The `[size]` table of twinprof.toml.

use serde::Deserialize;

/// How much larger an artifact may get, in percent.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct SizePolicy {
    pub free_growth: f64,
    pub growth_per_percent_saved: f64,
}

impl Default for SizePolicy {
    fn default() -> Self {
        Self { free_growth: 5.0, growth_per_percent_saved: 3.0 }
    }
}
