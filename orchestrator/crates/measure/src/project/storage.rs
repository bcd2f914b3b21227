//! Bounds and removes what twinprof keeps in a target folder and can make again.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use twinprof_model::system::folders;
use twinprof_model::system::lock::Lock;

use super::checkout;
use super::git::Repository;
use super::suite::mirror;

pub const VARIANTS: &str = "twinprof/variants";
/// The stores that can be rebuilt. While one of their folders is in use, either it or the whole
/// store is locked.
const REMAKEABLE: [&str; 5] =
    [VARIANTS, "twinprof/build", "twinprof/artifacts", "twinprof/bisect", "twinprof/linked"];
/// What the builds of all variants may take up before the next one is made.
const VARIANT_BYTES: u64 = 2_000_000_000;

fn bytes_in(folder: &Path) -> u64 {
    let files =
        walkdir::WalkDir::new(folder).into_iter().flatten().flat_map(|entry| entry.metadata());
    files.filter(fs::Metadata::is_file).map(|file| file.len()).sum()
}

fn folders_in(store: &Path) -> Vec<PathBuf> {
    fs::read_dir(store).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

/// Removes a folder unless another twinprof is using it, and returns the bytes freed.
fn remove(folder: &Path) -> Result<u64> {
    let Some(_lock) = Lock::if_unused(folder) else { return Ok(0) };
    let bytes = bytes_in(folder);
    fs::remove_dir_all(folder).with_context(|| format!("cannot remove {}", folder.display()))?;
    Ok(bytes)
}

/// Removes the oldest variants' builds to make room for a build in `next`, which is removed last.
pub fn trim_variants(next: &Path) -> Result<()> {
    trim(next, VARIANT_BYTES)
}

fn trim(next: &Path, limit: u64) -> Result<()> {
    let store = next.parent().unwrap_or(next);
    let (mut folders, mut bytes) = (folders_in(store), bytes_in(store));
    folders.sort_by_key(|folder| {
        (folder == next, folder.metadata().and_then(|metadata| metadata.modified()).ok())
    });
    for folder in folders {
        if bytes > limit {
            bytes = bytes.saturating_sub(remove(&folder)?);
        }
    }
    Ok(())
}

/// Removes all that can be rebuilt, and returns the bytes freed. Captures stay.
pub fn clean(target_folder: &Path) -> Result<u64> {
    let empty = |store: PathBuf| {
        let _lock = Lock::exclusive(&store, "is storing a build")?;
        folders_in(&store)
            .iter()
            .filter(|path| path.is_dir())
            .map(|path| remove(path))
            .sum::<Result<u64>>()
    };
    REMAKEABLE
        .iter()
        .map(|store| target_folder.join(store))
        .filter(|store| store.is_dir())
        .map(empty)
        .sum()
}

/// Removes a workspace's checkouts and mirrors from twinprof's cache, and returns the bytes freed.
pub fn clean_cache(workspace: &Path) -> Result<u64> {
    let Ok(cache) = folders::cache()?.canonicalize() else { return Ok(0) };
    let ending =
        Repository::around(workspace).map(|repository| checkout::slot_ending(&repository.root));
    let mut checkouts = folders_in(&cache.join(checkout::STORE));
    checkouts.retain(|slot| {
        ending.as_ref().is_ok_and(|ending| slot.to_string_lossy().ends_with(ending))
    });

    // A mirror has real folders on the way to its workspace, and links everywhere else.
    let in_tree = |folder: &Path, path: &Path| {
        folder.join("tree").join(path.strip_prefix("/").unwrap_or(path))
    };
    let mut roots: Vec<PathBuf> = checkouts.iter().map(|slot| in_tree(slot, workspace)).collect();
    roots.push(workspace.to_owned());
    let is_real = |path: PathBuf| path.canonicalize().is_ok_and(|resolved| resolved == path);
    let mut mirrors = folders_in(&cache.join(mirror::STORE));
    mirrors.retain(|mirror| {
        roots.iter().any(|root| is_real(in_tree(mirror, root).join("Cargo.toml")))
    });
    mirrors.iter().chain(&checkouts).map(|folder| remove(folder)).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variants_past_the_limit_go_unless_they_are_in_use_and_the_next_one_last() {
        let store = tempfile::tempdir().unwrap();
        let [next, idle, used] = ["next", "idle", "used"].map(|name| {
            let folder = store.path().join(name);
            fs::create_dir(&folder).unwrap();
            fs::write(folder.join("file"), [0; 100]).unwrap();
            folder
        });
        let _lock = Lock::exclusive(&used, "").unwrap();
        let left_by = |limit| {
            trim(&next, limit).unwrap();
            [&next, &idle, &used].map(|folder| folder.exists())
        };
        assert_eq!(
            [300, 200, 0].map(left_by),
            [[true; 3], [true, false, true], [false, false, true]]
        );
    }
}
