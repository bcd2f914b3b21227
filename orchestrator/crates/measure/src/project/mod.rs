//! The user's project: its configuration, its workloads, their builds and where captures go.

pub mod artifact;
pub mod budget_file;
pub mod build;
pub mod build_variables;
pub mod captures;
pub mod cargo;
mod cargo_configuration;
pub mod cargo_target;
pub mod check;
mod checkout;
pub mod config;
mod counterpart;
pub mod engine_options;
pub mod git;
pub mod history;
mod inputs;
pub mod invocation;
pub mod last_trial;
pub mod ledger;
pub mod library;
pub mod lock_file;
pub mod machine;
pub mod recipe;
pub mod runner;
pub mod saved_link;
pub mod settings_edit;
pub mod snapshot;
pub mod source;
pub mod source_digests;
pub mod source_text;
pub mod spec;
pub mod storage;
pub mod suite;
mod tokens;
pub mod toml_file;
pub mod toolchain;
pub mod wasm_opt;
mod wasm_pack;
pub mod workload;

use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use cargo_metadata::{Metadata, MetadataCommand, Package};
use twinprof_model::system::lock::Lock;
use twinprof_model::system::process::{self, SLOW_PROBE};

/// The members of the workspace around `folder`. Resolves nothing, and so changes nothing.
pub fn workspace(folder: &Path) -> Result<Metadata> {
    ensure!(
        folder.ancestors().any(|folder| folder.join("Cargo.toml").exists()),
        "{} is not in a cargo project: there is no Cargo.toml here or above. Run twinprof in your \
         library's folder, or pass --manifest-path",
        folder.display()
    );
    let mut metadata = cargo::command(folder);
    metadata.args(["metadata", "--no-deps", "--format-version", "1"]);
    let output = process::probe(&mut metadata, SLOW_PROBE)
        .context("cannot run cargo; install Rust from https://rustup.rs")?;
    ensure!(
        output.status.success(),
        "cargo cannot read the project in {}:\n{}",
        folder.display(),
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(MetadataCommand::parse(String::from_utf8_lossy(&output.stdout))?)
}

/// Takes the lock to hold from reading the budget or the ledger in `folder` until they are written.
pub fn lock_records(folder: &Path) -> Result<Lock> {
    Lock::exclusive(folder, "is changing the budget or the ledger")
}

/// An absolute path without `.` and `..`, as cargo spells paths: links are not followed.
fn without_dots(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |so_far, part| match part {
        Component::ParentDir => so_far.parent().unwrap_or(&so_far).to_owned(),
        part => so_far.join(part),
    })
}

/// The relative way from one absolute path to another.
pub fn path_from(folder: &Path, path: &Path) -> PathBuf {
    let shared = folder.components().zip(path.components()).take_while(|(a, b)| a == b).count();
    let up = folder.components().skip(shared).map(|_| Component::ParentDir);
    let way = PathBuf::from_iter(up.chain(path.components().skip(shared)));
    if way.as_os_str().is_empty() { ".".into() } else { way }
}

fn direct_path_dependencies(package: &Package) -> impl Iterator<Item = PathBuf> {
    package.dependencies.iter().filter_map(|dependency| Some(dependency.path.clone()?.into()))
}

/// Lists the files in and below a folder in order, skipping build output and tools' folders. A file
/// lists only itself.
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
