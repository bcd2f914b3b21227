//! Records a capture: checks, builds, runs, and only then replaces any file.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::open::Stored;
use crate::capture::Settings;
use crate::capture::native::{self, Executable, KeptFiles, NativeSampler};
use crate::capture::wasm::{self, Counting, Invocation, Program};
use crate::formats::{firefox, pprof};
use crate::profile::{Backend, BuildFacts, Namespace, Profile, Sampler};
use crate::project::build::{Flavor, build};
use crate::project::captures::Capture;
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
}

pub struct WasmRequest {
    pub sampler: Option<Sampler>,
    pub exact: bool,
    pub allocations: bool,
    pub invocation: Invocation,
}

pub fn record(request: Request) -> Result<Vec<Stored>> {
    let Request { capture, subject, settings, native, wasm, firefox } = request;
    let backends = [native.as_ref().map(|_| Backend::Native), wasm.as_ref().map(|_| Backend::Wasm)];
    let paths: Vec<PathBuf> =
        backends.into_iter().flatten().map(|backend| capture.path(backend)).collect();
    let perf_paths =
        native.iter().flat_map(|native| [&native.perf_data, &native.perf_text]).flatten();
    let input = match &subject {
        Subject::Module { path, .. } => Some(path),
        Subject::Workload(_) => None,
    };
    ensure_distinct(paths.iter().chain(perf_paths).chain(&firefox).chain(input))?;

    // Whatever can fail early does, before the user has waited for a build or a run.
    let pending = |path: &Option<PathBuf>| path.as_deref().map(PendingFile::create).transpose();
    let mut files =
        paths.iter().map(|path| PendingFile::create(path)).collect::<Result<Vec<_>>>()?;
    let firefox = pending(&firefox)?;
    let (mut kept, mut native_job) = (KeptFiles::default(), None);
    if let (Some(native), Subject::Workload(workload)) = (native, &subject) {
        kept = KeptFiles { data: pending(&native.perf_data)?, text: pending(&native.perf_text)? };
        let sampler = NativeSampler::choose(native.sampler)?;
        native_job = Some((sampler, build(workload, Flavor::Native)?, workload.folder()));
    }
    let wasm_job = wasm.map(|wasm| WasmJob::prepare(wasm, &subject)).transpose()?;

    let mut profiles: Vec<Profile> = Vec::new();
    if let Some((sampler, built, folder)) = native_job {
        let executable = Executable { path: &built.path, folder, build: &built.facts };
        profiles.push(native::capture(&executable, sampler, &settings, &kept)?);
    }
    profiles.extend(wasm_job.map(|job| job.capture(&settings)).transpose()?);

    for (file, profile) in files.iter().zip(&profiles) {
        file.write(|out| pprof::write(profile, out))?;
    }
    if let Some(file) = &firefox {
        file.write(|out| firefox::write(&Vec::from_iter(&profiles), out))?;
    }
    files.extend([firefox, kept.data, kept.text].into_iter().flatten());
    files::commit(files)?;
    Ok(profiles.into_iter().zip(paths).map(|(profile, path)| Stored { profile, path }).collect())
}

fn ensure_distinct<'a>(paths: impl Iterator<Item = &'a PathBuf>) -> Result<()> {
    let mut seen = Vec::new();
    for path in paths {
        ensure!(path != Path::new("-"), "cannot write to stdout; name a file");
        let resolved = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        ensure!(
            !seen.contains(&resolved),
            "{} is named twice; give each file its own path",
            path.display()
        );
        seen.push(resolved);
    }
    Ok(())
}

struct WasmJob {
    request: WasmRequest,
    sampler: Sampler,
    program: Program,
    without_lto: Option<Program>,
    facts: BuildFacts,
}

impl WasmJob {
    fn prepare(request: WasmRequest, subject: &Subject) -> Result<Self> {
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
                let facts = BuildFacts {
                    workload: path.file_stem().unwrap_or_default().to_string_lossy().into(),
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

    fn capture(self, settings: &Settings) -> Result<Profile> {
        let for_allocations = self.without_lto.as_ref().unwrap_or(&self.program);
        let counting = Counting {
            instructions: self.request.exact,
            allocations: self.request.allocations.then_some(for_allocations),
        };
        wasm::capture(&self.program, &self.facts, self.sampler, &counting, settings)
    }
}
