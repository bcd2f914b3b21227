//! The compiler that cargo will use in a folder.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::stdout_of;
use crate::system::failure::run_failure;

pub struct Toolchain {
    pub version: String,
    pub host: String,
    commit: Option<String>,
    folder: PathBuf,
}

impl Toolchain {
    pub fn of(folder: &Path) -> Result<Self> {
        let described = stdout_of(rustc(folder).arg("-vV")).unwrap_or_default();
        let host = described.lines().find_map(|line| line.strip_prefix("host: "));
        let commit =
            described.lines().find_map(|line| Some(line.strip_prefix("commit-hash: ")?.to_owned()));
        let (version, host) = (described.lines().next().zip(host))
            .ok_or_else(|| run_failure!("cannot run rustc; install Rust from https://rustup.rs"))?;
        Ok(Self {
            version: version.to_owned(),
            host: host.to_owned(),
            commit,
            folder: folder.to_owned(),
        })
    }

    /// How debug info starts the paths of this very std, and the folder that stands for.
    pub fn std_source(&self) -> Option<(String, PathBuf)> {
        let sysroot = stdout_of(rustc(&self.folder).args(["--print", "sysroot"]))?;
        Some((
            format!("/rustc/{}/", self.commit.as_ref()?),
            Path::new(&sysroot).join("lib/rustlib/src/rust"),
        ))
    }

    /// Says what to do if the target is known and has no standard library here.
    pub fn missing_target(&self, triple: &str) -> Option<String> {
        let libraries =
            stdout_of(rustc(&self.folder).args(["--print", "target-libdir", "--target", triple]))?;
        let is_installed =
            std::fs::read_dir(libraries).is_ok_and(|mut files| files.next().is_some());
        (!is_installed)
            .then(|| format!("no {triple} standard library: run `rustup target add {triple}`"))
    }
}

fn rustc(folder: &Path) -> Command {
    let mut command = Command::new(std::env::var_os("RUSTC").unwrap_or("rustc".into()));
    command.current_dir(folder);
    command
}
