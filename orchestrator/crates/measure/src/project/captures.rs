//! Where captures are kept: at a path of the user's, or by name in cargo's target folder.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Result, bail};
use twinprof_model::profile::BackendName;
use twinprof_model::system::closest;

#[derive(Clone, Debug, PartialEq)]
pub enum Capture {
    File(PathBuf),
    Named(String),
}

impl FromStr for Capture {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "" => Err("give a name, such as `before`, or a file's path"),
            _ if text == "-" || text.contains(['/', '.']) => Ok(Self::File(text.into())),
            _ => Ok(Self::Named(text.to_owned())),
        }
    }
}

impl std::fmt::Display for Capture {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(f),
            Self::Named(name) => name.fmt(f),
        }
    }
}

impl Capture {
    /// Where this capture keeps a back end's profile.
    pub fn path(&self, backend: BackendName) -> PathBuf {
        match self {
            Self::File(path) => path.clone(),
            Self::Named(name) => store().join(name).join(format!("{backend}.pb.gz")),
        }
    }

    /// The files to read, of which a name has one for each of the `wanted` back ends that it holds.
    pub fn existing(&self, wanted: &[BackendName]) -> Result<Vec<PathBuf>> {
        let name = match self {
            Self::Named(name) => name,
            Self::File(path) => return Ok(vec![path.clone()]),
        };
        let paths = wanted.iter().map(|&backend| self.path(backend));
        let paths: Vec<_> = paths.filter(|path| path.exists()).collect();
        if !paths.is_empty() {
            return Ok(paths);
        }
        let names = names();
        let (which, flag) = match wanted {
            [only] => (format!("{only} "), only.0),
            _ => (String::new(), "both"),
        };
        let others = names.iter().map(String::as_str).filter(|other| other != name);
        let hint = match closest(name, others) {
            _ if Path::new(name).is_file() => format!(" (for the file, write ./{name})"),
            Some(other) => format!(" (did you mean {other}?)"),
            None if names.is_empty() => String::new(),
            None => format!(" (there are: {})", names.join(", ")),
        };
        bail!(
            "there is no {which}capture named {name}{hint}; record it with `twinprof record {flag} {name}`"
        )
    }
}

pub fn names() -> Vec<String> {
    let entries = std::fs::read_dir(store()).into_iter().flatten().flatten();
    let mut names: Vec<String> =
        entries.map(|entry| entry.file_name().to_string_lossy().into()).collect();
    names.sort();
    names
}

/// Returns the folder of named captures. It belongs to the project in the current folder, so that
/// `summary` finds what `record` wrote.
pub fn store() -> &'static Path {
    static STORE: std::sync::OnceLock<PathBuf> = std::sync::OnceLock::new();
    STORE.get_or_init(|| {
        let here = std::env::current_dir().unwrap_or_default();
        // A manifest that is being edited must not hide the captures.
        let guessed = || {
            let projects = here.ancestors().filter(|folder| folder.join("Cargo.toml").exists());
            let used =
                projects.map(|folder| folder.join("target")).find(|t| t.join("twinprof").exists());
            std::env::var_os("CARGO_TARGET_DIR")
                .map(PathBuf::from)
                .or(used)
                .unwrap_or("target".into())
        };
        let target =
            super::workspace(&here).map_or_else(|_| guessed(), |w| w.target_directory.into());
        target.strip_prefix(&here).unwrap_or(&target).join("twinprof/captures")
    })
}
