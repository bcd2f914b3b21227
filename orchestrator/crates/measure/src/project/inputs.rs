//! The files that a run may read besides its source: those that git ignores, which both sides of a
//! comparison get, and those in which the sides differ.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::checkout::Checkout;
use super::git;

/// A larger file is linked, since copying it for each comparison would take too long.
const LARGEST_COPY_BYTES: u64 = 256 << 20;
/// Folders that hold what tools make, as does any folder with a CACHEDIR.TAG or a pyvenv.cfg.
const TOOL_FOLDERS: [&str; 4] = ["target", "node_modules", ".git", "__pycache__"];
const SOURCE_FOLDERS: [&str; 3] = ["src", "benches", "examples"];
/// These files say how to build, which the recipes of two builds show by themselves.
const SETTINGS: [&str; 3] = ["Cargo.toml", "Cargo.lock", "twinprof.toml"];
/// No build or run reads these.
const RECORDS: [&str; 4] =
    ["twinprof-budget.toml", "twinprof-ledger.jsonl", ".gitignore", ".gitattributes"];
/// Ends what `report ab` writes, which is thus told from an input or other text of the user's.
pub const WRITE_UP_MARK: &str = "<!-- twinprof ab -->";

/// Whether a file of the repository may bear on a build or a run.
pub fn may_be_measured(file: impl AsRef<Path>) -> bool {
    let path = file.as_ref();
    let is_tools = path.iter().any(|part| TOOL_FOLDERS.iter().any(|name| part == *name));
    // A module of the source may be called `target`.
    let is_source = path.extension().is_some_and(|kind| kind == "rs")
        && path.iter().any(|part| SOURCE_FOLDERS.iter().any(|name| part == *name));
    (!is_tools || is_source) && !RECORDS.iter().any(|name| path.ends_with(name))
}

pub fn is_write_up(file: &Path) -> bool {
    file.extension() == Some("md".as_ref())
        && fs::read_to_string(file).is_ok_and(|text| text.trim_end().ends_with(WRITE_UP_MARK))
}

pub fn give_ignored(checkout: &Checkout, target_folder: Option<&Path>) -> Result<Vec<PathBuf>> {
    let mut copies = Vec::new();
    for original in ignored(&checkout.repository, target_folder) {
        let copy = checkout.path(&original);
        if copy.symlink_metadata().is_err() && checkout.holds(&copy) {
            give(&original, &copy, checkout)
                .with_context(|| format!("cannot copy {}", original.display()))?;
            copies.push(copy);
        }
    }
    Ok(copies)
}

/// Lists the files and links that git ignores, but for what tools make.
pub fn ignored(repository: &Path, target_folder: Option<&Path>) -> Vec<PathBuf> {
    let is_input = |entry: &walkdir::DirEntry| {
        let has = |marker: &str| entry.path().join(marker).exists();
        let is_tools = TOOL_FOLDERS.iter().any(|name| entry.file_name() == *name);
        !(entry.path().is_dir() && (is_tools || has("CACHEDIR.TAG") || has("pyvenv.cfg")))
            && Some(entry.path()) != target_folder
    };
    let roots = listed(
        repository,
        &["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"],
    );
    let walk = |root| {
        walkdir::WalkDir::new(repository.join(root)).follow_root_links(false).sort_by_file_name()
    };
    roots
        .iter()
        .flat_map(|root| walk(root).into_iter().filter_entry(is_input).flatten())
        .filter(|entry| entry.file_type().is_file() || entry.file_type().is_symlink())
        .map(walkdir::DirEntry::into_path)
        .collect()
}

fn give(original: &Path, copy: &Path, checkout: &Checkout) -> std::io::Result<()> {
    copy.parent().map_or(Ok(()), fs::create_dir_all)?;
    let is_small_file = |found: &fs::Metadata| found.is_file() && found.len() <= LARGEST_COPY_BYTES;
    let readable = File::open(original).and_then(|file| file.metadata()).ok();
    let Some(metadata) = readable.filter(is_small_file) else {
        // A link to a folder of the repository leads to the checkout's, which may be written to.
        let folder = original
            .canonicalize()
            .ok()
            .filter(|found| found.is_dir() && found.starts_with(&checkout.repository));
        return std::os::unix::fs::symlink(
            folder.map_or(original.to_owned(), |found| checkout.path(&found)),
            copy,
        );
    };
    fs::copy(original, copy)?;
    // With a newer time, cargo would build again whatever includes the file.
    File::open(copy)?.set_modified(metadata.modified()?)
}

/// Lists the files other than Rust source and settings in which a commit differs from another, or
/// from the working tree.
pub fn differing(repository: &Path, base: &str, other: Option<&str>) -> Vec<String> {
    let diff = [&["diff", "--name-only", "--no-renames", "-z", base], other.as_slice(), &["--"]];
    let mut files = listed(repository, &diff.concat());
    if other.is_none() {
        // An empty one is most likely where this command's output is about to go.
        let has_bytes =
            |file: &String| repository.join(file).metadata().is_ok_and(|it| it.len() > 0);
        let new = listed(repository, &["ls-files", "-z", "--others", "--exclude-standard"]);
        files.extend(new.into_iter().filter(has_bytes));
    }
    files.retain(|file| {
        let is_setting = SETTINGS.iter().any(|name| Path::new(file).ends_with(name));
        may_be_measured(file)
            && !file.ends_with(".rs")
            && !is_setting
            && !is_write_up(&repository.join(file))
    });
    files
}

fn listed(repository: &Path, arguments: &[&str]) -> Vec<String> {
    let names = git::ask(repository, arguments).unwrap_or_default();
    let names = names.split('\0').filter(|name| !name.is_empty());
    names.map(|name| name.trim_end_matches('/').to_owned()).collect()
}
