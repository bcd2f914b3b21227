//! A back end that runs a wasm module, or a script against a wasm-bindgen package, in a JavaScript
//! engine. All such engines are given the same build.

use std::path::Path;
use std::rc::Rc;

use anyhow::{Result, ensure};
use twinprof_formats::symbols::{Kept, Unstripped, awaits_bindgen, is_component};
use twinprof_model::profile::{BackendName, Finding, Recipe};

use super::loaded::{self, LoadedModule, Variant};
use super::programs::Unusable;
use super::recorder;
pub use super::runnable::SAMPLERS;
use super::runner::{Runner, Runtime};
use super::{after_linking, prebuilt};
use crate::backends::wasm_build;
use crate::capture::backend::{Backend, Capabilities, Role, Runnable};
use crate::capture::settings::Settings;
use crate::project;
use crate::project::artifact::Artifact;
use crate::project::engine_options::EngineOption;
use crate::project::invocation::Invocation;
use crate::project::recipe::Platform;
use crate::project::source::Source;
use crate::project::workload::{Workload, WorkloadKind};

pub struct JavaScriptEngine {
    pub capabilities: &'static Capabilities,
    pub find: fn(&Invocation) -> Result<Rc<dyn Runtime>, Unusable>,
    /// What to do if it starts, and does not sample as expected.
    pub known_good: &'static str,
}

/// Describes a member of `browsers`, which is timed and sampled, and never counted.
pub const fn of_a_browser(name: &'static str, options: &'static [EngineOption]) -> Capabilities {
    Capabilities {
        name: BackendName(name),
        platform: Platform::Wasm,
        samplers: &SAMPLERS,
        has_layouts: false,
        counting_slowdown: 1,
        roles: &[(Role::Browsers, 0)],
        options,
    }
}

impl Backend for JavaScriptEngine {
    fn capabilities(&self) -> &'static Capabilities {
        self.capabilities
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
            "{} runs no components; use the back end wasm, or --target wasm32-wasip1",
            self.name()
        );
        (self.find)(&workload.invocation)?;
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
        let runtime = (self.find)(&artifact.invocation)?;
        Ok(Box::new(LoadedModule::new(artifact, runtime)?))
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
        let runtime = match (self.find)(&Invocation::default()) {
            Ok(runtime) => runtime,
            Err(Unusable { cause, remedy }) => {
                return vec![Finding::gap(self.name(), cause, remedy)];
            }
        };
        let works = format!("records in {}", runtime.name());
        let lack = runtime.can_count().err().filter(|_| self.capabilities.counts());
        vec![match (can_sample(runtime), lack) {
            (Ok(true), None) => Finding::fine(self.name(), works),
            (Ok(true), Some(lack)) => {
                Finding::gap(self.name(), works + ", without exact counts", lack)
            }
            (Ok(false), _) => {
                Finding::gap(self.name(), works + ", without usable samples", self.known_good)
            }
            (Err(error), _) => Finding::gap(self.name(), format!("{error:#}"), self.known_good),
        }]
    }
}

/// Samples a loop, and says whether the engine's samples were as expected.
fn can_sample(runtime: Rc<dyn Runtime>) -> Result<bool> {
    const LOOP: &str = r#"(module (func (export "main") (local i32)
        (loop (br_if 0 (i32.ne (i32.const 50000000) (local.tee 0 (i32.add (local.get 0) (i32.const 1))))))))"#;
    let runner = Runner::new(runtime, Invocation::default())?;
    let build = Variant::new(wat::parse_str(LOOP)?, "probe".as_ref(), &runner)?;
    recorder::has_usable_samples(&runner, &build)
}
