//! What git knows of the code being measured.

use std::hash::BuildHasher;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use rustc_hash::FxBuildHasher;

use super::stdout_of;
use crate::profile::Revision;

fn git(folder: &Path, arguments: &[&str]) -> Option<String> {
    // Without this flag, even a query may write to the index.
    stdout_of(Command::new("git").current_dir(folder).arg("--no-optional-locks").args(arguments))
}

pub struct Repository {
    pub root: PathBuf,
}

impl Repository {
    pub fn around(folder: &Path) -> Result<Self> {
        // The way up keeps the path as cargo spells it, whatever links are in it.
        let way_up = git(folder, &["rev-parse", "--show-cdup"]).with_context(|| {
            format!("{} is not in a git repository, so there is no revision to compare with; run `git init` and commit", folder.display())
        })?;
        let root = folder.ancestors().nth(way_up.matches("..").count()).unwrap_or(folder);
        Ok(Self { root: root.to_owned() })
    }

    pub fn resolve(&self, revision: &str) -> Result<String> {
        ensure!(
            !revision.contains(".."),
            "{revision} is a range; give its two ends as two arguments"
        );
        git(&self.root, &["rev-parse", "--verify", "--end-of-options", &format!("{revision}^{{commit}}")]).with_context(|| {
            format!("git knows no revision {revision:?} in {}; check the name, commit something, or fetch it if the clone is shallow", self.root.display())
        })
    }
}

pub fn git_folder(folder: &Path) -> Result<PathBuf> {
    let found = git(folder, &["rev-parse", "--absolute-git-dir"]);
    Ok(found.with_context(|| format!("git cannot read {}", folder.display()))?.into())
}

pub fn is_ignored(repository: &Path, path: &Path) -> bool {
    git(repository, &["check-ignore", "--", &path.to_string_lossy()]).is_some()
}

/// `None` outside a repository, or before its first commit.
pub fn revision(folder: &Path) -> Option<Revision> {
    let git = |arguments: &[&str]| git(folder, arguments);
    let commit = git(&["rev-parse", "--verify", "HEAD"])?;
    // Untracked files do not count, or a profile saved in the tree would make the next one dirty.
    let diff = git(&["diff-index", "--patch", "--binary", "HEAD"])?;
    let changes =
        (!diff.is_empty()).then(|| format!("{:08x}", FxBuildHasher.hash_one(&diff) as u32));
    Some(Revision { commit, dirty: changes.is_some(), changes })
}
