//! The one workload that the flags and twinprof.toml ask for, resolved once.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use twinprof_model::profile::{SizePolicy, Variation};
use twinprof_model::system::digest::Hasher;

use super::cargo_target::{self, CargoTarget};
use super::config::Config;
use super::invocation::Invocation;
use super::spec::{DEFAULT_WASM_TARGET, WorkloadSpec};
use super::suite::{self, Suite};
use super::toolchain::Toolchain;
use super::wasm_pack::WasmPack;

#[derive(Clone)]
pub struct Workload {
    pub name: String,
    pub kind: WorkloadKind,
    pub build: BuildOptions,
    pub invocation: Invocation,
    /// Commands that would use several back ends use only those that run on the host.
    pub is_native_only: bool,
    /// The user's command that tests whether results are right.
    pub check: Option<String>,
    /// The command-line flags alone. With the name, they find the workload from anywhere in the
    /// project.
    pub given: WorkloadSpec,
    /// The flags merged over the workload's table in twinprof.toml. They only serve to identify its
    /// work.
    merged: WorkloadSpec,
    /// Where its budget and the ledger are.
    pub project_folder: PathBuf,
    pub size_policy: Option<SizePolicy>,
    /// Whether the workload has a table in twinprof.toml.
    pub is_configured: bool,
}

#[derive(Clone)]
pub enum WorkloadKind {
    /// A binary, an example, or a bench with a `main` of its own.
    Program(CargoTarget),
    /// A bench whose harness twinprof stands in for.
    Suite { target: CargoTarget, suite: Box<Suite>, case: Option<String>, iterations: Option<u64> },
    /// A wasm-bindgen package, with the script that calls it.
    Script { package: CargoTarget, script: PathBuf },
    /// A cdylib with nothing to run it, which only has a size.
    Library(CargoTarget),
    /// A module that was built elsewhere.
    Module(PathBuf),
    /// A wasm-bindgen package that was built elsewhere. Without a script, it only has a size.
    Package { folder: PathBuf, script: Option<PathBuf> },
}

#[derive(Clone)]
pub struct BuildOptions {
    pub profile: String,
    pub features: BTreeSet<String>,
    pub feature_flags: Vec<String>,
    pub wasm_target: String,
    /// The workload is a bench with no harness, which runs under WASI unless a target is named.
    pub is_moved_to_wasi: bool,
    /// A bench runs under WASI, and is compiled with the flags of the wasm target that ships.
    pub takes_shipped_flags: bool,
    pub wasm_opt: Option<String>,
    /// Whether `wasm_opt` is what wasm-pack would run, for want of a choice of the user's.
    pub follows_wasm_pack: bool,
    /// The crates and modules that the user named as the library.
    pub namespace: Vec<String>,
    /// The variables that change how cargo compiles, such as `RUSTFLAGS`.
    pub variables: BTreeMap<String, String>,
    /// What is tried on top of the user's own settings.
    pub variation: Variation,
}

