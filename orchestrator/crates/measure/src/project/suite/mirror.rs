//! Mirrors the user's workspace as links in the cache, with copies of only two manifests and the
//! lock file. All else about the build stays as it is, and nothing is written to the user's tree.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use cargo_metadata::Artifact;
use cargo_metadata::camino::Utf8PathBuf;
use toml::Table;
use twinprof_model::system::digest::Hasher;
use twinprof_model::system::text::{self, shell_word};
use twinprof_model::system::{files, folders};

use super::{Suite, manifest, stand_in};
use crate::project::cargo_configuration::CargoConfiguration;
use crate::project::cargo_target::CargoTarget;
use crate::project::toml_file;

const LOCK_FILE: &str = "Cargo.lock";
/// A function that wasm's libc lacks should stop only the cases that call it.
const ALLOW_UNDEFINED: &str =
    "case \"$*\" in *'--target wasm'*) set -- \"$@\" -Clink-arg=--allow-undefined ;; esac\n";

pub struct Mirror<'a> {
    target: &'a CargoTarget,
    /// The folder that stands for `/`, so that paths from the workspace to its neighbours still
    /// work.
    tree: PathBuf,
    stand_in: PathBuf,
}

impl<'a> Mirror<'a> {
    /// Makes or updates the mirror for `build_folder`. The caller's lock on that folder covers it
    /// too.
    pub fn new(suite: &Suite, target: &'a CargoTarget, build_folder: &Path) -> Result<Self> {
        let name = Hasher::new().add(build_folder.as_os_str().as_encoded_bytes());
        let name = name.add(target.package.manifest_path.as_str().as_bytes()).hex();
        let folder = folders::cache()?.join("mirrors").join(name);
        fs::create_dir_all(&folder)
            .context("cannot write to the cache; set XDG_CACHE_HOME to a folder that can be")?;
        let lock_files = [target.workspace_root.join(LOCK_FILE), resolved_lock_file(target)];
        let moved = CargoConfiguration::of(target.folder()).lock_file();
        let lock_file = moved.iter().chain(&lock_files).find_map(|path| text::read(path).ok());
        let stand_in = stand_in::write(suite, target, lock_file.as_deref().unwrap_or_default())?;
        let mirror = Self {
            target,
            tree: folder.canonicalize()?.join("tree"),
            stand_in: stand_in.folder.clone(),
        };

        let root = target.workspace_root.join("Cargo.toml");
        let package = PathBuf::from(&target.package.manifest_path);
        let mut manifests: BTreeMap<&Path, Table> = BTreeMap::new();
        for path in [&root, &package] {
            manifests.insert(path, toml_file::parse(&text::read(path)?)?);
        }
        manifest::patch(manifests.entry(&root).or_default(), suite, &stand_in)?;
        let of_package = manifests.entry(&package).or_default();
        manifest::replace_harness(of_package, suite, &stand_in)?;
        manifest::leave_out_unused(of_package, suite, target)?;

        mirror.link_all_but(&[&root, &package, &lock_files[0]])?;
        for (path, manifest) in manifests {
            files::write_if_changed(&mirror.path(path), &toml::to_string(&manifest)?, 0o644)?;
        }
        // cargo changes its copy, and would ask the registry again after each new one.
        let (copy, as_copied) = (mirror.path(&lock_files[0]), folder.join(LOCK_FILE));
        if text::read(&as_copied).ok() != lock_file {
            let _ = fs::remove_file(&copy);
            for (path, contents) in [&copy, &as_copied].into_iter().zip([&lock_file; 2]) {
                files::write_if_changed(path, contents.as_deref().unwrap_or_default(), 0o644)?;
            }
        }
        Ok(mirror)
    }

    pub fn lock_file(&self) -> PathBuf {
        self.path(&self.target.workspace_root.join(LOCK_FILE))
    }

    pub fn manifest(&self) -> PathBuf {
        self.path(self.target.package.manifest_path.as_ref())
    }

