//! Builds a workload with the user's own profile, lock file and flags, in a target folder of ours.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, bail};
use cargo_metadata::Artifact;

use super::overrides::ProfileSettings;
use super::toolchain::Toolchain;
use super::workload::Workload;
use super::{build_failure, git, library};
use crate::profile::BuildFacts;
use crate::system::failure::run_failure;
use crate::system::{files, process};

pub const DEFAULT_WASM_TARGET: &str = "wasm32-unknown-unknown";
/// A wrapper adds to the user's rustflags, where any source of flags would replace them.
const KEEP_FRAME_POINTERS: &str = "#!/bin/sh\nexec \"$@\" -Cforce-frame-pointers=yes\n";

#[derive(Clone, Copy, PartialEq)]
pub enum Flavor {
    Native,
    /// With the shim's counting allocator, and the frame pointers by which it walks the stack.
    NativeCountingAllocations,
    Wasm,
    /// LTO removes the functions through which allocations are counted.
    WasmWithoutLto,
}

pub struct Built {
    pub path: PathBuf,
    pub facts: BuildFacts,
    pub may_use_lto: bool,
}

pub fn build(workload: &Workload, flavor: Flavor) -> Result<Built> {
    let toolchain = Toolchain::of(workload.folder())?;
    // Named even for native, since the user's configuration may make wasm the default.
    let triple = match flavor {
        Flavor::Native | Flavor::NativeCountingAllocations => &toolchain.host,
        _ => workload.wasm_target.as_deref().unwrap_or(DEFAULT_WASM_TARGET),
    };
    let settings = ProfileSettings::of(workload);
    let mut cargo = command(workload, flavor, triple, &settings)?;
    let output = process::output(&mut cargo).context("cannot run cargo")?;
    if !output.status.success() {
        if let Some(remedy) = toolchain.missing_target(triple) {
            return Err(run_failure!("{remedy}"));
        }
        // The first attempt's errors went to the terminal. The second fails at the same place.
        let cause = build_failure::diagnose(&mut cargo)?
            .map(|failure| failure.because_of_dependency(&workload.package.name));
        let (name, cause) = (&workload.target.name, cause.unwrap_or_default());
        return Err(run_failure!(
            "{name} does not build for {triple}{cause}; cargo's errors are above{}",
            other_ways(flavor, triple)
        ));
    }
    let artifacts = process::artifacts(&output.stdout);

    let is_ours = |artifact: &&Artifact| {
        artifact.package_id == workload.package.id
            && artifact.target.src_path == workload.target.src_path
    };
    let executable =
        artifacts.iter().filter(is_ours).find_map(|artifact| artifact.executable.clone());
    let path: PathBuf = executable
        .with_context(|| format!("{} is not a program; give it a main function", workload.name))?
        .into();
    let facts = BuildFacts {
        workload: workload.name.clone(),
        namespace: library::namespace(workload, &artifacts),
        namespace_given: !workload.namespace.is_empty(),
        crates: library::crate_roots(&artifacts),
        revision: git::revision(workload.folder()),
        rustc: Some(toolchain.version),
        artifact_bytes: std::fs::metadata(&path)?.len(),
        debug_info: false,
        main_file: Some(workload.main_file()),
        recipe: None,
    };
    Ok(Built { path, facts, may_use_lto: settings.may_use_lto })
}

fn other_ways(flavor: Flavor, triple: &str) -> String {
    let native_only = "To profile natively only, run `twinprof record native`, or set `native-only = true` for the workload in twinprof.toml";
    match flavor {
        Flavor::Native => String::new(),
        Flavor::NativeCountingAllocations => ". If it has a #[global_allocator], pass that to the shim instead: `workload!(run, allocator = X)`".to_owned(),
        _ if triple == DEFAULT_WASM_TARGET => format!(". If they come of a missing operating system, try --target wasm32-wasip1. {native_only}"),
        _ => format!(". {native_only}"),
    }
}

fn command(
    workload: &Workload,
    flavor: Flavor,
    triple: &str,
    settings: &ProfileSettings,
) -> Result<Command> {
    let without_lto = flavor == Flavor::WasmWithoutLto;
    let folder = workload.target_folder.join(match flavor {
        Flavor::Native | Flavor::Wasm => "twinprof/build",
        Flavor::NativeCountingAllocations => "twinprof/build-counting",
        Flavor::WasmWithoutLto => "twinprof/build-without-lto",
    });
    let mut cargo = super::cargo(workload.folder());
    cargo.args(["build", "--message-format", "json-render-diagnostics", "--target", triple]);
    // Without `-p`, cargo would unify features with the package's siblings.
    cargo.args(["-p", &workload.package.id.repr, workload.kind.flag(), &workload.target.name]);
    cargo.args(["--profile", &workload.profile, "--target-dir"]).arg(&folder);
    if flavor == Flavor::NativeCountingAllocations {
        cargo.args(["--features", &format!("{}/count-allocations", shim_name(workload)?)]);
        let wrapper = folder.join("keep-frame-pointers");
        files::write_if_changed(&wrapper, KEEP_FRAME_POINTERS, 0o755)?;
        cargo.env("RUSTC_WRAPPER", wrapper);
    }
    cargo.args(workload.features.iter().flat_map(|features| ["--features", features]));
    cargo.args(settings.overrides(without_lto).iter().flat_map(|setting| ["--config", setting]));

    Ok(cargo)
}

/// The name under which the workload depends on the shim.
pub fn shim_name(workload: &Workload) -> Result<&str> {
    let mut dependencies = workload.package.dependencies.iter();
    match dependencies.find(|each| each.name == library::SHIM_PACKAGE && workload.links(each)) {
        Some(shim) => Ok(shim.rename.as_ref().unwrap_or(&shim.name)),
        None => bail!(
            "native --alloc needs the shim, which {} does not depend on. `twinprof init` makes a \
             workload that does, and a copy of the shim. For this one, add `twinprof-shim = {{ path \
             = \"twinprof/shim\" }}` to its dependencies, rename its `main` to `run`, and add \
             `twinprof_shim::workload!(run);`",
            workload.package.name
        ),
    }
}