impl Workload {
    /// Resolves the workload. `name` is `-w`: a workload of twinprof.toml, or else a package or a
    /// target. Paths in `flags` are relative to `here`.
    pub fn find(name: Option<&str>, flags: WorkloadSpec, here: &Path) -> Result<Self> {
        let mut given = flags.relative_to(here);
        let start = manifest_folder(given.manifest_path.as_deref())?.unwrap_or(here.to_owned());
        let config = Config::find(&start)?;
        let only = config
            .workloads
            .iter()
            .next()
            .filter(|(_, spec)| config.workloads.len() == 1 && !spec.library);
        let only = only.map(|(name, _)| name);
        let default = config.default.as_ref().or(only).map(String::as_str);
        let name = name.or(default.filter(|_| !is_chosen(&given, &start, &config)));
        let configured = name.and_then(|name| config.workloads.get(name));
        let (mut spec, folder) = match configured {
            Some(configured) => {
                let configured = configured.clone().relative_to(&config.folder);
                let folder = manifest_folder(configured.manifest_path.as_deref())?;
                (given.clone().over(configured), folder.unwrap_or(config.folder.clone()))
            }
            None => (given.clone(), start),
        };
        spec.ensure_usable()?;
        spec.case = spec.case.take().or(spec.benches.clone().filter(|pattern| !pattern.is_empty()));

        let (own_name, kind, project_folder) = if let [package] = &spec.pkg[..] {
            ensure!(package.is_dir(), "--pkg {} is not a folder", package.display());
            let name = spec
                .script
                .as_ref()
                .unwrap_or(package)
                .file_stem()
                .unwrap_or_default()
                .display()
                .to_string();
            let kind =
                WorkloadKind::Package { folder: package.clone(), script: spec.script.clone() };
            (name, kind, config.project_folder(&folder))
        } else if let Some(module) = &spec.module {
            let kind = WorkloadKind::Module(module.clone());
            (module_name(module, &spec), kind, config.project_folder(&folder))
        } else {
            let workspace = super::workspace(&folder)?;
            let is_by_name =
                spec.choices() == 0 && (configured.is_none() || spec.package.is_none());
            let by_name = name.filter(|_| is_by_name);
            let target = CargoTarget::choose(&workspace, &spec, by_name, &config, &folder)?;
            if name.is_none() {
                given.package = Some(target.package.name.to_string());
            }
            spec.features.extend(target.target.required_features.clone());
            if target.kind == cargo_target::Kind::Bench {
                spec.profile.get_or_insert("bench".to_owned());
            }
            if spec.namespace.is_empty() {
                spec.namespace.clone_from(&config.namespace);
            }
            let project_folder = config.folder_or(&target.workspace_root);
            let own_name = target_name(&target, &spec, &workspace);
            (own_name, WorkloadKind::of(target, &spec)?, project_folder)
        };

        let mut name = name.map_or(own_name, str::to_owned);
        let mut takes_shipped_flags = false;
        if let WorkloadKind::Suite { target, .. } = &kind {
            if spec.target.is_none() {
                let has_wasi =
                    Toolchain::of(target.folder())?.missing_target(suite::WASM_TARGET).is_none();
                // The target joins the given flags, so that a budget is rebuilt for the same one
                // anywhere.
                given.target = Some(
                    if has_wasi { suite::WASM_TARGET } else { DEFAULT_WASM_TARGET }.to_owned(),
                );
                spec.target.clone_from(&given.target);
            }
            takes_shipped_flags = spec.target.as_deref() == Some(suite::WASM_TARGET);
            name.extend(given.case.iter().map(|case| format!(" {case}")));
        }
        let mut build = BuildOptions { takes_shipped_flags, ..BuildOptions::of(&spec) };
        // A bench that times itself reads a clock, and often files, which bare wasm lacks.
        if let WorkloadKind::Program(target) = &kind
            && target.kind == cargo_target::Kind::Bench
            && spec.target.is_none()
            && super::library::shim_name(target).is_none()
            && Toolchain::of(target.folder())?.missing_target(suite::WASM_TARGET).is_none()
        {
            suite::WASM_TARGET.clone_into(&mut build.wasm_target);
            (build.is_moved_to_wasi, build.takes_shipped_flags) = (true, true);
        }
        let is_stated = spec.wasm_opt.is_some();
        spec.wasm_opt.take_if(|flags| flags.is_empty());
        if let WorkloadKind::Script { package, .. } | WorkloadKind::Library(package) = &kind
            && let Some(wasm_pack) = WasmPack::of(package, &build.profile).filter(|_| !is_stated)
        {
            (build.wasm_opt, build.follows_wasm_pack) = (wasm_pack.wasm_opt, true);
        }
        Ok(Self {
            name,
            kind,
            build,
            invocation: Invocation::new(&spec),
            is_native_only: spec.native_only,
            check: spec.check.clone().or(config.check.clone()),
            given,
            project_folder,
            size_policy: config.size,
            is_configured: configured.is_some(),
            merged: spec,
        })
    }

