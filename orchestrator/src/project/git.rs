//! What git knows of the code being measured.

use std::path::Path;
use std::process::Command;

use super::stdout_of;
use crate::profile::Revision;

/// `None` outside a repository, or before its first commit.
pub fn revision(folder: &Path) -> Option<Revision> {
    // Without this flag, even `git status` may write to the index.
    let git = |arguments: &[&str]| {
        stdout_of(
            Command::new("git").current_dir(folder).arg("--no-optional-locks").args(arguments),
        )
    };
    let commit = git(&["rev-parse", "--verify", "HEAD"])?;
    // Untracked files do not count, or a profile saved in the tree would make the next one dirty.
    let dirty = !git(&["status", "--porcelain", "--untracked-files=no"])?.is_empty();
    Some(Revision { commit, dirty })
}
