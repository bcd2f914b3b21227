//! The `[size]` table of twinprof.toml.

use serde::{Deserialize, Deserializer};

/// How much larger an artifact may get, in percent.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct SizePolicy {
    #[serde(deserialize_with = "percentage")]
    pub free_growth: f64,
    #[serde(deserialize_with = "percentage")]
    pub growth_per_percent_saved: f64,
}

impl Default for SizePolicy {
    fn default() -> Self {
        Self { free_growth: 5.0, growth_per_percent_saved: 3.0 }
    }
}

/// Reads a finite percentage. TOML allows `nan`, a limit that no growth would ever exceed.
fn percentage<'de, D: Deserializer<'de>>(source: D) -> Result<f64, D::Error> {
    let value =
        Some(f64::deserialize(source)?).filter(|value| (0.0..f64::INFINITY).contains(value));
    value.ok_or_else(|| serde::de::Error::custom("give a percentage of 0 or more"))
}
