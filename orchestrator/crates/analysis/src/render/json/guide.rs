//! The JSON of `guide`.

use schemars::JsonSchema;
use serde::Serialize;

use super::{VERSION, Version};

/// The working loop.
#[derive(Serialize, JsonSchema)]
pub struct Guide {
    schema: Version,
    steps: &'static [GuideStep],
    exit_codes: &'static [ExitCode],
    json_keys: &'static [JsonKey],
}

#[derive(Serialize, JsonSchema)]
pub struct GuideStep {
    pub title: &'static str,
    pub text: &'static str,
    /// FUNCTION and IDEA are to be filled in.
    pub commands: &'static [&'static str],
}

#[derive(Serialize, JsonSchema)]
pub struct ExitCode {
    pub code: u8,
    pub meaning: &'static str,
}

#[derive(Serialize, JsonSchema)]
pub struct JsonKey {
    pub command: &'static str,
    /// As jq spells it.
    pub path: &'static str,
    pub meaning: &'static str,
}

impl Guide {
    pub fn new(
        steps: &'static [GuideStep],
        exit_codes: &'static [ExitCode],
        json_keys: &'static [JsonKey],
    ) -> Self {
        Self { schema: VERSION, steps, exit_codes, json_keys }
    }
}
