//! Reads twinprof.toml.

pub mod saving;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use indexmap::IndexMap;
use serde::Deserialize;
use toml::de::{DeTable, DeValue};
use twinprof_model::profile::SizePolicy;
use twinprof_model::system::text;

use super::spec::WorkloadSpec;
use super::toml_file;
use crate::project::engine_options::EngineOptions;

pub const FILE_NAME: &str = "twinprof.toml";

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub default: Option<String>,
    pub namespace: Vec<String>,
    /// The check of each workload that has none of its own.
    pub check: Option<String>,
    pub workloads: IndexMap<String, WorkloadSpec>,
    pub buckets: IndexMap<String, Vec<String>>,
    pub size: Option<SizePolicy>,
    /// Where the file is; empty without one.
    #[serde(skip)]
    pub folder: PathBuf,
}

impl Config {
    /// Reads the nearest file in `folder` or above it. Without one, nothing is configured.
    pub fn find(folder: &Path) -> Result<Self> {
        let Some(folder) = folder.ancestors().find(|folder| folder.join(FILE_NAME).exists()) else {
            return Ok(Self::default());
        };
        let path = folder.join(FILE_NAME);
        let config = Self::parse(&text::read(&path)?)
            .with_context(|| format!("cannot use {}", path.display()))?;
        Ok(Self { folder: folder.to_owned(), ..config })
    }

    /// Where the budget and the ledger are: beside this file, else at the root of the workspace
    /// around `here`, else in `here`.
    pub fn project_folder(&self, here: &Path) -> PathBuf {
        if self.is_present() {
            return self.folder.clone();
        }
        super::workspace(here).map_or(here.to_owned(), |found| found.workspace_root.into())
    }

    /// Returns the project's folder where the workspace is known.
    pub fn folder_or(&self, workspace_root: &Path) -> PathBuf {
        if self.is_present() { &self.folder } else { workspace_root }.to_owned()
    }

    fn is_present(&self) -> bool {
        !self.folder.as_os_str().is_empty()
    }

    fn parse(text: &str) -> Result<Self> {
        let mut document =
            DeTable::parse(text).map_err(|error| toml_file::explain(text, &error))?;
        let options = take_engine_options(document.get_mut(), text)?;
        let config = Self::deserialize(toml::Deserializer::from(document));
        let mut config = config.map_err(|error| toml_file::explain(text, &error))?;
        for (name, spec) in &mut config.workloads {
            spec.engines = options.get(name).cloned().unwrap_or_default();
            spec.ensure_consistent().with_context(|| format!("in the workload {name}"))?;
        }
        Ok(config)
    }
}

/// Removes the back ends' own keys from each workload's table, which serde would refuse as unknown.
fn take_engine_options(
    document: &mut DeTable,
    text: &str,
) -> Result<IndexMap<String, EngineOptions>> {
    let mut by_workload = IndexMap::<_, EngineOptions>::new();
    let workloads = document.get_mut("workloads").map(|value| value.get_mut());
    let Some(DeValue::Table(workloads)) = workloads else { return Ok(by_workload) };
    for (name, table) in workloads.iter_mut() {
        let DeValue::Table(table) = table.get_mut() else { continue };
        let options = by_workload.entry(name.get_ref().to_string()).or_default();
        for option in <EngineOptions>::declared() {
            let Some(value) = table.remove(option.name) else { continue };
            let given = value
                .get_ref()
                .as_str()
                .with_context(|| format!("`{}` takes a string", option.name));
            given.and_then(|given| options.set(option, given)).with_context(|| {
                format!("line {}", toml_file::line_at(text, value.span().start))
            })?;
        }
    }
    Ok(by_workload)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mistyped_key_is_named_with_its_line_and_the_likely_one() {
        let error =
            Config::parse("[workloads.a]\nbin = \"a\"\npackge = \"p\"\n").unwrap_err().to_string();
        assert!(error.starts_with("line 3: unknown field `packge`"), "{error}");
        assert!(error.ends_with("did you mean `package`?"), "{error}");
    }

    #[test]
    fn a_size_policy_takes_only_real_percentages() {
        for value in ["nan", "inf", "-1"] {
            let error = Config::parse(&format!("[size]\nfree-growth = {value}\n")).unwrap_err();
            assert_eq!(error.to_string(), "line 2: give a percentage of 0 or more");
        }
    }

    #[test]
    fn a_file_saved_on_windows_reads_like_a_clean_one() {
        let saved = "\u{feff}default = \"größe\"\r\n";
        let utf16: Vec<u8> = saved.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [saved.as_bytes(), &utf16] {
            let config = Config::parse(&text::decode(bytes).unwrap()).unwrap();
            assert_eq!(config.default.as_deref(), Some("größe"));
        }
    }
}
