//! Reads Cargo.lock.

use cargo_metadata::semver::Version;
use serde::Deserialize;

#[derive(Deserialize)]
struct LockFile {
    package: Vec<Locked>,
}

#[derive(Deserialize)]
struct Locked {
    name: String,
    version: Version,
}

/// Returns the locked versions of the package `name`.
pub fn versions(lock_file: &str, name: &str) -> Result<Vec<Version>, toml::de::Error> {
    let packages = toml::from_str::<LockFile>(lock_file)?.package.into_iter();
    Ok(packages.filter(|package| package.name == name).map(|package| package.version).collect())
}
