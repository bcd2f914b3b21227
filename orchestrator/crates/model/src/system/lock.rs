//! Locks between twinprof processes. The kernel releases them, so a killed process leaves none.

use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, Result};

use super::say;

/// A lock that is held until it is dropped. It is on a folder itself, so it adds no file to the
/// user's tree.
#[must_use]
pub struct Lock(#[expect(dead_code, reason = "held for its drop")] File);

impl Lock {
    /// Locks a folder, making it if it is missing. `holder` completes the message "waiting for
    /// another twinprof, which".
    pub fn exclusive(folder: &Path, holder: &str) -> Result<Self> {
        let attempt = || loop {
            fs::create_dir_all(folder)?;
            let file = match File::open(folder) {
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                opened => opened?,
            };
            match file.try_lock() {
                Err(TryLockError::WouldBlock) => {
                    say(format_args!("waiting for another twinprof, which {holder}"));
                    file.lock()?;
                }
                locked => locked?,
            }
            if is_still_at(&file, folder) {
                return std::io::Result::Ok(Self(file));
            }
        };
        attempt().with_context(|| format!("cannot write to {}", folder.display()))
    }

    /// Marks a file or a folder as in use, which any number of processes may do at once.
    pub fn in_use(path: &Path) -> std::io::Result<Self> {
        let file = File::open(path)?;
        file.lock_shared()?;
        if is_still_at(&file, path) { Ok(Self(file)) } else { Err(ErrorKind::NotFound.into()) }
    }

    /// Locks `path`, or returns `None` if any process has a lock on it.
    pub fn if_unused(path: &Path) -> Option<Self> {
        let file = File::open(path).ok()?;
        (file.try_lock().is_ok() && is_still_at(&file, path)).then_some(Self(file))
    }
}

/// Whether `path` still names the locked file. The previous holder may have removed the folder, as
/// `clean` does, and a lock on a removed folder does not protect its replacement.
fn is_still_at(file: &File, path: &Path) -> bool {
    let identity = |metadata: fs::Metadata| (metadata.dev(), metadata.ino());
    file.metadata().map(identity).ok() == path.metadata().map(identity).ok()
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicBool;
    use std::sync::atomic::Ordering::SeqCst;

    use super::*;

    #[test]
    fn a_folder_that_its_holders_remove_never_admits_two() {
        let parent = tempfile::tempdir().unwrap();
        let (folder, is_taken) = (parent.path().join("build"), AtomicBool::new(false));
        let build_and_clean = || {
            for _ in 0..20 {
                // Making a folder can fail while another thread removes it, which admits nobody.
                let Ok(_lock) = Lock::exclusive(&folder, "is a test") else { continue };
                assert!(!is_taken.swap(true, SeqCst), "two hold the lock");
                std::thread::sleep(std::time::Duration::from_millis(1));
                is_taken.store(false, SeqCst);
                fs::remove_dir(&folder).unwrap();
            }
        };
        std::thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(build_and_clean))));
    }
}
