//! Finds the one cargo target that the flags and twinprof.toml ask for.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use cargo_metadata::{Dependency, DependencyKind, Metadata, Package, Target};

use super::config::{Config, WorkloadSpec};
use crate::profile::SizePolicy;
use crate::system::closest;
use crate::system::digest::Hasher;

#[derive(Clone)]
pub struct Workload {
    pub name: String,
    pub package: Package,
    pub target: Target,
    pub kind: Kind,
    pub features: Vec<String>,
    pub profile: String,
    /// Empty for the default.
    pub namespace: Vec<String>,
    pub wasm_target: Option<String>,
    pub native_only: bool,
    pub workspace_root: PathBuf,
    pub target_folder: PathBuf,
    /// Where its budget and the ledger are.
    pub project_folder: PathBuf,
    pub size_policy: Option<SizePolicy>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Bin,
    Example,
    Bench,
}

impl Kind {
    pub fn flag(self) -> &'static str {
        match self {
            Self::Bin => "--bin",
            Self::Example => "--example",
            Self::Bench => "--bench",
        }
    }

    fn of(target: &Target) -> Option<Self> {
        let kinds = [
            (target.is_bin(), Self::Bin),
            (target.is_example(), Self::Example),
            (target.is_bench(), Self::Bench),
        ];
        kinds.into_iter().find_map(|(is, kind)| is.then_some(kind))
    }
}

impl WorkloadSpec {
    fn named_target(&self) -> Option<(Kind, &str)> {
        let named =
            [(Kind::Bin, &self.bin), (Kind::Example, &self.example), (Kind::Bench, &self.bench)];
        named.into_iter().find_map(|(kind, name)| Some((kind, name.as_deref()?)))
    }

    /// `self`, with `fallback` wherever it is silent.
    fn over(self, fallback: Self) -> Self {
        Self {
            manifest_path: fallback.manifest_path.or(self.manifest_path),
            package: self.package.or(fallback.package),
            features: [fallback.features, self.features].concat(),
            profile: self.profile.or(fallback.profile),
            namespace: if self.namespace.is_empty() { fallback.namespace } else { self.namespace },
            target: self.target.or(fallback.target),
            ..fallback
        }
    }
}

impl Workload {
    /// `name` is `-w`: a workload of twinprof.toml, or else a package or a target.
    pub fn find(name: Option<&str>, flags: WorkloadSpec) -> Result<Self> {
        let here = std::env::current_dir().context("cannot find the current folder")?;
        let start = manifest_folder(flags.manifest_path.as_deref())?.unwrap_or(here.clone());
        let config = Config::find(&start)?;

        // A manifest below the configuration's folder is itself a choice of package.
        let is_chosen = flags.named_target().is_some()
            || flags.package.is_some()
            || flags.manifest_path.is_some() && start != config.folder;
        let only = config.workloads.keys().next().filter(|_| config.workloads.len() == 1);
        let name =
            name.or(config.default.as_ref().or(only).map(String::as_str).filter(|_| !is_chosen));
        let configured = name.and_then(|name| config.workloads.get(name)).cloned();
        let (spec, folder) = match configured.clone() {
            Some(mut configured) => {
                configured.manifest_path =
                    configured.manifest_path.map(|path| config.folder.join(path));
                let folder = manifest_folder(configured.manifest_path.as_deref())?
                    .unwrap_or(config.folder.clone());
                (flags.over(configured), folder)
            }
            None => (flags, start),
        };

        let workspace = super::workspace(&folder)?;
        let packages = workspace.workspace_packages();
        let by_name = name.filter(|_| {
            spec.named_target().is_none() && (configured.is_none() || spec.package.is_none())
        });
        let choice = Choice { packages: &packages, config: &config, folder: &folder };
        let (package, target, kind) = choice.target(&spec, by_name)?;
        Ok(Self {
            name: name.unwrap_or(&target.name).to_owned(),
            package: package.clone(),
            target: target.clone(),
            kind,
            features: [spec.features, target.required_features.clone()].concat(),
            profile: spec
                .profile
                .unwrap_or(if kind == Kind::Bench { "bench" } else { "release" }.to_owned()),
            namespace: if spec.namespace.is_empty() {
                config.namespace.clone()
            } else {
                spec.namespace
            },
            native_only: spec.native_only,
            wasm_target: spec.target,
            project_folder: config.project_folder(&workspace),
            size_policy: config.size,
            workspace_root: workspace.workspace_root.clone().into(),
            target_folder: workspace.target_directory.clone().into(),
        })
    }

    /// The same target of the same package, in another revision's workspace.
    pub fn namesake_in(&self, workspace: &Metadata) -> Option<Self> {
        let package =
            workspace.packages.iter().find(|package| package.name == self.package.name)?;
        let is_same = |target: &&Target| {
            target.name == self.target.name && Kind::of(target) == Some(self.kind)
        };
        Some(Self {
            package: package.clone(),
            target: package.targets.iter().find(is_same)?.clone(),
            workspace_root: workspace.workspace_root.clone().into(),
            ..self.clone()
        })
    }

    pub fn links(&self, dependency: &Dependency) -> bool {
        match dependency.kind {
            DependencyKind::Development => self.kind != Kind::Bin,
            kind => kind == DependencyKind::Normal,
        }
    }

