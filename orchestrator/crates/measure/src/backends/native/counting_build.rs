//! Builds a native workload with the shim's counting allocator, and the frame pointers by which
//! that walks the stack.
//!
//! A `RUSTC_WRAPPER` turns the frame pointers on, which leaves the user's rustflags and own wrapper
//! in effect.

use anyhow::{Context, Result, ensure};
use twinprof_model::profile::CaveatKind;
use twinprof_platform::{Os, System};

use crate::instrument::AllocatorSymbols;
use crate::project::artifact::Artifact;
use crate::project::build::try_build;
use crate::project::library::shim_name;
use crate::project::source::Source;

pub fn build(source: &Source, ordinary: &Artifact) -> Result<Artifact> {
    ensure!(Os::HAS_LINUX_TOOLS, "native --alloc needs Linux; use `record wasm --alloc` here");
    let target = source.workload.cargo_target().context("it is no cargo target")?;
    let suite = source.workload.suite();
    // cargo lists dev-dependencies last, and those are never optional, so the feature turns on no other.
    let shim = suite.map(|suite| suite.harnesses[suite.harnesses.len() - 1].key()).or(shim_name(target)).with_context(|| {
        format!(
            "native --alloc needs the shim, which {} does not depend on. `twinprof init` makes a \
             workload that does, and a copy of the shim. For this one, add `twinprof-shim = {{ path \
             = \"twinprof/shim\" }}` to its dependencies, rename its `main` to `run`, and add \
             `twinprof_shim::workload!(run);`",
            target.package.name
        )
    })?;
    let mut recipe = ordinary.facts.recipe.clone().unwrap_or_default();
    recipe.features.insert(format!("{shim}/count-allocations"));
    recipe.added_rustflags.push("-Cforce-frame-pointers=yes".to_owned());
    let failure = match try_build(source, &recipe)? {
        Ok(artifact) => return Ok(artifact),
        Err(failure) if suite.is_some() => {
            let remedy = "If the suite or a library sets the global allocator, allocations can be \
                counted only on wasm: `twinprof record wasm --alloc`";
            return Err(failure.with_remedy(remedy).into_error());
        }
        Err(failure) => failure,
    };

    // The ordinary build worked, so the shim's #[global_allocator] has probably met a library's. A
    // program may have only one, but the shim can define the functions that the library's expands
    // to: the linker takes the first definition, provided that no call of them has been inlined.
    let symbols = AllocatorSymbols::of(&ordinary.read()?);
    symbols.keep_calls(&mut recipe);
    recipe.variables.extend(symbols.for_the_shim());
    let flags = ["--cfg=twinprof_replace_allocator", "-Clink-arg=-Wl,--allow-multiple-definition"];
    recipe.added_rustflags.extend(flags.map(str::to_owned));
    let Ok(mut artifact) = try_build(source, &recipe)? else {
        let remedy = "If the workload has a #[global_allocator], pass that to the shim instead: \
            `workload!(run, allocator = X)`. If a library has one, the workload must name none, and \
            an older copy of the shim needs `twinprof init --update-shim`";
        return Err(failure.with_remedy(remedy).into_error());
    };
    artifact.notes.push(CaveatKind::ReplacedAllocator.says(
        "A library sets the global allocator, so allocations were counted with the system's in its \
         place. The counts hold unless the library asks its allocator what to do; times are with \
         the library's.",
    ));
    Ok(artifact)
}
