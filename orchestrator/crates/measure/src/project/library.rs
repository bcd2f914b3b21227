//! Works out from a build which crates are the user's library.

use std::path::Path;

use cargo_metadata::{Artifact, Dependency, DependencyKind, Target};
use twinprof_model::profile::{CrateRoot, Namespace};
use twinprof_model::system::text;

use super::cargo_target::{CargoTarget, Kind};
use super::suite::Harness;
use crate::project::cargo_target::is_library;

pub const SHIM_PACKAGE: &str = "twinprof-shim";
pub const SHIM_CRATE: &str = "twinprof_shim";

/// The namespace that the user gave; else the package's own library, else its path dependencies,
/// with the workspace's other crates that it is built from; else its direct dependencies, else the
/// workload's own crate.
pub fn namespace(given: &[String], workload: &CargoTarget, artifacts: &[Artifact]) -> Vec<String> {
    let libraries = |is_wanted: &dyn Fn(&Artifact) -> bool| {
        let built =
            artifacts.iter().filter(|artifact| is_library(&artifact.target) && is_wanted(artifact));
        let mut names: Vec<String> = built.map(|artifact| crate_name(&artifact.target)).collect();
        names.retain(|name| name != SHIM_CRATE);
        names.sort();
        names
    };
    let depends = |artifact: &Artifact, is_wanted: fn(&Dependency) -> bool| {
        workload.package.dependencies.iter().any(|dependency| {
            workload.links(dependency)
                && Harness::of_package(&dependency.name).is_none()
                && is_wanted(dependency)
                && dependency.name == package_name(artifact)
        })
    };
    let by_path = libraries(&|artifact| depends(artifact, |dependency| dependency.path.is_some()));
    let is_member = |artifact: &Artifact| {
        let is_local = artifact.package_id.repr.starts_with("path+");
        let is_for_tests = |dependency: &Dependency| dependency.kind == DependencyKind::Development;
        let is_helper = depends(artifact, is_for_tests)
            && !depends(artifact, |dependency| dependency.kind == DependencyKind::Normal);
        let is_stand_in = Harness::of_package(package_name(artifact)).is_some()
            || package_name(artifact).starts_with("twinprof-harness");
        is_local
            && artifact.manifest_path.starts_with(&workload.workspace_root)
            && !is_helper
            && !is_stand_in
    };
    let own = match workload.kind {
        // A wasm-bindgen package mostly wraps the library that does the work.
        Kind::Cdylib => [vec![crate_name(&workload.target)], by_path.clone()].concat(),
        _ => libraries(&|artifact| artifact.package_id == workload.package.id),
    };
    // A package that is never published may be there only to hold another's benchmarks.
    let is_private = workload.package.publish.as_ref().is_some_and(Vec::is_empty);
    let wraps = |dependency: &Dependency| {
        dependency.path.is_some() && dependency.kind == DependencyKind::Normal
    };
    let wrapped = libraries(&|artifact| is_private && !own.is_empty() && depends(artifact, wraps));
    let own = [own, wrapped].concat();
    let with_members = |names: Vec<String>| {
        if names.is_empty() { names } else { [names, libraries(&is_member)].concat() }
    };
    let choices = [
        given.to_vec(),
        with_members(own),
        with_members(by_path),
        libraries(&|artifact| depends(artifact, |_| true)),
    ];
    let chosen = choices.into_iter().find(|names| !names.is_empty());
    Namespace::new(&chosen.unwrap_or_else(|| vec![crate_name(&workload.target)]), &[]).modules
}

/// The name under which the workload depends on the shim, if it does.
pub fn shim_name(workload: &CargoTarget) -> Option<&str> {
    let mut dependencies = workload.package.dependencies.iter();
    let shim = dependencies
        .find(|dependency| dependency.name == SHIM_PACKAGE && workload.links(dependency))?;
    Some(shim.rename.as_ref().unwrap_or(&shim.name))
}

/// Lists the root file of each crate that was built, libraries first.
pub fn crate_roots(artifacts: &[Artifact]) -> Vec<CrateRoot> {
    let mut targets: Vec<&Target> = artifacts.iter().map(|artifact| &artifact.target).collect();
    targets.retain(|target| !target.is_custom_build() && !target.is_proc_macro());
    targets.sort_by_key(|target| (!is_library(target), &target.src_path));
    targets.dedup_by_key(|target| &target.src_path);
    let root =
        |target: &Target| CrateRoot { name: crate_name(target), file: target.src_path.to_string() };
    targets.into_iter().map(root).collect()
}

pub fn crate_name(target: &Target) -> String {
    target.name.replace('-', "_")
}

/// Reads a package's name from its id: `URL#name@version`, or `URL#version` if the URL ends in it.
fn package_name(artifact: &Artifact) -> &str {
    let (url, fragment) = artifact.package_id.repr.rsplit_once('#').unwrap_or_default();
    let last_segment = || url.split('?').next()?.rsplit('/').next();
    fragment.split_once('@').map(|(name, _)| name).or_else(last_segment).unwrap_or_default()
}

/// The name of the package that holds a crate.
pub fn package_of(root: &CrateRoot) -> Option<String> {
    let mut manifests = Path::new(&root.file).ancestors().map(|folder| folder.join("Cargo.toml"));
    let manifest: toml::Table = manifests.find_map(|path| text::read(&path).ok())?.parse().ok()?;
    Some(manifest.get("package")?.get("name")?.as_str()?.to_owned())
}
