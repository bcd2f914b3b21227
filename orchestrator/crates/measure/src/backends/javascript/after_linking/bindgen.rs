//! Finds or builds the wasm-bindgen that a lock file names. No other version can read the module.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use twinprof_model::system::failure::run_failure;
use twinprof_model::system::lock::Lock;
use twinprof_model::system::scratch::Scratch;
use twinprof_model::system::{files, folders, process, say, text};

use super::BINDGEN;
use crate::project::cargo_target::CargoTarget;
use crate::project::toolchain::Toolchain;
use crate::project::{cargo, lock_file};

const MANIFEST: &str = include_str!("Cargo.toml.in");
const MAIN: &str = include_str!("main.rs.in");

pub fn locked_version(target: &CargoTarget) -> Result<String> {
    let path = target.workspace_root.join("Cargo.lock");
    let locked = lock_file::versions(&text::read(&path)?, BINDGEN)
        .with_context(|| format!("cannot read {}", path.display()))?;
    locked.first().map(ToString::to_string).with_context(|| {
        format!(
            "--script calls a package through wasm-bindgen, and {} does not depend on it. To call \
             a plain export, use --module with --invoke",
            target.package.name
        )
    })
}

/// Returns the wasm-bindgen on the PATH if it has this version, or else one in twinprof's cache.
pub fn find_or_build(version: &str, target: &CargoTarget) -> Result<PathBuf> {
    let installed = process::answer(Command::new(BINDGEN).arg("--version"));
    if installed.is_some_and(|answer| answer.split(' ').nth(1) == Some(version)) {
        return Ok(BINDGEN.into());
    }
    let folder = folders::cache()?.join(format!("{BINDGEN}-{version}"));
    let _lock = Lock::exclusive(&folder, &format!("is building {BINDGEN} {version}"))?;
    let cached = folder.join(format!("{BINDGEN}-{}", std::env::consts::ARCH));
    if !cached.exists() {
        say(format_args!("building {BINDGEN} {version}, once; that takes a minute or two"));
        let (scratch, unfinished) = (Scratch::new()?, folder.join("unfinished"));
        let built = build(version, target.folder(), &scratch)?;
        (fs::copy(built, &unfinished).and_then(|_| fs::rename(&unfinished, &cached)))
            .with_context(|| format!("cannot write to {}", folder.display()))?;
    }
    Ok(cached)
}

/// Builds wasm-bindgen. cargo runs in `project`, so that the project's toolchain and registry
/// settings apply, but not its flags.
fn build(version: &str, project: &Path, scratch: &Scratch) -> Result<PathBuf> {
    let manifest = scratch.file("Cargo.toml");
    files::write_if_changed(&manifest, &MANIFEST.replace("VERSION", version), 0o644)?;
    files::write_if_changed(&scratch.file("src/main.rs"), MAIN, 0o644)?;
    let mut command = cargo::compiling("build", project, &scratch.file("target"));
    let host = Toolchain::of(project)?.host;
    command.args(["--quiet", "--target", &host, "--manifest-path"]).arg(manifest);
    let outcome = cargo::run(command.env("CARGO_ENCODED_RUSTFLAGS", ""))?;
    let built = outcome.artifacts.into_iter().find_map(|artifact| artifact.executable);
    built.map(PathBuf::from).ok_or_else(|| {
        run_failure!(
            "{}\ncannot build {BINDGEN} {version}. Put one on the PATH: cargo install \
             wasm-bindgen-cli --version {version} --locked",
            outcome.errors.join("\n")
        )
    })
}
