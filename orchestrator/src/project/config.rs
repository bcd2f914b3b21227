//! twinprof.toml.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;
use serde::Deserialize;

use crate::profile::SizePolicy;
use crate::system::text;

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

/// What to build, from the file or from flags. Whatever is left out is worked out.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct WorkloadSpec {
    pub manifest_path: Option<PathBuf>,
    pub package: Option<String>,
    pub bin: Option<String>,
    pub example: Option<String>,
    pub bench: Option<String>,
    pub features: Vec<String>,
    pub profile: Option<String>,
    pub namespace: Vec<String>,
    /// The wasm target.
    pub target: Option<String>,
    /// Commands that would use both back ends leave wasm out.
    pub native_only: bool,
}

impl Config {
    /// Reads the nearest file in `folder` or above it. Without one, nothing is configured.
    pub fn find(folder: &Path) -> Result<Self> {
        let Some(folder) = folder.ancestors().find(|folder| folder.join(FILE_NAME).exists()) else {
            return Ok(Self::default());
        };
        let path = folder.join(FILE_NAME);
        let read = || Self::parse(&text::decode(&std::fs::read(&path)?)?);
        let config = read().with_context(|| format!("cannot use {}", path.display()))?;
        Ok(Self { folder: folder.to_owned(), ..config })
    }

    /// Where the budget and the ledger are: beside this file, or else at the workspace's root.
    pub fn project_folder(&self, workspace: &cargo_metadata::Metadata) -> PathBuf {
        let is_absent = self.folder.as_os_str().is_empty();
        if is_absent { workspace.workspace_root.clone().into() } else { self.folder.clone() }
    }

    fn parse(text: &str) -> Result<Self> {
        let config: Self = super::toml_file::parse(text)?;
        for (name, spec) in &config.workloads {
            let targets = [&spec.bin, &spec.example, &spec.bench].into_iter().flatten().count();
            ensure!(
                targets <= 1,
                "workload {name} has more than one of bin, example and bench; keep one"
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
    fn a_file_saved_on_windows_reads_like_a_clean_one() {
        let saved = "\u{feff}default = \"größe\"\r\n";
        let utf16: Vec<u8> = saved.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [saved.as_bytes(), &utf16] {
            let config = Config::parse(&text::decode(bytes).unwrap()).unwrap();
            assert_eq!(config.default.as_deref(), Some("größe"));
        }
    }
}
