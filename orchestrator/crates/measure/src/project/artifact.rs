//! What a build made, in a private copy: nothing runs or reads a path that cargo may replace.

use std::cell::OnceCell;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::SystemTime;

use anyhow::{Context, Result};
use twinprof_model::profile::{BuildFacts, Caveat, Profile};
use twinprof_model::system::digest::Hasher;
use twinprof_model::system::lock::Lock;
use twinprof_model::system::scratch::Scratch;

use super::invocation::Invocation;
use super::saved_link::SavedLink;

/// How many copies are kept after their commands end, since a kept perf.data names its program by
/// path.
const KEPT_COPIES: usize = 12;
const UNFINISHED: &str = "unfinished";
const DERIVED: &str = ".derived";

#[derive(Clone)]
pub struct Artifact {
    pub files: Rc<PrivateCopy>,
    pub facts: BuildFacts,
    pub invocation: Invocation,
    /// The workspace's root, or `None` for a module that was built elsewhere.
    pub workspace_root: Option<PathBuf>,
    /// The caveats that captures of this artifact should have.
    pub notes: Vec<Caveat>,
    /// The saved inputs of the link, which only a program that lld linked has.
    pub link: Option<Rc<SavedLink>>,
}

impl Artifact {
    /// The program or the module.
    pub fn path(&self) -> &Path {
        &self.files.main
    }

    /// Undoes the build's remapping of source paths in one of its profiles.
    pub fn restore_paths(&self, profile: &mut Profile) {
        if let Some((root, recipe)) = self.workspace_root.as_ref().zip(self.facts.recipe.as_ref()) {
            twinprof_formats::symbols::restore_paths(profile, &recipe.rustflags, root);
        }
    }

    pub fn read(&self) -> Result<Vec<u8>> {
        fs::read(self.path()).with_context(|| format!("cannot read {}", self.path().display()))
    }
}

/// Files in a folder that is named by their digest, and that nothing changes or removes while this
/// value lives.
pub struct PrivateCopy {
    main: PathBuf,
    pub digest: String,
    /// Holds what is made from these files for this command alone.
    temporary: OnceCell<Scratch>,
    _in_use: Lock,
    _temporary_store: Option<Scratch>,
}

impl PrivateCopy {
    /// Copies the files, which the caller keeps from changing meanwhile. A folder among `others` is
    /// copied with all that is in it. Without a `store`, the copy is temporary.
    pub fn new(main: &Path, others: &[PathBuf], store: Option<&Path>) -> Result<Self> {
        let mut files =
            vec![(main.to_owned(), PathBuf::from(main.file_name().unwrap_or_default()))];
        for other in others {
            for file in super::files_in(other) {
                let name = file.strip_prefix(other.parent().unwrap_or(other))?.to_owned();
                files.push((file, name));
            }
        }
        let (mut hasher, mut contents) = (Hasher::new(), Vec::new());
        for (file, name) in &files {
            let bytes =
                fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
            hasher = hasher.add(name.as_os_str().as_encoded_bytes()).add(&bytes);
            contents.push(bytes);
        }

        let temporary_store = if store.is_none() { Some(Scratch::new()?) } else { None };
        // The scratch folder itself is locked for as long as it lives.
        let in_scratch = temporary_store.as_ref().map(|scratch| scratch.file("artifacts"));
        let store = store.or(in_scratch.as_deref()).unwrap_or(main);
        let _store_lock = Lock::exclusive(store, "is storing a build")?;
        let folder = store.join(hasher.hex());
        let copy = || {
            if !folder.exists() {
                let unfinished = store.join(UNFINISHED);
                let _ = fs::remove_dir_all(&unfinished);
                for ((original, name), bytes) in files.iter().zip(&contents) {
                    let copy = unfinished.join(name);
                    fs::create_dir_all(copy.parent().unwrap_or(&unfinished))?;
                    fs::write(&copy, bytes)?;
                    fs::set_permissions(&copy, original.metadata()?.permissions())?;
                }
                fs::rename(unfinished, &folder)?;
            }
            Lock::in_use(&folder)
        };
        let in_use = copy().with_context(|| format!("cannot write to {}", store.display()))?;
        keep_recently_used(&folder, KEPT_COPIES);
        Ok(Self {
            main: folder.join(&files[0].1),
            digest: hasher.hex(),
            temporary: OnceCell::new(),
            _in_use: in_use,
            _temporary_store: temporary_store,
        })
    }

    pub fn folder(&self) -> &Path {
        self.main.parent().unwrap_or(&self.main)
    }

    /// Returns a derived file, which `make` writes once and which is removed with this value.
    pub fn temporary(&self, name: &str, make: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
        if self.temporary.get().is_none() {
            let _ = self.temporary.set(Scratch::within(self.folder())?);
        }
        let file = self.temporary.get().context("it has no folder")?.file(name);
        if !file.exists() {
            make(&file).inspect_err(|_| drop(fs::remove_file(&file)))?;
        }
        Ok(file)
    }

    /// Returns a file that [`Self::derived`] has written, if there is one.
    pub fn if_derived(&self, name: &str) -> Option<PathBuf> {
        Some(self.folder().join(DERIVED).join(name)).filter(|kept| kept.exists())
    }

    /// Returns a derived file, which `make` writes once and which is kept for as long as the copy
    /// is.
    pub fn derived(&self, name: &str, make: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
        let kept = self.folder().join(DERIVED).join(name);
        if !kept.exists() {
            let folder = self.folder().join(DERIVED);
            let cannot_write = || format!("cannot write to {}; free some space", folder.display());
            fs::create_dir_all(&folder).with_context(cannot_write)?;
            let scratch = Scratch::within(&folder).with_context(cannot_write)?;
            make(&scratch.file(name))?;
            fs::rename(scratch.file(name), &kept).with_context(cannot_write)?;
        }
        Ok(kept)
    }
}

/// Of `used` and the folders beside it, removes all but the latest `kept` and those in use.
pub fn keep_recently_used(used: &Path, kept: usize) {
    // Only the folder's owner may set its time. A failure only changes the order of removals.
    let _ = File::open(used).and_then(|folder| folder.set_modified(SystemTime::now()));
    let store = used.parent().unwrap_or(used);
    let entries = fs::read_dir(store).into_iter().flatten().flatten();
    let mut copies = Vec::from_iter(
        entries.filter_map(|entry| Some((entry.metadata().ok()?.modified().ok()?, entry.path()))),
    );
    copies.sort();
    for (_, folder) in copies.iter().rev().skip(kept) {
        if let Some(_lock) = Lock::if_unused(folder) {
            // The folder is renamed first, so that an interrupted removal leaves no partial copy.
            let unfinished = store.join(UNFINISHED);
            let _ = fs::remove_dir_all(&unfinished);
            let _ = fs::rename(folder, &unfinished).and_then(|()| fs::remove_dir_all(unfinished));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_in_use_outlasts_its_original_and_any_number_of_later_builds() {
        let folder = tempfile::tempdir().unwrap();
        let (program, store) = (folder.path().join("program"), folder.path().join("store"));
        let build = |contents: String| {
            fs::write(&program, contents).unwrap();
            PrivateCopy::new(&program, &[], Some(&store)).unwrap()
        };
        let first = build("first".to_owned());
        for number in 0..2 * KEPT_COPIES {
            assert_ne!(build(number.to_string()).digest, first.digest);
        }
        assert_eq!(fs::read_to_string(&first.main).unwrap(), "first");
        // Another test's child may hold a lock for the moment between its fork and its exec.
        assert!(fs::read_dir(&store).unwrap().count() <= KEPT_COPIES + 3);
    }
}
