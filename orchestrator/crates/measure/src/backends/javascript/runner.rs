//! Starts an engine on its host, and reads what that leaves.

use std::fs::{self, File};
use std::io::BufReader;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result, bail};
use twinprof_model::profile::{Caveat, OutputDigest, RunFacts};
use twinprof_model::system::digest::Hasher;
use twinprof_model::system::exchange::{read_json, write_json};
use twinprof_model::system::failure::run_failure;
use twinprof_model::system::files;
use twinprof_model::system::scratch::Scratch;

use super::js_names::HOST_FOLDER;
use super::sampling::{Sampled, Sampling};
use super::ticks::numbered;
use super::wire::{CountingPlan, DiagnosisPlan, Driver, HostPlan, HostReport, Program};
use crate::capture::launcher::{self, EXITED_EARLY, Plan, RunReport};
use crate::capture::protocol::{Outcome, Transcript};
use crate::capture::timeline::{Reading, Timeline};
use crate::project::invocation::Invocation;

/// The shared JavaScript, by its paths from the back ends' folder.
const SHARED_FILES: [(&str, &str); 9] = [
    ("javascript/host/counting.mjs", include_str!("host/counting.mjs")),
    ("javascript/host/diagnosis.mjs", include_str!("host/diagnosis.mjs")),
    ("javascript/host/failure.mjs", include_str!("host/failure.mjs")),
    ("javascript/host/module.mjs", include_str!("host/module.mjs")),
    ("javascript/host/package.mjs", include_str!("host/package.mjs")),
    ("javascript/host/records.mjs", include_str!("host/records.mjs")),
    ("javascript/host/run.mjs", include_str!("host/run.mjs")),
    ("javascript/host/stack.mjs", include_str!("host/stack.mjs")),
    ("javascript/host/wasi.mjs", include_str!("host/wasi.mjs")),
];

/// An engine, as this machine has it.
pub trait Runtime {
    /// Names the engine with its version.
    fn name(&self) -> String;

    /// Says how its code is made and timed. Captures store this, so that unlike ones are told apart.
    fn method(&self, _: &Invocation) -> &'static str;

    /// Returns its host's files, by their paths from the back ends' folder.
    fn host_files(&self) -> &'static [(&'static str, &'static str)];

    /// Returns how many unmeasured runs come first. A function that is entered once a run is
    /// optimized only for the next run, and JavaScript only once it has run for a while.
    fn warm_ups(&self, _: &Invocation, _: &Program) -> u32 {
        3
    }

    /// Fills in what is to be started, so that the host follows the session's plan.
    fn complete(&self, plan: &mut Plan, runner: &Runner, session: &Session, purpose: &Purpose);

    /// Carries out the plans at the same time.
    fn launch(&self, plans: Vec<Plan>) -> Result<Vec<RunReport>> {
        launcher::run_together(plans)
    }

    /// Returns the module that is run for samples, if the profiled one will not do.
    fn module_for_samples(&self, profiled: &[u8]) -> Result<Option<Vec<u8>>> {
        numbered(profiled).map(Some)
    }

    /// Carries out a plan whose purpose is sampling. The sampler's files go to the session's folder.
    fn launch_sampled(&self, plan: Plan) -> Result<RunReport> {
        Ok(self.launch(vec![plan])?.remove(0))
    }

    /// Reads the samples that a session left.
    fn read_samples(&self, folder: &Path, sampling: &mut Sampling) -> Result<Sampled>;

    fn can_count(&self) -> Result<()> {
        bail!("{} is not counted in; the back ends wasm and v8 count the same code", self.name())
    }

    /// Says how it differs from what users run.
    fn caveat(&self) -> Option<Caveat> {
        None
    }
}

pub struct Runner {
    pub runtime: Rc<dyn Runtime>,
    pub invocation: Invocation,
    /// Holds the host's files, and whatever else lasts for all runs.
    pub scratch: Scratch,
}

/// What one process or page is for.
pub enum Purpose {
    /// The first run, as the engine would make it by itself.
    Cold,
    Timed,
    /// Runs without end, none of which is measured.
    Repeated,
    Sampled {
        hz: u32,
        runs: u32,
    },
    Counted(CountingPlan),
    Diagnosis(DiagnosisPlan),
}

