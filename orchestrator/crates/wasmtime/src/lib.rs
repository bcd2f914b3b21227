//! Runs a wasm module or component in embedded wasmtime.
//!
//! twinprof's process compiles the module and reads the results. Each run happens in a process of
//! its own, whose code is in `guest`; `wire` has what passes between the two.

#[cfg(feature = "bench-peers")]
pub mod cost;
mod counted_memory;
mod engine;
mod entry;
mod guest;
mod layout;
mod names;
mod recorder;
mod runner;
mod sampled;
#[cfg(test)]
mod tests;
mod trace;
mod wire;

use std::cell::OnceCell;
use std::hash::BuildHasher;
use std::path::Path;
use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use engine::Mode;
pub use guest::serve as serve_guest;
use runner::{RunOptions, Runner};
use rustc_hash::FxBuildHasher;
use twinprof_formats::symbols::{Unstripped, is_component, replace_own_modules};
use twinprof_measure::backends::wasm_build;
use twinprof_measure::capture::backend::{
    Backend, Capabilities, PreparedRun, Recorder, Role, Runnable,
};
use twinprof_measure::capture::settings::{DEFAULT_HZ, Settings};
use twinprof_measure::instrument::{self, CountRequest, Counted, Prepared};
use twinprof_measure::project::artifact::Artifact;
use twinprof_measure::project::invocation::Invocation;
use twinprof_measure::project::recipe::Platform;
use twinprof_measure::project::source::Source;
use twinprof_measure::project::workload::Workload;
use twinprof_model::profile::{BackendName, Finding, ProfileBuilder, Recipe, Sampler};
use twinprof_model::system::digest::Hasher;
use twinprof_model::system::scratch::Scratch;
pub use wire::SUBCOMMAND as GUEST_SUBCOMMAND;

const SAMPLERS: [Sampler; 4] = [Sampler::Timer, Sampler::Epoch, Sampler::Fuel, Sampler::None];
const DEFAULT_SAMPLER: Sampler = Sampler::Timer;

const CAPABILITIES: Capabilities = Capabilities {
    name: BackendName::WASM,
    platform: Platform::Wasm,
    samplers: &SAMPLERS,
    has_layouts: true,
    counting_slowdown: 2,
    roles: &[(Role::Both, 0), (Role::Counting, 0), (Role::Tuning, 1), (Role::Following, 1)],
    options: &[],
};

pub struct Wasmtime;

impl Backend for Wasmtime {
    fn capabilities(&self) -> &'static Capabilities {
        &CAPABILITIES
    }

    fn accepts(&self, workload: &Workload) -> Result<()> {
        ensure!(
            workload.script().is_none() && workload.package_name().is_none(),
            "a wasm-bindgen package needs JavaScript, which wasmtime lacks"
        );
        Ok(())
    }

    fn recipe(&self, workload: &Workload) -> Result<Recipe> {
        wasm_build::recipe(workload)
    }

    fn build(&self, source: &Source, recipe: &Recipe) -> Result<Artifact> {
        wasm_build::build(source, recipe)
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
        let bytes = wasm_build::read_module(artifact.path())?.into();
        let (unprofiled, for_counts) = Default::default();
        Ok(Box::new(Module { bytes, artifact, unprofiled, for_counts }))
    }

    fn read(&self, path: &Path) -> Result<Unstripped> {
        Ok(wasm_build::read_module(path)?.into())
    }

    fn examine(&self) -> Vec<Finding> {
        let record_empty_module = || {
            let bytes = wat::parse_str(r#"(module (func (export "main")))"#)?;
            let (scratch, mode) = (Scratch::new()?, Mode::Sampled(DEFAULT_SAMPLER));
            engine::compile(&bytes, mode, &scratch.file("empty"))?;
            Runner::new(scratch.file("empty"), &Invocation::default(), mode)?
                .run(RunOptions::default(), None)
        };
        vec![match record_empty_module() {
            Ok(_) => Finding::fine("wasm", "records with the timer sampler"),
            Err(error) => Finding::gap(
                "wasm",
                format!("{error:#}"),
                "wasmtime needs to map executable memory and to write to TMPDIR",
            ),
        }]
    }
}

