//! The working tree's workload as another revision has it, borrowed if that revision lacks it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use cargo_metadata::{Metadata, Package};
use toml_edit::{Item, TableLike};
use twinprof_model::system::{files, text};

use super::cargo_target::CargoTarget;
use super::checkout::Checkout;
use super::direct_path_dependencies;
use super::suite::Suite;
use super::tokens::BenchTokens;
use super::toml_file::{self, TomlFile};
use super::workload::Workload;
use crate::project::wasm_pack::WasmPack;
use crate::project::workload::WorkloadKind;

const MANIFEST: &str = "Cargo.toml";

/// Returns the revision's workload, and whether that is borrowed.
pub fn of(working: &Workload, checkout: &Checkout) -> Result<(Workload, bool)> {
    let mut workload = working.clone();
    let mut is_borrowed = false;
    let mut move_target = |target: &mut CargoTarget| {
        (*target, is_borrowed) = cargo_target(target, checkout)?;
        anyhow::Ok(())
    };
    match &mut workload.kind {
        WorkloadKind::Program(target) | WorkloadKind::Library(target) => move_target(target)?,
        WorkloadKind::Suite { target, suite, .. } => {
            move_target(target)?;
            **suite =
                Suite::of(target).context("its bench is no suite; choose a later revision")?;
        }
        WorkloadKind::Script { package, script } => {
            move_target(package)?;
            // A script outside the repository is the same for every revision.
            if script.starts_with(&checkout.repository) {
                if checkout.path(script).is_file() {
                    for packages in script.ancestors().map(|folder| folder.join("node_modules")) {
                        checkout.link_ignored(&packages)?;
                    }
                    *script = checkout.path(script);
                } else {
                    is_borrowed = true;
                }
                workload.invocation.script = Some(script.clone());
            }
        }
        WorkloadKind::Module(path) | WorkloadKind::Package { folder: path, .. } => {
            let theirs = checkout.path(path);
            ensure!(theirs.exists(), "it has no {}; commit that first", path.display());
            *path = theirs;
        }
    }
    // How wasm-pack builds the package is part of the revision.
    if let Some(target) = workload.cargo_target().filter(|_| workload.build.follows_wasm_pack)
        && let Some(wasm_pack) = WasmPack::of(target, &workload.build.profile)
    {
        workload.build.wasm_opt = wasm_pack.wasm_opt;
    }
    Ok((workload, is_borrowed))
}

fn cargo_target(original: &CargoTarget, checkout: &Checkout) -> Result<(CargoTarget, bool)> {
    let root = checkout.path(&original.workspace_root);
    ensure!(
        root.join(MANIFEST).exists(),
        "it has no Cargo.toml in {}; choose a later revision",
        original.workspace_root.display()
    );
    checkout.take_lock_files(&original.workspace_root)?;
    let working = super::workspace(&original.workspace_root)?;
    let needed = path_dependencies(&working, &original.package)?;
    let of_members = working.packages.iter().flat_map(direct_path_dependencies);
    for folder in needed.iter().cloned().chain(of_members).chain(patches(&original.workspace_root)?)
    {
        checkout.link(&folder)?;
    }

    if let Some(own) = original.namesake_in(&super::workspace(&root)?) {
        return Ok((own, false));
    }
    borrow(original, &needed, checkout).context("cannot lend it the working tree's workload")?;
    let borrowed = original.namesake_in(&super::workspace(&root)?);
    Ok((borrowed.context("it lacks the workload, even with the working tree's files")?, true))
}

/// Lists the folders of all that a workspace's members depend on by path, directly or not.
pub fn local_dependencies(root: &Path) -> Result<BTreeSet<PathBuf>> {
    let workspace = super::workspace(root)?;
    let mut folders = BTreeSet::from_iter(patches(root)?);
    for package in &workspace.packages {
        folders.extend(path_dependencies(&workspace, package)?);
    }
    Ok(folders)
}

/// The folders that `[patch]` names, which cargo lists only when it resolves.
fn patches(root: &Path) -> Result<Vec<PathBuf>> {
    let manifest: toml::Table = toml_file::parse(&text::read(&root.join(MANIFEST))?)?;
    let sources = manifest
        .get("patch")
        .and_then(toml::Value::as_table)
        .into_iter()
        .flat_map(toml::Table::values);
    let paths = sources
        .filter_map(toml::Value::as_table)
        .flat_map(toml::Table::values)
        .filter_map(|patch| patch.get("path")?.as_str());
    Ok(paths.map(|path| super::without_dots(&root.join(path))).collect())
}

