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
use twinprof_model::system::lock::Lock;
use twinprof_model::system::text::{self, shell_word};
use twinprof_model::system::{files, folders};

use super::{Harness, Suite, manifest, stand_in};
use crate::project::cargo_configuration::CargoConfiguration;
use crate::project::cargo_target::CargoTarget;
use crate::project::toml_file;

/// The folder of all mirrors, in the cache.
pub const STORE: &str = "mirrors";
const LOCK_FILE: &str = "Cargo.lock";
/// A function that wasm's libc lacks should stop only the cases that call it.
const ALLOW_UNDEFINED: &str =
    "case \"$*\" in *'--target wasm'*) set -- \"$@\" -Clink-arg=--allow-undefined ;; esac\n";

/// Lints are no reason for this build to fail: the stand-ins are not the user's code, and what the
/// user's code does with them is not what it does with the real harness.
const CAP_LINTS: &str = "case \" $* \" in *' --cap-lints'*) ;; *' --crate-name '*) set -- \"$@\" --cap-lints warn ;; esac\n";
/// `#[bench]` is unstable. Only the crate that has the benchmarks is allowed unstable features, since
/// others may choose their code by that.
const ALLOW_BENCH: &str = "case \" $* \" in *' --test '*) export RUSTC_BOOTSTRAP=1 ;; esac\n";

pub struct Mirror<'a> {
    target: &'a CargoTarget,
    /// The folder that stands for `/`, so that paths from the workspace to its neighbours still
    /// work.
    tree: PathBuf,
    stand_in: PathBuf,
    uses_libtest: bool,
    _in_use: Lock,
}

impl<'a> Mirror<'a> {
    /// Makes or updates the mirror for `build_folder`. The caller's lock on that folder covers it
    /// too.
    pub fn new(suite: &Suite, target: &'a CargoTarget, build_folder: &Path) -> Result<Self> {
        let name = Hasher::new().add(build_folder.as_os_str().as_encoded_bytes());
        let name = name.add(target.package.manifest_path.as_str().as_bytes()).hex();
        let folder = folders::cache()?.join(STORE).join(name);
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
            uses_libtest: suite.uses(Harness::Libtest),
            _in_use: Lock::in_use(&folder)?,
        };

        let root = target.workspace_root.join("Cargo.toml");
        let package = PathBuf::from(&target.package.manifest_path);
        let mut manifests: BTreeMap<&Path, Table> = BTreeMap::new();
        for path in [&root, &package] {
            manifests.insert(path, toml_file::parse(&text::read(path)?)?);
        }
        manifest::patch(manifests.entry(&root).or_default(), suite, &stand_in)?;
        let of_package = manifests.entry(&package).or_default();
        manifest::replace_harnesses(of_package, suite, &stand_in)?;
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
        let tree = shell_word(&self.tree.display().to_string());
        // A file that a build script has written beside the manifest may be in the mirror alone.
        let paths = format!(
            r#"is_mirrored=yes
for file in "$CARGO_MANIFEST_DIR"/*; do
  case $file in */{LOCK_FILE}) ;; *) [ -e "${{file#{tree}}}" ] || [ -L "$file" ] || is_mirrored= ;; esac
done
if [ "$is_mirrored" ]; then
  CARGO_MANIFEST_DIR=${{CARGO_MANIFEST_DIR#{tree}}}
  CARGO_MANIFEST_PATH=${{CARGO_MANIFEST_PATH#{tree}}}
fi
"#
        );
        let flags = [(&self.tree, "/"), (&self.stand_in, "/twinprof")]
            .map(|(from, to)| format!("--remap-path-prefix={}={to}", from.display()));
        let bench = if self.uses_libtest { ALLOW_BENCH } else { "" };
        ([&paths, ALLOW_UNDEFINED, CAP_LINTS, bench].concat(), flags.into())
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
        // It would also follow a link that leads to the cache back into the mirror.
        let holds_mirror = |path: &Path| {
            path.starts_with(&self.target.workspace_root) && self.tree.starts_with(path)
        };
        let is_linked = |path: &Path| {
            !folders.contains(path)
                && !holds_mirror(path)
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
                // A build script wrote this into the mirror, and has since written the user's own.
                let generated = copy.join(&name);
                let _ = fs::remove_file(&generated).or_else(|_| fs::remove_dir_all(&generated));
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
