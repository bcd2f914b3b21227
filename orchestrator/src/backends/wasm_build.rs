//! Builds a workload as a wasm module, for any engine.

use anyhow::{Context, Result, ensure};

use crate::instrument::{self, AllocatorSymbols};
use crate::profile::{Note, Recipe};
use crate::project::artifact::{Artifact, PrivateCopy};
use crate::project::recipe::Platform;
use crate::project::source::Source;
use crate::project::workload::Workload;
use crate::project::{self, wasm_opt};
use crate::system::scratch::Scratch;
use crate::system::text;

pub fn recipe(workload: &Workload) -> Result<Recipe> {
    let after_linking = workload.spec.wasm_opt.iter().map(|flags| wasm_opt::step(flags)).collect();
    Ok(Recipe { after_linking, ..project::recipe::of(workload, Platform::Wasm)? })
}

/// With wasm-opt, if that is among the recipe's steps.
pub fn build(source: &Source, recipe: &Recipe) -> Result<Artifact> {
    let mut artifact = project::build::build(source, recipe)?;
    let flags = source.workload.spec.wasm_opt.as_ref();
    if let Some(flags) = flags.filter(|flags| recipe.after_linking.contains(&wasm_opt::step(flags)))
    {
        let scratch = Scratch::new()?;
        let optimized = scratch.path().join(artifact.path().file_name().unwrap_or_default());
        wasm_opt::optimize(artifact.path(), &optimized, flags)?;
        artifact.files = PrivateCopy::new(&optimized, &[], None)?.into();
        artifact.facts.artifact_digest = Some(artifact.files.digest.clone());
        artifact.notes.push(Note::new(
            "no_debug_info",
            "This is the code that wasm-opt ships, which has no debug info: inlined functions count \
             as their callers, and lines are unknown. Record without --wasm-opt to see them.",
        ));
    }
    Ok(artifact)
}

/// `None` if allocations can be counted in the ordinary build, or if there is no source to build.
pub fn recipe_for_allocations(ordinary: &Artifact) -> Result<Option<Recipe>> {
    let Some(mut recipe) = ordinary.facts.recipe.clone() else { return Ok(None) };
    let steps = recipe.after_linking.len();
    recipe.after_linking.retain(|step| !step.starts_with(&wasm_opt::step("")));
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

/// Reads a binary module, or one in the text format.
pub fn read_module(artifact: &Artifact) -> Result<Vec<u8>> {
    let name = artifact.path().file_name().unwrap_or_default();
    let (mut bytes, shown) = (artifact.read()?, name.display());
    let component = format!(
        "{shown} is a component, and twinprof runs core modules only; build for wasm32-wasip1 \
         instead of wasm32-wasip2"
    );
    if !bytes.starts_with(b"\0asm") {
        let text = text::decode(&bytes)
            .with_context(|| format!("{shown} is neither a wasm module nor wat text"))?;
        ensure!(!is_component_text(&text), component);
        bytes = (wat::Parser::new().parse_str(Some(name.as_ref()), text))
            .with_context(|| format!("{shown} is neither a wasm module nor valid wat"))?;
    }
    ensure!(!wasmparser::Parser::is_component(&bytes), component);
    Ok(bytes)
}

fn is_component_text(text: &str) -> bool {
    let mut code = text.lines().map(str::trim).filter(|line| !line.starts_with(";;"));
    code.find(|line| !line.is_empty()).is_some_and(|line| line.starts_with("(component"))
}
