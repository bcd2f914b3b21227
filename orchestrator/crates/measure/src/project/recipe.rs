//! Works out a workload's recipe from its flags, its manifest, cargo's configuration and the
//! environment.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::{Context, Result};
use cargo_config2::ResolveOptions;
use toml::{Table, Value};

use super::build_variables::is_build_variable;
use super::cargo_target::CargoTarget;
use super::spec::DEFAULT_WASM_TARGET;
use super::toolchain::Toolchain;
use super::workload::Workload;
use twinprof_model::profile::Recipe;
use twinprof_model::system::text;
use twinprof_platform::{Os, System};

/// twinprof sets these itself. Debug info is full, because `line-tables-only` loses the paths of
/// inlined functions.
const DEBUG_SETTINGS: [(&str, &str); 2] = [("debug", "2"), ("strip", "\"none\"")];

/// What a recipe compiles for.
#[derive(Clone, Copy)]
pub enum Platform {
    Host,
    Wasm,
}

/// The ordinary recipe. A module that was built elsewhere has an empty one.
pub fn of(workload: &Workload, platform: Platform) -> Result<Recipe> {
    let Some(target) = workload.cargo_target() else { return Ok(Recipe::default()) };
    let toolchain = Toolchain::of(target.folder())?;
    // Named even for native, since the user's configuration may make wasm the default.
    let triple = match platform {
        Platform::Host => &toolchain.host,
        Platform::Wasm => workload.spec.target.as_deref().unwrap_or(DEFAULT_WASM_TARGET),
    };
    let profile = workload.spec.profile.as_deref().unwrap_or("release");
    let configuration = cargo_configuration(target, &workload.build_variables, &toolchain)?;
    // A target that rustc does not know is for the build to report.
    let rustflags = configuration.rustflags(triple).unwrap_or_default().unwrap_or_default();
    Ok(Recipe {
        triple: triple.to_owned(),
        profile: profile.to_owned(),
        profile_settings: Profiles::of(target, profile).settings(&workload.build_variables),
        features: workload.spec.feature_names(),
        overrides: workload.variation.profile.clone(),
        rustflags: rustflags.flags,
        added_rustflags: workload.variation.rustflags.clone(),
        variables: workload.build_variables.clone(),
        ..Recipe::default()
    })
}

/// As cargo will find it, with `variables` in place of this process's build variables.
pub fn cargo_configuration(
    target: &CargoTarget,
    variables: &BTreeMap<String, String>,
    toolchain: &Toolchain,
) -> Result<cargo_config2::Config> {
    let others =
        std::env::vars_os().filter(|(name, _)| !is_build_variable(&name.to_string_lossy()));
    let environment = others.chain(variables.iter().map(|(name, v)| (name.into(), v.into())));
    let options = ResolveOptions::default().env(environment).host_triple(&toolchain.host);
    cargo_config2::Config::load_with_options(target.folder(), options.rustc(toolchain.rustc()))
        .context("cannot read cargo's configuration")
}

/// The values of cargo's `--config` that give debug info, and the recipe's own overrides.
///
/// Rustflags would not do, since cargo's sources of flags replace one another.
pub fn config_arguments(target: &CargoTarget, recipe: &Recipe) -> Vec<String> {
    let profile = format!("profile.{}", Value::from(&*recipe.profile));
    // A package's own settings would outrank the profile's.
    let packages = Profiles::of(target, &recipe.profile).packages();
    let packages =
        packages.into_iter().map(|name| format!("{profile}.package.{}", Value::from(name)));
    let mut arguments = Vec::new();
    for table in [profile.clone()].into_iter().chain(packages) {
        arguments.extend(DEBUG_SETTINGS.map(|(key, value)| format!("{table}.{key}={value}")));
    }
    let split = if recipe.triple.starts_with("wasm") { "off" } else { Os::SPLIT_DEBUG_INFO };
    arguments.push(format!("{profile}.split-debuginfo=\"{split}\""));
    arguments
        .extend(recipe.overrides.iter().map(|(key, value)| format!("{profile}.{key}={value}")));
    arguments
}

/// A profile and those that it inherits from: each with its definitions, the strongest first.
struct Profiles(Vec<(String, Vec<Table>)>);

impl Profiles {
    fn of(target: &CargoTarget, profile: &str) -> Self {
        let configurations = cargo_config2::Walk::new(target.folder());
        let paths: Vec<PathBuf> =
            configurations.chain([target.workspace_root.join("Cargo.toml")]).collect();
        let files: Vec<Table> =
            paths.iter().filter_map(|path| text::read(path).ok()?.parse().ok()).collect();

        let (mut lineage, mut next) = (Vec::new(), Some(profile.to_owned()));
        while let Some(name) = next.filter(|name| lineage.iter().all(|(seen, _)| seen != name)) {
            let defined = |file: &Table| file.get("profile")?.get(&name)?.as_table().cloned();
            let definitions = Vec::from_iter(files.iter().filter_map(defined));
            let stated = definitions.iter().find_map(|table| table.get("inherits")?.as_str());
            let built_in = match &*name {
                "bench" => Some("release"),
                "test" => Some("dev"),
                _ => None,
            };
            next = stated.or(built_in).map(str::to_owned);
            lineage.push((name, definitions));
        }
        Self(lineage)
    }

    fn packages(&self) -> BTreeSet<String> {
        let definitions = self.0.iter().flat_map(|(_, definitions)| definitions);
        let tables = definitions.filter_map(|table| table.get("package")?.as_table());
        tables.flat_map(Table::keys).cloned().collect()
    }

    /// By dotted key, without those that twinprof sets itself.
    fn settings(&self, variables: &BTreeMap<String, String>) -> BTreeMap<String, String> {
        let mut settings = BTreeMap::new();
        for (name, definitions) in self.0.iter().rev() {
            for table in definitions.iter().rev() {
                flatten("", table, &mut settings);
            }
            let prefix = format!("CARGO_PROFILE_{}_", name.to_uppercase().replace('-', "_"));
            for (variable, value) in variables {
                if let Some(key) = variable.strip_prefix(&prefix) {
                    settings.insert(key.to_lowercase().replace('_', "-"), value.clone());
                }
            }
        }
        settings.retain(|key, _| {
            let last = key.rsplit('.').next().unwrap_or(key);
            !["debug", "strip", "split-debuginfo", "inherits"].contains(&last)
        });
        settings
    }
}

fn flatten(prefix: &str, table: &Table, settings: &mut BTreeMap<String, String>) {
    for (key, value) in table {
        match value {
            Value::Table(inner) => flatten(&format!("{prefix}{key}."), inner, settings),
            Value::String(text) => _ = settings.insert(format!("{prefix}{key}"), text.clone()),
            other => _ = settings.insert(format!("{prefix}{key}"), other.to_string()),
        }
    }
}