    pub fn suite(&self) -> Option<&Suite> {
        match &self.kind {
            WorkloadKind::Suite { suite, .. } => Some(suite),
            _ => None,
        }
    }

    /// Whether it is a bench that was written for the host, and so may well not build for wasm.
    pub fn is_bench(&self) -> bool {
        self.suite().is_some() || self.build.is_moved_to_wasi
    }

    /// Returns what chooses among a suite's cases, if anything does.
    pub fn case(&self) -> Option<&str> {
        match &self.kind {
            WorkloadKind::Suite { case, .. } => case.as_deref(),
            _ => None,
        }
    }

    /// Returns how often the user wants each case of a suite to run.
    pub fn iterations(&self) -> Option<u64> {
        match self.kind {
            WorkloadKind::Suite { iterations, .. } => iterations,
            _ => None,
        }
    }

    pub fn script(&self) -> Option<&Path> {
        match &self.kind {
            WorkloadKind::Script { script, .. } => Some(script),
            WorkloadKind::Package { script, .. } => script.as_deref(),
            _ => None,
        }
    }

    /// Returns `None` for a module that was built elsewhere.
    pub fn cargo_target(&self) -> Option<&CargoTarget> {
        match &self.kind {
            WorkloadKind::Program(target)
            | WorkloadKind::Suite { target, .. }
            | WorkloadKind::Script { package: target, .. }
            | WorkloadKind::Library(target) => Some(target),
            WorkloadKind::Module(_) | WorkloadKind::Package { .. } => None,
        }
    }

    /// Returns the script or the module, which no output may overwrite.
    pub fn named_file(&self) -> Option<&Path> {
        match &self.kind {
            WorkloadKind::Module(file) => Some(file),
            _ => self.script(),
        }
    }

    /// Returns its package's folder, or its module's.
    pub fn folder(&self) -> &Path {
        let of_file = || match &self.kind {
            WorkloadKind::Package { folder, script: None } => Some(&**folder),
            _ => self.named_file()?.parent(),
        };
        self.cargo_target().map(CargoTarget::folder).or_else(of_file).unwrap_or(Path::new("/"))
    }

    /// Completes `spec`, so that it leads to this workload's target from anywhere in the project.
    pub fn named_in(&self, mut spec: WorkloadSpec) -> WorkloadSpec {
        let Some(target) = self.cargo_target() else { return spec };
        spec.package = Some(target.package.name.to_string());
        let name = Some(target.target.name.clone());
        match target.kind {
            cargo_target::Kind::Bin => spec.bin = name,
            cargo_target::Kind::Example => spec.example = name,
            cargo_target::Kind::Bench => spec.bench = name,
            cargo_target::Kind::Cdylib => spec.library = self.script().is_none(),
        }
        spec
    }

    /// Returns its name without its case.
    pub fn bench_name(&self) -> &str {
        let without = |case| self.name.strip_suffix(case)?.strip_suffix(' ');
        self.given.case.as_ref().and_then(without).unwrap_or(&self.name)
    }

    /// Narrows a suite to one case, as if that and its iterations had been given.
    pub fn with_case(&self, name: &str, given_iterations: Option<u64>) -> Self {
        let mut workload = Self { name: format!("{} {name}", self.bench_name()), ..self.clone() };
        if let WorkloadKind::Suite { case, iterations, .. } = &mut workload.kind {
            *case = Some(name.to_owned());
            *iterations = given_iterations.or(*iterations);
            for spec in [&mut workload.given, &mut workload.merged] {
                spec.case.clone_from(case);
                spec.iterations = iterations.and_then(std::num::NonZeroU64::new);
            }
        }
        workload
    }

    pub fn varied(&self, variation: &Variation) -> Self {
        let mut workload = self.clone();
        workload.build.variation = variation.clone();
        if let Some(flags) = &variation.wasm_opt {
            workload.build.wasm_opt = Some(flags.clone()).filter(|flags| !flags.is_empty());
            workload.build.follows_wasm_pack = false;
        }
        workload
    }

