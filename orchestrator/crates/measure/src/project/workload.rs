//! The one workload that the flags and twinprof.toml ask for.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::cargo_target::{CargoTarget, Kind};
use super::config::Config;
use super::spec::{DEFAULT_WASM_TARGET, WorkloadSpec};
use super::suite::{self, Suite};
use super::toolchain::Toolchain;
use twinprof_model::profile::{SizePolicy, Variation};
use twinprof_model::system::digest::Hasher;

#[derive(Clone)]
pub struct Workload {
    pub name: String,
    pub origin: Origin,
    /// The flags over its table in twinprof.toml, with absolute paths.
    pub spec: WorkloadSpec,
    /// The flags alone. With its name, they find it again from anywhere in the project.
    pub given: WorkloadSpec,
    /// The variables that change how cargo compiles, such as `RUSTFLAGS`.
    pub build_variables: BTreeMap<String, String>,
    /// Where its budget and the ledger are.
    pub project_folder: PathBuf,
    pub size_policy: Option<SizePolicy>,
    /// It has a table in twinprof.toml.
    pub is_configured: bool,
    /// What is tried on top of the user's own settings.
    pub variation: Variation,
}

#[derive(Clone)]
pub enum Origin {
    Cargo(Box<CargoTarget>),
    /// A module that was built elsewhere.
    Module(PathBuf),
}

impl Workload {
    /// `name` is `-w`: a workload of twinprof.toml, or else a package or a target. Paths in `flags`
    /// are relative to `here`.
    pub fn find(name: Option<&str>, flags: WorkloadSpec, here: &Path) -> Result<Self> {
        let flags = flags.relative_to(here);
        let start = manifest_folder(flags.manifest_path.as_deref())?.unwrap_or(here.to_owned());
        let config = Config::find(&start)?;

        let only = config.workloads.keys().next().filter(|_| config.workloads.len() == 1);
        let default = config.default.as_ref().or(only).map(String::as_str);
        let name = name.or(default.filter(|_| !is_chosen(&flags, &start, &config)));
        let configured = name.and_then(|name| config.workloads.get(name));
        let mut given = flags.clone();
        let (mut spec, folder) = match configured {
            Some(configured) => {
                let configured = configured.clone().relative_to(&config.folder);
                let folder = manifest_folder(configured.manifest_path.as_deref())?;
                (flags.over(configured), folder.unwrap_or(config.folder.clone()))
            }
            None => (flags, start),
        };
        spec.check()?;

        let (own_name, origin, project_folder) = if let Some(module) = &spec.module {
            let project_folder = config.project_folder(&folder);
            (module_name(module, &spec), Origin::Module(module.clone()), project_folder)
        } else {
            let workspace = super::workspace(&folder)?;
            let by_name = name.filter(|_| {
                spec.choices() == 0 && (configured.is_none() || spec.package.is_none())
            });
            let target = CargoTarget::choose(&workspace, &spec, by_name, &config, &folder)?;
            if name.is_none() {
                given.package = Some(target.package.name.to_string());
            }
            spec.features.extend(target.target.required_features.clone());
            if target.kind == Kind::Bench {
                spec.profile.get_or_insert("bench".to_owned());
            }
            if spec.namespace.is_empty() {
                spec.namespace.clone_from(&config.namespace);
            }
            let project_folder = config.folder_or(&target.workspace_root);
            let benches = CargoTarget::benches(&workspace, None)?;
            let namesakes = benches.iter().filter(|it| it.target.name == target.target.name);
            let own_name = if namesakes.count() > 1 && Suite::of(&target).is_some() {
                format!("{}/{}", target.package.name, target.target.name)
            } else if let Some(script) = spec.script.as_ref().and_then(|it| it.file_stem()) {
                // Another script is another workload.
                format!("{} {}", target.target.name, script.display())
            } else {
                target.target.name.clone()
            };
            (own_name, Origin::Cargo(Box::new(target)), project_folder)
        };
        let mut workload = Self {
            name: name.map_or(own_name, str::to_owned),
            origin,
            spec,
            given,
            build_variables: super::build_variables::of_this_process(),
            project_folder,
            size_policy: config.size,
            is_configured: configured.is_some(),
            variation: Variation::default(),
        };
        workload.settle_suite()?;
        Ok(workload)
    }

