//! Folders outside the user's project.

use std::path::PathBuf;

use anyhow::{Context, Result};

pub fn cargo_home() -> Option<PathBuf> {
    from_variable_or_home("CARGO_HOME", ".cargo")
}

/// Where twinprof keeps what it can build again.
pub fn cache() -> Result<PathBuf> {
    let caches = from_variable_or_home("XDG_CACHE_HOME", ".cache");
    Ok(caches
        .context("there is no home folder to keep a cache in; set XDG_CACHE_HOME")?
        .join("twinprof"))
}

fn from_variable_or_home(variable: &str, in_home: &str) -> Option<PathBuf> {
    let stated = std::env::var_os(variable).and_then(|path| std::path::absolute(path).ok());
    stated.or_else(|| Some(std::env::home_dir()?.join(in_home)))
}
