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
mod log;
mod node;
mod operators;
mod outline;
mod panic_probe;
mod placement;
mod recorder;
mod runner;
mod stacks;
mod subject;
mod wire;

use std::rc::Rc;

use anyhow::Result;

use super::wasm_build;
use crate::capture::backend::Backend;
use crate::capture::backend::Runnable;
use crate::capture::settings::Settings;
use crate::profile::{BackendName, Finding, Recipe, Sampler};
use crate::project;
use crate::project::artifact::Artifact;
use crate::project::source::Source;
use crate::project::workload::Workload;
use node::Node;
use subject::Subject;

const NAME: BackendName = BackendName("v8");
const SAMPLERS: [Sampler; 2] = [Sampler::Timer, Sampler::None];

pub struct V8;

impl Backend for V8 {
    fn name(&self) -> BackendName {
        NAME
    }

    fn samplers(&self) -> &'static [Sampler] {
        &SAMPLERS
    }

    fn accepts(&self, _: &Workload) -> Result<()> {
        Ok(())
    }

    fn is_available(&self, workload: &Workload, _: &Settings) -> Result<()> {
        Node::find(workload.spec.node.as_deref())?;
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
        after_linking::apply(linked, recipe, source.workload.cargo_target())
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
        Ok(Box::new(Subject::new(artifact)?))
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
            (Ok(true), Some(lack)) => Finding::gap(
                NAME,
                format!("records in {name}, without counts: {lack}"),
                node::REMEDY,
            ),
            (Ok(false), _) => Finding::gap(
                NAME,
                format!("records in {name}, without inlined functions: it does not list its code"),
                node::KNOWN_GOOD,
            ),
            (Err(error), _) => Finding::gap(NAME, format!("{error:#}"), node::KNOWN_GOOD),
        }]
    }
}
