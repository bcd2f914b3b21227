//! Finds out which functions a workload enters.

use anyhow::Result;
use twinprof_analysis::analysis::Sizes;
use twinprof_measure::capture::backend::{Backend, Role};
use twinprof_measure::capture::count::count;
use twinprof_measure::instrument::CountRequest;
use twinprof_measure::project::source::Source;
use twinprof_measure::project::workload::Workload;
use twinprof_model::profile::{CaveatKind, Profile};
use twinprof_model::system::failure::brief;

use crate::workflow::choice::one_backend;
use crate::workflow::prepare::{CountAllocations, Work, prepare_on};

/// One iteration enters all that a thousand do.
const CASE_RUN_NS: f64 = 1.0;

pub struct Counted {
    profile: Result<Profile>,
    /// wasm-opt merges and inlines functions, so after it only a run of that very module shows that
    /// one never ran.
    has_all_names: bool,
}

impl Counted {
    pub fn new(runs: &Workload, measured: &Workload, preferred: &'static dyn Backend) -> Self {
        let target =
            |workload: &Workload| workload.cargo_target().map(|target| target.target.clone());
        let is_same_module = target(runs) == target(measured);
        let mut source = Source::working_tree(runs.clone());
        source.workload.build.wasm_opt = measured.build.wasm_opt.clone().filter(|_| is_same_module);
        let count_all = || {
            let backend = one_backend(
                preferred.accepts(runs).is_ok().then(|| preferred.name()),
                Role::Counting,
                runs,
            )?;
            let prepared = prepare_on(&source, backend, CountAllocations::Nowhere)?;
            let loaded = Work::choose(&prepared, CASE_RUN_NS)?.load(&prepared, backend.name())?;
            count(
                &loaded,
                CountRequest { instructions: true, with_setup: true, ..CountRequest::default() },
            )
        };
        Self {
            profile: count_all(),
            has_all_names: is_same_module || measured.build.wasm_opt.is_none(),
        }
    }

    pub fn mark(&self, sizes: &mut Sizes) {
        let is_related = |profile: &Profile| {
            let mut crates = profile.facts.iter().flat_map(|facts| &facts.build.crates).peekable();
            crates.peek().is_none()
                || crates
                    .any(|root| sizes.namespace.iter().any(|module| module.starts_with(&root.name)))
        };
        match &self.profile {
            Ok(profile) if is_related(profile) => sizes.join(profile, self.has_all_names),
            Ok(_) => {}
            Err(error) => sizes.caveats.push(
                CaveatKind::NotCounted
                    .says(format!("Which functions run is unknown: {}", brief(error))),
            ),
        }
    }
}
