//! Runs a wasm module, or a script against a wasm-bindgen package, in Node's V8.
//!
//! `host/` is the JavaScript that Node runs, `runner` starts it, and `wire` has what passes between
//! the two. `recorder` gets samples from V8's `log`, and `stacks` names them with the help of V8's
//! `listing` of its code. docs/v8.md describes the method.

mod after_linking;
mod counting;
mod failure;
mod js_names;
mod listing;
mod loaded;
mod log;
mod node;
mod operators;
mod outline;
mod panic_probe;
mod placement;
mod recorder;
mod runnable;
mod runner;
mod stacks;
mod wire;

use std::path::Path;
use std::rc::Rc;

use anyhow::{Result, ensure};

use super::wasm_build;
use crate::capture::backend::{Backend, Runnable};
use crate::capture::settings::Settings;
use crate::project;
use crate::project::artifact::Artifact;
use crate::project::source::Source;
use crate::project::workload::Workload;
use loaded::LoadedModule;
use node::Node;
use twinprof_formats::symbols::{Unstripped, awaits_bindgen, is_component};
use twinprof_model::profile::{BackendName, Finding, Recipe, Sampler};

const NAME: BackendName = BackendName("v8");

pub struct V8;

impl Backend for V8 {
    fn name(&self) -> BackendName {
        NAME
    }

    fn samplers(&self) -> &'static [Sampler] {
        &runnable::SAMPLERS
    }

    fn accepts(&self, Workload { spec, .. }: &Workload) -> Result<()> {
        let is_plain = spec.args.is_empty()
            && spec.invoke.is_none()
            && spec.dir.is_empty()
            && !spec.stub_imports;
        ensure!(
            spec.script.is_none() || is_plain,
            "a script gets no arguments, and needs no --invoke, --dir or --stub-imports; it can read \
             files, and the variables of --env"
        );
        Ok(())
    }

    fn is_available(&self, workload: &Workload, _: &Settings) -> Result<()> {
        let spec = &workload.spec;
        let module = spec.module.as_ref().and_then(|path| wasm_build::read_module(path).ok());
        let is_wasip2 = spec.target.as_ref().is_some_and(|target| target.ends_with("wasip2"));
        ensure!(
            !module.map_or(is_wasip2, |module| is_component(&module)),
            "V8 runs no components; use the back end wasm, or --target wasm32-wasip1"
        );
        Node::find(spec.node.as_deref())?;
        Ok(())
    }

    fn counts_instructions(&self) -> bool {
        true
    }

    fn recipe(&self, workload: &Workload) -> Result<Recipe> {
        let mut recipe = wasm_build::recipe(workload)?;
        if workload.spec.script.is_some() {
            recipe.after_linking.insert(0, after_linking::BINDGEN.to_owned());
        }
        Ok(recipe)
    }

    fn build(&self, source: &Source, recipe: &Recipe) -> Result<Artifact> {
        let linked = project::build::build(source, recipe)?;
        let mut recipe = recipe.clone();
        if source.workload.spec.library && awaits_bindgen(&linked.read()?) {
            recipe.after_linking.insert(0, after_linking::BINDGEN.to_owned());
        }
        after_linking::apply(linked, &recipe, source.workload.cargo_target())
    }

    fn build_for_allocations(
        &self,
        source: &Source,
        ordinary: &Artifact,
    ) -> Result<Option<Artifact>> {
        let recipe = wasm_build::recipe_for_allocations(ordinary)?;
        recipe.map(|recipe| self.build(source, &recipe)).transpose()
    }

    fn load(&self, artifact: Rc<Artifact>) -> Result<Box<dyn Runnable>> {
        let node = Node::find(artifact.invocation.node.as_deref())?;
        Ok(Box::new(LoadedModule::new(artifact, node)?))
    }

    fn read(&self, path: &Path) -> Result<Unstripped> {
        let profiled = path.with_file_name(after_linking::PROFILED).join(after_linking::MODULE);
        let with_debug_info = std::fs::read(profiled).ok();
        Ok(Unstripped { with_debug_info, ..wasm_build::read_module(path)?.into() })
    }

    fn examine(&self) -> Vec<Finding> {
        let node = match Node::find(None) {
            Ok(node) => node,
            Err(unusable) => return vec![Finding::gap(NAME, unusable.0, node::REMEDY)],
        };
        let name = node.name();
        let lack = node.why_it_cannot_count();
        vec![match (recorder::probe(node), lack) {
            (Ok(true), None) => Finding::fine(NAME, format!("records in {name}")),
            (Ok(true), Some(_)) => {
                Finding::gap(NAME, format!("records in {name}, without exact counts"), node::REMEDY)
            }
            (Ok(false), _) => Finding::gap(
                NAME,
                format!("records in {name}, without inlined functions"),
                node::KNOWN_GOOD,
            ),
            (Err(error), _) => Finding::gap(NAME, format!("{error:#}"), node::KNOWN_GOOD),
        }]
    }
}
