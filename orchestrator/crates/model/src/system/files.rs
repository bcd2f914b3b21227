//! Files that appear whole or not at all.

use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, Read, Seek, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;

use super::interrupt::uninterrupted;
use super::scratch::{self, remove_abandoned};

const TEMPORARY_PREFIX: &str = ".twinprof-";

/// A file that replaces its destination only in [`commit`]. Until then it has no name, so not even
/// a killed process leaves it behind.
pub struct PendingFile {
    contents: File,
    destination: PathBuf,
    mode: Option<u32>,
}

impl PendingFile {
    /// Fails now if the destination cannot be written, before any work is spent on its contents.
    pub fn create(destination: &Path) -> Result<Self> {
        let shown = destination.display();
        let replaceable = fs::metadata(destination).map_or(true, |existing| existing.is_file());
        ensure!(replaceable, "cannot write {shown}: it is not a regular file; name a file instead");
        // A symbolic link stays one: the file behind it is replaced.
        let destination = fs::canonicalize(destination).or(std::path::absolute(destination))?;
        // Folders are made only on commit, so that a failure leaves none behind.
        let folder = destination.ancestors().skip(1).find(|folder| folder.exists());
        let contents = tempfile::tempfile_in(folder.context("the path has no folder")?)
            .map_err(|error| io::Error::from(error.kind()))
            .with_context(|| format!("cannot write {shown}; choose another path"))?;
        Ok(Self { contents, destination, mode: None })
    }

    pub fn with_contents(destination: &Path, contents: &str) -> Result<Self> {
        let file = Self::create(destination)?;
        file.write(|out| Ok(out.write_all(contents.as_bytes())?))?;
        Ok(file)
    }

    pub fn executable(self) -> Self {
        Self { mode: Some(0o755), ..self }
    }

    /// Replaces the contents so far with what `write` writes.
    pub fn write(&self, write: impl FnOnce(&mut BufWriter<File>) -> Result<()>) -> Result<()> {
        let attempt = || {
            let mut file = BufWriter::new(self.contents.try_clone()?);
            file.get_ref().set_len(0)?;
            file.rewind()?;
            write(&mut file)?;
            anyhow::Ok(file.flush()?)
        };
        attempt().with_context(|| self.cannot_write())
    }

    /// Writes a named copy beside the destination, with the destination's permissions and owner.
    fn stage(&self) -> io::Result<NamedTempFile> {
        let folder = self.destination.parent().unwrap_or(Path::new("/"));
        fs::create_dir_all(folder)?;
        remove_abandoned(folder, TEMPORARY_PREFIX);
        let mut staged = tempfile::Builder::new()
            .prefix(TEMPORARY_PREFIX)
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(folder)?;
        (&self.contents).rewind()?;
        io::copy(&mut &self.contents, staged.as_file_mut())?;

        let existing = fs::metadata(&self.destination).ok();
        if let Some(mode) = self.mode.or(existing.as_ref().map(|file| file.mode() | 0o200)) {
            staged.as_file().set_permissions(Permissions::from_mode(mode))?;
        }
        if let Some(existing) = existing {
            // Only root may do this, and only root would otherwise take a file from its owner.
            let _ = fchown(staged.as_file(), Some(existing.uid()), Some(existing.gid()));
        }
        Ok(staged)
    }

    fn cannot_write(&self) -> String {
        format!("cannot write {}", self.destination.display())
    }
}

/// Moves the files into place. An interrupt comes before all of them or after all of them.
pub fn commit(files: Vec<PendingFile>) -> Result<()> {
    uninterrupted(|| {
        let staged = files.iter().map(|file| file.stage().with_context(|| file.cannot_write()));
        for (staged, file) in staged.collect::<Result<Vec<_>>>()?.into_iter().zip(&files) {
            staged.persist(&file.destination).with_context(|| file.cannot_write())?;
        }
        Ok(())
    })
}

/// Copies a stream to a file that has no name, and so cannot be left behind.
pub fn spool(source: &mut impl Read) -> Result<File> {
    let mut file = tempfile::tempfile_in(scratch::temporary_folder())
        .context("cannot make a temporary file; set TMPDIR")?;
    io::copy(source, &mut file)?;
    file.rewind()?;
    Ok(file)
}

/// Copies an artifact for one timed run. Its place in physical memory can make one copy faster than
/// another in every run, which would pass for a change.
pub fn copy_to_new_pages(original: &Path, copy: &Path) -> Result<()> {
    fs::copy(original, copy)
        .with_context(|| format!("cannot write {}; free some space", copy.display()))?;
    Ok(())
}

/// Leaves a file that already has these contents as it is, so that nothing is rebuilt for it.
pub fn write_if_changed(path: &Path, contents: &str, mode: u32) -> Result<()> {
    if fs::read(path).is_ok_and(|found| found == contents.as_bytes()) {
        return Ok(());
    }
    commit(vec![PendingFile { mode: Some(mode), ..PendingFile::with_contents(path, contents)? }])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pending_file_has_no_name_until_it_is_committed() {
        let folder = tempfile::tempdir().unwrap();
        let names = || fs::read_dir(folder.path()).unwrap().count();
        let path = folder.path().join("file");
        let file = PendingFile::with_contents(&path, "a longer draft").unwrap();
        file.write(|out| Ok(out.write_all(b"final")?)).unwrap();
        assert_eq!(names(), 0);
        commit(vec![file]).unwrap();
        assert_eq!((names(), &*fs::read_to_string(path).unwrap()), (1, "final"));
    }
}
