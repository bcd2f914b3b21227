//! The back ends, a folder each, and the one list of them.

#[cfg(test)]
pub mod fake;

use anyhow::{Context, Result};
use twinprof_measure::backends::{native, v8};

use twinprof_measure::capture::backend::Backend;
use twinprof_model::profile::BackendName;

/// In the order in which they are recorded and shown.
pub const ALL: &[&dyn Backend] = &[
    &native::Native,
    &twinprof_wasmtime::Wasmtime,
    &v8::V8,
    #[cfg(test)]
    &fake::Fake,
];

/// The one that builds wasm-bindgen packages as they ship.
pub const FOR_PACKAGES: &dyn Backend = &v8::V8;

pub fn names() -> Vec<BackendName> {
    ALL.iter().map(|backend| backend.name()).collect()
}

pub fn named(name: &str) -> Result<&'static dyn Backend> {
    let found = ALL.iter().find(|backend| backend.name().0 == name).copied();
    found.with_context(|| format!("this twinprof has no back end {name}; a newer one may"))
}