/// The folder in which one process or page leaves its files.
pub struct Session {
    pub folder: Scratch,
    /// Whether loading the package is part of the one run.
    pub is_cold: bool,
}

impl Runner {
    pub fn new(runtime: Rc<dyn Runtime>, invocation: Invocation) -> Result<Self> {
        let runner = Self { runtime, invocation, scratch: Scratch::new()? };
        for (name, contents) in SHARED_FILES.iter().chain(runner.runtime.host_files()) {
            files::write_if_changed(&runner.host_file(name), contents, 0o644)?;
        }
        Ok(runner)
    }

    pub fn host_file(&self, name: &str) -> PathBuf {
        self.scratch.file(HOST_FOLDER).join(name)
    }

    pub fn prepare(&self, program: &Program, purpose: Purpose) -> Result<(Session, Plan)> {
        let invocation = &self.invocation;
        let is_cold =
            invocation.is_cold && matches!(purpose, Purpose::Timed | Purpose::Sampled { .. });
        let session = Session { folder: Scratch::new()?, is_cold };
        let is_package = matches!(program.driver, Driver::Package { .. });
        let mut host = HostPlan {
            program,
            folder: session.folder.path().to_owned(),
            warm_ups: if is_cold { 0 } else { self.runtime.warm_ups(invocation, program) },
            runs: 1,
            sampled: false,
            is_cold,
            size_factor: invocation.size_factor,
            counting: None,
            diagnosis: None,
        };
        let mut timeout = invocation.timeout;
        match &purpose {
            Purpose::Cold => host.warm_ups = 0,
            Purpose::Repeated => host.warm_ups = u32::MAX - 1,
            Purpose::Timed => {}
            Purpose::Sampled { runs, .. } => (host.runs, host.sampled) = (*runs, true),
            Purpose::Counted(counting) => {
                timeout = invocation.counting_timeout();
                // A package's first call fills caches and grows the heap, which its times leave out.
                host.warm_ups = u32::from(is_package);
                host.counting = Some(counting);
            }
            Purpose::Diagnosis(diagnosis) => host.diagnosis = Some(diagnosis),
        }
        write_json(&session.plan(), &host)?;
        let mut plan = Plan {
            folder: invocation.folder.clone().into(),
            watches_the_machine: true,
            ..Plan::new("".as_ref(), timeout.saturating_mul(host.warm_ups + host.runs))
        };
        self.runtime.complete(&mut plan, self, &session, &purpose);
        Ok((session, plan))
    }

    /// Carries out one plan, and fails if its process or page does.
    pub fn run(&self, plan: Plan) -> Result<RunReport> {
        let timeout = plan.timeout;
        let report = self.runtime.launch(vec![plan])?.remove(0);
        report.check(timeout).map(|()| report)
    }
}

impl Session {
    pub fn plan(&self) -> PathBuf {
        self.folder.file("plan.json")
    }

    pub fn report(&self, process: &RunReport) -> Result<HostReport> {
        read_json(&self.folder.file("report.json")).with_context(|| {
            format!("the engine ended without a report\n{}", process.last_words(None))
        })
    }

    /// Returns the facts of the process's one measured run.
    pub fn facts(&self, process: &RunReport) -> Result<RunFacts> {
        self.facts_of(1, process, &process.timeline, &process.outcome)
    }

    pub fn facts_of(
        &self,
        run: u32,
        process: &RunReport,
        timeline: &Timeline,
        outcome: &Outcome,
    ) -> Result<RunFacts> {
        if outcome.unfinished {
            return Err(run_failure!("the workload {EXITED_EARLY}"));
        }
        let written = || {
            let bytes = fs::read(self.folder.file(&format!("output-{run}"))).ok()?;
            Some(OutputDigest::from(Hasher::new().add(&bytes)))
        };
        let facts = process.facts(timeline, outcome.output.clone().or_else(written));
        // The time before the first measured moment is mostly that of the unmeasured runs.
        Ok(RunFacts { start_up_ns: None, ..facts })
    }
}

/// Reads the records that a run left in a session's folder, where it sent the launcher none.
pub fn transcript(folder: &Path, run: u32) -> Result<(Timeline, Outcome)> {
    let records = File::open(folder.join(format!("records-{run}")))
        .context("the engine left no records of a run")?;
    let transcript = Transcript::new(Reading::default(), None).read(BufReader::new(records));
    Ok(transcript.finish(Reading::default()))
}
