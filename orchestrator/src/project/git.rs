//! What git knows of the code being measured.

use std::hash::BuildHasher;
use std::path::Path;
use std::process::Command;

use rustc_hash::FxBuildHasher;

use super::stdout_of;
use crate::profile::Revision;

/// `None` outside a repository, or before its first commit.
pub fn revision(folder: &Path) -> Option<Revision> {
    // Without this flag, even a query may write to the index.
    let git = |arguments: &[&str]| {
        stdout_of(
            Command::new("git").current_dir(folder).arg("--no-optional-locks").args(arguments),
        )
    };
    let commit = git(&["rev-parse", "--verify", "HEAD"])?;
    // Untracked files do not count, or a profile saved in the tree would make the next one dirty.
    let diff = git(&["diff-index", "--patch", "--binary", "HEAD"])?;
    let changes =
        (!diff.is_empty()).then(|| format!("{:08x}", FxBuildHasher.hash_one(&diff) as u32));
    Some(Revision { commit, dirty: changes.is_some(), changes })
}
