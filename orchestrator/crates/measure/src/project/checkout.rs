//! A copy of one revision in twinprof's cache, made without touching the user's tree or index.
//!
//! It is outside their tree, where it would inherit the working tree's `.cargo/config.toml`. It
//! stays between runs, since cargo goes by the files' times to tell what to build again.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use twinprof_model::system::digest::Hasher;
use twinprof_model::system::interrupt::{Guard, on_interrupt};
use twinprof_model::system::lock::Lock;
use twinprof_model::system::{folders, process};

use super::git::Repository;

/// What cargo and rustup look for in a project's folder and in those above it.
const SETTINGS: [&str; 3] = [".cargo", "rust-toolchain.toml", "rust-toolchain"];

/// The folder of all checkouts, in the cache.
pub const STORE: &str = "revisions";

/// Returns what the names of one repository's slots end in.
pub fn slot_ending(repository: &Path) -> String {
    format!("-{}", Hasher::new().add(repository.as_os_str().as_bytes()).hex())
}

pub struct Checkout {
    /// The folder that stands for `/`, so that paths from the repository to its neighbours still
    /// work.
    tree: PathBuf,
    slot: PathBuf,
    pub repository: PathBuf,
    _guard: Guard,
    _lock: Lock,
}

impl Checkout {
    /// Checks out `commit`. Each `slot` of a repository holds one revision at a time.
    pub fn new(repository: &Repository, commit: &str, slot: &str) -> Result<Self> {
        let name = format!("{slot}{}", slot_ending(&repository.root));
        let cache = folders::cache()?;
        ensure!(
            !cache.starts_with(&repository.root),
            "the cache, {}, is inside the repository; set XDG_CACHE_HOME to a folder outside it",
            cache.display()
        );
        let slot = cache.join(STORE).join(&name);
        let lock = Lock::exclusive(&slot, "is using its checkout of this repository")
            .context("set XDG_CACHE_HOME to a folder that can be written")?;
        // The slot is private, because files that git ignores are copied in and may be secrets.
        fs::set_permissions(&slot, fs::Permissions::from_mode(0o700))?;
        let tree = slot.canonicalize()?.join("tree");
        let half_made = tree.clone();
        let guard = on_interrupt(move || drop(fs::remove_dir_all(half_made)));
        let checkout =
            Self { tree, slot, repository: repository.root.clone(), _guard: guard, _lock: lock };
        checkout.export(&repository.root, commit)?;
        for folder in
            repository.root.ancestors().skip(1).filter(|folder| !cache.starts_with(folder))
        {
            SETTINGS
                .iter()
                .map(|name| folder.join(name))
                .filter(|path| path.exists())
                .try_for_each(|path| checkout.link(&path))?;
        }
        Ok(checkout)
    }

    /// The counterpart of an absolute path of the user's.
    pub fn path(&self, original: &Path) -> PathBuf {
        self.tree.join(original.strip_prefix("/").unwrap_or(original))
    }

    /// Makes something outside the repository reachable from here as it is from there.
    pub fn link(&self, outside: &Path) -> Result<()> {
        let topmost =
            outside.ancestors().take_while(|folder| !self.repository.starts_with(folder)).last();
        let is_needed = |topmost: &&Path| {
            !topmost.starts_with(&self.repository) && !self.path(topmost).is_symlink()
        };
        match topmost.filter(is_needed) {
            Some(topmost) => Ok(std::os::unix::fs::symlink(topmost, self.path(topmost))?),
            None => Ok(()),
        }
    }

    /// Shares a folder that no revision has, if it is there.
    pub fn link_ignored(&self, folder: &Path) -> Result<()> {
        let copy = self.path(folder);
        if folder.is_dir() && copy.symlink_metadata().is_err() && self.holds(&copy) {
            std::os::unix::fs::symlink(folder, copy)?;
        }
        Ok(())
    }

    /// Takes the working tree's lock files where the revision has none.
    pub fn take_lock_files(&self, workspace: &Path) -> Result<()> {
        let folders =
            workspace.ancestors().take_while(|folder| folder.starts_with(&self.repository));
        let mut paths = folders.map(|folder| folder.join("Cargo.lock"));
        paths.try_for_each(|path| {
            if path.is_file() && !self.path(&path).exists() { self.take(&path) } else { Ok(()) }
        })
    }

    /// Copies a file or a folder of the working tree. The copy is newer than any build here.
    pub fn take(&self, original: &Path) -> Result<()> {
        for file in super::files_in(original) {
            let copy = self.path(&file);
            // What is behind a link is the user's own file, which is there already.
            if self.holds(&copy) {
                copy.parent().map_or(Ok(()), fs::create_dir_all)?;
                fs::copy(&file, &copy)
                    .with_context(|| format!("cannot copy {}", file.display()))?;
            }
        }
        Ok(())
    }

    /// Whether writing to `path` stays inside the checkout, whatever links are on the way.
    pub fn holds(&self, path: &Path) -> bool {
        let nearest = path.ancestors().find(|path| path.symlink_metadata().is_ok());
        nearest
            .and_then(|path| path.canonicalize().ok())
            .is_some_and(|path| path.starts_with(&self.tree))
    }

    /// Writes a commit's files. With an index of our own, git rewrites only those that differ.
    fn export(&self, original: &Path, commit: &str) -> Result<()> {
        let (git_folder, files) = (super::git::git_folder(original)?, self.path(original));
        let index = self.slot.join(Hasher::new().add(original.as_os_str().as_bytes()).hex());
        fs::create_dir_all(&files)?;
        let _ = fs::remove_file(index.with_extension("lock"));
        let git = |arguments: &[&str]| {
            let mut git = super::git::command(original);
            let plain =
                ["core.sparseCheckout", "core.fsmonitor", "core.splitIndex", "submodule.recurse"];
            git.args(plain.iter().flat_map(|key| ["-c".to_owned(), format!("{key}=false")]));
            git.args(["-c", "core.hooksPath=/dev/null", "--git-dir"])
                .arg(&git_folder)
                .arg("--work-tree")
                .arg(&files);
            let output = process::output(
                git.args(arguments)
                    .env("GIT_INDEX_FILE", &index)
                    .current_dir(&files)
                    .stderr(Stdio::piped()),
            )?;
            let stderr = String::from_utf8_lossy(&output.stderr);
            ensure!(
                output.status.success(),
                "git cannot check out {commit:.7} of {}; fetch it first: {}",
                original.display(),
                stderr.trim()
            );
            Ok(String::from_utf8_lossy(&output.stdout).into_owned())
        };
        git(&["read-tree", "--reset", "-u", commit])?;
        git(&["clean", "-ffdxq"])?;

        for entry in git(&["ls-files", "--stage", "-z"])?.split('\0') {
            let Some((details, path)) =
                entry.strip_prefix("160000 ").and_then(|rest| rest.split_once('\t'))
            else {
                continue;
            };
            let submodule = original.join(path);
            // A submodule that the user never initialised is missing from their builds too.
            if submodule.join(".git").exists() {
                let commit = details.split(' ').next().unwrap_or(details);
                self.export(&submodule, commit)?;
            }
        }
        Ok(())
    }
}
