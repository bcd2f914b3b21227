//! What a back end must be able to do: build a workload, start a run, sample it and count it.

use std::ops::RangeInclusive;
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;
use twinprof_formats::symbols::Unstripped;
use twinprof_model::profile::{
    BackendName, Facts, Finding, Metric, ProfileBuilder, Recipe, RunFacts, Sampler,
};
use twinprof_model::system::digest::Hasher;

use super::launcher::{self, Plan, RunReport};
use super::samples::SampledRuns;
use super::settings::Settings;
use crate::instrument::{CountRequest, Counted};
use crate::project::artifact::Artifact;
use crate::project::engine_options::EngineOption;
use crate::project::recipe::Platform;
use crate::project::source::Source;
use crate::project::workload::Workload;

/// What a back end can do, and which commands use it by default.
pub struct Capabilities {
    pub name: BackendName,
    pub platform: Platform,
    /// The samplers that `--sampler` may name.
    pub samplers: &'static [Sampler],
    /// Whether moving code changes its time, so that a comparison must try many layouts.
    pub has_layouts: bool,
    /// About how many times as long a run takes when its instructions are counted.
    pub counting_slowdown: u32,
    /// The back end's rank in each role. Of those that accept a workload, the lowest-ranked serve.
    pub roles: &'static [(Role, u8)],
    pub options: &'static [EngineOption],
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// The back ends that `both` means, and on which a new budget gets its ceilings.
    Both,
    /// The back ends that `browsers` means. They start slowly, so `all` leaves them out.
    Browsers,
    /// Where `bisect` and `scale` count, and which of two that run the same code counts for both.
    Counting,
    Tuning,
    /// Where `resources` follows a workload.
    Following,
    /// Where a wasm-bindgen package is built as it ships.
    Packaging,
}

impl Capabilities {
    pub fn rank(&self, role: Role) -> Option<u8> {
        self.roles.iter().find(|(own, _)| *own == role).map(|(_, rank)| *rank)
    }

    pub fn counts(&self) -> bool {
        self.rank(Role::Counting).is_some()
    }

    /// Whether counting costs so much that a long run is counted only if the user asks.
    pub fn counts_slowly(&self) -> bool {
        self.counting_slowdown >= 10
    }

    /// Whether a run of this length is counted without being asked for.
    pub fn counts_by_default(&self, run_ns: f64) -> bool {
        const PATIENCE_NS: f64 = 30e9;
        !self.counts_slowly() || run_ns * f64::from(self.counting_slowdown) <= PATIENCE_NS
    }
}

pub trait Backend: Sync {
    fn capabilities(&self) -> &'static Capabilities;

    fn name(&self) -> BackendName {
        self.capabilities().name
    }

    /// Fails for a kind of workload that no machine could run on this back end.
    fn accepts(&self, workload: &Workload) -> Result<()>;

    /// Fails, with a remedy, if this machine lacks something. It is asked before any build.
    fn is_available(&self, _: &Workload, _: &Settings) -> Result<()> {
        Ok(())
    }

    /// Does beside the build what a recording would otherwise wait for. It reports no failure, since
    /// the recording will meet that again.
    fn anticipate_recording(&self, _: &Settings) {}

    /// Fails, with a remedy, if this machine lacks the tool that counts instructions.
    fn can_count(&self) -> Result<()> {
        Ok(())
    }

    fn recipe(&self, workload: &Workload) -> Result<Recipe>;

    /// Compiles, and takes the recipe's steps after linking.
    fn build(&self, source: &Source, recipe: &Recipe) -> Result<Artifact>;

    /// Another build to count allocations in, if the ordinary one will not do.
    fn build_for_allocations(
        &self,
        source: &Source,
        ordinary: &Artifact,
    ) -> Result<Option<Artifact>>;

    fn load(&self, artifact: Rc<Artifact>) -> Result<Box<dyn Runnable>>;

    /// Reads an artifact's sections and symbols, for `size`.
    fn read(&self, path: &Path) -> Result<Unstripped> {
        Unstripped::read(path)
    }

