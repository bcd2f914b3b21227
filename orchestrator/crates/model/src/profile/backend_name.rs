//! The name of a back end, as captures, flags and JSON spell it.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

/// Any name is allowed, so that adding a back end changes nothing here.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, JsonSchema)]
pub struct BackendName(pub &'static str);

impl BackendName {
    /// The back end that the others are compared with.
    pub const NATIVE: Self = Self("native");
    /// The wasmtime back end, in which budgets are counted by default.
    pub const WASM: Self = Self("wasm");
}

impl Default for BackendName {
    fn default() -> Self {
        Self::NATIVE
    }
}

impl<'de> Deserialize<'de> for BackendName {
    /// A command reads only a few captures, so leaking their names is the cheap way to stay `Copy`.
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(String::deserialize(deserializer)?.leak()))
    }
}

impl fmt::Display for BackendName {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.0)
    }
}
