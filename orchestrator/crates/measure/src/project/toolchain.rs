//! The compiler that cargo will use in a folder.

use std::collections::btree_map::{BTreeMap, Entry};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, PoisonError};

use anyhow::Result;
use twinprof_model::system::failure::run_failure;
use twinprof_model::system::process::{self, SLOW_PROBE, answer};

const TOOLCHAIN_FILES: [&str; 2] = ["rust-toolchain", "rust-toolchain.toml"];

#[derive(Clone)]
pub struct Toolchain {
    pub version: String,
    pub host: String,
    commit: Option<String>,
    folder: PathBuf,
}

impl Toolchain {
    /// Asks rustc once for each folder and toolchain file. A checkout's file changes with its commit.
    pub fn of(folder: &Path) -> Result<Self> {
        type Key = (PathBuf, Vec<Vec<u8>>);
        static KNOWN: Mutex<BTreeMap<Key, Toolchain>> = Mutex::new(BTreeMap::new());
        let files =
            folder.ancestors().flat_map(|folder| TOOLCHAIN_FILES.map(|name| folder.join(name)));
        let key = (folder.to_owned(), files.flat_map(std::fs::read).collect());
        Ok(match KNOWN.lock().unwrap_or_else(PoisonError::into_inner).entry(key) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(unknown) => unknown.insert(Self::ask(folder)?).clone(),
        })
    }

    fn ask(folder: &Path) -> Result<Self> {
        let cannot_run = |why: &dyn std::fmt::Display| {
            run_failure!("cannot run rustc ({why}); install Rust from https://rustup.rs")
        };
        let output =
            process::probe(rustc(folder).arg("-vV"), SLOW_PROBE).map_err(|e| cannot_run(&e))?;
        let described = String::from_utf8_lossy(&output.stdout);
        let host = described.lines().find_map(|line| line.strip_prefix("host: "));
        let commit =
            described.lines().find_map(|line| Some(line.strip_prefix("commit-hash: ")?.to_owned()));
        let (version, host) = (described.lines().next().zip(host))
            .ok_or_else(|| cannot_run(&String::from_utf8_lossy(&output.stderr).trim()))?;
        Ok(Self {
            version: version.to_owned(),
            host: host.to_owned(),
            commit,
            folder: folder.to_owned(),
        })
    }

    /// The program to ask about targets.
    pub fn rustc(&self) -> cargo_config2::PathAndArgs {
        cargo_config2::PathAndArgs::new(rustc(&self.folder).get_program())
    }

    /// A command that runs this compiler.
    pub fn compiler(&self) -> Command {
        rustc(&self.folder)
    }

    /// Returns the path of the toolchain's own lld, which may not exist.
    pub fn bundled_lld(&self) -> Option<PathBuf> {
        let libraries = answer(rustc(&self.folder).args(["--print", "target-libdir"]))?;
        Some(Path::new(&libraries).with_file_name("bin").join("rust-lld"))
    }

    /// Returns the prefix that debug info gives this std's paths, and the folder that it stands
    /// for.
    pub fn std_source(&self) -> Option<(String, PathBuf)> {
        let sysroot = answer(rustc(&self.folder).args(["--print", "sysroot"]))?;
        Some((
            format!("/rustc/{}/", self.commit.as_ref()?),
            Path::new(&sysroot).join("lib/rustlib/src/rust"),
        ))
    }

    /// Says what to do if the target is known and has no standard library here.
    pub fn missing_target(&self, triple: &str) -> Option<String> {
        let libraries =
            answer(rustc(&self.folder).args(["--print", "target-libdir", "--target", triple]))?;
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