/// The folders of all that `package` depends on by path, directly or not.
fn path_dependencies(working: &Metadata, package: &Package) -> Result<BTreeSet<PathBuf>> {
    let (mut found, mut waiting) =
        (BTreeSet::new(), Vec::from_iter(direct_path_dependencies(package)));
    while let Some(folder) = waiting.pop() {
        let of = |workspace: &Metadata| {
            let package = workspace
                .packages
                .iter()
                .find(|package| package.manifest_path == folder.join(MANIFEST))?;
            Some(Vec::from_iter(direct_path_dependencies(package)))
        };
        if found.insert(folder.clone()) {
            waiting.extend(
                of(working).or_else(|| of(&super::workspace(&folder).ok()?)).unwrap_or_default(),
            );
        }
    }
    Ok(found)
}

fn borrow(original: &CargoTarget, needed: &BTreeSet<PathBuf>, checkout: &Checkout) -> Result<()> {
    let is_missing = |folder: &Path| !checkout.path(folder).join(MANIFEST).exists();
    needed
        .iter()
        .filter(|folder| is_missing(folder))
        .try_for_each(|folder| checkout.take(folder))?;
    if is_missing(original.folder()) {
        checkout.take(original.folder())?;
    } else {
        checkout.take(&original.own_source())?;
        let named = BenchTokens::of_crate(original.target.src_path.as_ref())
            .named_files(original.folder(), &original.workspace_root);
        // What the revision has stays its own, since the library may read it too.
        for file in named.iter().flat_map(|path| super::files_in(path)) {
            if file.starts_with(&checkout.repository) && !checkout.path(&file).exists() {
                checkout.take(&file)?;
            }
        }
        edit(original.folder(), checkout, |theirs, ours| lend_target(original, theirs, ours))?;
    }
    edit(&original.workspace_root, checkout, |theirs, ours| {
        let Some(ours) = ours.get("workspace").and_then(Item::as_table_like) else { return Ok(()) };
        let theirs = toml_file::table(theirs, "workspace")?;
        add_missing(theirs, ours, &["dependencies", "package", "lints"])?;
        if let Some(excluded) = ours.get("exclude").filter(|_| !theirs.contains_key("exclude")) {
            theirs.insert("exclude", excluded.clone());
        }
        let member = original.folder().strip_prefix(&original.workspace_root)?.to_string_lossy();
        toml_file::push(theirs, "members", if member.is_empty() { "." } else { &member })
    })
}

fn lend_target(
    original: &CargoTarget,
    theirs: &mut dyn TableLike,
    ours: &dyn TableLike,
) -> Result<()> {
    add_missing(theirs, ours, &["dependencies", "dev-dependencies", "features"])?;
    let kind = original.kind.name();
    let stated = ours.get(kind).and_then(Item::as_array_of_tables).into_iter().flatten();
    for target in stated
        .filter(|target| target.get("name").and_then(Item::as_str) == Some(&original.target.name))
    {
        let targets = theirs.entry(kind).or_insert(Item::ArrayOfTables(Default::default()));
        targets
            .as_array_of_tables_mut()
            .context("its targets are not tables")?
            .push(target.clone());
    }
    Ok(())
}

fn add_missing(theirs: &mut dyn TableLike, ours: &dyn TableLike, tables: &[&str]) -> Result<()> {
    for name in tables {
        for (key, item) in
            ours.get(name).and_then(Item::as_table_like).into_iter().flat_map(TableLike::iter)
        {
            toml_file::table(theirs, name)?.entry(key).or_insert(item.clone());
        }
    }
    Ok(())
}

/// Changes the checkout's manifest in `folder`, given the working tree's.
fn edit(
    folder: &Path,
    checkout: &Checkout,
    change: impl FnOnce(&mut dyn TableLike, &dyn TableLike) -> Result<()>,
) -> Result<()> {
    let (ours, path) =
        (TomlFile::read(&folder.join(MANIFEST))?, checkout.path(folder).join(MANIFEST));
    let mut theirs = TomlFile::read(&path)?;
    change(theirs.document.as_table_mut(), ours.document.as_table())?;
    ensure!(
        checkout.holds(&path),
        "its {} is a link to outside the repository",
        folder.join(MANIFEST).display()
    );
    files::commit(vec![theirs.pending(&path)?])
}
