//! The only settings of the user's profile that twinprof overrides: debug info and stripping.
//!
//! They go through cargo's `--config`. Rustflags would not do, since cargo's sources of flags
//! replace one another, and ours would drop the user's.

use std::collections::BTreeSet;
use std::path::PathBuf;

use toml::{Table, Value};

use super::workload::Workload;

/// Full, because `line-tables-only` loses the paths of inlined functions.
const SETTINGS: [&str; 2] = ["debug=2", "strip=\"none\""];

pub struct ProfileSettings {
    profile: String,
    /// The packages with settings of their own, which would outrank the profile's.
    packages: BTreeSet<String>,
    pub may_use_lto: bool,
}

impl ProfileSettings {
    pub fn of(workload: &Workload) -> Self {
        let files: Vec<Table> = (files_with_profiles(workload).iter())
            .filter_map(|path| {
                std::fs::read_to_string(path).ok()?.trim_start_matches('\u{feff}').parse().ok()
            })
            .collect();
        let definitions = |name: &str| {
            Vec::from_iter(files.iter().filter_map(|file| file.get("profile")?.get(name)))
        };
        let mut lineage = vec![workload.profile.as_str()];
        while let Some(&name) = lineage.last() {
            let stated =
                definitions(name).into_iter().find_map(|profile| profile.get("inherits")?.as_str());
            let built_in = [("bench", "release"), ("test", "dev")]
                .into_iter()
                .find(|(child, _)| *child == name);
            match stated.or(built_in.map(|(_, parent)| parent)) {
                Some(parent) if !lineage.contains(&parent) => lineage.push(parent),
                _ => break,
            }
        }
        let profiles: Vec<&Value> = lineage.into_iter().flat_map(definitions).collect();

        let package_tables =
            profiles.iter().filter_map(|profile| profile.get("package")?.as_table());
        let is_on = |lto: &Value| lto.as_bool() != Some(false) && lto.as_str() != Some("off");
        let is_lto_variable =
            |name: &str| name.starts_with("CARGO_PROFILE_") && name.ends_with("_LTO");
        Self {
            profile: workload.profile.clone(),
            packages: package_tables.flat_map(Table::keys).cloned().collect(),
            may_use_lto: profiles.iter().filter_map(|profile| profile.get("lto")).any(is_on)
                || std::env::vars_os().any(|(name, _)| is_lto_variable(&name.to_string_lossy())),
        }
    }

    pub fn overrides(&self, without_lto: bool) -> Vec<String> {
        let profile = format!("profile.{}", Value::from(&*self.profile));
        let packages =
            self.packages.iter().map(|name| format!("{profile}.package.{}", Value::from(&**name)));
        let tables = [profile.clone()].into_iter().chain(packages);
        let mut overrides: Vec<String> =
            tables.flat_map(|table| SETTINGS.map(|setting| format!("{table}.{setting}"))).collect();
        if cfg!(target_os = "linux") {
            overrides.push(format!("{profile}.split-debuginfo=\"off\""));
        }
        overrides.extend(without_lto.then(|| format!("{profile}.lto=\"off\"")));
        overrides
    }
}

fn files_with_profiles(workload: &Workload) -> Vec<PathBuf> {
    let home = crate::system::folders::cargo_home();
    let folders = workload.folder().ancestors().map(|folder| folder.join(".cargo")).chain(home);
    let configurations =
        folders.flat_map(|folder| ["config.toml", "config"].map(|name| folder.join(name)));
    configurations.chain([workload.workspace_root.join("Cargo.toml")]).collect()
}
