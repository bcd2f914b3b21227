//! Works out a workload's recipe from its flags, its manifest, cargo's configuration and the
//! environment.

use std::collections::BTreeMap;

use anyhow::Result;
use toml::{Table, Value};
use twinprof_model::profile::Recipe;
use twinprof_model::system::text;
use twinprof_platform::{Os, System};

use super::cargo_configuration::CargoConfiguration;
use super::cargo_target::CargoTarget;
use super::spec::DEFAULT_WASM_TARGET;
use super::toolchain::Toolchain;
use super::workload::Workload;

/// What a recipe compiles for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Platform {
    Host,
    Wasm,
}

/// Returns the ordinary recipe. A module that was built elsewhere has an empty one.
pub fn of(workload: &Workload, platform: Platform) -> Result<Recipe> {
    let Some(target) = workload.cargo_target() else { return Ok(Recipe::default()) };
    let (options, toolchain) = (&workload.build, Toolchain::of(target.folder())?);
    // The host is named too, since the user's configuration may make wasm the default.
    let triple = if platform == Platform::Host { &toolchain.host } else { &options.wasm_target };
    let configuration = CargoConfiguration::of(target.folder());
    let merged = configuration.merged(&options.variables, &toolchain)?;
    // A target that rustc does not know is for the build to report.
    let rustflags_for =
        |triple: &str| merged.rustflags(triple).unwrap_or_default().unwrap_or_default().flags;
    let rustflags = rustflags_for(triple);
    let mut added_rustflags = Vec::new();
    if platform == Platform::Wasm && options.takes_shipped_flags {
        let own = joined_to_values(&rustflags);
        added_rustflags = joined_to_values(&rustflags_for(DEFAULT_WASM_TARGET));
        added_rustflags.retain(|flag| shapes_code(flag) && !own.contains(flag));
    }
    added_rustflags.extend(options.variation.rustflags.iter().cloned());
    Ok(Recipe {
        triple: triple.clone(),
        profile: options.profile.clone(),
        profile_settings: Profiles::of(target, &configuration, &options.profile)
            .settings(&options.variables),
        features: options.features.clone(),
        feature_flags: options.feature_flags.clone(),
        overrides: options.variation.profile.clone(),
        rustflags,
        added_rustflags,
        variables: options.variables.clone(),
        ..Recipe::default()
    })
}

/// Whether the user's own build keeps the functions' names in the module that ships.
pub fn ships_names(workload: &Workload) -> bool {
    let Some(target) = workload.cargo_target() else { return true };
    let options = &workload.build;
    let profiles = Profiles::of(target, &CargoConfiguration::of(target.folder()), &options.profile);
    let strip = profiles.all_settings(&options.variables).remove("strip");
    let keeps = |flags: &String| flags.split(' ').any(|flag| ["-g", "--debuginfo"].contains(&flag));
    !matches!(strip.as_deref(), Some("true" | "symbols"))
        && options.wasm_opt.as_ref().is_none_or(keeps)
}

/// Spells each flag as one word: `-C opt-level=3` becomes `-Copt-level=3`.
fn joined_to_values(words: &[String]) -> Vec<String> {
    let (mut words, mut flags) = (words.iter(), Vec::new());
    while let Some(word) = words.next() {
        let start = match word.as_str() {
            "-C" | "--codegen" => "-C",
            "-Z" => "-Z",
            "--cfg" => "--cfg=",
            _ => {
                flags.push(word.replace("--codegen=", "-C"));
                continue;
            }
        };
        flags.extend(words.next().map(|value| format!("{start}{value}")));
    }
    flags
}

/// Whether a flag changes the generated code. Linker flags and getrandom's choice do not count:
/// they are about the browser, and would break a module for WASI.
fn shapes_code(flag: &str) -> bool {
    let starts_with_any = |starts: &[&str]| starts.iter().any(|start| flag.starts_with(start));
    starts_with_any(&["-C", "-Z", "--cfg="])
        && !starts_with_any(&["-Clink", "--cfg=getrandom_backend"])
}

/// Returns the flags that give debug info. It is full, because `line-tables-only` loses the paths
/// of inlined functions.
///
/// They go straight to rustc. Through cargo's profile they would set `DEBUG` for build scripts, and
/// those would then compile their C otherwise than a release does.
pub fn debug_flags(recipe: &Recipe) -> [String; 3] {
    let split = format!("-Csplit-debuginfo={}", split_debug_info(recipe));
    ["-Cdebuginfo=2".to_owned(), "-Cstrip=none".to_owned(), split]
}

fn split_debug_info(recipe: &Recipe) -> &'static str {
    if recipe.triple.starts_with("wasm") { "off" } else { Os::SPLIT_DEBUG_INFO }
}

/// Returns the values of cargo's `--config` for the recipe's overrides.
pub fn config_arguments(target: &CargoTarget, recipe: &Recipe) -> Vec<String> {
    let profile = format!("profile.{}", Value::from(&*recipe.profile));
    let overrides = recipe.overrides.iter().map(|(key, value)| format!("{profile}.{key}={value}"));
    let mut arguments: Vec<String> = overrides.collect();
    // cargo lists a dSYM among what it built only if it knows of the debug info.
    if let split @ "packed" = split_debug_info(recipe) {
        let package = format!("{profile}.package.{}", Value::from(target.package.name.as_str()));
        arguments.extend([
            format!("{package}.debug=2"),
            format!("{package}.split-debuginfo=\"{split}\""),
        ]);
    }
    arguments
}

/// A profile and those that it inherits from: each with its definitions, the strongest first.
struct Profiles(Vec<(String, Vec<Table>)>);

impl Profiles {
    fn of(target: &CargoTarget, configuration: &CargoConfiguration, profile: &str) -> Self {
        let manifest = text::read(&target.workspace_root.join("Cargo.toml")).ok();
        let configured = configuration.files().map(|(_, settings)| settings.clone());
        let files: Vec<Table> =
            configured.chain(manifest.and_then(|text| text.parse().ok())).collect();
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

    /// Returns the profile's settings by dotted key, without those that twinprof sets itself.
    fn settings(&self, variables: &BTreeMap<String, String>) -> BTreeMap<String, String> {
        let mut settings = self.all_settings(variables);
        settings.retain(|key, _| {
            let last = key.rsplit('.').next().unwrap_or(key);
            !["debug", "strip", "split-debuginfo", "inherits"].contains(&last)
        });
        settings
    }

    fn all_settings(&self, variables: &BTreeMap<String, String>) -> BTreeMap<String, String> {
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
