//! A back end for unit tests. Its module is a TOML file that says what a run would cost, and it
//! starts no process.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::path::Path;
use std::rc::Rc;

use anyhow::{Result, ensure};
use serde::Deserialize;
use twinprof_measure::capture::backend::{
    Backend, Capabilities, PreparedRun, Recorder, Role, Run, Runnable, WarmUp,
};
use twinprof_measure::capture::launcher::{Ending, Plan, RunReport};
use twinprof_measure::capture::samples::SampledRuns;
use twinprof_measure::capture::settings::Settings;
use twinprof_measure::instrument::{CountRequest, Counted};
use twinprof_measure::project::artifact::Artifact;
use twinprof_measure::project::build;
use twinprof_measure::project::recipe::Platform;
use twinprof_measure::project::source::Source;
use twinprof_measure::project::spec::WorkloadSpec;
use twinprof_measure::project::workload::{Workload, WorkloadKind};
use twinprof_model::profile::{
    BackendName, CountingFacts, Facts, Finding, Labels, Metric, ProfileBuilder, Recipe, RunFacts,
    Sampler, Timing,
};
use twinprof_model::system::digest::Hasher;
use twinprof_model::system::failure::{Failure, FailureKind, run_failure};

pub const NAME: BackendName = BackendName("fake");
/// Each run's time is off by up to this share.
const NOISE: f64 = 0.002;

pub struct Fake;

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Costs {
    /// By function. Each takes a microsecond.
    instructions: BTreeMap<String, u64>,
    /// Added to each function's count for each step of the seed.
    per_seed: u64,
    allocations: u64,
    output: String,
    /// Added to its size.
    padding: usize,
    /// The share by which the ordinary build's layout changes its time. Others do up to as much.
    luck: f64,
    /// Work that its code and its counts do not show. The variable `HIDDEN_FACTOR` sets it.
    #[serde(skip)]
    hidden_factor: Option<f64>,
    times_out: When,
    cannot_shuffle: bool,
    threads: u64,
    fails: When,
    output_varies: When,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum When {
    #[default]
    Never,
    SharingCore,
    Shuffled,
    Always,
}

/// Writes `costs` to `NAME.fake` in `folder`, which becomes a project if it is none.
pub fn workload(folder: &Path, name: &str, costs: &str) -> Workload {
    let module = folder.join(format!("{name}.fake"));
    std::fs::write(&module, costs).unwrap();
    std::fs::File::options().append(true).create(true).open(folder.join("twinprof.toml")).unwrap();
    Workload::find(None, flags(&module), folder).unwrap()
}

pub fn flags(module: &Path) -> WorkloadSpec {
    let (module, namespace) = (Some(module.to_owned()), vec!["lib".to_owned()]);
    WorkloadSpec { module, namespace, ..WorkloadSpec::default() }
}

impl Backend for Fake {
    fn capabilities(&self) -> &'static Capabilities {
        &Capabilities {
            name: NAME,
            platform: Platform::Wasm,
            samplers: &[Sampler::Timer],
            has_layouts: true,
            counting_slowdown: 1,
            roles: &[(Role::Counting, u8::MAX)],
            options: &[],
        }
    }

    fn accepts(&self, workload: &Workload) -> Result<()> {
        ensure!(
            matches!(workload.kind, WorkloadKind::Module(_)),
            "the fake back end needs a module"
        );
        Ok(())
    }

    fn recipe(&self, workload: &Workload) -> Result<Recipe> {
        let rustflags = Vec::from_iter(workload.build.variables.get("RUSTFLAGS").cloned());
        Ok(Recipe { rustflags, ..Recipe::default() })
    }

    fn build(&self, source: &Source, recipe: &Recipe) -> Result<Artifact> {
        let mut artifact = build::build(source, recipe)?;
        artifact.facts.recipe = Some(recipe.clone());
        Ok(artifact)
    }

    fn build_for_allocations(&self, _: &Source, _: &Artifact) -> Result<Option<Artifact>> {
        Ok(None)
    }

    /// Each rustflag and each argument adds the work of the module once more.
    fn load(&self, artifact: Rc<Artifact>) -> Result<Box<dyn Runnable>> {
        let text = artifact.read()?;
        let mut costs: Costs = toml::from_slice(&text)?;
        let factor =
            artifact.invocation.given_variables.iter().find(|(name, _)| name == "HIDDEN_FACTOR");
        costs.hidden_factor = factor.and_then(|(_, value)| value.parse().ok());
        let flags = artifact.facts.recipe.as_ref().map_or(0, |recipe| recipe.rustflags.len());
        let factor = (1 + flags + artifact.invocation.arguments.len()) as u64;
        costs.instructions.values_mut().for_each(|count| *count *= factor);
        let hash = Hasher::new().add(&text).add(&factor.to_le_bytes());
        let random = RefCell::new(fastrand::Rng::with_seed(u64::from_str_radix(&hash.hex(), 16)?));
        let shipped = hash.add(&vec![0; 10_000 + costs.padding]);
        Ok(Box::new(Program { shipped, costs, random, is_shuffled: false }))
    }

    fn examine(&self) -> Vec<Finding> {
        Vec::new()
    }
}

