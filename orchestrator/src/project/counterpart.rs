//! The working tree's workload as another revision has it, borrowed if that revision lacks it.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use cargo_metadata::{Metadata, Package};
use toml_edit::{Item, TableLike};

use super::checkout::Checkout;
use super::direct_path_dependencies;
use super::toml_file::{self, TomlFile};
use super::workload::Workload;
use crate::system::{files, text};

const MANIFEST: &str = "Cargo.toml";

pub struct Counterpart {
    pub workload: Workload,
    pub is_borrowed: bool,
    _checkout: Checkout,
}

impl Counterpart {
    pub fn of(original: &Workload, checkout: Checkout) -> Result<Self> {
        let root = checkout.path(&original.workspace_root);
        ensure!(
            root.join(MANIFEST).exists(),
            "it has no Cargo.toml in {}; choose a later revision",
            original.workspace_root.display()
        );
        checkout.take_ignored_settings(&original.workspace_root)?;
        let working = super::workspace(&original.workspace_root)?;
        let needed = path_dependencies(&working, &original.package)?;
        let of_members = working.packages.iter().flat_map(direct_path_dependencies);
        needed
            .iter()
            .cloned()
            .chain(of_members)
            .chain(patches(&original.workspace_root)?)
            .try_for_each(|folder| checkout.link(&folder))?;

        let mut found = original.namesake_in(&super::workspace(&root)?);
        let is_borrowed = found.is_none();
        if is_borrowed {
            borrow(original, &needed, &checkout)
                .context("cannot lend it the working tree's workload")?;
            found = original.namesake_in(&super::workspace(&root)?);
        }
        let mut workload =
            found.context("it lacks the workload, even with the working tree's files")?;
        // Two revisions in one target folder can be judged fresh, and run the wrong code.
        workload.target_folder =
            original.target_folder.join("twinprof/revisions").join(&checkout.name);
        Ok(Self { workload, is_borrowed, _checkout: checkout })
    }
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
    let without_dots = |path: &str| {
        Path::new(path).components().fold(root.to_owned(), |so_far, part| match part {
            Component::ParentDir => so_far.parent().unwrap_or(&so_far).to_owned(),
            part => so_far.join(part),
        })
    };
    Ok(paths.map(without_dots).collect())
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

fn borrow(original: &Workload, needed: &BTreeSet<PathBuf>, checkout: &Checkout) -> Result<()> {
    let is_missing = |folder: &Path| !checkout.path(folder).join(MANIFEST).exists();
    needed
        .iter()
        .filter(|folder| is_missing(folder))
        .try_for_each(|folder| checkout.take(folder))?;
    if is_missing(original.folder()) {
        checkout.take(original.folder())?;
    } else {
        checkout.take(&original.own_source())?;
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
    original: &Workload,
    theirs: &mut dyn TableLike,
    ours: &dyn TableLike,
) -> Result<()> {
    add_missing(theirs, ours, &["dependencies", "dev-dependencies", "features"])?;
    let kind = &original.kind.flag()[2..];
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
