//! Works out from a build which crates are the user's library.

use cargo_metadata::{Artifact, Dependency, Target};

use super::workload::Workload;
use crate::profile::{CrateRoot, Namespace};

pub const SHIM_PACKAGE: &str = "twinprof-shim";
const SHIM_CRATE: &str = "twinprof_shim";

/// The namespace that the user gave; else the package's own library, else its path dependencies,
/// else its direct dependencies, else the workload's own crate.
pub fn namespace(workload: &Workload, artifacts: &[Artifact]) -> Vec<String> {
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
                && is_wanted(dependency)
                && dependency.name == package_name(artifact)
        })
    };
    let choices = [
        workload.namespace.clone(),
        libraries(&|artifact| artifact.package_id == workload.package.id),
        libraries(&|artifact| depends(artifact, |dependency| dependency.path.is_some())),
        libraries(&|artifact| depends(artifact, |_| true)),
    ];
    let chosen = choices.into_iter().find(|names| !names.is_empty());
    Namespace::new(&chosen.unwrap_or_else(|| vec![crate_name(&workload.target)]), &[]).modules
}

/// Libraries first.
pub fn crate_roots(artifacts: &[Artifact]) -> Vec<CrateRoot> {
    let mut targets: Vec<&Target> = artifacts.iter().map(|artifact| &artifact.target).collect();
    targets.retain(|target| !target.is_custom_build() && !target.is_proc_macro());
    targets.sort_by_key(|target| (!is_library(target), &target.src_path));
    targets.dedup_by_key(|target| &target.src_path);
    let root =
        |target: &Target| CrateRoot { name: crate_name(target), file: target.src_path.to_string() };
    targets.into_iter().map(root).collect()
}

pub fn is_library(target: &Target) -> bool {
    target.is_lib() || target.is_rlib() || target.is_dylib()
}

pub fn crate_name(target: &Target) -> String {
    target.name.replace('-', "_")
}

/// An id is `URL#name@version`, or `URL#version` where the URL ends in the name.
fn package_name(artifact: &Artifact) -> &str {
    let (url, fragment) = artifact.package_id.repr.rsplit_once('#').unwrap_or_default();
    let last_segment = || url.split('?').next()?.rsplit('/').next();
    fragment.split_once('@').map(|(name, _)| name).or_else(last_segment).unwrap_or_default()
}
