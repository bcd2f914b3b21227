//! The files that a run was made from, so that a later change to any of them can be told.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::cargo_configuration::CargoConfiguration;
use super::workload::{Workload, WorkloadKind};
use super::{counterpart, files_in, git, inputs};

/// So many paths fit on any system's command line.
const PATHS_AT_ONCE: usize = 200;
const SUBMODULE_MODE: &str = "160000 ";

type Hashes = BTreeMap<PathBuf, String>;

#[derive(Serialize, Deserialize)]
pub struct Snapshot {
    taken: SystemTime,
    repository: Option<PathBuf>,
    /// git's hashes of the files that it does not ignore. Committing changes none of them.
    hashes: Hashes,
    /// When each file that git does not watch was last written, or `None` if it must stay absent.
    stamps: BTreeMap<PathBuf, Option<SystemTime>>,
    /// The files that appeared during the run, such as its log.
    outputs: BTreeSet<PathBuf>,
}

impl Snapshot {
    pub fn before_a_run(workload: &Workload) -> Self {
        Self::of(&workload.project_folder)
    }

    /// Takes in what the run itself wrote, and the inputs that git does not watch.
    pub fn after_the_run(mut self, workload: &Workload) -> Self {
        let package = match &workload.kind {
            WorkloadKind::Package { folder, .. } => Some(&**folder),
            _ => None,
        };
        let target = workload.cargo_target();
        let mut unwatched = match (&self.repository, target) {
            (Some(root), _) => inputs::ignored(root, target.map(|target| &*target.target_folder)),
            (None, Some(target)) => files_in(&target.workspace_root),
            (None, None) => Vec::new(),
        };
        // Editors keep their state in hidden files.
        let root = self.repository.as_deref().unwrap_or(&workload.project_folder);
        unwatched.retain(|file| {
            let mut parts = file.strip_prefix(root).unwrap_or(file).iter();
            !parts.any(|part| part.as_encoded_bytes().starts_with(b".") && part != ".cargo")
                && inputs::may_be_measured(file.strip_prefix(root).unwrap_or(file))
        });
        unwatched.extend(workload.named_file().into_iter().chain(package).flat_map(files_in));
        if let Some(target) = target {
            let local = counterpart::local_dependencies(&target.workspace_root).unwrap_or_default();
            let outside = local.iter().filter(|folder| !folder.starts_with(root));
            unwatched.extend(outside.flat_map(|folder| files_in(folder)));
            let configuration = CargoConfiguration::of(target.folder());
            unwatched.extend(configuration.files().map(|(file, _)| file.clone()));
            let possible = root.ancestors().map(|folder| folder.join(".cargo/config.toml"));
            self.stamps.extend(possible.filter(|file| !file.exists()).map(|file| (file, None)));
        }
        self.settled(unwatched)
    }

    fn of(folder: &Path) -> Self {
        let repository = git::Repository::around(folder).ok().map(|found| found.root);
        let hashes = repository.as_deref().and_then(hashes).unwrap_or_default();
        let (stamps, outputs) = Default::default();
        Self { taken: SystemTime::now(), repository, hashes, stamps, outputs }
    }

    fn settled(mut self, unwatched: Vec<PathBuf>) -> Self {
        let is_empty = |file: &Path| file.metadata().is_ok_and(|found| found.len() == 0);
        for (file, hash) in self.repository.as_deref().and_then(hashes).unwrap_or_default() {
            // A build brings the lock file up to date.
            if file.ends_with("Cargo.lock") {
                self.hashes.insert(file, hash);
            } else if !is_source(&file) && self.hashes.get(&file).is_none_or(String::is_empty) {
                self.outputs.insert(file);
            }
        }
        for file in unwatched.into_iter().filter(|file| !self.hashes.contains_key(file)) {
            let is_input = |written: &SystemTime| *written < self.taken && !is_empty(&file);
            if let Some(written) = stamp(&file).filter(|time| is_source(&file) || is_input(time)) {
                self.stamps.insert(file, Some(written.min(self.taken)));
            }
        }
        self
    }

    /// Lists the files that have been edited, added or removed since. `None` if git cannot say.
    pub fn changed_files(&self) -> Option<Vec<PathBuf>> {
        let now = self.repository.as_deref().map_or(Some(Hashes::new()), hashes)?;
        let watched: BTreeSet<&PathBuf> = self.hashes.keys().chain(now.keys()).collect();
        // People keep notes and logs at the top, where no run looks for files by listing them.
        let is_a_note = |file: &PathBuf| {
            let is_new = !self.hashes.contains_key(file);
            is_new && file.parent() == self.repository.as_deref() && !is_source(file)
        };
        let edited = watched.into_iter().filter(|file| {
            self.hashes.get(*file) != now.get(*file)
                && !self.outputs.contains(*file)
                && !is_a_note(file)
        });
        let written = self.stamps.iter().filter(|(file, then)| stamp(file) != **then);
        Some(edited.chain(written.map(|(file, _)| file)).cloned().collect())
    }
}