    /// Those that set its wasm build apart from the default one.
    pub fn build_flags(&self) -> String {
        let features =
            BTreeSet::from_iter(self.features.iter().flat_map(|list| list.split([',', ' '])));
        let features = features
            .into_iter()
            .filter(|name| !name.is_empty())
            .map(|name| format!("--features {name}"));
        let profile = (self.profile != "release").then(|| format!("--profile {}", self.profile));
        let target = self.wasm_target.iter().map(|triple| format!("--target {triple}"));
        Vec::from_iter(features.chain(profile).chain(target)).join(" ")
    }

    /// From the workspace's root.
    pub fn main_file(&self) -> String {
        let path = &self.target.src_path;
        path.strip_prefix(&self.workspace_root).unwrap_or(path).to_string()
    }

    /// Its main file's folder if that is its alone, and else the file.
    pub fn own_source(&self) -> PathBuf {
        let main = &self.target.src_path;
        let is_alone = |folder: &&cargo_metadata::camino::Utf8Path| {
            self.package.targets.iter().filter(|target| target.src_path.starts_with(folder)).count()
                == 1
        };
        main.parent()
            .filter(|folder| main.ends_with("main.rs") && is_alone(folder))
            .unwrap_or(main)
            .into()
    }

    pub fn source_digest(&self) -> Hasher {
        let contents = super::files_in(&self.own_source())
            .into_iter()
            .filter(|file| file.extension() == Some("rs".as_ref()))
            .flat_map(std::fs::read);
        contents.fold(Hasher::new(), |hasher, contents| hasher.add(&contents))
    }

    pub fn folder(&self) -> &Path {
        package_folder(&self.package)
    }
}

fn package_folder(package: &Package) -> &Path {
    package.manifest_path.as_std_path().parent().unwrap_or(Path::new("/"))
}

pub fn manifest_folder(manifest: Option<&Path>) -> Result<Option<PathBuf>> {
    let Some(path) = manifest else { return Ok(None) };
    let is_manifest = path.is_file() && path.ends_with("Cargo.toml");
    ensure!(is_manifest, "there is no manifest at {}; name a Cargo.toml", path.display());
    Ok(std::path::absolute(path)?.parent().map(Path::canonicalize).transpose()?)
}

type Candidate<'a> = (&'a Package, &'a Target, Kind);

struct Choice<'a> {
    packages: &'a [&'a Package],
    config: &'a Config,
    folder: &'a Path,
}

impl<'a> Choice<'a> {
    fn target(&self, spec: &WorkloadSpec, name: Option<&str>) -> Result<Candidate<'a>> {
        let runnable = |package: &&'a Package| {
            let package = *package;
            package
                .targets
                .iter()
                .filter_map(move |target| Some((package, target, Kind::of(target)?)))
        };
        let all: Vec<Candidate> = self.packages.iter().flat_map(runnable).collect();
        let mut found = all.clone();
        if let Some(wanted) = &spec.package {
            let names = self.packages.iter().map(|package| package.name.as_str());
            ensure!(names.clone().any(|name| name == wanted), unknown("package", wanted, names));
            found.retain(|(package, ..)| package.name.as_str() == wanted);
        }
        if let Some((wanted_kind, wanted)) = spec.named_target() {
            found.retain(|(_, _, kind)| *kind == wanted_kind);
            let names: Vec<&str> = found.iter().map(|(_, target, _)| &*target.name).collect();
            found.retain(|(_, target, _)| target.name == wanted);
            ensure!(
                !found.is_empty(),
                unknown(&wanted_kind.flag()[2..], wanted, names.into_iter())
            );
        } else if let Some(wanted) = name {
            narrow(&mut found, |(_, target, _)| target.name == wanted);
            found.retain(|(package, target, _)| {
                target.name == wanted || package.name.as_str() == wanted
            });
            let configured =
                self.config.workloads.keys().map(String::as_str).filter(|name| *name != wanted);
            let targets = all
                .iter()
                .map(|(_, target, _)| &*target.name)
                .filter(|_| self.config.workloads.is_empty());
            ensure!(!found.is_empty(), unknown("workload", wanted, configured.chain(targets)));
        }

        // As with `cargo run`: the package that we are in, its binaries, its `default-run`.
        let around =
            self.packages.iter().map(|p| package_folder(p)).filter(|f| self.folder.starts_with(f));
        let current = around.max_by_key(|folder| folder.components().count());
        narrow(&mut found, |(package, ..)| Some(package_folder(package)) == current);
        narrow(&mut found, |(_, _, kind)| *kind == Kind::Bin);
        narrow(&mut found, |(package, target, _)| {
            package.default_run.as_ref() == Some(&target.name)
        });
        match found[..] {
            [only] => Ok(only),
            [] => bail!(
                "there is nothing to run here; add a binary or an example that calls the library"
            ),
            _ => {
                let flags = found
                    .iter()
                    .map(|(p, t, kind)| format!("\n  -p {} {} {}", p.name, kind.flag(), t.name));
                bail!("there are several workloads; choose one:{}", String::from_iter(flags))
            }
        }
    }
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