    /// Returns the lines and flags with which a wrapper of rustc compiles in the user's own paths.
    pub fn for_rustc(&self) -> (String, Vec<String>) {
        let tree = self.tree.display().to_string();
        let strip = |name| format!("{name}=${{{name}#{}}}\n", shell_word(&tree));
        let flags = [(&self.tree, "/"), (&self.stand_in, "/twinprof")]
            .map(|(from, to)| format!("--remap-path-prefix={}={to}", from.display()));
        (
            ["CARGO_MANIFEST_DIR", "CARGO_MANIFEST_PATH"].map(strip).concat() + ALLOW_UNDEFINED,
            flags.into(),
        )
    }

    /// Rewrites the mirror's paths in cargo's artifacts to the user's.
    pub fn restore(&self, artifacts: &mut [Artifact]) {
        let restore = |path: &mut Utf8PathBuf| *path = self.original(path.as_str()).into();
        for artifact in artifacts {
            restore(&mut artifact.manifest_path);
            restore(&mut artifact.target.src_path);
            if artifact.manifest_path == self.target.package.manifest_path {
                artifact.package_id = self.target.package.id.clone();
            }
        }
    }

    pub fn original(&self, text: &str) -> String {
        text.replace(&self.tree.display().to_string(), "")
    }

    /// Saves the first build's lock file for a project that has none, to use for all its revisions.
    pub fn keep_first_lock_file(&self) -> Result<()> {
        let (own, kept) =
            (self.target.workspace_root.join(LOCK_FILE), resolved_lock_file(self.target));
        if own.exists() || kept.exists() {
            return Ok(());
        }
        files::write_if_changed(&kept, &text::read(&self.path(&own))?, 0o644)
    }

    fn path(&self, original: &Path) -> PathBuf {
        self.tree.join(original.strip_prefix("/").unwrap_or(original))
    }

    /// Makes the folders that lead to `own`, and a link for everything else in them.
    fn link_all_but(&self, own: &[&PathBuf]) -> Result<()> {
        let folders = BTreeSet::from_iter(own.iter().flat_map(|file| file.ancestors().skip(1)));
        // cargo would search the target folder for files that a build script depends on.
        let is_linked = |path: &Path| {
            !folders.contains(path)
                && own.iter().all(|file| *file != path)
                && path != self.target.target_folder
        };
        let entries = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten();
        // Parents come first, so nothing is ever made behind a link.
        for folder in &folders {
            let copy = self.path(folder);
            fs::create_dir_all(&copy).with_context(|| format!("cannot make {}", copy.display()))?;
            let names = entries(folder).map(|entry| entry.file_name());
            let mut missing =
                BTreeSet::from_iter(names.filter(|name| is_linked(&folder.join(name))));
            for old in entries(&copy).filter(|old| old.path().is_symlink()) {
                if !missing.remove(&old.file_name()) {
                    fs::remove_file(old.path())?;
                }
            }
            for name in missing {
                std::os::unix::fs::symlink(folder.join(&name), copy.join(&name)).with_context(
                    || format!("cannot make a link in {}; remove that folder", copy.display()),
                )?;
            }
        }
        Ok(())
    }
}

fn resolved_lock_file(target: &CargoTarget) -> PathBuf {
    target.target_folder.join("twinprof").join(LOCK_FILE)
}

/// Whether a build that failed is worth another try with other dev-dependencies. The suite's own
/// `errors` may name one that was left out, as they do when a macro needs it. A dependency's may
/// come of features that only a dev-dependency asks for.
pub fn reconsider_dependencies(
    suite: &mut Suite,
    target: &CargoTarget,
    own_errors: Option<&[String]>,
) -> bool {
    let left_out = manifest::unused(suite, target);
    match own_errors {
        Some(errors) => errors.iter().for_each(|error| suite.tokens.add_text(error)),
        None => suite.keeps_added_features = false,
    }
    manifest::unused(suite, target) != left_out
}