fn is_source(file: &Path) -> bool {
    file.extension().is_some_and(|kind| kind == "rs" || kind == "toml")
}

fn stamp(file: &Path) -> Option<SystemTime> {
    file.metadata().ok()?.modified().ok()
}

/// Reads only the files that differ from git's index. An empty one of those gets an empty hash.
fn hashes(root: &Path) -> Option<Hashes> {
    let (mut hashes, mut nested) = (BTreeMap::new(), BTreeSet::new());
    let staged = git::ask(root, &["ls-files", "-z", "--stage"])?;
    for entry in staged.split_terminator('\0') {
        let (mode_hash_and_stage, name) = entry.split_once('\t')?;
        if mode_hash_and_stage.starts_with(SUBMODULE_MODE) {
            nested.insert(root.join(name));
        } else {
            hashes.insert(name, mode_hash_and_stage.split(' ').nth(1)?.to_owned());
        }
    }
    let unstaged =
        git::ask(root, &["ls-files", "-z", "--modified", "--others", "--exclude-standard"])?;
    let mut to_read = Vec::new();
    for name in unstaged.split_terminator('\0').filter(|name| inputs::may_be_measured(name)) {
        let path = root.join(name);
        if path.is_file() && path.metadata().ok()?.len() == 0 && !name.ends_with(".rs") {
            hashes.insert(name, String::new());
        } else if path.is_file() {
            to_read.push(name);
        } else {
            hashes.remove(name);
            nested.insert(path);
        }
    }
    for names in to_read.chunks(PATHS_AT_ONCE) {
        let found = git::ask(root, &[&["hash-object", "--"], names].concat())?;
        hashes.extend(names.iter().copied().zip(found.lines().map(str::to_owned)));
    }
    let measured = hashes.into_iter().filter(|(name, _)| inputs::may_be_measured(name));
    let mut all: Hashes = measured.map(|(name, hash)| (root.join(name), hash)).collect();
    for repository in nested.iter().filter(|folder| folder.join(".git").exists()) {
        all.extend(self::hashes(repository)?);
    }
    Some(all)
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::time::Duration;

    use super::*;

    #[test]
    fn any_edit_is_a_change_but_a_commit_a_record_or_what_the_run_wrote_is_none() {
        let folder = tempfile::tempdir().unwrap();
        let path = |name: &str| folder.path().canonicalize().unwrap().join(name);
        let git = |line: &str| {
            let line = format!("-c user.name=a -c user.email=a@example.invalid {line}");
            git::ask(folder.path(), &line.split(' ').collect::<Vec<_>>()).unwrap()
        };
        let write = |name: &str, text: &str| fs::write(path(name), text).unwrap();
        git("init");
        write(".gitignore", "*.wasm");
        for name in ["Cargo.lock", "input.md", "lib.rs", "old.rs", "a.wasm"] {
            write(name, "one");
        }
        let earlier = SystemTime::now() - Duration::from_secs(60);
        fs::File::open(path("a.wasm")).unwrap().set_modified(earlier).unwrap();
        git("init inner");
        write("inner/lib.rs", "one");
        git("-C inner add .");
        git("-C inner commit --no-gpg-sign -m inner");
        git("add .");
        write("lib.rs", "two");
        write("new file.rs", "two");
        write("ab.log", "");
        let before = Snapshot::of(folder.path());
        write("Cargo.lock", "two");
        write("check.out", "one");
        let snapshot = before.settled(vec![path("a.wasm")]);

        write("ab.log", "FASTER");
        write("notes.txt", "It worked.");
        write("twinprof-budget.toml", "");
        git("add .");
        git("commit --no-gpg-sign -m work");
        assert_eq!(snapshot.changed_files().unwrap(), Vec::<PathBuf>::new());
        for name in ["Cargo.lock", "input.md", "added.rs", "a.wasm", "inner/lib.rs"] {
            write(name, "three");
        }
        fs::remove_file(path("old.rs")).unwrap();
        let changed =
            ["Cargo.lock", "added.rs", "inner/lib.rs", "input.md", "old.rs", "a.wasm"].map(path);
        assert_eq!(snapshot.changed_files().unwrap(), changed);
    }
}