struct Module {
    bytes: Rc<[u8]>,
    artifact: Rc<Artifact>,
    /// The runner without a sampler, which is compiled when the first unprofiled run is prepared.
    unprofiled: OnceCell<Runner>,
    for_counts: Rc<Prepared>,
}

impl Module {
    /// Compiles `bytes`, which are this module or a rewritten copy of it. The compiled code is kept
    /// with the artifact.
    fn compile(&self, bytes: &[u8], mode: Mode) -> Result<Runner> {
        let Artifact { files, invocation, .. } = &*self.artifact;
        let compile = || {
            let key = FxBuildHasher.hash_one((bytes, engine::compiler_id(mode)?));
            let make = |output: &Path| engine::compile(bytes, mode, output);
            Runner::new(files.derived(&format!("{key:016x}.cwasm"), make)?, invocation, mode)
        };
        let name = self.artifact.path().file_name().unwrap_or_default().display();
        compile().with_context(|| match is_component(bytes) {
            true => format!("cannot run the component {name}"),
            false => format!("{name} is not a module that can run"),
        })
    }

    fn with(&self, artifact: &Rc<Artifact>, unprofiled: OnceCell<Runner>) -> Box<dyn Runnable> {
        let (bytes, for_counts) = (Rc::clone(&self.bytes), Rc::clone(&self.for_counts));
        Box::new(Self { bytes, artifact: Rc::clone(artifact), unprofiled, for_counts })
    }
}

impl Runnable for Module {
    fn shipped(&self) -> Result<Hasher> {
        Ok(twinprof_formats::symbols::stripped(&self.bytes))
    }

    fn reload(&self, artifact: &Rc<Artifact>) -> Option<Box<dyn Runnable>> {
        Some(self.with(artifact, OnceCell::new()))
    }

    fn in_layout(&self, seed: u32) -> Result<Option<Box<dyn Runnable>>> {
        let mode = Mode::Sampled(Sampler::None);
        let compiled =
            self.artifact.files.temporary(&format!("layout-{seed}.cwasm"), |output| {
                let shuffle = |_, module: &[u8]| layout::shuffle_functions(module, seed);
                engine::compile(&replace_own_modules(&self.bytes, shuffle)?, mode, output)
            })?;
        let runner = Runner::new(compiled, &self.artifact.invocation, mode)?;
        Ok(Some(self.with(&self.artifact, runner.into())))
    }

    fn prepare(&self, sync_span: Option<usize>) -> Result<PreparedRun<'_>> {
        let runner = match self.unprofiled.get() {
            Some(runner) => runner,
            None => {
                let runner = self.compile(&self.bytes, Mode::Sampled(Sampler::None))?;
                self.unprofiled.get_or_init(|| runner)
            }
        };
        runner.prepare_to_time(RunOptions { sync_span, ..RunOptions::default() })
    }

    fn recorder<'a>(&'a self, settings: &'a Settings) -> Result<Box<dyn Recorder + 'a>> {
        let sampler = settings.sampler_among(&SAMPLERS).unwrap_or(DEFAULT_SAMPLER);
        ensure!(
            sampler != Sampler::Fuel || !is_component(&self.bytes),
            "--sampler fuel takes core modules only; for figures that repeat, use --metric instructions"
        );
        let runner = self.compile(&self.bytes, Mode::Sampled(sampler))?;
        let options = RunOptions {
            hz: settings.hz.unwrap_or(DEFAULT_HZ),
            core: settings.core,
            ..RunOptions::default()
        };
        Ok(Box::new(recorder::WasmRecorder::new(&self.bytes, runner, sampler, options)?))
    }

    fn count(
        &self,
        request: CountRequest,
        settings: &Settings,
        builder: &mut ProfileBuilder,
    ) -> Result<Counted> {
        Ok(instrument::count(
            &self.bytes,
            &self.for_counts,
            &self.artifact.facts,
            request,
            builder,
            |bytes, plan| {
                let counting = Some(plan.clone());
                let options = RunOptions { core: settings.core, counting, ..RunOptions::default() };
                let finished = self
                    .compile(bytes, Mode::Counted { seed: request.seed })?
                    .run(options, None)?;
                Ok((finished.report.counts.unwrap_or_default(), finished.facts))
            },
        ))
    }
}
