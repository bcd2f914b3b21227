//! The two sides of `ab`, built for one back end, and what is known of them before they run.

use anyhow::{Context, Result};

use crate::workflow::cases;
use crate::workflow::choice::BrokenByTheChange;
use twinprof_analysis::analysis::between_builds;
use twinprof_measure::capture::backend::{Backend, Loaded};
use twinprof_measure::capture::cases::Cases;
use twinprof_measure::capture::pairs::PairedRuns;
use twinprof_measure::project::artifact::Artifact;
use twinprof_measure::project::path_from;
use twinprof_measure::project::source::Source;
use twinprof_model::profile::{BackendName, BuildFacts, Caveat, CrateRoot, names};
use twinprof_model::system::digest::Hasher;
use twinprof_model::system::{folders, step};

pub struct Sides<'a> {
    pub backend: &'static dyn Backend,
    pub loaded: [Loaded; 2],
    /// Only for a suite.
    pub cases: Option<[Cases; 2]>,
    pub shipped: [Hasher; 2],
    sources: &'a [Source; 2],
}

impl<'a> Sides<'a> {
    pub fn build(backend: &'static dyn Backend, sources: &'a [Source; 2]) -> Result<Self> {
        let build = |source: &Source| {
            let (workload, name) = (&source.workload.name, backend.name());
            step(format_args!("{workload} · {name} · building {source}"));
            let loaded = Loaded::build(backend, source)?;
            anyhow::Ok((cases::list(&source.workload, &loaded)?, loaded))
        };
        let [base, other] = sources;
        let (base_cases, base) = build(base).with_context(|| format!("on the side of {base}"))?;
        let (other_cases, other) =
            build(other).with_context(|| BrokenByTheChange(other.to_string()))?;
        let (loaded, cases) = ([base, other], base_cases.zip(other_cases).map(Into::into));
        let shipped = [loaded[0].runnable.shipped()?, loaded[1].runnable.shipped()?];
        Ok(Self { backend, loaded, cases, shipped, sources })
    }

    pub fn name(&self) -> BackendName {
        self.backend.name()
    }

    pub fn facts(&self) -> [&BuildFacts; 2] {
        self.loaded.each_ref().map(|loaded| &loaded.artifact.facts)
    }

    /// The same code, which is given the same things.
    pub fn are_identical(&self) -> bool {
        let given = |side: usize| {
            let Artifact { invocation, workspace_root, .. } = &*self.loaded[side].artifact;
            let root = workspace_root.as_ref().and_then(|root| root.to_str()).unwrap_or_default();
            let variables = invocation.guest_environment().into_iter();
            let variables = variables.map(|(name, it)| (name, it.strip_prefix(root).unwrap_or(it)));
            let script = invocation.script.as_ref().map(|path| std::fs::read(path).ok());
            (Vec::from_iter(variables), &invocation.arguments, script)
        };
        self.shipped[0] == self.shipped[1] && given(0) == given(1)
    }

    pub fn warm_up(&self) -> Result<PairedRuns<'_>> {
        let runnables = self.loaded.each_ref().map(|loaded| &*loaded.runnable);
        PairedRuns::warm_up(runnables, self.sources.each_ref().map(Source::to_string))
    }

    /// How the two differ, other than in the library's source.
    pub fn caveats(&self) -> Vec<Caveat> {
        if self.sources.iter().all(Source::is_working_tree) {
            // Only the settings that the user asked for.
            return Vec::new();
        }
        let borrowed = self.sources.iter().filter(|source| source.is_borrowed);
        let borrowed = borrowed.map(|source| Caveat::BorrowedWorkload(source.to_string()));
        let [before, after] = self.facts().map(|facts| facts.rustc.clone().unwrap_or_default());
        let toolchain = (before != after).then_some(Caveat::DifferentToolchain { before, after });
        let [base, other] = self.facts();
        let others =
            [self.edited_workload(), self.shared_library(), toolchain, between_builds(base, other)];
        borrowed.chain(others.into_iter().flatten()).collect()
    }

    fn edited_workload(&self) -> Option<Caveat> {
        let [base, other] = self.sources.each_ref().map(|source| &source.workload);
        let shown = path_from(&other.cargo_target()?.workspace_root, &other.own_source()?);
        let is_edited = base.source_digest() != other.source_digest();
        is_edited.then(|| Caveat::WorkloadEdited(shown.display().to_string()))
    }

    fn shared_library(&self) -> Option<Caveat> {
        let [base, other] = self.facts();
        let file = |root: &CrateRoot| std::fs::canonicalize(&root.file).ok();
        let downloads = folders::cargo_home().and_then(|home| home.canonicalize().ok());
        let is_shared = |root: &&CrateRoot| {
            other.namespace.iter().any(|module| names::is_within(module, &root.name))
                && file(root).is_some_and(|path| {
                    downloads.as_ref().is_none_or(|home| !path.starts_with(home))
                })
                && base.crates.iter().any(|theirs| file(theirs) == file(root))
        };
        let shared =
            Vec::from_iter(other.crates.iter().filter(is_shared).map(|root| root.name.clone()));
        (!shared.is_empty()).then_some(Caveat::SharedLibrary(shared))
    }
}
