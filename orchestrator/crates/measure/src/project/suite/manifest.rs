//! What a suite's build changes in copies of the user's manifests.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use cargo_metadata::DependencyKind;
use toml::{Table, Value};

use super::stand_in::{StandIn, WATCH_CLOCK};
use super::{Harness, Suite};
use crate::project::cargo_target::CargoTarget;

const DEVELOPMENT: [&str; 2] = ["dev-dependencies", "dev_dependencies"];
/// A platform that never matches. Its dependencies stay in the lock file and features, unbuilt.
const NO_PLATFORM: &str = "cfg(any())";

/// Patches the workspace's manifest, so that other crates that use the harness get the stand-in
/// too.
pub fn patch(root: &mut Table, suite: &Suite, stand_in: &StandIn) -> Result<()> {
    let patches = table(table(root, "patch")?, "crates-io")?;
    for (used, folder) in suite.harnesses.iter().zip(&stand_in.package_folders) {
        if used.harness != Harness::Libtest {
            patches.insert(used.package.clone(), by_path(folder).into());
        }
    }
    Ok(())
}

pub fn replace_harnesses(package: &mut Table, suite: &Suite, stand_in: &StandIn) -> Result<()> {
    for (used, folder) in suite.harnesses.iter().zip(&stand_in.package_folders) {
        let mut entry = by_path(folder);
        if used.rename.is_some() {
            entry.insert("package".to_owned(), used.package.clone().into());
        }
        let mut features = used.features.clone();
        features.extend(suite.tokens.has("iter_custom").then(|| WATCH_CLOCK.to_owned()));
        entry.insert("features".to_owned(), features.into());

        for_each_table(
            package,
            &["dependencies", DEVELOPMENT[0], DEVELOPMENT[1]],
            |dependencies| {
                if let Some(old) = dependencies.get_mut(used.key()) {
                    let optional =
                        old.get("optional").map(|value| ("optional".to_owned(), value.clone()));
                    *old = Table::from_iter(entry.clone().into_iter().chain(optional)).into();
                }
            },
        );
        // A harness is often kept from wasm, for which the real one does not build.
        if !used.is_everywhere {
            let spelling = DEVELOPMENT[usize::from(package.contains_key(DEVELOPMENT[1]))];
            table(package, spelling)?.insert(used.key().to_owned(), entry.into());
        }
    }
    Ok(())
}

/// The keys of the dev-dependencies that the bench does not name. One that only adds features to
/// the package, or to one of its other dependencies, is not among them.
pub fn unused(suite: &Suite, target: &CargoTarget) -> BTreeSet<String> {
    let (package, dependencies) = (&target.package, &target.package.dependencies);
    let adds_features = |name: &str| {
        name == package.name.as_str()
            || suite.keeps_added_features
                && dependencies.iter().any(|dependency| {
                    dependency.kind == DependencyKind::Normal && dependency.name == name
                })
    };
    let only_here = dependencies.iter().filter(|dependency| {
        dependency.kind == DependencyKind::Development && !adds_features(&dependency.name)
    });
    let keys =
        only_here.map(|dependency| dependency.rename.clone().unwrap_or(dependency.name.clone()));
    let is_named = |key: &str| {
        let without_affix = key.trim_start_matches("rust-").trim_end_matches("-rs");
        suite.harnesses.iter().any(|used| used.key() == key)
            || suite.tokens.has(key)
            || suite.tokens.has(without_affix)
    };
    keys.filter(|key| !is_named(key)).collect()
}

/// Removes unused dev-dependencies and programs. `cargo bench` would build them all, which takes
/// long and often fails for wasm.
pub fn leave_out_unused(package: &mut Table, suite: &Suite, target: &CargoTarget) -> Result<()> {
    let (unused, mut moved) = (unused(suite, target), Table::new());
    for_each_table(package, &DEVELOPMENT, |dependencies| {
        moved
            .extend(unused.iter().filter_map(|key| Some((key.clone(), dependencies.remove(key)?))));
    });
    table(table(table(package, "target")?, NO_PLATFORM)?, DEVELOPMENT[0])?.extend(moved);
    if !suite.tokens.runs_a_program {
        package.remove("bin");
        let about = table(package, "package")?;
        about.remove("default-run");
        about.insert("autobins".to_owned(), false.into());
    }
    Ok(())
}

fn by_path(folder: &std::path::Path) -> Table {
    Table::from_iter([("path".to_owned(), folder.display().to_string().into())])
}

fn for_each_table(manifest: &mut Table, names: &[&str], mut change: impl FnMut(&mut Table)) {
    let mut within = |parent: &mut Table| {
        for name in names {
            if let Some(Value::Table(dependencies)) = parent.get_mut(*name) {
                change(dependencies);
            }
        }
    };
    within(manifest);
    if let Some(Value::Table(platforms)) = manifest.get_mut("target") {
        platforms.iter_mut().filter_map(|(_, platform)| platform.as_table_mut()).for_each(within);
    }
}

fn table<'a>(parent: &'a mut Table, key: &str) -> Result<&'a mut Table> {
    let value = parent.entry(key).or_insert(Table::new().into());
    value.as_table_mut().with_context(|| format!("`{key}` is not a table"))
}
