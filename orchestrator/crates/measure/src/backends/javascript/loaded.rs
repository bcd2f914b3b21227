//! An artifact that is loaded for an engine: its module as it ships, and as it is profiled.

use std::fs;
use std::path::Path;
use std::rc::Rc;

use anyhow::{Context, Result};
use twinprof_formats::symbols::WasmSymbols;
use twinprof_model::system::failure::run_failure;

use super::after_linking::{MODULE, PROFILED, SHIPPED};
use super::failure::FailureReport;
use super::js_names::GLUE_FILE;
use super::outline::Outline;
use super::panic_probe;
use super::runner::{Purpose, Runner, Runtime, Session};
use super::wire::{Cause, Driver, Frame, HostReport, Program};
use crate::backends::wasm_build;
use crate::capture::backend::Unsupported;
use crate::capture::launcher::{Plan, RunReport};
use crate::instrument::Prepared;
use crate::project::artifact::Artifact;
use crate::project::files_in;

pub struct LoadedModule {
    pub artifact: Rc<Artifact>,
    pub runner: Runner,
    pub shipped: Variant,
    /// The module with debug info, if the steps after linking made a separate one.
    with_debug_info: Option<Variant>,
    pub for_counts: Rc<Prepared>,
}

pub struct Variant {
    pub bytes: Vec<u8>,
    pub program: Program,
}

/// A process whose runs all succeeded.
pub struct Finished {
    pub session: Session,
    pub process: RunReport,
    pub report: HostReport,
}

impl LoadedModule {
    pub fn new(artifact: Rc<Artifact>, runtime: Rc<dyn Runtime>) -> Result<Self> {
        let invocation = artifact.invocation.clone();
        let runner = Runner::new(runtime, invocation)?;
        if let Some(script) = &runner.invocation.script {
            // The glue may import npm packages, which Node looks for in the folders above it.
            let mut packages = script.ancestors().map(|folder| folder.join("node_modules"));
            if let Some(packages) = packages.find(|folder| folder.is_dir()) {
                std::os::unix::fs::symlink(packages, runner.scratch.file("node_modules"))?;
            }
        }
        let name = artifact.path().file_name().unwrap_or_default().display();
        let load = |bytes, variant| {
            Variant::new(bytes, &artifact.files.folder().join(variant), &runner)
                .with_context(|| format!("{name} is not a module that can run"))
        };
        let shipped = load(wasm_build::read_module(artifact.path())?, SHIPPED)?;
        let profiled = fs::read(artifact.files.folder().join(PROFILED).join(MODULE)).ok();
        let with_debug_info = profiled.map(|bytes| load(bytes, PROFILED)).transpose()?;
        Ok(Self { artifact, runner, shipped, with_debug_info, for_counts: Rc::default() })
    }

    pub fn profiled(&self) -> &Variant {
        self.with_debug_info.as_ref().unwrap_or(&self.shipped)
    }

    /// Whether the module with debug info has the code that ships. Only wasm-opt makes them differ.
    pub fn profiles_what_ships(&self) -> Result<bool> {
        let [shipped, profiled] =
            [Outline::new(&self.shipped.bytes)?, Outline::new(&self.profiled().bytes)?]
                .map(|outline| Vec::from_iter(outline.bodies.iter().map(|body| body.as_bytes())));
        Ok(shipped == profiled)
    }

    pub fn engine(&self) -> String {
        let Runner { runtime, invocation, .. } = &self.runner;
        let method = if invocation.is_cold { "first call" } else { runtime.method(invocation) };
        format!("{}, {method}", runtime.name())
    }

    /// Runs one process or page. `bytes` is the program's module, if it can name a failure's frames.
    pub fn run(
        &self,
        program: &Program,
        bytes: Option<&[u8]>,
        purpose: Purpose,
        core: Option<usize>,
    ) -> Result<Finished> {
        let (session, plan) = self.runner.prepare(program, purpose)?;
        self.finish(session, self.runner.run(Plan { core, ..plan })?, bytes)
    }

