//! Reads the source that a profile names, but only from places that the user's own setup names.

use std::fs;
use std::path::{Path, PathBuf};

use twinprof_model::profile::{Caveat, CaveatKind};
use twinprof_model::system::{folders, text};

use super::source_digests::digest;
use super::toolchain::Toolchain;

const MAX_BYTES: u64 = 32 << 20;

/// Why a source file is not shown, or may be the wrong one.
#[derive(Clone, Copy)]
enum SourceProblem {
    Missing,
    Changed,
    NotAllowed,
    Unverified,
}

impl SourceProblem {
    fn caveat(self, path: &str) -> Caveat {
        let (kind, predicate, remedy) = match self {
            Self::Missing => (
                CaveatKind::SourceMissing,
                "is not here, so only line numbers are shown",
                "Run this where the profile was recorded; for std, run `rustup component add rust-src`.",
            ),
            Self::Changed => (
                CaveatKind::SourceChanged,
                "has changed since the capture, so only line numbers are shown",
                "Record again, or go back to that revision.",
            ),
            Self::NotAllowed => (
                CaveatKind::SourceNotAllowed,
                "is not shown: source is read only from the workspace, cargo's registry and the toolchain",
                "Run this in its workspace.",
            ),
            Self::Unverified => (
                CaveatKind::SourceUnverified,
                "may have changed: this profile keeps no digest of it",
                "Check that the lines make sense, or record with twinprof.",
            ),
        };
        kind.says(format!("{path} {predicate}.")).with_remedy(remedy)
    }
}

pub struct SourceReader {
    workspace_root: Option<PathBuf>,
    /// The workspace and its path dependencies.
    editable: Vec<PathBuf>,
    /// cargo's registry and the toolchain, whose files have their versions in their paths.
    fixed: Vec<PathBuf>,
    /// How debug info starts the paths of this toolchain's std, and where those files are.
    std: Option<(String, PathBuf)>,
}

impl SourceReader {
    /// Makes a reader for the project around `folder`. No allowed path comes from a profile.
    pub fn of(folder: &Path) -> Self {
        let workspace = super::workspace(folder).ok();
        let dependencies = workspace
            .iter()
            .flat_map(|workspace| &workspace.packages)
            .flat_map(super::direct_path_dependencies);
        let workspace_root =
            workspace.as_ref().map(|workspace| PathBuf::from(&workspace.workspace_root));
        let editable = dependencies.chain(workspace_root.clone());
        let std = Toolchain::of(folder).ok().and_then(|toolchain| toolchain.std_source());
        let cargo = folders::cargo_home()
            .into_iter()
            .flat_map(|home| ["registry/src", "git/checkouts"].map(|part| home.join(part)));
        let resolved = |paths: Vec<PathBuf>| {
            paths.iter().filter_map(|path| path.canonicalize().ok()).collect()
        };
        Self {
            editable: resolved(editable.collect()),
            fixed: resolved(cargo.chain(std.iter().map(|(_, folder)| folder.clone())).collect()),
            workspace_root,
            std,
        }
    }

    /// Reads a file's lines. `digests` are those that the profiles have for it. The text comes with
    /// a caveat if nothing shows that it is still what was built.
    pub fn read(&self, path: &str, digests: &[&String]) -> (Option<Vec<String>>, Option<Caveat>) {
        match self.read_checked(path, digests) {
            Ok((text, is_verified)) => (
                Some(text.lines().map(str::to_owned).collect()),
                (!is_verified).then(|| SourceProblem::Unverified.caveat(path)),
            ),
            Err(problem) => (None, Some(problem.caveat(path))),
        }
    }

    fn read_checked(
        &self,
        path: &str,
        digests: &[&String],
    ) -> Result<(String, bool), SourceProblem> {
        let in_std = self
            .std
            .as_ref()
            .and_then(|(start, folder)| Some(folder.join(path.strip_prefix(start)?)));
        let path = in_std
            .unwrap_or_else(|| self.workspace_root.as_deref().unwrap_or(Path::new("")).join(path));
        let path = path.canonicalize().map_err(|_| SourceProblem::Missing)?;
        // Hidden files, such as .env and those in .git, are no one's source.
        let is_in = |roots: &[PathBuf]| {
            let mut inside = roots.iter().filter_map(|root| path.strip_prefix(root).ok());
            inside
                .any(|inside| inside.iter().all(|part| !part.as_encoded_bytes().starts_with(b".")))
        };
        let is_fixed = is_in(&self.fixed);
        if !is_fixed && !is_in(&self.editable)
            || !path.metadata().is_ok_and(|file| file.is_file() && file.len() <= MAX_BYTES)
        {
            return Err(SourceProblem::NotAllowed);
        }
        let contents = fs::read(&path).map_err(|_| SourceProblem::Missing)?;
        if digests.iter().any(|built| **built != digest(&contents)) {
            return Err(SourceProblem::Changed);
        }
        Ok((
            text::decode(&contents).map_err(|_| SourceProblem::NotAllowed)?,
            is_fixed || !digests.is_empty(),
        ))
    }
}