struct Program {
    costs: Costs,
    shipped: Hasher,
    random: RefCell<fastrand::Rng>,
    is_shuffled: bool,
}

impl Program {
    fn run(&self, shares_core: bool) -> Result<RunFacts> {
        let happens = |when| match when {
            When::Never => false,
            When::SharingCore => shares_core,
            When::Shuffled => self.is_shuffled,
            When::Always => true,
        };
        if happens(self.costs.fails) {
            return Err(run_failure!("the workload failed with exit code 101"));
        }
        if happens(self.costs.times_out) {
            return Err(Failure::new(FailureKind::TimedOut, "the workload timed out").into());
        }
        let mut random = self.random.borrow_mut();
        let true_ns = 1e3
            * self.costs.hidden_factor.unwrap_or(1.0)
            * self.costs.instructions.values().sum::<u64>() as f64;
        let cpu_ns =
            (true_ns * (1.0 + self.costs.luck + NOISE * (2.0 * random.f64() - 1.0))) as u64;
        let mut output = Hasher::new().add(self.costs.output.as_bytes());
        if happens(self.costs.output_varies) {
            output = output.add(&random.u64(..).to_le_bytes());
        }
        let time = Timing { cpu_ns, wall_ns: cpu_ns / self.costs.threads.max(1) };
        Ok(RunFacts { time, output: Some(output.into()), ..RunFacts::default() })
    }
}

impl Runnable for Program {
    fn shipped(&self) -> Result<Hasher> {
        Ok(self.shipped)
    }

    fn in_layout(&self, _: u32) -> Result<Option<Box<dyn Runnable>>> {
        ensure!(!self.costs.cannot_shuffle, "the linker cannot shuffle");
        let mut random = self.random.borrow_mut().fork();
        let costs =
            Costs { luck: self.costs.luck * (2.0 * random.f64() - 1.0), ..self.costs.clone() };
        Ok(Some(Box::new(Self { costs, random: random.into(), is_shuffled: true, ..*self })))
    }

    fn prepare(&self, sync_span: Option<usize>) -> Result<PreparedRun<'_>> {
        let finish = move |_| {
            let facts = self.run(sync_span.is_some())?;
            let parallel_cpu_ns = facts.time.cpu_ns - facts.time.wall_ns;
            Ok(Run { facts, sync_span: Some(0), parallel_cpu_ns, ..Run::default() })
        };
        let plan = Plan::new(Path::new("fake"), std::time::Duration::MAX);
        Ok(PreparedRun { plan, finish: Box::new(finish) })
    }

    fn launch(&self, plans: Vec<Plan>) -> Result<Vec<RunReport>> {
        let ended_well = |_| RunReport { ending: Ending::Exited(0), ..RunReport::default() };
        Ok(plans.iter().map(ended_well).collect())
    }

    fn recorder<'a>(&'a self, _: &'a Settings) -> Result<Box<dyn Recorder + 'a>> {
        Ok(Box::new(self))
    }

    fn count(
        &self,
        request: CountRequest,
        _: &Settings,
        builder: &mut ProfileBuilder,
    ) -> Result<Counted> {
        let output = self.run(false)?.output;
        for (function, count) in &self.costs.instructions {
            let count = (count + self.costs.per_seed * u64::from(request.seed)) as i64;
            let instructions = request.instructions.then_some((Metric::INSTRUCTIONS, count));
            let allocations = request.allocations.then_some(self.costs.allocations as i64);
            let allocations = allocations.map(|count| (Metric::ALLOC_OBJECTS, count));
            let values = Vec::from_iter(instructions.into_iter().chain(allocations));
            builder.test_sample(function, None, &values);
        }
        let facts = CountingFacts { output, ..CountingFacts::default() };
        Ok(Counted { facts, may_vary: self.costs.per_seed > 0, caveat: None })
    }
}

impl Recorder for &Program {
    fn sampler(&self) -> Sampler {
        Sampler::Timer
    }

    fn warm_up(&mut self) -> Result<WarmUp> {
        let facts = self.run(false)?;
        Ok(WarmUp { sampled_ns: facts.time.cpu_ns, facts })
    }

    fn sample(
        &mut self,
        runs: RangeInclusive<u32>,
        hz: u32,
        samples: &mut SampledRuns,
    ) -> Result<Vec<RunFacts>> {
        let sample_run = |run| {
            for (function, count) in &self.costs.instructions {
                let location = samples.builder.named_location(function);
                let stack = samples.builder.stack(&[location]);
                let labels = Labels { run: Some(run), ..Labels::default() };
                samples.add(
                    stack,
                    labels,
                    count * 1000,
                    (count * u64::from(hz) / 1_000_000) as i64,
                );
            }
            self.run(false)
        };
        runs.map(sample_run).collect()
    }

    fn amend(&mut self, _: &mut Facts) -> Result<()> {
        Ok(())
    }
}
