//! Runs a wasm module, or a script against a wasm-bindgen package, in Node's V8.
//!
//! `host.mjs` is Node's host around what JavaScript engines share, and `runner` starts it.
//! `recorder` gets samples from V8's `log`, and `stacks` names them with the help of V8's
//! `listing` of its code. docs/v8.md describes the method.

mod listing;
mod loaded;
mod log;
mod node;
mod placement;
mod recorder;
mod runnable;
mod runner;
mod stacks;
mod tier;

use std::path::Path;
use std::rc::Rc;

use anyhow::{Result, ensure};
use loaded::LoadedModule;
use node::Node;
use twinprof_formats::symbols::{Kept, Unstripped, awaits_bindgen, is_component};
use twinprof_model::profile::{BackendName, Finding, Recipe};

use super::javascript::{after_linking, prebuilt};
use super::wasm_build;
use crate::capture::backend::{Backend, Capabilities, Role, Runnable};
use crate::capture::settings::Settings;
use crate::project;
use crate::project::artifact::Artifact;
use crate::project::invocation::Invocation;
use crate::project::recipe::Platform;
use crate::project::source::Source;
use crate::project::workload::{Workload, WorkloadKind};

const NAME: BackendName = BackendName("v8");
const CAPABILITIES: Capabilities = Capabilities {
    name: NAME,
    platform: Platform::Wasm,
    samplers: &runnable::SAMPLERS,
    has_layouts: false,
    counting_slowdown: 2,
    roles: &[
        (Role::Both, 1),
        (Role::Counting, 1),
        (Role::Tuning, 0),
        (Role::Following, 2),
        (Role::Packaging, 0),
    ],
    options: &[tier::OPTION, node::OPTION],
};

pub struct V8;

impl Backend for V8 {
    fn capabilities(&self) -> &'static Capabilities {
        &CAPABILITIES
    }

    fn accepts(&self, _: &Workload) -> Result<()> {
        Ok(())
    }

    fn is_available(&self, workload: &Workload, _: &Settings) -> Result<()> {
        let is_a_component = match &workload.kind {
            WorkloadKind::Module(path) => {
                wasm_build::read_module(path).is_ok_and(|module| is_component(&module))
            }
            _ => workload.build.wasm_target.ends_with("wasip2"),
        };
        ensure!(
            !is_a_component,
            "V8 runs no components; use the back end wasm, or --target wasm32-wasip1"
        );
        Node::find(&workload.invocation)?;
        Ok(())
    }

    fn recipe(&self, workload: &Workload) -> Result<Recipe> {
        let mut recipe = wasm_build::recipe(workload)?;
        if matches!(workload.kind, WorkloadKind::Script { .. }) {
            recipe.after_linking.insert(0, after_linking::BINDGEN.to_owned());
        }
        Ok(recipe)
    }

    fn build(&self, source: &Source, recipe: &Recipe) -> Result<Artifact> {
        if let WorkloadKind::Package { folder, .. } = &source.workload.kind {
            return prebuilt::open(source, folder);
        }
        let linked = project::build::build(source, recipe)?;
        let mut recipe = recipe.clone();
        if matches!(source.workload.kind, WorkloadKind::Library(_))
            && awaits_bindgen(&linked.read()?)
        {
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
        let is_only_a_package = artifact.files.folder().join(prebuilt::GIVEN).exists()
            && artifact.invocation.script.is_none();
        ensure!(
            !is_only_a_package,
            "a package runs only when a script calls it; give --script FILE.mjs"
        );
        let node = Node::find(&artifact.invocation)?;
        Ok(Box::new(LoadedModule::new(artifact, node)?))
    }

    fn read(&self, path: &Path) -> Result<Unstripped> {
        let profiled = path.with_file_name(after_linking::PROFILED).join(after_linking::MODULE);
        let with_debug_info = std::fs::read(profiled).ok();
        let given = Some(path.with_file_name(prebuilt::GIVEN)).filter(|folder| folder.exists());
        let kept = if given.is_some() { Kept::Everything } else { Kept::Nothing };
        let scripts =
            loaded::javascript_in(&given.unwrap_or(path.with_file_name(after_linking::SHIPPED)));
        let glue = scripts
            .filter(|file| !file.ends_with("package.json"))
            .map(std::fs::read)
            .collect::<Result<_, _>>()?;
        Ok(Unstripped { with_debug_info, kept, glue, ..wasm_build::read_module(path)?.into() })
    }

    fn examine(&self) -> Vec<Finding> {
        let node = match Node::find(&Invocation::default()) {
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
