//! Writes a workload that was given as flags to twinprof.toml.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use twinprof_model::system::{files, text};

use super::{Config, FILE_NAME};
use crate::project::spec::WorkloadSpec;
use crate::project::toml_file::{self, TomlFile};
use crate::project::{lock_records, path_from};

/// Adds the table `name`, and returns the file. `spec` has absolute paths.
pub fn save(name: &str, spec: &WorkloadSpec, here: &Path) -> Result<PathBuf> {
    spec.ensure_usable()?;
    let folder = Config::find(here)?.project_folder(here);
    let _lock = lock_records(&folder)?;
    let (config, path) = (Config::find(here)?, folder.join(FILE_NAME));
    let mut keys = spec.to_keys(&folder)?;
    for (option, value) in spec.engines.given() {
        let value = if value.starts_with('/') {
            format!("./{}", path_from(&folder, value.as_ref()).display())
        } else {
            value.to_owned()
        };
        keys.insert(option.name.to_owned(), value.into());
    }
    if let Some(old) = config.workloads.get(name) {
        ensure!(
            old.clone().relative_to(&folder) == *spec,
            "{} has another workload named {name}; choose a new name, or edit that one there",
            path.display()
        );
        return Ok(path);
    }

    let mut file = TomlFile::from_text(text::read_if_present(&path)?)?;
    let root = file.document.as_table_mut();
    // A lone workload is the default, and must stay so beside the new one.
    if let (None, [only]) = (&config.default, &config.workloads.keys().collect::<Vec<_>>()[..]) {
        toml_file::set(root, "default", only.as_str().into());
    }
    let mut table = toml_edit::Table::new();
    for (key, value) in keys {
        table.insert(
            &key,
            toml_edit::value(
                toml::Value::try_from(value)?.to_string().parse::<toml_edit::Value>()?,
            ),
        );
    }
    toml_file::table(root, "workloads")?.insert(name, toml_edit::Item::Table(table));
    files::commit(vec![file.pending(&path)?])?;
    Ok(path)
}
