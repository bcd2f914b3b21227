//! An artifact that is loaded for V8: its module as it ships, and as it is profiled.

use std::fs;
use std::path::Path;
use std::rc::Rc;

use anyhow::{Context, Result};

use super::after_linking::{MODULE, PROFILED, SHIPPED};
use super::failure::Account;
use super::js_names::GLUE_FILE;
use super::node::{self, Node};
use super::outline::Outline;
use super::recorder::V8Recorder;
use super::runner::{Purpose, Runner, Session};
use super::wire::{Cause, Driver, Frame, HostReport, Program};
use super::{SAMPLERS, counting, panic_probe};
use crate::backends::wasm_build;
use crate::capture::backend::{PreparedRun, Recorder, Run, Runnable};
use crate::capture::launcher::{self, Plan, RunReport, Start};
use crate::capture::settings::Settings;
use crate::instrument::{self, CountRequest, Counted};
use crate::profile::{ProfileBuilder, Sampler};
use crate::project::artifact::Artifact;
use crate::project::files_in;
use crate::symbols::{WasmSymbols, stripped};
use crate::system::digest::Hasher;
use crate::system::failure::run_failure;

pub struct Subject {
    artifact: Rc<Artifact>,
    pub runner: Runner,
    pub shipped: Build,
    /// The same with debug info, if the steps after linking made two.
    with_debug_info: Option<Build>,
}

pub struct Build {
    pub bytes: Vec<u8>,
    pub program: Program,
}

/// A process whose runs all succeeded.
pub struct Finished {
    pub session: Session,
    pub process: RunReport,
    pub report: HostReport,
}

impl Subject {
    pub fn new(artifact: Rc<Artifact>) -> Result<Self> {
        let invocation = artifact.invocation.clone();
        let runner = Runner::new(Node::find(invocation.node.as_deref())?, invocation)?;
        if let Some(script) = &runner.invocation.script {
            // The glue may import npm packages, which Node looks for in the folders above it.
            let mut packages = script.ancestors().map(|folder| folder.join("node_modules"));
            if let Some(packages) = packages.find(|folder| folder.is_dir()) {
                std::os::unix::fs::symlink(packages, runner.scratch.file("node_modules"))?;
            }
        }
        let name = artifact.path().file_name().unwrap_or_default().display();
        let load = |bytes, variant| {
            Build::new(bytes, &artifact.files.folder().join(variant), &runner)
                .with_context(|| format!("{name} is not a module that can run"))
        };
        let shipped = load(wasm_build::read_module(&artifact)?, SHIPPED)?;
        let profiled = fs::read(artifact.files.folder().join(PROFILED).join(MODULE)).ok();
        let with_debug_info = profiled.map(|bytes| load(bytes, PROFILED)).transpose()?;
        Ok(Self { artifact, runner, shipped, with_debug_info })
    }

    pub fn profiled(&self) -> &Build {
        self.with_debug_info.as_ref().unwrap_or(&self.shipped)
    }

    /// Whether the module with debug info has the code that ships. It does, but for wasm-opt.
    pub fn profiles_what_ships(&self) -> Result<bool> {
        let [shipped, profiled] =
            [Outline::new(&self.shipped.bytes)?, Outline::new(&self.profiled().bytes)?]
                .map(|outline| Vec::from_iter(outline.bodies.iter().map(|body| body.as_bytes())));
        Ok(shipped == profiled)
    }

    pub fn engine(&self) -> String {
        format!("{}, {}", self.runner.node.name(), node::tier_name(self.runner.invocation.tier))
    }

    /// `bytes` is the program's module, if that is fit to name a failure's stack.
    pub fn run(
        &self,
        program: &Program,
        bytes: Option<&[u8]>,
        purpose: Purpose,
        core: Option<usize>,
    ) -> Result<Finished> {
        let (session, plan) = self.runner.prepare(program, purpose)?;
        self.finish(session, launcher::run_once(&Plan { core, ..plan })?, bytes)
    }