    /// Tries what the back end needs, for `doctor`, and changes nothing.
    fn examine(&self) -> Vec<Finding>;
}

/// An artifact, ready to run on its back end.
pub trait Runnable {
    /// Hashes what would ship, without debug info and names. Its length is the size, and two builds
    /// with the same hash have the same code.
    fn shipped(&self) -> Result<Hasher>;

    /// Reuses the loaded code under another invocation, where that is cheaper than loading it anew.
    fn reload(&self, _: &Rc<Artifact>) -> Option<Box<dyn Runnable>> {
        None
    }

    /// Returns the same work with its code in a random order, for timing only. `None` where an edit
    /// cannot make other code faster or slower by moving it.
    fn in_layout(&self, _seed: u32) -> Result<Option<Box<dyn Runnable>>> {
        Ok(None)
    }

    /// Prepares one unprofiled run. With `sync_span`, it must stop before that span of its
    /// timeline, until the launcher lets it go on together with another.
    fn prepare(&self, sync_span: Option<usize>) -> Result<PreparedRun<'_>>;

    /// Prepares a run for `resources` to follow, and returns its start-up time, which trends leave
    /// out.
    fn prepare_to_follow(&self) -> Result<(PreparedRun<'_>, Duration)> {
        Ok((self.prepare(None)?, Duration::ZERO))
    }

    /// Starts the plans of prepared runs at the same time, and waits for them all.
    fn launch(&self, plans: Vec<Plan>) -> Result<Vec<RunReport>> {
        launcher::run_together(plans)
    }

    fn recorder<'a>(&'a self, settings: &'a Settings) -> Result<Box<dyn Recorder + 'a>>;

    /// Adds the exact metrics of one counted run to `builder`. What it cannot count and can do
    /// without, it explains in the facts. An error fails the command.
    fn count(
        &self,
        request: CountRequest,
        settings: &Settings,
        builder: &mut ProfileBuilder,
    ) -> Result<Counted>;
}

/// Marks an error as the engine's limitation, and not the workload's fault.
#[derive(Debug)]
pub struct Unsupported;

impl std::fmt::Display for Unsupported {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("the engine lacks a feature")
    }
}

pub struct PreparedRun<'a> {
    pub plan: Plan,
    /// Reads the launcher's report of a process that ended well.
    pub finish: Box<dyn FnOnce(RunReport) -> Result<Run> + 'a>,
}

/// An unprofiled run.
#[derive(Default)]
pub struct Run {
    pub facts: RunFacts,
    /// The span of its timeline at which its work begins, if it can be stopped there.
    pub sync_span: Option<usize>,
    /// The workload's CPU time on other threads and in child processes.
    pub parallel_cpu_ns: u64,
    /// The engine has no CPU clock, so its runs cannot share a core.
    pub has_only_wall_time: bool,
    /// The lines in which a suite answers its plan.
    pub reports: Vec<String>,
}

/// One recording under a sampler.
pub trait Recorder {
    fn sampler(&self) -> Sampler;

    fn metric(&self) -> Metric {
        Metric::CPU
    }

    /// The first run, which is shown apart as the cold one.
    fn warm_up(&mut self) -> Result<WarmUp>;

    /// Names a sampler that keeps deeper stacks than this one, if the user left the choice open.
    fn sampler_for_deep_stacks(&self) -> Option<Sampler> {
        None
    }

    fn sessions(&self) -> Sessions {
        Sessions::ForEachRun
    }

    /// Makes the runs with these numbers, and adds their samples.
    fn sample(
        &mut self,
        runs: RangeInclusive<u32>,
        hz: u32,
        samples: &mut SampledRuns,
    ) -> Result<Vec<RunFacts>>;

    /// Adds to the facts of the finished capture, or corrects them.
    fn amend(&mut self, facts: &mut Facts) -> Result<()>;
}

