//! The write-up of the last `ab`, kept so that a pull request can show the proof that was made.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use twinprof_model::system::digest::Hasher;
use twinprof_model::system::exchange::read_json;
use twinprof_model::system::files;

use super::{captures, git};

const FORMAT: u32 = 1;
/// A larger file is told by its length alone.
const MOST_READ_BYTES: u64 = 4 << 20;

#[derive(Serialize, Deserialize)]
struct LastTrial {
    format: u32,
    markdown: String,
    /// The working tree, if it was the second side.
    tree: Option<Tree>,
}

/// A project's folder, with a digest of its files. Committing them does not change it.
#[derive(Serialize, Deserialize, PartialEq)]
pub struct Tree(PathBuf, String);

fn path() -> PathBuf {
    captures::store().with_file_name("last-ab.json")
}

impl Tree {
    pub fn of(folder: &Path) -> Option<Self> {
        let root = git::Repository::around(folder).ok()?.root;
        let listed =
            git::ask(&root, &["ls-files", "-z", "--cached", "--others", "--exclude-standard"])?;
        let mut names: Vec<&str> = listed.split('\0').collect();
        // Notes, budgets and the write-up itself follow a proof, and are not what it measured.
        names.retain(|name| {
            !name.ends_with(".md")
                && !["twinprof-budget.toml", "twinprof-ledger.jsonl", ".gitattributes"]
                    .iter()
                    .any(|record| name.ends_with(record))
                && !name.starts_with("target/")
        });
        names.sort_unstable();
        let add = |hasher: Hasher, name: &&str| match fs::metadata(root.join(name)) {
            Ok(file) if file.is_file() && file.len() <= MOST_READ_BYTES => {
                hasher.add(name.as_bytes()).add(&fs::read(root.join(name)).unwrap_or_default())
            }
            Ok(file) => hasher.add(name.as_bytes()).add(&file.len().to_le_bytes()),
            Err(_) => hasher,
        };
        Some(Self(folder.to_owned(), names.iter().fold(Hasher::new(), add).hex()))
    }
}

pub fn store(markdown: String, tree: Option<Tree>) -> Result<()> {
    let json = serde_json::to_string(&LastTrial { format: FORMAT, markdown, tree })?;
    files::write_if_changed(&path(), &json, 0o644)
}

pub fn markdown() -> Result<String> {
    let last: LastTrial = read_json(&path())
        .ok()
        .context("no result of `ab` is stored here; run `twinprof ab` first")?;
    ensure!(
        last.format == FORMAT,
        "a newer twinprof stored the last `ab`; run `twinprof ab` again"
    );
    ensure!(
        last.tree.is_none_or(|tree| Tree::of(&tree.0).as_ref() == Some(&tree)),
        "the files have changed since the last `ab`, so its result is not theirs; run `twinprof ab` again"
    );
    Ok(last.markdown)
}