    fn finish(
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
            && let Some(words) = self.diagnose()
        {
            return Err(run_failure!("{words}"));
        }
        let last_words = process.last_words(failure.message.as_deref());
        let account = Account {
            failure,
            last_words,
            missing_global: None,
            invocation: &self.runner.invocation,
        };
        let mut symbols = bytes.and_then(|bytes| WasmSymbols::new(bytes).ok());
        Err(run_failure!("{}", account.words(symbols.as_mut())))
    }

    /// Has a package fail again, with debug info and a probe for its panic's message.
    fn diagnose(&self) -> Option<String> {
        self.runner.invocation.script.as_ref()?;
        let bytes = &self.profiled().bytes;
        let (outline, mut symbols) = (Outline::new(bytes).ok()?, WasmSymbols::new(bytes).ok()?);
        let (probed, diagnosis) = panic_probe::add(bytes, &outline, &symbols)?;
        let program = self.profiled().with_module(&probed, "probed.wasm", &self.runner).ok()?;
        let (session, plan) = self.runner.prepare(&program, Purpose::Diagnosis(diagnosis)).ok()?;
        let process = launcher::run_once(&plan).ok()?;
        let HostReport { failure, missing_global, .. } = session.report(&process).ok()?;

        let (mut failure, moved) = (failure?, Outline::new(&probed).ok()?);
        for frame in &mut failure.stack {
            if let Frame::Wasm { function, offset } = frame {
                let [old, new] = [outline.body(*function)?, moved.body(*function)?]
                    .map(|body| body.range().start as u32);
                *offset = offset.checked_sub(new)? + old;
            }
        }
        let last_words = process.last_words(failure.message.as_deref());
        let account =
            Account { failure, last_words, missing_global, invocation: &self.runner.invocation };
        Some(account.words(Some(&mut symbols)))
    }
}

impl Build {
    /// `folder` has the glue, if there is a script.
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

fn javascript_in(folder: &Path) -> impl Iterator<Item = std::path::PathBuf> {
    files_in(folder).into_iter().filter(|file| file.extension() != Some("wasm".as_ref()))
}

impl Runnable for Subject {
    /// The size is the module's. The hash takes in the JavaScript, which is work too.
    fn shipped(&self) -> Result<Hasher> {
        let module = stripped(&self.shipped.bytes);
        let mut all = module;
        let glue = self.artifact.files.folder().join(SHIPPED);
        for file in javascript_in(&glue).chain(self.runner.invocation.script.clone()) {
            all = all
                .add(&fs::read(&file).with_context(|| format!("cannot read {}", file.display()))?);
        }
        Ok(Hasher { bytes: module.bytes, ..all })
    }

    fn prepare(&self, sync_span: Option<usize>) -> Result<PreparedRun<'_>> {
        let (session, plan) = self.runner.prepare(&self.shipped.program, Purpose::Timed)?;
        let finish = move |process| {
            let Finished { session, process, .. } =
                self.finish(session, process, Some(&self.shipped.bytes))?;
            let sync_span = Some(process.timeline.span_after_setup());
            Ok(Run { facts: session.facts(&process)?, sync_span, parallel_cpu_ns: 0 })
        };
        // The unmeasured runs send the launcher no records, so they are over when it holds this one.
        let plan = Plan { start: sync_span.map_or(Start::AtOnce, Start::HeldBefore), ..plan };
        Ok(PreparedRun { plan, finish: Box::new(finish) })
    }

    fn recorder<'a>(&'a self, settings: &'a Settings) -> Result<Box<dyn Recorder + 'a>> {
        let sampler = settings.sampler_among(&SAMPLERS).unwrap_or(Sampler::Timer);
        Ok(Box::new(V8Recorder::new(self, sampler, settings.core)?))
    }

    fn count(
        &self,
        request: CountRequest,
        settings: &Settings,
        builder: &mut ProfileBuilder,
    ) -> Result<Counted> {
        // A budget must guard the code that ships, even where that has only physical functions.
        let build = if self.profiles_what_ships()? { self.profiled() } else { &self.shipped };
        Ok(instrument::count(
            &build.bytes,
            &self.artifact.facts,
            request,
            builder,
            |rewritten, plan| {
                counting::run(self, build, rewritten, plan, request.seed, settings.core)
            },
        ))
    }
}
