//! The cargo target that a workload is, and the choice of it among a workspace's.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use cargo_metadata::camino::Utf8Path;
use cargo_metadata::{Dependency, DependencyKind, Metadata, Package, Target};
use twinprof_model::system::closest;

use super::config::Config;
use super::spec::WorkloadSpec;
use super::tokens::BenchTokens;

#[derive(Clone)]
pub struct CargoTarget {
    pub package: Package,
    pub target: Target,
    pub kind: Kind,
    pub workspace_root: PathBuf,
    pub target_folder: PathBuf,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Bin,
    Example,
    Bench,
    /// A library whose exports a script calls.
    Cdylib,
}

impl Kind {
    /// Returns the kind as cargo's flags and manifests spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Bin => "bin",
            Self::Example => "example",
            Self::Bench => "bench",
            Self::Cdylib => "lib",
        }
    }

    /// Whether a target is of this kind. A library is a bench too if it has `#[bench]` functions.
    fn fits(self, target: &Target) -> bool {
        Self::of(target) == Some(self) || self == Self::Bench && has_own_benches(target)
    }

    fn of(target: &Target) -> Option<Self> {
        let kinds = [
            (target.is_bin(), Self::Bin),
            (target.is_example(), Self::Example),
            (target.is_bench(), Self::Bench),
            (target.is_cdylib(), Self::Cdylib),
        ];
        kinds.into_iter().find_map(|(is, kind)| is.then_some(kind))
    }
}

fn has_own_benches(target: &Target) -> bool {
    let is_marked = |file: &PathBuf| {
        file.extension() == Some("rs".as_ref())
            && std::fs::read(file)
                .is_ok_and(|source| memchr::memmem::find(&source, b"#[bench]").is_some())
    };
    // Reading the crate's modules takes far longer than this search, which rules most out.
    is_library(target)
        && target
            .src_path
            .parent()
            .is_some_and(|folder| super::files_in(folder.as_ref()).iter().any(is_marked))
        && BenchTokens::of_crate(target.src_path.as_ref()).has_bench_attribute
}

type Candidate<'a> = (&'a Package, &'a Target, Kind);

impl CargoTarget {
    fn new(workspace: &Metadata, (package, target, kind): Candidate) -> Self {
        Self {
            package: package.clone(),
            target: target.clone(),
            kind,
            workspace_root: workspace.workspace_root.clone().into(),
            target_folder: workspace.target_directory.clone().into(),
        }
    }

    /// Lists the benches of one package, or of all packages.
    pub fn benches(workspace: &Metadata, package: Option<&str>) -> Result<Vec<Self>> {
        let spec = WorkloadSpec { package: package.map(str::to_owned), ..WorkloadSpec::default() };
        let spec = WorkloadSpec { benches: Some(String::new()), ..spec };
        let targets = candidates(&workspace.workspace_packages(), &spec, None, &Config::default())?;
        let benches = targets.into_iter().filter(|(.., kind)| *kind == Kind::Bench);
        Ok(benches.map(|bench| Self::new(workspace, bench)).collect())
    }

    /// Chooses the target. `name` is a package's or a target's, and `folder` is where the user is.
    pub fn choose(
        workspace: &Metadata,
        spec: &WorkloadSpec,
        name: Option<&str>,
        config: &Config,
        folder: &Path,
    ) -> Result<Self> {
        let packages = workspace.workspace_packages();
        let mut found = candidates(&packages, spec, name, config)?;

        if spec.case.is_some() || spec.benches.is_some() {
            narrow(&mut found, |(_, _, kind)| *kind == Kind::Bench);
        }
        // As with `cargo run`: the package that we are in, its binaries, its `default-run`.
        let around = packages.iter().map(|p| package_folder(p)).filter(|f| folder.starts_with(f));
        let current = around.max_by_key(|folder| folder.components().count());
        narrow(&mut found, |(package, ..)| Some(package_folder(package)) == current);
        narrow(&mut found, |(_, _, kind)| *kind == Kind::Bin);
        narrow(&mut found, |(package, target, _)| {
            package.default_run.as_ref() == Some(&target.name)
        });
        match found[..] {
            [only] => Ok(Self::new(workspace, only)),
            [] if spec.script.is_some() => bail!(
                "--script needs a wasm-bindgen package, which has `crate-type = [\"cdylib\"]` under \
                 [lib]; choose one with -p"
            ),
            [] if spec.library => {
                bail!(
                    "no package here has `crate-type = [\"cdylib\"]` under [lib]; leave out --lib"
                )
            }
            [] => bail!(
                "there is nothing to run here. `twinprof init` adds a workload that calls the \
                 library; for a wasm-bindgen package, use `twinprof record both --script FILE.mjs`"
            ),
            _ => {
                let flags = found.iter().map(|(package, target, kind)| match kind {
                    Kind::Cdylib => format!("\n  -p {}", package.name),
                    _ => format!("\n  -p {} --{} {}", package.name, kind.name(), target.name),
                });
                bail!("there are several workloads; choose one:{}", String::from_iter(flags))
            }
        }
    }

