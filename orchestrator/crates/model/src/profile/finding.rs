//! One thing that `doctor` found out about the machine.

use schemars::JsonSchema;
use serde::Serialize;

#[derive(Clone, Serialize, JsonSchema)]
pub struct Finding {
    pub name: String,
    pub found: String,
    /// Null where nothing is lacking.
    pub remedy: Option<String>,
}

impl Finding {
    pub fn fine(name: impl ToString, found: impl ToString) -> Self {
        Self { name: name.to_string(), found: found.to_string(), remedy: None }
    }

    pub fn gap(name: impl ToString, found: impl ToString, remedy: impl ToString) -> Self {
        Self { remedy: Some(remedy.to_string()), ..Self::fine(name, found) }
    }
}
