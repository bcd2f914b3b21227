//! The code to build: the working tree, or a revision.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use twinprof_model::profile::{Caveat, CaveatKind, Revision};

use super::checkout::Checkout;
use super::git::{self, Repository};
use super::workload::Workload;
use super::{counterpart, inputs};
use crate::project::workload::WorkloadKind;

#[derive(Clone)]
pub struct Source {
    /// The workload as this source has it, with every path pointing into this source.
    pub workload: Workload,
    /// The revision lacks the workload, and has the working tree's.
    is_borrowed: bool,
    checked_out: Option<(Revision, Rc<WithInputs>)>,
}

/// A checkout that has the working tree's ignored files, for as long as it is in use.
struct WithInputs {
    checkout: Checkout,
    copies: Vec<PathBuf>,
}

impl WithInputs {
    /// A module that git ignores is the working tree's, and would be compared with itself.
    fn ensure_it_is_the_revisions(&self, workload: &Workload) -> Result<()> {
        let (WorkloadKind::Module(path) | WorkloadKind::Package { folder: path, .. }) =
            &workload.kind
        else {
            return Ok(());
        };
        let is_code = |file: &Path| {
            ["wasm", "js", "mjs"].iter().any(|kind| file.extension() == Some(kind.as_ref()))
        };
        let is_given = |copy: &PathBuf| copy == path || copy.starts_with(path) && is_code(copy);
        ensure!(
            !self.copies.iter().any(is_given),
            "git ignores {}, so no revision has its own. Commit it, or compare two packages with `--pkg OLD --pkg NEW`",
            path.file_name().unwrap_or_default().display()
        );
        Ok(())
    }
}

impl Drop for WithInputs {
    fn drop(&mut self) {
        self.copies.iter().for_each(|copy| drop(std::fs::remove_file(copy)));
    }
}

impl Source {
    pub fn working_tree(workload: Workload) -> Self {
        Self { workload, is_borrowed: false, checked_out: None }
    }

    /// Checks out a revision, and returns a source for each of `working`, which are of one
    /// repository. Each slot holds one revision at a time, until that revision's sources are
    /// dropped.
    pub fn at_revision(working: &[Workload], name: &str, slot: &str) -> Result<Vec<Self>> {
        let repository = Repository::around(working.first().context("no workload")?.folder())?;
        let revision = Revision { commit: repository.resolve(name)?, dirty: false, changes: None };
        let check_out = || {
            let checkout = Checkout::new(&repository, &revision.commit, slot)?;
            let target_folder = working[0].cargo_target().map(|target| &*target.target_folder);
            let copies = inputs::give_ignored(&checkout, target_folder)?;
            let shared = Rc::new(WithInputs { checkout, copies });
            let source = |working| {
                let (workload, is_borrowed) = counterpart::of(working, &shared.checkout)?;
                shared.ensure_it_is_the_revisions(&workload)?;
                let checked_out = Some((revision.clone(), Rc::clone(&shared)));
                Ok(Self { workload, is_borrowed, checked_out })
            };
            working.iter().map(source).collect::<Result<_>>()
        };
        check_out().with_context(|| format!("cannot use revision {revision}"))
    }

    /// Lists the files that a run may read in which `other` differs from this source.
    pub fn differing_inputs(&self, other: &Self) -> Vec<String> {
        let Some((base, shared)) = &self.checked_out else { return Vec::new() };
        let other = other.checked_out.as_ref().map(|(revision, _)| &*revision.commit);
        inputs::differing(&shared.checkout.repository, &base.commit, other)
    }

    /// Lists the Rust files that git ignores, of which a revision gets the working tree's.
    pub fn borrowed_source(&self) -> Vec<PathBuf> {
        let Some((_, shared)) = &self.checked_out else { return Vec::new() };
        let target = self.workload.cargo_target().map(|target| &*target.target_folder);
        let mut files = inputs::ignored(&shared.checkout.repository, target);
        files.retain(|file| file.extension() == Some("rs".as_ref()));
        files
    }

    /// Returns the folder that stands for one of the working tree's.
    pub fn counterpart_of(&self, folder: &Path) -> PathBuf {
        match &self.checked_out {
            Some((_, shared)) if folder.starts_with(&shared.checkout.repository) => {
                shared.checkout.path(folder)
            }
            _ => folder.to_owned(),
        }
    }

    /// Says that the revision runs the working tree's workload, if it does.
    pub fn borrowing(&self) -> Option<Caveat> {
        self.is_borrowed.then(|| {
            CaveatKind::BorrowedWorkload
                .says(format!("{self} lacks this workload, so it borrowed the working tree's."))
                .with_remedy("Commit the workload to make this repeatable.")
        })
    }

    pub fn is_working_tree(&self) -> bool {
        self.checked_out.is_none()
    }

    /// Returns the revision, which for the working tree is read now. `None` outside a repository.
    pub fn revision(&self) -> Option<Revision> {
        match &self.checked_out {
            Some((revision, _)) => Some(revision.clone()),
            None => git::revision(self.workload.folder()),
        }
    }
}

impl std::fmt::Display for Source {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match &self.checked_out {
            Some((revision, _)) => revision.fmt(f)?,
            None => {
                f.write_str(self.workload.package_name().as_deref().unwrap_or("the working tree"))?
            }
        }
        if self.workload.is_varied() {
            write!(f, " with {}", self.workload.build.variation)?;
        }
        Ok(())
    }
}