    /// Names the folder of a package that was built elsewhere.
    pub fn package_name(&self) -> Option<String> {
        let WorkloadKind::Package { folder, .. } = &self.kind else { return None };
        Some(super::path_from(&std::env::current_dir().ok()?, folder).display().to_string())
    }

    /// Says how the module is made into what ships, where that takes more than linking.
    pub fn what_ships(&self) -> Option<String> {
        let wasm_opt = self.build.wasm_opt.as_ref().map(|flags| format!("wasm-opt {flags}"));
        Some(match (&self.kind, wasm_opt) {
            (_, step) if self.build.follows_wasm_pack => {
                format!("as wasm-pack builds it: {}", step.as_deref().unwrap_or("no wasm-opt"))
            }
            (_, Some(step)) => format!("after {step}"),
            (WorkloadKind::Package { .. }, None) => "as given".to_owned(),
            (WorkloadKind::Script { .. }, None) => "without wasm-opt".to_owned(),
            _ => return None,
        })
    }

    /// Builds as the releases did that wrote budget formats 1 and 2, whose ceilings are of that code.
    pub fn as_for_an_older_budget(&mut self) {
        if let WorkloadKind::Suite { suite, .. } = &mut self.kind {
            suite.keeps_outputs = false;
        }
        let build = &mut self.build;
        build.takes_shipped_flags = false;
        if std::mem::take(&mut build.follows_wasm_pack) {
            build.wasm_opt = None;
        }
        if std::mem::take(&mut build.is_moved_to_wasi) {
            DEFAULT_WASM_TARGET.clone_into(&mut build.wasm_target);
        }
    }

    pub fn is_varied(&self) -> bool {
        self.build.variation != Variation::default()
    }

    /// Whether the user limited a run's time.
    pub fn has_timeout(&self) -> bool {
        self.merged.timeout.is_some()
    }

    /// Returns the flags that set the workload's work apart from the default build's.
    pub fn work_flags(&self) -> String {
        self.merged.work_flags(&self.project_folder)
    }

    /// Returns all of the workload's flags, as a key for what is remembered about it.
    pub fn all_flags(&self) -> String {
        format!("{} {}", self.merged.other_flags(&self.project_folder), self.work_flags())
    }

    /// Returns the file or folder that says what work is done, as opposed to the library that does
    /// it.
    pub fn own_source(&self) -> Option<PathBuf> {
        self.script().map(Path::to_owned).or_else(|| Some(self.cargo_target()?.own_source()))
    }

    pub fn source_digest(&self) -> Hasher {
        let is_code =
            |file: &PathBuf| file.extension() == Some("rs".as_ref()) || self.script() == Some(file);
        let files = self.own_source().into_iter().flat_map(|source| super::files_in(&source));
        let contents = files.filter(is_code).flat_map(std::fs::read);
        contents.fold(Hasher::new(), |hasher, contents| hasher.add(&contents))
    }

    /// Digests the files that a revision of `repository` may take from outside itself:
    /// the workload's own, its folders, what git ignores, and path dependencies beyond the repository.
    pub fn outside_inputs_digest(&self, repository: &Path) -> Hasher {
        let target = self.cargo_target().into_iter();
        let dependencies =
            target.clone().flat_map(|target| super::direct_path_dependencies(&target.package));
        let paths = (dependencies.filter(|folder| !folder.starts_with(repository)))
            .chain(target.map(|target| target.folder().join("Cargo.toml")))
            .chain(self.own_source())
            .chain(self.invocation.preopens.iter().map(|preopen| preopen.host.clone()));
        // A corpus may be large, so an ignored file is known by its size and its time.
        let target_folder = self.cargo_target().map(|target| &*target.target_folder);
        let stamp = |file: PathBuf| {
            let found = file.metadata().ok().map(|found| (found.len(), found.modified().ok()));
            format!("{file:?} {found:?}")
        };
        let stamps: String =
            super::inputs::ignored(repository, target_folder).into_iter().map(stamp).collect();
        paths.flat_map(|path| super::files_in(&path)).fold(
            Hasher::new().add(stamps.as_bytes()),
            |hasher, file| {
                hasher
                    .add(file.as_os_str().as_encoded_bytes())
                    .add(&std::fs::read(&file).unwrap_or_default())
            },
        )
    }
}

