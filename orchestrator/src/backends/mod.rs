//! The back ends, a folder each, and the one list of them.

#[cfg(test)]
pub mod fake;

use anyhow::{Context, Result};
use twinprof_measure::backends::{chromium, firefox, jsc, native, v8};
use twinprof_measure::capture::backend::{Backend, Role};
use twinprof_measure::project::engine_options;
use twinprof_model::profile::BackendName;

/// In the order in which they are recorded and shown.
pub const ALL: &[&dyn Backend] = &[
    &native::Native,
    &twinprof_wasmtime::Wasmtime,
    &v8::V8,
    &chromium::CHROMIUM,
    &firefox::FIREFOX,
    &jsc::JSC,
    #[cfg(test)]
    &fake::Fake,
];

pub fn names() -> Vec<BackendName> {
    ALL.iter().map(|backend| backend.name()).collect()
}

pub fn named(name: &str) -> Result<&'static dyn Backend> {
    let found = ALL.iter().find(|backend| backend.name().0 == name).copied();
    found.with_context(|| format!("this twinprof has no back end {name}; a newer one may"))
}

/// Makes each back end's options flags, and keys of twinprof.toml.
pub fn declare_options() {
    engine_options::declare(ALL.iter().flat_map(|backend| backend.capabilities().options));
}

/// Returns the back end that builds a wasm-bindgen package as it ships.
pub fn for_packages() -> Result<&'static dyn Backend> {
    let builds_them =
        |backend: &&dyn Backend| backend.capabilities().rank(Role::Packaging) == Some(0);
    ALL.iter().copied().find(builds_them).context("no back end builds wasm-bindgen packages")
}
