//! Sets a cargo project up for twinprof, overwriting nothing.

mod library;
mod scaffold;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use cargo_metadata::Package;
use library::Library;
use scaffold::{Change, WORKLOAD_MAIN};
use twinprof_measure::project::config::Config;
use twinprof_measure::project::{self};
use twinprof_model::system::files::{self, PendingFile};
use twinprof_model::system::interrupt::uninterrupted;

pub struct Request {
    pub folder: PathBuf,
    pub package: Option<String>,
    /// The wasm target, or `None` for the default.
    pub wasm_target: Option<String>,
    pub native_only: bool,
}

/// Sets the project up, and returns lines that say what was done and what to do next.
pub fn init(request: &Request) -> Result<Vec<String>> {
    let workspace = project::workspace(&request.folder)?;
    let root = workspace.workspace_root.as_std_path();
    Config::find(root)?;
    let library = Library::choose(&workspace, request)?;
    let is_new = !root.join(WORKLOAD_MAIN).exists();
    if is_new && !request.native_only {
        library.ensure_it_compiles_for_wasm(root, request.wasm_target.as_deref())?;
    }
    let (changes, mut remarks) = scaffold::plan(&workspace, &library, request)?;
    apply(root, &changes)?;

    let mut lines = Vec::from_iter(changes.iter().filter_map(|change| change.description.clone()));
    if changes.is_empty() {
        lines.push("Nothing to change: this project is set up already.".to_owned());
    }
    lines.append(&mut remarks);
    lines.extend(library.remark.filter(|_| is_new));
    let is_published = |package: &&Package| {
        package.manifest_path.parent() == Some(&workspace.workspace_root)
            && package.publish.is_none()
    };
    lines.extend(workspace.packages.iter().find(is_published).filter(|_| is_new).map(|package| {
        format!(
            "To keep these out of {}'s package, add \"twinprof*\" to its `exclude`.",
            package.name
        )
    }));
    lines.extend(is_new.then(|| format!("Call your library from `run` in {WORKLOAD_MAIN}")));
    lines.push("\nNext: twinprof record both".to_owned());
    Ok(lines)
}

/// Updates the project's copy of the shim, and returns lines that say what was done.
pub fn update_shim(folder: &Path) -> Result<Vec<String>> {
    let root = project::workspace(folder)?.workspace_root.into_std_path_buf();
    let changes = scaffold::shim_update(&root)?;
    apply(&root, &changes)?;
    let mut lines = Vec::from_iter(changes.into_iter().filter_map(|change| change.description));
    lines.push("The shim is up to date.".to_owned());
    Ok(lines)
}

/// Writes the changes, and undoes them all if cargo cannot read the result.
fn apply(root: &Path, changes: &[Change]) -> Result<()> {
    let originals =
        Vec::from_iter(changes.iter().map(|change| fs::read(root.join(&change.path)).ok()));
    let pending = changes
        .iter()
        .map(|change| PendingFile::with_contents(&root.join(&change.path), &change.contents));
    let applied = files::commit(pending.collect::<Result<_>>()?)
        .and_then(|()| project::workspace(root).map(drop));
    if applied.is_err() {
        uninterrupted(|| {
            for (path, original) in
                changes.iter().map(|change| root.join(&change.path)).zip(originals)
            {
                let _ = original
                    .map_or_else(|| fs::remove_file(&path), |contents| fs::write(&path, contents));
                let folders = path.ancestors().skip(1).take_while(|folder| *folder != root);
                folders.for_each(|folder| drop(fs::remove_dir(folder)));
            }
        });
    }
    applied.context("the workload does not fit into this workspace, so nothing was changed")
}