    fn settle_suite(&mut self) -> Result<()> {
        if self.suite().is_none() {
            ensure!(
                self.spec.case.is_none() && self.spec.iterations.is_none(),
                "--case and --iterations are for a criterion or divan suite that is given no \
                 arguments, and {} is none; name one with --bench",
                self.name
            );
            return Ok(());
        }
        if self.spec.target.is_none() {
            let is_missing =
                Toolchain::of(self.folder())?.missing_target(suite::WASM_TARGET).is_some();
            // Among the given flags too, so that a budget is rebuilt for the same target anywhere.
            self.given.target =
                Some(if is_missing { DEFAULT_WASM_TARGET } else { suite::WASM_TARGET }.to_owned());
            self.spec.target.clone_from(&self.given.target);
        }
        if let Some(case) = &self.given.case {
            self.name = format!("{} {case}", self.name);
        }
        Ok(())
    }

    /// A bench that is given arguments is run with its own harness, as one program.
    pub fn suite(&self) -> Option<Suite> {
        let is_plain = self.spec.args.iter().all(|word| word == "--bench");
        Suite::of(self.cargo_target().filter(|_| is_plain)?)
    }

    /// Its name, without its case.
    pub fn bench_name(&self) -> &str {
        let without = |case| self.name.strip_suffix(case)?.strip_suffix(' ');
        self.given.case.as_ref().and_then(without).unwrap_or(&self.name)
    }

    /// The same suite, with this case alone.
    pub fn with_case(&self, case: &str) -> Self {
        let mut workload = Self { name: format!("{} {case}", self.bench_name()), ..self.clone() };
        workload.given.case = Some(case.to_owned());
        workload.spec.case = Some(case.to_owned());
        workload
    }

    pub fn varied(&self, variation: &Variation) -> Self {
        let mut workload = Self { variation: variation.clone(), ..self.clone() };
        workload.spec.wasm_opt = variation.wasm_opt.clone().or(workload.spec.wasm_opt);
        workload
    }

    pub fn is_varied(&self) -> bool {
        self.variation != Variation::default()
    }

    /// `None` for a module that was built elsewhere.
    pub fn cargo_target(&self) -> Option<&CargoTarget> {
        match &self.origin {
            Origin::Cargo(target) => Some(target),
            Origin::Module(_) => None,
        }
    }

    /// Its package's, or its module's.
    pub fn folder(&self) -> &Path {
        match &self.origin {
            Origin::Cargo(target) => target.folder(),
            Origin::Module(path) => path.parent().unwrap_or(path),
        }
    }

    /// Those that set what its wasm build counts apart from the default one.
    pub fn work_flags(&self) -> String {
        self.spec.work_flags(&self.project_folder)
    }

    /// The file or folder that says what work is done, as opposed to the library that does it.
    pub fn own_source(&self) -> Option<PathBuf> {
        self.spec.script.clone().or_else(|| Some(self.cargo_target()?.own_source()))
    }

    pub fn source_digest(&self) -> Hasher {
        let is_code = |file: &PathBuf| {
            file.extension() == Some("rs".as_ref()) || self.spec.script.as_ref() == Some(file)
        };
        let files = self.own_source().into_iter().flat_map(|source| super::files_in(&source));
        let contents = files.filter(is_code).flat_map(std::fs::read);
        contents.fold(Hasher::new(), |hasher, contents| hasher.add(&contents))
    }

    /// Of the files that a revision of `repository` may take from outside itself:
    /// the workload's own, its folders, and path dependencies beyond the repository.
    pub fn outside_inputs_digest(&self, repository: &Path) -> Hasher {
        let target = self.cargo_target().into_iter();
        let dependencies =
            target.clone().flat_map(|it| super::direct_path_dependencies(&it.package));
        let paths = (dependencies.filter(|folder| !folder.starts_with(repository)))
            .chain(target.map(|it| it.folder().join("Cargo.toml")))
            .chain(self.own_source())
            .chain(self.spec.dir.iter().map(|preopen| preopen.host.clone()));
        paths.flat_map(|path| super::files_in(&path)).fold(Hasher::new(), |hasher, file| {
            hasher
                .add(file.as_os_str().as_encoded_bytes())
                .add(&std::fs::read(&file).unwrap_or_default())
        })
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

/// Another export or other arguments make another workload.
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
