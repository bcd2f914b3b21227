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

const SOURCE_EXTENSIONS: [&str; 7] = ["rs", "toml", "lock", "md", "c", "wat", "wasm"];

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
    if let Subject::Module { path, .. } = &subject {
        let is_module = |output: &PathBuf| {
            output.canonicalize().is_ok_and(|o| path.canonicalize().is_ok_and(|p| p == o))
        };
        ensure!(
            !paths.iter().chain(&firefox).any(is_module),
            "{} is the module itself; write the profile elsewhere",
            path.display()
        );
    }
    let perf_paths =
        native.iter().flat_map(|native| [&native.perf_data, &native.perf_text]).flatten();
    ensure_safe_to_write(paths.iter().chain(perf_paths).chain(&firefox))?;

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

fn ensure_safe_to_write<'a>(paths: impl Iterator<Item = &'a PathBuf>) -> Result<()> {
    let mut seen = Vec::new();
    for path in paths {
        ensure!(path != Path::new("-"), "cannot write to stdout; name a file");
        // Forgetting --example or --module before a path must not cost the user that file.
        let is_source =
            SOURCE_EXTENSIONS.iter().any(|known| path.extension() == Some(known.as_ref()));
        ensure!(
            !(is_source && path.exists()),
            "{} would be overwritten with a profile. To profile it, use --example or --module",
            path.display()
        );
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

    fn capture(self, settings: &Settings) -> Result<Profile> {
        let for_allocations = self.without_lto.as_ref().unwrap_or(&self.program);
        let counting = Counting {
            instructions: self.request.exact,
            allocations: self.request.allocations.then_some(for_allocations),
        };
        wasm::capture(&self.program, &self.facts, self.sampler, &counting, settings)
    }
}
