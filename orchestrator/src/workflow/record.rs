//! Records a capture: checks, builds, runs, and only then replaces any file.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;

use super::open::Stored;
use super::outputs::ensure_safe;
use crate::capture::Settings;
use crate::capture::native::{self, Executable, KeptFiles, PerfOptions};
use crate::capture::wasm::{self, Counting, Invocation, Program};
use crate::formats::{firefox, pprof};
use crate::profile::{BackendName, BuildFacts, Namespace, Profile, Sampler};
use crate::project::build::{Built, Flavor, build, shim_name};
use crate::project::captures::Capture;
use crate::project::sources;
use crate::project::workload::Workload;
use crate::system::files::{self, PendingFile};

pub struct Request {
    pub capture: Capture,
    pub subject: Subject,
    pub settings: Settings,
    pub native: Option<NativeRequest>,
    pub wasm: Option<WasmRequest>,
    pub firefox: Option<PathBuf>,
}

pub enum Subject {
    Workload(Box<Workload>),
    Module { path: PathBuf, namespace: Vec<String> },
}

pub struct NativeRequest {
    pub sampler: Option<Sampler>,
    pub perf_data: Option<PathBuf>,
    pub perf_text: Option<PathBuf>,
    pub stack_bytes: Option<u32>,
    pub allocations: bool,
}

pub struct WasmRequest {
    pub sampler: Option<Sampler>,
    pub exact: bool,
    pub allocations: bool,
    pub invocation: Invocation,
}

pub fn record(request: Request) -> Result<Vec<Stored>> {
    let Request { capture, subject, settings, native, wasm, firefox } = request;
    let backends =
        [native.as_ref().map(|_| BackendName::NATIVE), wasm.as_ref().map(|_| BackendName::WASM)];
    let paths: Vec<PathBuf> =
        backends.into_iter().flatten().map(|backend| capture.path(backend)).collect();
    let module = match &subject {
        Subject::Module { path, .. } => Some(path.as_path()),
        Subject::Workload(_) => None,
    };
    let perf_paths =
        native.iter().flat_map(|native| [&native.perf_data, &native.perf_text]).flatten();
    ensure_safe(
        paths.iter().chain(perf_paths).chain(&firefox).map(PathBuf::as_path),
        module.as_slice(),
    )?;

    // Whatever can fail early does, before the user has waited for a build or a run.
    let pending = |path: &Option<PathBuf>| path.as_deref().map(PendingFile::create).transpose();
    let mut files =
        paths.iter().map(|path| PendingFile::create(path)).collect::<Result<Vec<_>>>()?;
    let firefox = pending(&firefox)?;
    let kept = match &native {
        Some(native) => {
            KeptFiles { data: pending(&native.perf_data)?, text: pending(&native.perf_text)? }
        }
        None => KeptFiles::default(),
    };
    let began = SystemTime::now();
    let native_job = match (native, &subject) {
        (Some(native), Subject::Workload(workload)) => {
            Some(NativeJob::prepare(&native, workload, &kept)?)
        }
        _ => None,
    };
    let wasm_job = wasm.map(|wasm| WasmJob::prepare(wasm, &subject)).transpose()?;

    let mut profiles = Vec::from_iter(native_job.map(|job| job.capture(&settings)).transpose()?);
    profiles.extend(wasm_job.map(|job| job.capture(&settings)).transpose()?);
    // A module that was built elsewhere says nothing of the source as it is now.
    for profile in profiles.iter_mut().filter(|_| module.is_none()) {
        let digests = sources::digests(profile, began);
        profile.facts.iter_mut().for_each(|facts| facts.sources.clone_from(&digests));
    }

    for (file, profile) in files.iter().zip(&profiles) {
        file.write(|out| pprof::write(profile, out))?;
    }
    if let Some(file) = &firefox {
        file.write(|out| firefox::write_runs(&profiles, out))?;
    }
    files.extend([firefox, kept.data, kept.text].into_iter().flatten());
    files::commit(files)?;
    Ok(profiles.into_iter().zip(paths).map(|(profile, path)| Stored { profile, path }).collect())
}

struct NativeJob<'a> {
    workload: &'a Workload,
    sampler: native::Chosen<'a>,
    built: Built,
    counting: Option<Built>,
}

impl<'a> NativeJob<'a> {
    fn prepare(
        request: &NativeRequest,
        workload: &'a Workload,
        kept: &'a KeptFiles,
    ) -> Result<Self> {
        request.allocations.then(|| shim_name(workload)).transpose()?;
        let sampler = native::choose(
            request.sampler,
            PerfOptions { stack_bytes: request.stack_bytes, kept },
        )?;
        let built = build(workload, Flavor::Native)?;
        let counting =
            request.allocations.then(|| build(workload, Flavor::NativeCountingAllocations));
        Ok(Self { workload, sampler, built, counting: counting.transpose()? })
    }

    fn capture(self, settings: &Settings) -> Result<Profile> {
        let counting = self.counting.as_ref().map(|built| executable(self.workload, built));
        native::capture(
            &executable(self.workload, &self.built),
            counting.as_ref(),
            self.sampler,
            settings,
        )
    }
}

pub fn executable<'a>(workload: &'a Workload, built: &'a Built) -> Executable<'a> {
    Executable { path: &built.path, folder: workload.folder(), build: &built.facts }
}

pub struct WasmJob {
    request: WasmRequest,
    sampler: Sampler,
    program: Program,
    without_lto: Option<Program>,
    pub facts: BuildFacts,
}

impl WasmJob {
    pub fn prepare(request: WasmRequest, subject: &Subject) -> Result<Self> {
        let sampler = wasm::choose_sampler(request.sampler)?;
        let load = |path: &Path| Program::load(path, request.invocation.clone());
        let (program, without_lto, facts) = match subject {
            Subject::Workload(workload) => {
                let built = build(workload, Flavor::Wasm)?;
                let program = load(&built.path)?;
                let needs_own_build = request.allocations
                    && (built.may_use_lto || !wasm::has_allocation_hooks(&program));
                let own_build =
                    needs_own_build.then(|| load(&build(workload, Flavor::WasmWithoutLto)?.path));
                (program, own_build.transpose()?, built.facts)
            }
            Subject::Module { path, namespace } => {
                let program = load(path)?;
                // Another export or other arguments make another workload.
                let Invocation { export, arguments, .. } = &request.invocation;
                let stem = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
                let words: Vec<String> =
                    [stem].iter().chain(export).chain(arguments).cloned().collect();
                let facts = BuildFacts {
                    workload: words.join(" "),
                    namespace: Namespace::new(namespace, &[]).modules,
                    namespace_given: true,
                    artifact_bytes: program.bytes.len() as u64,
                    ..BuildFacts::default()
                };
                (program, None, facts)
            }
        };
        Ok(Self { request, sampler, program, without_lto, facts })
    }

    /// Without debug info and names.
    pub fn size(&self) -> u64 {
        crate::symbols::stripped(&self.program.bytes).bytes
    }

    fn counting(&self) -> Counting<'_> {
        let for_allocations = self.without_lto.as_ref().unwrap_or(&self.program);
        Counting {
            instructions: self.request.exact,
            allocations: self.request.allocations.then_some(for_allocations),
        }
    }

    fn capture(self, settings: &Settings) -> Result<Profile> {
        wasm::capture(&self.program, &self.facts, self.sampler, &self.counting(), settings)
    }

    pub fn count_only(self, settings: &Settings) -> Result<Profile> {
        wasm::count_only(&self.program, &self.facts, &self.counting(), settings)
    }
}
