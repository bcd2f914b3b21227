//! Locks between twinprof processes. The kernel releases them, so a killed process leaves none.

use std::fs::{self, File, TryLockError};
use std::path::Path;

use anyhow::{Context, Result};

use super::say;

/// Held until it is dropped. It is on a folder itself, so it adds no file to the user's tree.
#[must_use]
pub struct Lock(#[expect(dead_code, reason = "held for its drop")] File);

impl Lock {
    /// Makes the folder if it is missing. `holder` completes "waiting for another twinprof, which".
    pub fn exclusive(folder: &Path, holder: &str) -> Result<Self> {
        let attempt = || {
            fs::create_dir_all(folder)?;
            let file = File::open(folder)?;
            match file.try_lock() {
                Err(TryLockError::WouldBlock) => {
                    say(format_args!("waiting for another twinprof, which {holder}"));
                    file.lock()?;
                }
                locked => locked?,
            }
            std::io::Result::Ok(Self(file))
        };
        attempt().with_context(|| format!("cannot write to {}", folder.display()))
    }

    /// Marks a file or a folder as in use. Any number of processes may.
    pub fn in_use(path: &Path) -> std::io::Result<Self> {
        let file = File::open(path)?;
        file.lock_shared()?;
        Ok(Self(file))
    }

    /// `None` if any process has a lock on it.
    pub fn if_unused(path: &Path) -> Option<Self> {
        let file = File::open(path).ok()?;
        file.try_lock().ok().map(|()| Self(file))
    }
}
