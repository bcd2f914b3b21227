//! Builds a workload with the user's own profile, lock file and flags, in a target folder of ours.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use cargo_metadata::{Artifact, DependencyKind};

use super::overrides::ProfileSettings;
use super::toolchain::Toolchain;
use super::workload::{Kind, Workload};
use super::{git, library};
use crate::profile::BuildFacts;
use crate::system::failure::run_failure;
use crate::system::{files, process};

const DEFAULT_WASM_TARGET: &str = "wasm32-unknown-unknown";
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
    let artifacts = run_cargo(workload, flavor, triple, &settings)?.ok_or_else(|| {
        if let Some(remedy) = toolchain.missing_target(triple) {
            return run_failure!("{remedy}");
        }
        let hint = match triple {
            _ if flavor == Flavor::NativeCountingAllocations => {
                ". If it has a #[global_allocator], pass that to the shim instead: \
                 `workload!(run, allocator = X)`"
            }
            DEFAULT_WASM_TARGET => {
                ". If they come of a missing operating system, try --target wasm32-wasip1"
            }
            _ => "",
        };
        run_failure!(
            "{} does not build for {triple}; cargo's errors are above{hint}",
            workload.name
        )
    })?;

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
    };
    Ok(Built { path, facts, may_use_lto: settings.may_use_lto })
}

/// `None` if the build fails.
fn run_cargo(
    workload: &Workload,
    flavor: Flavor,
    triple: &str,
    settings: &ProfileSettings,
) -> Result<Option<Vec<Artifact>>> {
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

    let output = process::output(&mut cargo).context("cannot run cargo")?;
    Ok(output.status.success().then(|| process::artifacts(&output.stdout)))
}

/// The name under which the workload depends on the shim.
pub fn shim_name(workload: &Workload) -> Result<&str> {
    let is_linked = |kind| {
        kind == DependencyKind::Normal
            || kind == DependencyKind::Development && workload.kind != Kind::Bin
    };
    let mut dependencies = workload.package.dependencies.iter();
    match dependencies.find(|each| each.name == "twinprof-shim" && is_linked(each.kind)) {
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