    /// The same target of the same package, in another revision's workspace.
    pub fn namesake_in(&self, workspace: &Metadata) -> Option<Self> {
        let package =
            workspace.packages.iter().find(|package| package.name == self.package.name)?;
        let is_same = |target: &&Target| {
            target.name == self.target.name
                && target.is_bench() == self.target.is_bench()
                && self.kind.fits(target)
        };
        Some(Self {
            package: package.clone(),
            target: package.targets.iter().find(is_same)?.clone(),
            workspace_root: workspace.workspace_root.clone().into(),
            ..self.clone()
        })
    }

    /// Returns the flags that choose the target for cargo.
    pub fn cargo_flags(&self) -> Vec<String> {
        match self.kind {
            Kind::Cdylib => vec!["--lib".to_owned()],
            Kind::Bench if !self.target.is_bench() => vec!["--lib".to_owned()],
            kind => vec![format!("--{}", kind.name()), self.target.name.clone()],
        }
    }

    pub fn links(&self, dependency: &Dependency) -> bool {
        match dependency.kind {
            DependencyKind::Development => matches!(self.kind, Kind::Example | Kind::Bench),
            kind => kind == DependencyKind::Normal,
        }
    }

    /// Returns the target's main source file, relative to the workspace's root.
    pub fn main_file(&self) -> String {
        let path = &self.target.src_path;
        path.strip_prefix(&self.workspace_root).unwrap_or(path).to_string()
    }

    /// Returns the main file's folder if no other target shares it, and otherwise the file itself.
    pub fn own_source(&self) -> PathBuf {
        let main = &self.target.src_path;
        let is_alone = |folder: &&Utf8Path| {
            self.package.targets.iter().filter(|target| target.src_path.starts_with(folder)).count()
                == 1
        };
        main.parent()
            .filter(|folder| main.ends_with("main.rs") && is_alone(folder))
            .unwrap_or(main)
            .into()
    }

    pub fn folder(&self) -> &Path {
        package_folder(&self.package)
    }
}

/// The targets that `spec` and `name` allow.
fn candidates<'a>(
    packages: &[&'a Package],
    spec: &WorkloadSpec,
    name: Option<&str>,
    config: &Config,
) -> Result<Vec<Candidate<'a>>> {
    let mut unfiltered: Vec<Candidate> = Vec::new();
    for &package in packages {
        let targets = package.targets.iter();
        unfiltered.extend(targets.filter_map(|target| Some((package, target, Kind::of(target)?))));
        if spec.bench.is_some() || spec.case.is_some() || spec.benches.is_some() {
            // `--bench NAME` means the bench, where the library has the same name.
            let is_taken = |name: &str| {
                package.targets.iter().any(|bench| bench.is_bench() && bench.name == name)
            };
            let libraries = package
                .targets
                .iter()
                .filter(|target| !is_taken(&target.name) && has_own_benches(target));
            unfiltered.extend(libraries.map(|library| (package, library, Kind::Bench)));
        }
    }
    unfiltered
        .retain(|(_, _, kind)| (*kind == Kind::Cdylib) == (spec.script.is_some() || spec.library));

    let mut found = unfiltered.clone();
    if let Some(wanted) = &spec.package {
        let names = packages.iter().map(|package| package.name.as_str());
        ensure!(names.clone().any(|name| name == wanted), unknown("package", wanted, names));
        found.retain(|(package, ..)| package.name.as_str() == wanted);
    }
    let named =
        [(Kind::Bin, &spec.bin), (Kind::Example, &spec.example), (Kind::Bench, &spec.bench)];
    let named = named.into_iter().find_map(|(kind, name)| Some((kind, name.as_deref()?)));
    if let Some((wanted_kind, wanted)) = named {
        found.retain(|(_, _, kind)| *kind == wanted_kind);
        let names: Vec<&str> = found.iter().map(|(_, target, _)| &*target.name).collect();
        found.retain(|(_, target, _)| target.name == wanted);
        ensure!(!found.is_empty(), unknown(wanted_kind.name(), wanted, names.into_iter()));
    } else if let Some(wanted) = name {
        narrow(&mut found, |(_, target, _)| target.name == wanted);
        found.retain(|(package, target, _)| {
            target.name == wanted || package.name.as_str() == wanted
        });
        let configured = config.workloads.keys().map(String::as_str).filter(|name| *name != wanted);
        let targets = unfiltered
            .iter()
            .map(|(_, target, _)| &*target.name)
            .filter(|_| config.workloads.is_empty());
        ensure!(!found.is_empty(), unknown("workload", wanted, configured.chain(targets)));
    }
    Ok(found)
}

fn package_folder(package: &Package) -> &Path {
    package.manifest_path.as_std_path().parent().unwrap_or(Path::new("/"))
}

/// Keeps the preferred candidates, if there are any.
fn narrow<'a>(candidates: &mut Vec<Candidate<'a>>, is_preferred: impl Fn(&Candidate<'a>) -> bool) {
    if candidates.iter().any(&is_preferred) {
        candidates.retain(is_preferred);
    }
}

fn unknown<'a>(what: &str, wanted: &str, known: impl Iterator<Item = &'a str>) -> String {
    let known: Vec<&str> = known.collect();
    let hint = closest(wanted, known.clone())
        .map_or(String::new(), |name| format!(" (did you mean {name}?)"));
    let known = if known.is_empty() { "none".to_owned() } else { known.join(", ") };
    format!("there is no {what} named {wanted}{hint}; there are: {known}")
}

pub fn is_library(target: &Target) -> bool {
    target.is_lib() || target.is_rlib() || target.is_dylib()
}
