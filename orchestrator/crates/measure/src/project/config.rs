//! twinprof.toml.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;
use serde::Deserialize;

use super::spec::WorkloadSpec;
use twinprof_model::profile::SizePolicy;
use twinprof_model::system::text;

pub const FILE_NAME: &str = "twinprof.toml";

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub default: Option<String>,
    pub namespace: Vec<String>,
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

    /// The same, where the workspace is known.
    pub fn folder_or(&self, workspace_root: &Path) -> PathBuf {
        if self.is_present() { &self.folder } else { workspace_root }.to_owned()
    }

    fn is_present(&self) -> bool {
        !self.folder.as_os_str().is_empty()
    }

    fn parse(text: &str) -> Result<Self> {
        let config: Self = super::toml_file::parse(text)?;
        for (name, spec) in &config.workloads {
            ensure!(
                spec.choices() <= 1,
                "workload {name} has more than one of bin, example, bench, module and script; keep one"
            );
        }
        Ok(config)
    }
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
