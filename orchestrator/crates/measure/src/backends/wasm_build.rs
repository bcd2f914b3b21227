//! Builds a workload as a wasm module, for any engine.

use std::path::Path;

use anyhow::{Context, Result};
use twinprof_formats::symbols::Unstripped;
use twinprof_model::profile::{CaveatKind, Recipe};
use twinprof_model::system::scratch::Scratch;
use twinprof_model::system::text;

use crate::instrument::{self, AllocatorSymbols};
use crate::project::artifact::{Artifact, PrivateCopy};
use crate::project::recipe::Platform;
use crate::project::source::Source;
use crate::project::workload::Workload;
use crate::project::{self, wasm_opt};

pub fn recipe(workload: &Workload) -> Result<Recipe> {
    let after_linking = workload.build.wasm_opt.iter().map(|flags| wasm_opt::step(flags)).collect();
    Ok(Recipe { after_linking, ..project::recipe::of(workload, Platform::Wasm)? })
}

/// Builds the module, and runs wasm-opt if that is among the recipe's steps.
pub fn build(source: &Source, recipe: &Recipe) -> Result<Artifact> {
    let mut artifact = project::build::build(source, recipe)?;
    let flags = source.workload.build.wasm_opt.as_ref();
    if let Some(flags) = flags.filter(|flags| recipe.after_linking.contains(&wasm_opt::step(flags)))
    {
        let scratch = Scratch::new()?;
        let optimized = scratch.path().join(artifact.path().file_name().unwrap_or_default());
        wasm_opt::optimize(artifact.path(), &optimized, flags)?;
        let store = source.workload.cargo_target().map(project::build::artifact_store);
        artifact.files = PrivateCopy::new(&optimized, &[], store.as_deref())?.into();
        artifact.facts.artifact_digest = Some(artifact.files.digest.clone());
        artifact.notes.push(CaveatKind::NoDebugInfo.says("This is the code that wasm-opt ships, which has no debug info: inlined functions count \
             as their callers, and lines are unknown. Add `--wasm-opt=` to record without it.",
        ));
    }
    Ok(artifact)
}

/// Returns the recipe of a build to count allocations in. `None` if the ordinary build will do, or
/// if there is no source to build.
pub fn recipe_for_allocations(ordinary: &Artifact) -> Result<Option<Recipe>> {
    let Some(mut recipe) = ordinary.facts.recipe.clone() else { return Ok(None) };
    let steps = recipe.after_linking.len();
    recipe.after_linking.retain(|step| !step.starts_with(Recipe::WASM_OPT));
    if recipe.after_linking.len() < steps && !recipe.uses_lto() {
        return Ok(Some(recipe));
    }
    let module = ordinary.read()?;
    if !recipe.uses_lto() && instrument::can_count_allocations(&module) {
        return Ok(None);
    }
    AllocatorSymbols::of(&module).keep_calls(&mut recipe);
    Ok(Some(recipe))
}

/// Reads a binary module or component, or one in the text format.
pub fn read_module(path: &Path) -> Result<Vec<u8>> {
    let name = path.file_name().unwrap_or_default();
    let (mut bytes, shown) = (Unstripped::read(path)?.bytes, name.display());
    if !bytes.starts_with(b"\0asm") {
        let text = text::decode(&bytes)
            .with_context(|| format!("{shown} is neither a wasm module nor wat text"))?;
        bytes = (wat::Parser::new().parse_str(Some(name.as_ref()), text))
            .with_context(|| format!("{shown} is neither a wasm module nor valid wat"))?;
    }
    Ok(bytes)
}
