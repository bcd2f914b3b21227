//! Finds the program of an engine.

use std::path::PathBuf;

use crate::project::engine_options::EngineOption;
use crate::project::invocation::Invocation;

/// Why an engine cannot be used on this machine.
#[derive(Debug)]
pub struct Unusable {
    pub cause: String,
    pub remedy: &'static str,
}

impl std::fmt::Display for Unusable {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}. {}", self.cause, self.remedy)
    }
}

impl std::error::Error for Unusable {}

pub struct Search {
    /// The option by which the user gives its path.
    pub option: EngineOption,
    /// Its names on the PATH and its usual paths, with the most preferred first.
    pub places: &'static [&'static str],
    pub remedy: &'static str,
}

impl Search {
    pub fn find(&self, invocation: &Invocation) -> Result<PathBuf, Unusable> {
        let given = invocation.engines.get(&self.option);
        let places = if given.is_some() { given.as_slice() } else { self.places };
        let found = places.iter().find_map(|place| which::which(place).ok());
        found.ok_or_else(|| self.unusable(format!("there is no program {}", places[0])))
    }

    pub fn unusable(&self, cause: String) -> Unusable {
        Unusable { cause, remedy: self.remedy }
    }
}