impl WorkloadKind {
    fn of(target: CargoTarget, spec: &WorkloadSpec) -> Result<Self> {
        // A bench that is given arguments is run with its own harness, as one program.
        let has_arguments = spec.args.iter().any(|word| word != "--bench");
        if let Some(suite) = Suite::of(&target).filter(|_| !has_arguments) {
            let (case, iterations) = (spec.case.clone(), spec.iterations.map(Into::into));
            return Ok(Self::Suite { target, suite: suite.into(), case, iterations });
        }
        ensure!(
            spec.case.is_none() && spec.iterations.is_none(),
            "`case` and `iterations` are for a suite that is given no `args`, and \
             {} is none; name one with --bench",
            target.target.name
        );
        Ok(match spec.script.clone() {
            Some(script) => Self::Script { package: target, script },
            None if spec.library => Self::Library(target),
            None => Self::Program(target),
        })
    }
}

impl BuildOptions {
    fn of(spec: &WorkloadSpec) -> Self {
        Self {
            profile: spec.profile.clone().unwrap_or("release".to_owned()),
            features: spec.feature_names(),
            feature_flags: spec.feature_flags(),
            wasm_target: spec.target.clone().unwrap_or(DEFAULT_WASM_TARGET.to_owned()),
            takes_shipped_flags: false,
            is_moved_to_wasi: false,
            follows_wasm_pack: false,
            wasm_opt: spec.wasm_opt.clone().filter(|flags| !flags.is_empty()),
            namespace: spec.namespace.clone(),
            variables: super::build_variables::of_this_process(),
            variation: Variation::default(),
        }
    }
}

/// Names a workload after its target. The name includes its script, or its package where several
/// packages have a suite of that name.
fn target_name(
    target: &CargoTarget,
    spec: &WorkloadSpec,
    workspace: &cargo_metadata::Metadata,
) -> String {
    let name = &target.target.name;
    let namesakes = workspace
        .packages
        .iter()
        .flat_map(|package| &package.targets)
        .filter(|bench| bench.is_bench() && bench.name == *name);
    match spec.script.as_ref().and_then(|script| script.file_stem()) {
        Some(script) => format!("{name} {}", script.display()),
        None if namesakes.count() > 1 && Suite::of(target).is_some() => {
            format!("{}/{name}", target.package.name)
        }
        None => name.clone(),
    }
}

/// Whether `flags` name a workload, and so overrule the default one. A manifest below the
/// configuration's folder is itself a choice of package.
pub fn is_chosen(flags: &WorkloadSpec, start: &Path, config: &Config) -> bool {
    flags.choices() > 0
        || flags.library
        || flags.package.is_some()
        || flags.manifest_path.is_some() && start != config.folder
}

/// Names a module's workload, including the export and arguments, since others make another
/// workload.
fn module_name(module: &Path, spec: &WorkloadSpec) -> String {
    let stem = module.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    Vec::from_iter([stem].iter().chain(&spec.invoke).chain(&spec.args).cloned()).join(" ")
}

pub fn manifest_folder(manifest: Option<&Path>) -> Result<Option<PathBuf>> {
    let Some(path) = manifest else { return Ok(None) };
    let is_manifest = path.is_file() && path.ends_with("Cargo.toml");
    ensure!(is_manifest, "there is no manifest at {}; name a Cargo.toml", path.display());
    let folder = std::path::absolute(path)?.parent().context("it has no folder")?.canonicalize()?;
    Ok(Some(folder))
}
