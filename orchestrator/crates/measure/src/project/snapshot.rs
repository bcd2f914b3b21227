//! The contents of a working tree at one moment, by git's hashes. Committing changes none of them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{git, inputs};

/// So many paths fit on any system's command line.
const PATHS_AT_ONCE: usize = 200;

#[derive(Serialize, Deserialize)]
pub struct Snapshot {
    pub root: PathBuf,
    hashes: BTreeMap<String, String>,
}

impl Snapshot {
    /// Reads only the files that differ from git's index. Returns `None` outside a repository.
    pub fn of(folder: &Path) -> Option<Self> {
        let root = git::Repository::around(folder).ok()?.root;
        let mut hashes = BTreeMap::new();
        for entry in git::ask(&root, &["ls-files", "-z", "--stage"])?.split_terminator('\0') {
            let (mode_hash_and_stage, name) = entry.split_once('\t')?;
            hashes.insert(name.to_owned(), mode_hash_and_stage.split(' ').nth(1)?.to_owned());
        }
        let unstaged =
            git::ask(&root, &["ls-files", "-z", "--modified", "--others", "--exclude-standard"])?;
        let mut to_read = Vec::new();
        for name in unstaged.split_terminator('\0').filter(|name| inputs::may_be_measured(name)) {
            let path = root.join(name);
            if path.is_file() {
                to_read.push(name);
            } else if let Some(inner) = path.join(".git").exists().then(|| git::revision(&path)) {
                hashes.insert(name.to_owned(), inner.map_or(String::new(), spelled));
            } else {
                hashes.remove(name);
            }
        }
        for names in to_read.chunks(PATHS_AT_ONCE) {
            let found = git::ask(&root, &[&["hash-object", "--"], names].concat())?;
            let pairs = names.iter().zip(found.lines());
            hashes.extend(pairs.map(|(name, hash)| (name.to_string(), hash.to_owned())));
        }
        hashes.retain(|name, _| inputs::may_be_measured(name));
        Some(Self { root, hashes })
    }

    /// Lists the files that have been edited, added or removed since.
    pub fn changed_files(&self) -> Option<Vec<String>> {
        let now = Self::of(&self.root)?;
        let names: BTreeSet<&String> = self.hashes.keys().chain(now.hashes.keys()).collect();
        let has_changed = |name: &&String| self.hashes.get(*name) != now.hashes.get(*name);
        Some(names.into_iter().filter(has_changed).cloned().collect())
    }
}

/// A submodule without edits is spelled as git's index has it.
fn spelled(revision: twinprof_model::profile::Revision) -> String {
    revision.commit + &revision.changes.unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn any_edit_is_a_change_but_a_commit_or_a_record_is_none() {
        let folder = tempfile::tempdir().unwrap();
        let git = |line: &str| {
            let line = format!("-c user.name=a -c user.email=a@example.invalid {line}");
            git::ask(folder.path(), &line.split(' ').collect::<Vec<_>>()).unwrap()
        };
        let write = |name: &str, text: &str| fs::write(folder.path().join(name), text).unwrap();
        git("init");
        ["input.md", "lib.rs", "old.rs"].iter().for_each(|name| write(name, "one"));
        git("add .");
        write("lib.rs", "two");
        write("new file.rs", "two");
        let snapshot = Snapshot::of(folder.path()).unwrap();

        write("twinprof-budget.toml", "");
        git("add .");
        git("commit --no-gpg-sign -m work");
        assert_eq!(snapshot.changed_files().unwrap(), [""; 0]);
        write("input.md", "two");
        write("added.txt", "");
        fs::remove_file(folder.path().join("old.rs")).unwrap();
        assert_eq!(snapshot.changed_files().unwrap(), ["added.txt", "input.md", "old.rs"]);
    }
}
