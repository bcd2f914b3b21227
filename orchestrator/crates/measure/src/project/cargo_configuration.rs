//! Reads cargo's configuration as cargo does, with the files that `include` names.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use cargo_config2::ResolveOptions;
use toml::{Table, Value};
use twinprof_model::system::scratch::Scratch;
use twinprof_model::system::text;

use super::build_variables::is_build_variable;
use super::toolchain::Toolchain;

pub const LOCK_FILE_VARIABLE: &str = "CARGO_RESOLVER_LOCKFILE_PATH";

/// The configuration files that apply to a folder, with their contents, the strongest first.
pub struct CargoConfiguration(Vec<(PathBuf, Table)>);

impl CargoConfiguration {
    /// Reads the configuration for `folder`. An unreadable file is left out, for cargo to report.
    pub fn of(folder: &Path) -> Self {
        let mut configuration = Self(Vec::new());
        cargo_config2::Walk::new(folder).for_each(|path| configuration.add(path));
        configuration
    }

    /// Adds a file and those that it includes. It outranks them, and a later one outranks an
    /// earlier.
    fn add(&mut self, path: PathBuf) {
        let is_new = self.0.iter().all(|(known, _)| *known != path);
        let table = text::read(&path).ok().and_then(|text| text.parse::<Table>().ok());
        let Some(mut table) = table.filter(|_| is_new) else { return };
        let included = table.remove("include");
        self.0.push((path.clone(), table));
        for entry in included.iter().filter_map(Value::as_array).flatten().rev() {
            if let Some(name) = entry.get("path").unwrap_or(entry).as_str() {
                self.add(super::without_dots(&path.with_file_name(name)));
            }
        }
    }

    /// Leaves out the files that are not the project's own, such as the user's in cargo's home.
    pub fn only_within(mut self, folder: &Path) -> Self {
        self.0.retain(|(path, _)| path.starts_with(folder));
        self
    }

    pub fn files(&self) -> impl Iterator<Item = &(PathBuf, Table)> {
        self.0.iter()
    }

    /// Returns where the user keeps the lock file, if that is not beside the workspace's manifest.
    pub fn lock_file(&self) -> Option<PathBuf> {
        let configured =
            || self.path("resolver", "lockfile-path").map(|(root, path)| root.join(path));
        let by_variable =
            std::env::var_os(LOCK_FILE_VARIABLE).and_then(|path| std::path::absolute(path).ok());
        by_variable.or_else(configured)
    }

    pub fn rustc_wrapper(&self) -> Option<String> {
        let names = ["RUSTC_WRAPPER", "CARGO_BUILD_RUSTC_WRAPPER"];
        let configured = || {
            let (root, program) = self.path("build", "rustc-wrapper")?;
            Some(if program.contains('/') {
                root.join(program).display().to_string()
            } else {
                program.to_owned()
            })
        };
        let wrapper = names.iter().find_map(|name| std::env::var(name).ok()).or_else(configured);
        wrapper.filter(|program| !program.is_empty())
    }

    /// Returns a setting, with the folder that it is relative to.
    fn path(&self, table: &str, key: &str) -> Option<(&Path, &str)> {
        self.0.iter().find_map(|(file, settings)| {
            Some((file.parent()?.parent()?, settings.get(table)?.get(key)?.as_str()?))
        })
    }

    /// Merges the files, with `variables` in place of this process's build variables.
    ///
    /// cargo-config2 knows how flags merge, but follows no `include`. So it is given each file as
    /// the configuration of a folder of its own, with the strongest innermost.
    pub fn merged(
        &self,
        variables: &BTreeMap<String, String>,
        toolchain: &Toolchain,
    ) -> Result<cargo_config2::Config> {
        let scratch = Scratch::new()?;
        let mut folder = scratch.path().to_owned();
        for (_, settings) in self.0.iter().rev() {
            folder.push("inner");
            std::fs::create_dir_all(folder.join(".cargo"))?;
            let mut with_flags = settings.clone();
            with_flags.retain(|key, _| ["build", "target"].contains(&key));
            std::fs::write(folder.join(".cargo/config.toml"), toml::to_string(&with_flags)?)?;
        }
        let others =
            std::env::vars_os().filter(|(name, _)| !is_build_variable(&name.to_string_lossy()));
        let environment =
            others.chain(variables.iter().map(|(name, value)| (name.into(), value.into())));
        let options = ResolveOptions::default().env(environment).cargo_home(None);
        let options = options.host_triple(&toolchain.host).rustc(toolchain.rustc());
        cargo_config2::Config::load_with_options(folder, options)
            .context("cannot read cargo's configuration")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn included_files_hold_and_the_one_that_includes_them_is_strongest() {
        let project = tempfile::tempdir().unwrap();
        let folder = project.path().join(".cargo");
        std::fs::create_dir(&folder).unwrap();
        let own = "include = ['a.toml', { path = 'gone.toml', optional = true }]\n\
                   build.rustflags = ['-Cown']";
        std::fs::write(folder.join("config.toml"), own).unwrap();
        let included =
            "build.rustflags = ['-Cincluded']\nresolver.lockfile-path = 'locks/Cargo.lock'";
        std::fs::write(folder.join("a.toml"), included).unwrap();

        let configuration = CargoConfiguration::of(project.path());
        let toolchain = Toolchain::of(project.path()).unwrap();
        let merged = configuration.merged(&BTreeMap::new(), &toolchain).unwrap();
        assert!(
            merged.build.rustflags.unwrap().flags.ends_with(&["-Cincluded".into(), "-Cown".into()])
        );
        assert_eq!(configuration.lock_file(), Some(project.path().join("locks/Cargo.lock")));
    }
}
