//! What git knows of the code being measured.

use std::hash::BuildHasher;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use rustc_hash::FxBuildHasher;
use twinprof_model::profile::Revision;
use twinprof_model::system::process::{self, SLOW_PROBE};

/// git sets these for its hooks. They tie every command to the hook's repository and index, some by
/// paths that hold only in the hook's own folder.
const HOOK_VARIABLES: [&str; 8] = [
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_DIR",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_WORK_TREE",
];

pub fn forget_hook_variables(command: &mut Command) {
    for name in HOOK_VARIABLES {
        command.env_remove(name);
    }
}

/// Makes a git command for the repository around `folder`.
pub fn command(folder: &Path) -> Command {
    let mut git = Command::new("git");
    forget_hook_variables(git.current_dir(folder));
    // git distrusts another user's repository, whose configuration can run commands. The owner of
    // the project that is being built can run commands anyway, so that one user is trusted.
    let owner = |path: &Path| Some(path.metadata().ok()?.uid());
    if let Some(root) = root_around(folder)
        && [owner(root), owner(&root.join(".git"))] == [owner(folder); 2]
    {
        git.arg("-c").arg(format!("safe.directory={}", root.display()));
    }
    // Without this flag, even a query may write to the index.
    git.arg("--no-optional-locks");
    git
}

fn root_around(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|folder| folder.join(".git").exists())
}

pub(super) fn ask(folder: &Path, arguments: &[&str]) -> Option<String> {
    process::answer(command(folder).args(arguments))
}

pub struct Repository {
    pub root: PathBuf,
}

impl Repository {
    pub fn around(folder: &Path) -> Result<Self> {
        let shown = folder.display();
        ensure!(
            root_around(folder).is_some(),
            "{shown} is not in a git repository, so there is no revision to compare with; run `git \
             init` and commit"
        );
        let output = process::probe(command(folder).args(["rev-parse", "--show-cdup"]), SLOW_PROBE)
            .context("cannot run git; install it")?;
        if !output.status.success() {
            bail!("git cannot read {shown}:\n{}", String::from_utf8_lossy(&output.stderr).trim());
        }
        // Counting levels upward keeps the path as cargo spells it, whatever links are in it.
        let levels = String::from_utf8_lossy(&output.stdout).matches("..").count();
        Ok(Self { root: folder.ancestors().nth(levels).unwrap_or(folder).to_owned() })
    }

    pub fn resolve(&self, revision: &str) -> Result<String> {
        ensure!(
            !revision.contains(".."),
            "{revision} is a range; give its two ends as two arguments"
        );
        let commit = format!("{revision}^{{commit}}");
        ask(&self.root, &["rev-parse", "--verify", "--end-of-options", &commit]).with_context(
            || {
                let remedy = self.shallow_remedy().unwrap_or("check the name, or commit something");
                format!("git knows no revision {revision:?} in {}; {remedy}", self.root.display())
            },
        )
    }

    pub(super) fn shallow_remedy(&self) -> Option<&'static str> {
        let is_shallow = ask(&self.root, &["rev-parse", "--is-shallow-repository"])? == "true";
        is_shallow.then_some("the clone is shallow, so run `git fetch --unshallow`")
    }
}

pub fn git_folder(folder: &Path) -> Result<PathBuf> {
    let found = ask(folder, &["rev-parse", "--absolute-git-dir"]);
    Ok(found.with_context(|| format!("git cannot read {}", folder.display()))?.into())
}

/// Returns the working tree's revision, or `None` outside a repository or before its first commit.
pub fn revision(folder: &Path) -> Option<Revision> {
    let commit = ask(folder, &["rev-parse", "--verify", "HEAD"])?;
    // Untracked files do not count, or a profile saved in the tree would make the next one dirty.
    let diff = ask(folder, &["diff-index", "--patch", "--binary", "HEAD"])?;
    let changes =
        (!diff.is_empty()).then(|| format!("{:08x}", FxBuildHasher.hash_one(&diff) as u32));
    Some(Revision { commit, dirty: changes.is_some(), changes })
}