/// How many runs one call of [`Recorder::sample`] gets.
#[derive(Clone, Copy)]
pub enum Sessions {
    ForEachRun,
    /// The sampler is slow to start, but its temporary file must stay small.
    Few,
    One,
}

pub struct WarmUp {
    pub facts: RunFacts,
    /// How much time the sampler will see in a run, by which its rate is chosen.
    pub sampled_ns: u64,
}

/// A source that has been built for a back end, and loaded there.
pub struct Loaded {
    pub backend: &'static dyn Backend,
    pub artifact: Rc<Artifact>,
    pub runnable: Box<dyn Runnable>,
    pub allocations: Allocations,
    is_quiet: bool,
}

/// Where a build's allocations can be counted.
pub enum Allocations {
    NotWanted,
    InThisBuild,
    In(Box<Loaded>),
    /// The build for counting allocations failed, for this reason.
    Unknown(String),
}

impl Loaded {
    /// Builds by the ordinary recipe.
    pub fn build(backend: &'static dyn Backend, source: &Source) -> Result<Self> {
        Self::new(backend, backend.build(source, &backend.recipe(&source.workload)?)?)
    }

    /// Builds the source again, unless allocations can be counted in this very build.
    pub fn build_for_allocations(&self, source: &Source) -> Result<Allocations> {
        Ok(match self.backend.build_for_allocations(source, &self.artifact)? {
            Some(artifact) => Allocations::In(Self::new(self.backend, artifact)?.into()),
            None => Allocations::InThisBuild,
        })
    }

    fn new(backend: &'static dyn Backend, artifact: Artifact) -> Result<Self> {
        let artifact = Rc::new(artifact);
        Ok(Self {
            backend,
            runnable: backend.load(Rc::clone(&artifact))?,
            artifact,
            allocations: Allocations::NotWanted,
            is_quiet: false,
        })
    }

    /// Returns the same files with another invocation, or other facts.
    pub fn changed(&self, change: &dyn Fn(&mut Artifact)) -> Result<Self> {
        let mut artifact = Rc::clone(&self.artifact);
        change(Rc::make_mut(&mut artifact));
        let reloaded = self.runnable.reload(&artifact);
        let runnable = reloaded.map_or_else(|| self.backend.load(Rc::clone(&artifact)), Ok)?;
        let allocations = match &self.allocations {
            Allocations::NotWanted => Allocations::NotWanted,
            Allocations::InThisBuild => Allocations::InThisBuild,
            Allocations::In(other) => Allocations::In(other.changed(change)?.into()),
            Allocations::Unknown(why) => Allocations::Unknown(why.clone()),
        };
        Ok(Self { artifact, runnable, allocations, ..*self })
    }

    /// Makes one unprofiled run.
    pub fn run(&self) -> Result<Run> {
        let PreparedRun { plan, finish } = self.runnable.prepare(None)?;
        let timeout = plan.timeout;
        let report = self.runnable.launch(vec![plan])?.remove(0);
        report.check(timeout)?;
        finish(report)
    }

    /// Stops announcing steps, for a caller that takes many short ones.
    pub fn quiet(self) -> Self {
        Self { is_quiet: true, ..self }
    }

    /// Tells the user which step has begun.
    pub fn announce(&self, step: impl std::fmt::Display) {
        let (workload, backend) = (&self.artifact.facts.workload, self.backend.name());
        if !self.is_quiet {
            twinprof_model::system::step(format_args!("{workload} · {backend} · {step}"));
        }
    }

    /// The facts of a capture in which nothing has been measured yet.
    pub fn facts(&self, settings: &Settings) -> Facts {
        Facts {
            machine: settings.machine.clone(),
            pinned_core: settings.core,
            command: settings.command.clone(),
            notes: self.artifact.notes.clone(),
            has_layouts: Some(self.backend.capabilities().has_layouts),
            artifact_path: self.artifact.path().to_str().map(str::to_owned),
            ..Facts::of_build(self.backend.name(), self.artifact.facts.clone())
        }
    }
}