    pub fn finish(
        &self,
        session: Session,
        process: RunReport,
        bytes: Option<&[u8]>,
    ) -> Result<Finished> {
        let mut report = session.report(&process)?;
        let Some(failure) = report.failure.take() else {
            return Ok(Finished { session, process, report });
        };
        let was_in_wasm = failure.stack.iter().any(|frame| matches!(frame, Frame::Wasm { .. }));
        if was_in_wasm
            && matches!(
                failure.cause,
                Cause::Trap { .. } | Cause::Threw { .. } | Cause::MissingGlobal { .. }
            )
            && bytes.is_some()
            && let Some(error) = self.diagnose()
        {
            return Err(error);
        }
        if let Cause::Unloadable { text } = &failure.cause {
            let why = format!("{} cannot run this module: {text}", self.runner.runtime.name());
            return Err(run_failure!("{why}").context(Unsupported));
        }
        let last_words = process.last_words(failure.message.as_deref());
        let report = FailureReport {
            failure,
            last_words,
            missing_global: None,
            invocation: &self.runner.invocation,
        };
        let mut symbols = bytes.and_then(|bytes| WasmSymbols::new(bytes).ok());
        Err(report.to_error(symbols.as_mut()))
    }

    /// Reruns a failed package with debug info and a probe for its panic's message.
    fn diagnose(&self) -> Option<anyhow::Error> {
        self.runner.invocation.script.as_ref()?;
        let bytes = &self.profiled().bytes;
        let (outline, mut symbols) = (Outline::new(bytes).ok()?, WasmSymbols::new(bytes).ok()?);
        let (probed, diagnosis) = panic_probe::add(bytes, &outline, &symbols)?;
        let program = self.profiled().with_module(&probed, "probed.wasm", &self.runner).ok()?;
        let (session, plan) = self.runner.prepare(&program, Purpose::Diagnosis(diagnosis)).ok()?;
        let process = self.runner.run(plan).ok()?;
        let HostReport { failure, missing_global, .. } = session.report(&process).ok()?;

        let (mut failure, moved) = (failure?, Outline::new(&probed).ok()?);
        for frame in &mut failure.stack {
            if let Frame::Wasm { function, offset } = frame {
                let [old, new] =
                    [outline.body(*function)?, moved.body(*function)?].map(|body| body.range());
                // The function that got the probe was encoded anew, so only its start is known.
                let inside =
                    if old.len() == new.len() { offset.checked_sub(new.start as u32)? } else { 0 };
                *offset = old.start as u32 + inside;
            }
        }
        let last_words = process.last_words(failure.message.as_deref());
        let report = FailureReport {
            failure,
            last_words,
            missing_global,
            invocation: &self.runner.invocation,
        };
        Some(report.to_error(Some(&mut symbols)))
    }
}

impl Variant {
    /// Copies a module for the engine to run. `folder` has the glue, if there is a script.
    pub fn new(bytes: Vec<u8>, folder: &Path, runner: &Runner) -> Result<Self> {
        let copy = runner.scratch.path().join(folder.file_name().unwrap_or_default());
        fs::create_dir_all(&copy)?;
        let driver = match &runner.invocation.script {
            None => Driver::Module(Outline::new(&bytes)?.call(&runner.invocation)?),
            Some(script) => {
                for file in javascript_in(folder) {
                    let copy = copy.join(file.strip_prefix(folder)?);
                    fs::create_dir_all(copy.parent().unwrap_or(&copy))?;
                    fs::copy(file, copy)?;
                }
                Driver::Package { glue: copy.join(GLUE_FILE), script: script.clone() }
            }
        };
        let file = copy.join(MODULE);
        fs::write(&file, &bytes)
            .context("cannot store the module; free some space or set TMPDIR")?;
        Ok(Self { bytes, program: Program { file, driver } })
    }

    /// The same program with a rewritten module.
    pub fn with_module(&self, module: &[u8], name: &str, runner: &Runner) -> Result<Program> {
        let file = runner.scratch.file(name);
        fs::write(&file, module)
            .context("cannot store the module; free some space or set TMPDIR")?;
        Ok(Program { file, ..self.program.clone() })
    }
}

pub fn javascript_in(folder: &Path) -> impl Iterator<Item = std::path::PathBuf> + use<> {
    files_in(folder).into_iter().filter(|file| file.extension() != Some("wasm".as_ref()))
}
