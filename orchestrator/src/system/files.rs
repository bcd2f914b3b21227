//! Files that appear whole or not at all, and scratch folders that do not outlive the process.

use std::fs::{self, File, Permissions};
use std::io::{BufWriter, Read, Seek, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tempfile::{NamedTempFile, TempDir};

use super::interrupt::{Guard, on_interrupt, uninterrupted};

/// A file that is written beside its destination, and replaces it only in [`commit`].
pub struct PendingFile {
    temporary: NamedTempFile,
    destination: PathBuf,
    guard: Guard,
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
        let temporary = tempfile::Builder::new()
            .prefix(".twinprof-")
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(folder.context("the path has no folder")?)
            .map_err(|error| std::io::Error::from(error.kind()))
            .with_context(|| format!("cannot write {shown}; choose another path"))?;
        if let Ok(existing) = fs::metadata(&destination) {
            temporary
                .as_file()
                .set_permissions(Permissions::from_mode(existing.permissions().mode() | 0o200))?;
        }
        let path = temporary.path().to_owned();
        let guard = on_interrupt(move || drop(fs::remove_file(path)));
        Ok(Self { temporary, destination, guard })
    }

    pub fn with_contents(destination: &Path, contents: &str) -> Result<Self> {
        let file = Self::create(destination)?;
        file.write(|out| Ok(out.write_all(contents.as_bytes())?))?;
        Ok(file)
    }

    /// Replaces the contents so far with what `write` writes.
    pub fn write(&self, write: impl FnOnce(&mut BufWriter<File>) -> Result<()>) -> Result<()> {
        let attempt = || {
            let mut file = BufWriter::new(File::create(self.temporary.path())?);
            write(&mut file)?;
            anyhow::Ok(file.flush()?)
        };
        attempt().with_context(|| format!("cannot write {}", self.destination.display()))
    }
}

/// Moves the files into place. An interrupt comes before all of them or after all of them.
pub fn commit(files: Vec<PendingFile>) -> Result<()> {
    let (moves, _guards): (Vec<_>, Vec<_>) =
        files.into_iter().map(|file| ((file.temporary, file.destination), file.guard)).unzip();
    uninterrupted(|| {
        moves.into_iter().try_for_each(|(temporary, destination)| {
            let folder = destination.parent().map_or(Ok(()), fs::create_dir_all);
            folder
                .and_then(|()| Ok(temporary.persist(&destination).map(drop)?))
                .with_context(|| format!("cannot write {}", destination.display()))
        })
    })
}

/// Copies a stream to a file that has no name, and so cannot be left behind.
pub fn spool(source: &mut impl Read) -> Result<File> {
    let mut file = tempfile::tempfile().context("cannot make a temporary file; set TMPDIR")?;
    std::io::copy(source, &mut file)?;
    file.rewind()?;
    Ok(file)
}

/// Leaves a file that already has these contents as it is, so that nothing is rebuilt for it.
pub fn write_if_changed(path: &Path, contents: &str, mode: u32) -> Result<()> {
    if fs::read(path).is_ok_and(|found| found == contents.as_bytes()) {
        return Ok(());
    }
    let file = PendingFile::with_contents(path, contents)?;
    fs::set_permissions(file.temporary.path(), Permissions::from_mode(mode))?;
    commit(vec![file])
}

/// A temporary folder that is removed on drop and on an interrupt.
pub struct Scratch {
    folder: TempDir,
    _guard: Guard,
}

impl Scratch {
    pub fn new() -> Result<Self> {
        Self::within(&std::path::absolute(std::env::temp_dir())?)
            .context("cannot make a temporary folder; set TMPDIR to one that can be written")
    }

    pub fn within(parent: &Path) -> Result<Self> {
        let folder = tempfile::tempdir_in(parent)?;
        let path = folder.path().to_owned();
        Ok(Self { folder, _guard: on_interrupt(move || drop(fs::remove_dir_all(path))) })
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }
}
