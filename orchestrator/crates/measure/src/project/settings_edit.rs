//! Writes a variation into the files from which cargo and twinprof read such settings.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use indexmap::IndexMap;
use toml_edit::{Array, Item, Key, TableLike, Value};
use twinprof_model::profile::{Recipe, Variation};
use twinprof_model::system::files;

use super::cargo_configuration::CargoConfiguration;
use super::config;
use super::git::Repository;
use super::spec::DEFAULT_WASM_TARGET;
use super::toml_file::{self, TomlFile};
use super::toolchain::Toolchain;
use super::workload::Workload;
use crate::project::wasm_pack::WasmPack;

/// The settings that go into one file, each under its whole path of keys.
pub struct SettingsEdit {
    pub path: PathBuf,
    settings: Vec<(Vec<String>, Value)>,
}

/// Works out the edits that apply `variation`. `recipe` is the workload's own, and `shipped` is the
/// workload or its library.
pub fn edits(
    workload: &Workload,
    shipped: &Workload,
    recipe: &Recipe,
    variation: &Variation,
) -> Result<Vec<SettingsEdit>> {
    let target = workload.cargo_target().context("a module has no build settings")?;
    let keys = |keys: &[&str]| Vec::from_iter(keys.iter().map(|key| key.to_string()));
    // The bench profile inherits from the one that ships.
    let profile = if recipe.profile == "bench" { "release" } else { &recipe.profile };
    let mut in_profile = Vec::new();
    for (key, value) in &variation.profile {
        let own = Key::parse(key)?.into_iter().map(|key| key.get().to_owned());
        in_profile
            .push((keys(&["profile", profile]).into_iter().chain(own).collect(), value.parse()?));
    }

    let mut flags = Vec::new();
    if !variation.rustflags.is_empty() {
        let toolchain = Toolchain::of(target.folder())?;
        // The environment's flags and the user's personal ones are not part of the project.
        let project = Repository::around(target.folder())
            .map_or(target.workspace_root.clone(), |repository| repository.root);
        let triple = if workload.build.takes_shipped_flags && recipe.triple.starts_with("wasm") {
            DEFAULT_WASM_TARGET
        } else {
            &recipe.triple
        };
        let found = CargoConfiguration::of(target.folder())
            .only_within(&project)
            .merged(&Default::default(), &toolchain)?;
        // A target's flags replace those under [build], and are added to the target's others.
        let in_effect = found.rustflags(triple)?.map(|rustflags| rustflags.flags);
        let replaced = found
            .build
            .rustflags
            .map(|rustflags| rustflags.flags)
            .filter(|flags| Some(flags) == in_effect.as_ref());
        let combined = Array::from_iter(replaced.iter().flatten().chain(&variation.rustflags));
        flags.push((keys(&["target", triple, "rustflags"]), combined.into()));
    }
    // cargo prefers `.cargo/config` to `.cargo/config.toml`.
    let old_name = target.workspace_root.join(".cargo/config");
    let cargos = if old_name.is_file() { old_name } else { old_name.with_extension("toml") };

    let by_wasm_pack = shipped.cargo_target().filter(|_| shipped.build.follows_wasm_pack);
    let wasm_opt =
        variation.wasm_opt.iter().filter(|_| workload.is_configured && by_wasm_pack.is_none());
    let name = workload.bench_name();
    let wasm_opt = wasm_opt.map(|flags| (keys(&["workloads", name, "wasm-opt"]), flags.into()));
    let mut by_file = IndexMap::from([
        (target.workspace_root.join("Cargo.toml"), in_profile),
        (cargos, flags),
        (workload.project_folder.join(config::FILE_NAME), wasm_opt.collect()),
    ]);
    if let Some((package, flags)) = by_wasm_pack.zip(variation.wasm_opt.as_ref()) {
        let key = keys(&[
            "package",
            "metadata",
            "wasm-pack",
            "profile",
            WasmPack::profile_for(profile),
            "wasm-opt",
        ]);
        let words = shlex::split(flags).filter(|words| !words.is_empty());
        let value = words.map_or(false.into(), Value::from_iter);
        by_file.entry(package.folder().join("Cargo.toml")).or_default().push((key, value));
    }
    let edits = by_file.into_iter().map(|(path, settings)| SettingsEdit { path, settings });
    Ok(edits.filter(|edit| !edit.settings.is_empty()).collect())
}

impl SettingsEdit {
    /// Returns the settings as lines to paste into the file.
    pub fn lines(&self) -> Result<String> {
        Ok(self.applied_to(TomlFile::from_text(String::new())?)?.text().trim_start().to_owned())
    }

    fn applied_to(&self, mut file: TomlFile) -> Result<TomlFile> {
        for (keys, value) in &self.settings {
            let (key, tables) = keys.split_last().context("a setting has no key")?;
            let root: &mut dyn TableLike = file.document.as_table_mut();
            let table = tables.iter().try_fold(root, |table, key| toml_file::table(table, key))?;
            let added =
                Vec::from_iter(value.as_array().into_iter().flatten().filter_map(Value::as_str));
            match table.get(key).and_then(Item::as_value).filter(|_| key == "rustflags") {
                Some(Value::String(old)) => {
                    let joined =
                        Vec::from_iter([&**old.value()].into_iter().chain(added)).join(" ");
                    toml_file::set(table, key, joined.into());
                }
                Some(_) => {
                    added.into_iter().try_for_each(|flag| toml_file::push(table, key, flag))?
                }
                None => toml_file::set(table, key, value.clone()),
            }
        }
        Ok(file)
    }
}

/// Writes all of the edits, or none.
pub fn apply(edits: &[SettingsEdit]) -> Result<()> {
    let read = |path: &Path| {
        if path.exists() { TomlFile::read(path) } else { TomlFile::from_text(String::new()) }
    };
    let pending = |edit: &SettingsEdit| {
        let edited = edit.applied_to(read(&edit.path)?);
        edited.with_context(|| format!("cannot edit {}", edit.path.display()))?.pending(&edit.path)
    };
    files::commit(edits.iter().map(pending).collect::<Result<_>>()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edited(text: &str, settings: &[(&str, &str)]) -> String {
        let setting = |(keys, value): &(&str, &str)| {
            (keys.split(' ').map(str::to_owned).collect(), value.parse().unwrap())
        };
        let edit =
            SettingsEdit { path: PathBuf::new(), settings: settings.iter().map(setting).collect() };
        edit.applied_to(TomlFile::from_text(text.to_owned()).unwrap()).unwrap().text()
    }

    #[test]
    fn comments_and_order_stay() {
        let before =
            "# top\n[profile.release]\n# why\nlto = false # for now\ndebug = 1\n\n[a]\nb = 1\n";
        let settings = [("profile release lto", "\"fat\""), ("profile release codegen-units", "1")];
        let after =
            before.replace("false", "\"fat\"").replace("= 1\n\n", "= 1\ncodegen-units = 1\n\n");
        assert_eq!(edited(before, &settings), after);
    }

    #[test]
    fn flags_are_added_to_those_that_are_there() {
        let with = |text| edited(text, &[("target t rustflags", "[\"-b\"]")]);
        assert_eq!(
            with("[target.t]\nrustflags = [\"-a\"]\n"),
            "[target.t]\nrustflags = [\"-a\", \"-b\"]\n"
        );
        assert_eq!(with("[target.t]\nrustflags = \"-a\"\n"), "[target.t]\nrustflags = \"-a -b\"\n");
    }
}
