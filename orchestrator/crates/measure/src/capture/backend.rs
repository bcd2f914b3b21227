//! What a back end must be able to do: build a workload, start a run, sample it and count it.

use std::ops::RangeInclusive;
use std::path::Path;
use std::rc::Rc;

use anyhow::{Result, bail};

use super::launcher::{self, Plan, RunReport};
use super::samples::SampledRuns;
use super::settings::Settings;
use crate::instrument::{CountRequest, Counted};
use crate::project::artifact::Artifact;
use crate::project::source::Source;
use crate::project::workload::Workload;
use twinprof_formats::symbols::Unstripped;
use twinprof_model::profile::{
    BackendName, Facts, Finding, Metric, ProfileBuilder, Recipe, RunFacts, Sampler,
};
use twinprof_model::system::digest::Hasher;

pub trait Backend: Sync {
    fn name(&self) -> BackendName;

    /// Those that `--sampler` may name here.
    fn samplers(&self) -> &'static [Sampler];

    /// Fails, with a remedy, for a kind of workload that no machine could run on this back end.
    fn accepts(&self, workload: &Workload) -> Result<()>;

    /// Fails, with a remedy, if this machine lacks something. It is asked before any build.
    fn is_available(&self, _: &Workload, _: &Settings) -> Result<()> {
        Ok(())
    }

    /// Whether it counts instructions exactly, as budgets need.
    fn counts_instructions(&self) -> bool;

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

    /// To take it apart. `path` is an artifact's.
    fn read(&self, path: &Path) -> Result<Unstripped> {
        Unstripped::read(path)
    }

    /// For `doctor`: tries what it needs, and changes nothing.
    fn examine(&self) -> Vec<Finding>;
}

/// An artifact, ready to run on its back end.
pub trait Runnable {
    /// What would ship, without debug info and names. Its length is the size, and two builds with
    /// the same hash do the same work.
    fn shipped(&self) -> Result<Hasher>;

    /// The same code under another invocation, where that is cheaper than loading it anew.
    fn reload(&self, _: &Rc<Artifact>) -> Option<Box<dyn Runnable>> {
        None
    }

    /// The same work with its code in a random order, for timing only. `None` where an edit cannot
    /// make other code faster or slower by moving it.
    fn in_layout(&self, _seed: u32) -> Result<Option<Box<dyn Runnable>>> {
        Ok(None)
    }

    /// One unprofiled run. With `sync_span`, it must stop before that span of its timeline, until
    /// the launcher lets it go on together with another.
    fn prepare(&self, sync_span: Option<usize>) -> Result<PreparedRun<'_>>;

    /// Starts the plans of prepared runs at the same time, and waits for them all.
    fn launch(&self, plans: Vec<Plan>) -> Result<Vec<RunReport>> {
        launcher::run_together(plans)
    }

    fn recorder<'a>(&'a self, settings: &'a Settings) -> Result<Box<dyn Recorder + 'a>>;

    /// Adds the exact metrics of one counted run to `builder`. What it cannot count and can do
    /// without, it explains in the facts. An error fails the command.
    fn count(&self, _: CountRequest, _: &Settings, _: &mut ProfileBuilder) -> Result<Counted> {
        bail!("this back end cannot count")
    }
}

/// The context of an error that is the engine's, and no fault of the workload.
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
    is_quiet: bool,
}

impl Loaded {
    /// By the ordinary recipe.
    pub fn build(backend: &'static dyn Backend, source: &Source) -> Result<Self> {
        Self::new(backend, backend.build(source, &backend.recipe(&source.workload)?)?)
    }

    /// `None` if allocations can be counted in this very build.
    pub fn rebuild_for_allocations(&self, source: &Source) -> Result<Option<Self>> {
        let other = self.backend.build_for_allocations(source, &self.artifact)?;
        other.map(|artifact| Self::new(self.backend, artifact)).transpose()
    }

    fn new(backend: &'static dyn Backend, artifact: Artifact) -> Result<Self> {
        let artifact = Rc::new(artifact);
        Ok(Self {
            backend,
            runnable: backend.load(Rc::clone(&artifact))?,
            artifact,
            is_quiet: false,
        })
    }

    /// The same files, with another invocation or other facts.
    pub fn changed(&self, change: impl FnOnce(&mut Artifact)) -> Result<Self> {
        let mut artifact = Rc::clone(&self.artifact);
        change(Rc::make_mut(&mut artifact));
        let reloaded = self.runnable.reload(&artifact);
        let runnable = reloaded.map_or_else(|| self.backend.load(Rc::clone(&artifact)), Ok)?;
        Ok(Self { artifact, runnable, ..*self })
    }

    /// For one of many short steps, which the caller announces.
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
            artifact_path: self.artifact.path().to_str().map(str::to_owned),
            ..Facts::of_build(self.backend.name(), self.artifact.facts.clone())
        }
    }
}
