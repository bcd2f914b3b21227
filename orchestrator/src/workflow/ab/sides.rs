//! Gets the two sides of `ab` ready: checked out, and built for each back end.

use anyhow::{Context, Result};

use crate::profile::{BackendName, Caveat, Revision};
use crate::project::build::{Built, Flavor, build};
use crate::project::checkout::Checkout;
use crate::project::counterpart::Counterpart;
use crate::project::git::Repository;
use crate::project::workload::Workload;
use crate::system::progress;

pub struct Sides<'a> {
    working: &'a Workload,
    /// The second is `None` for the working tree.
    revisions: [Option<(Revision, Counterpart)>; 2],
    pub names: [String; 2],
}

impl<'a> Sides<'a> {
    pub fn check_out(working: &'a Workload, base: &str, other: Option<&str>) -> Result<Self> {
        let repository = Repository::around(working.folder())?;
        let commits = [
            Some(repository.resolve(base)?),
            other.map(|name| repository.resolve(name)).transpose()?,
        ];
        let check_out = |commit: &Option<String>, slot| {
            let Some(commit) = commit else { return Ok(None) };
            let revision = Revision { commit: commit.clone(), dirty: false, changes: None };
            let counterpart = Checkout::new(&repository, commit, slot)
                .and_then(|checkout| Counterpart::of(working, checkout));
            anyhow::Ok(Some((
                revision.clone(),
                counterpart.with_context(|| format!("cannot use revision {revision}"))?,
            )))
        };
        let revisions = [check_out(&commits[0], "base")?, check_out(&commits[1], "other")?];
        let names = revisions.each_ref().map(|side| {
            side.as_ref().map_or("the working tree".to_owned(), |(at, _)| at.to_string())
        });
        Ok(Self { working, revisions, names })
    }

    pub fn workload(&self, side: usize) -> &Workload {
        self.revisions[side].as_ref().map_or(self.working, |(_, counterpart)| &counterpart.workload)
    }

    pub fn build(&self, backend: BackendName) -> Result<[Built; 2]> {
        let build = |side: usize| {
            progress(format_args!(
                "{} · {backend} · building {}",
                self.working.name, self.names[side]
            ));
            let flavor = if backend == BackendName::NATIVE { Flavor::Native } else { Flavor::Wasm };
            let mut built = build(self.workload(side), flavor)
                .with_context(|| format!("on the side of {}", self.names[side]))?;
            // A checkout is in no repository, so its build cannot tell.
            if let Some((at, _)) = &self.revisions[side] {
                built.facts.revision = Some(at.clone());
            }
            anyhow::Ok(built)
        };
        Ok([build(0)?, build(1)?])
    }

    /// What is known of the workloads before anything runs.
    pub fn caveats(&self) -> Vec<Caveat> {
        let borrowed =
            self.revisions.iter().flatten().filter(|(_, counterpart)| counterpart.is_borrowed);
        let differ = self.workload(0).source_digest() != self.workload(1).source_digest();
        let source = self.working.own_source();
        let shown = source
            .strip_prefix(&self.working.workspace_root)
            .unwrap_or(&source)
            .display()
            .to_string();
        let borrowed = borrowed.map(|(at, _)| Caveat::BorrowedWorkload(at.to_string()));
        borrowed.chain(differ.then_some(Caveat::WorkloadEdited(shown))).collect()
    }
}
