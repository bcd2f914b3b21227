//! The code to build: the working tree, or a revision.

use std::rc::Rc;

use anyhow::{Context, Result};

use super::checkout::Checkout;
use super::counterpart;
use super::git::{self, Repository};
use super::workload::Workload;
use twinprof_model::profile::Revision;

pub struct Source {
    /// As this source has it, with every path pointing into it.
    pub workload: Workload,
    /// The revision lacks the workload, and has the working tree's.
    pub is_borrowed: bool,
    checked_out: Option<(Revision, Rc<Checkout>)>,
}

impl Source {
    pub fn working_tree(workload: Workload) -> Self {
        Self { workload, is_borrowed: false, checked_out: None }
    }

    /// A source for each of `working`, which are of one repository. Each of its slots holds one
    /// revision at a time, until that revision's sources are dropped.
    pub fn at_revision(working: &[Workload], name: &str, slot: &str) -> Result<Vec<Self>> {
        let repository = Repository::around(working.first().context("no workload")?.folder())?;
        let revision = Revision { commit: repository.resolve(name)?, dirty: false, changes: None };
        let check_out = || {
            let checkout = Rc::new(Checkout::new(&repository, &revision.commit, slot)?);
            let source = |working| {
                let (workload, is_borrowed) = counterpart::of(working, &checkout)?;
                let checked_out = Some((revision.clone(), Rc::clone(&checkout)));
                Ok(Self { workload, is_borrowed, checked_out })
            };
            working.iter().map(source).collect::<Result<_>>()
        };
        check_out().with_context(|| format!("cannot use revision {revision}"))
    }

    pub fn is_working_tree(&self) -> bool {
        self.checked_out.is_none()
    }

    /// For the working tree, as it is now. `None` outside a repository.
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
            None => f.write_str("the working tree")?,
        }
        if self.workload.is_varied() {
            write!(f, " with {}", self.workload.variation)?;
        }
        Ok(())
    }
}
