//! The user's project: its configuration, its workloads, their builds and where captures go.

pub mod budget_file;
pub mod build;
pub mod build_failure;
pub mod captures;
pub mod checkout;
pub mod config;
pub mod counterpart;
pub mod git;
pub mod ledger;
pub mod library;
pub mod machine;
mod overrides;
pub mod source_text;
pub mod sources;
pub mod toml_file;
pub mod toolchain;
pub mod workload;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use cargo_metadata::{Metadata, MetadataCommand, Package};

/// cargo, to run in `folder`: from anywhere else it would miss that project's `.cargo/config.toml`.
pub fn cargo(folder: &Path) -> Command {
    let mut command = Command::new("cargo");
    command.current_dir(folder);
    command
}

/// The members of the workspace around `folder`. Resolves nothing, and so changes nothing.
pub fn workspace(folder: &Path) -> Result<Metadata> {
    let output = (cargo(folder).args(["metadata", "--no-deps", "--format-version", "1"]).output())
        .context("cannot run cargo; install Rust from https://rustup.rs")?;
    let stderr = String::from_utf8_lossy(&output.stderr);
    ensure!(
        folder.ancestors().any(|folder| folder.join("Cargo.toml").exists()),
        "{} is not in a cargo project: there is no Cargo.toml here or above. Run twinprof in your library's folder, or pass --manifest-path",
        folder.display()
    );
    ensure!(
        output.status.success(),
        "cargo cannot read the project in {}:\n{}",
        folder.display(),
        stderr.trim()
    );
    Ok(MetadataCommand::parse(String::from_utf8_lossy(&output.stdout))?)
}

/// What a command prints, trimmed, if it succeeds.
fn stdout_of(command: &mut Command) -> Option<String> {
    let output = command.output().ok().filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

fn direct_path_dependencies(package: &Package) -> impl Iterator<Item = PathBuf> {
    package.dependencies.iter().filter_map(|dependency| Some(dependency.path.clone()?.into()))
}

/// The files in a folder and below it, in order, but for builds and tools' own; or the one file.
pub fn files_in(path: &Path) -> Vec<PathBuf> {
    let is_source = |entry: &walkdir::DirEntry| {
        ![".git", "node_modules"].iter().any(|name| entry.file_name() == *name)
            && !entry.path().join("CACHEDIR.TAG").exists()
    };
    let entries = walkdir::WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter();
    entries
        .filter_entry(is_source)
        .flatten()
        .filter(|entry| entry.file_type().is_file())
        .map(|entry| entry.into_path())
        .collect()
}
