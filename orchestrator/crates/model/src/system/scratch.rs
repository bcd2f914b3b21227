//! Temporary folders that do not outlive the process, or at worst the next one.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Once;
use std::time::Duration;

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::interrupt::{Guard, on_interrupt};
use super::lock::Lock;

const PREFIX: &str = "twinprof-scratch-";
/// A younger temporary file may belong to a process that has not locked or renamed it yet.
const ABANDONED_AFTER: Duration = Duration::from_secs(60);
/// With less room than this, a program that failed has probably run out of it.
const LITTLE_ROOM_BYTES: u64 = 16 << 20;

/// A temporary folder that is removed on drop and on an interrupt.
pub struct Scratch {
    folder: TempDir,
    _in_use: Lock,
    _guard: Guard,
}

impl Scratch {
    pub fn new() -> Result<Self> {
        static CLEANED: Once = Once::new();
        let parent = temporary_folder();
        CLEANED.call_once(|| remove_abandoned(&parent, PREFIX));
        Self::within(&parent)
            .context("cannot make a temporary folder; set TMPDIR to one that can be written")
    }

    pub fn within(parent: &Path) -> Result<Self> {
        let folder = tempfile::Builder::new().prefix(PREFIX).tempdir_in(parent)?;
        let path = folder.path().to_owned();
        let _in_use = Lock::in_use(&path)?;
        Ok(Self { folder, _in_use, _guard: on_interrupt(move || drop(fs::remove_dir_all(path))) })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.path().join(name)
    }

    /// Names a full disk as the cause of `error`, which programs such as perf do not.
    pub fn blame_if_full(&self, error: anyhow::Error) -> anyhow::Error {
        let free_bytes = rustix::fs::statvfs(self.path()).map(|disk| disk.f_bavail * disk.f_frsize);
        if !free_bytes.is_ok_and(|free| free < LITTLE_ROOM_BYTES) {
            return error;
        }
        error.context(format!(
            "{} is full; free some space, or set TMPDIR to a folder with more",
            temporary_folder().display()
        ))
    }
}

/// Returns the folder for temporary files. An empty `TMPDIR` counts as unset, as for `mktemp`.
pub fn temporary_folder() -> PathBuf {
    std::path::absolute(std::env::temp_dir()).unwrap_or("/tmp".into())
}

/// Removes what a killed twinprof of this user left in `folder`.
pub fn remove_abandoned(folder: &Path, prefix: &str) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_name().as_encoded_bytes().starts_with(prefix.as_bytes())
            && let Ok(details) = entry.metadata()
            && details.uid() == rustix::process::geteuid().as_raw()
            && details
                .modified()
                .is_ok_and(|at| at.elapsed().is_ok_and(|age| age > ABANDONED_AFTER))
            && let Some(_lock) = Lock::if_unused(&entry.path())
        {
            let remove = if details.is_dir() { fs::remove_dir_all } else { fs::remove_file };
            let _ = remove(entry.path());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_old_folder_that_nobody_holds_is_removed() {
        let parent = tempfile::tempdir().unwrap();
        let held = Scratch::within(parent.path()).unwrap();
        let [old, young, foreign] = [&format!("{PREFIX}old"), &format!("{PREFIX}young"), "other"]
            .map(|name| parent.path().join(name));
        for folder in [&old, &young, &foreign] {
            fs::create_dir(folder).unwrap();
        }
        for folder in [held.path(), &old, &foreign] {
            fs::File::open(folder).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
        }
        remove_abandoned(parent.path(), PREFIX);
        assert_eq!(
            [held.path(), &old, &young, &foreign].map(Path::exists),
            [true, false, true, true]
        );
    }
}
