//! Runs a workload as a process of this machine.

mod allocations;
mod callgrind;
mod choice;
mod counting_build;
mod in_process;
mod layout;
mod perf;
mod preload;
mod recorder;
mod sampler;
mod samply;
mod tally;

use std::path::PathBuf;
use std::rc::Rc;

use anyhow::{Result, bail, ensure};
use twinprof_model::profile::{BackendName, Finding, ProfileBuilder, Recipe, Sampler};
use twinprof_model::system::digest::Hasher;
use twinprof_model::system::files;
use twinprof_model::system::scratch::Scratch;
use twinprof_platform::{Os, System};

use crate::capture::backend::{Backend, Capabilities, PreparedRun, Recorder, Role, Run, Runnable};
use crate::capture::launcher::{Plan, RunReport, Start};
use crate::capture::protocol::SIZE_VARIABLE;
use crate::capture::settings::Settings;
use crate::instrument::{CountRequest, Counted};
use crate::project::artifact::Artifact;
use crate::project::build;
use crate::project::recipe::{self, Platform};
use crate::project::source::Source;
use crate::project::workload::{Workload, WorkloadKind};

const CAPABILITIES: Capabilities = Capabilities {
    name: BackendName::NATIVE,
    platform: Platform::Host,
    samplers: &choice::SAMPLERS,
    has_layouts: true,
    counting_slowdown: 50,
    roles: &[(Role::Both, 0), (Role::Counting, 2), (Role::Tuning, 2), (Role::Following, 0)],
    options: &[perf::KEPT_DATA, perf::KEPT_TEXT, perf::STACK_BYTES],
};

pub struct Native;

impl Backend for Native {
    fn capabilities(&self) -> &'static Capabilities {
        &CAPABILITIES
    }

    fn accepts(&self, workload: &Workload) -> Result<()> {
        match workload.kind {
            WorkloadKind::Module(_) => bail!("--module has no native side"),
            WorkloadKind::Package { .. } => bail!("--pkg has no native side"),
            WorkloadKind::Script { .. } => bail!("--script has no native side"),
            _ => Ok(()),
        }
    }

    /// Checks only a sampler that the user asked for, since `auto` always finds some way to sample.
    fn is_available(&self, _: &Workload, settings: &Settings) -> Result<()> {
        let is_another =
            settings.sampler_among(&choice::SAMPLERS).is_some_and(|kind| kind != Sampler::Perf);
        ensure!(
            !is_another || !perf::has_options(settings),
            "--perf-data, --perf-text and --stack-bytes need perf; leave them or --sampler out"
        );
        if choice::wanted(settings).is_some() {
            choice::choose(settings)?;
        }
        Ok(())
    }

    fn anticipate_recording(&self, settings: &Settings) {
        if Os::HAS_LINUX_TOOLS && choice::wanted(settings).is_none() {
            let _ = perf::Perf::probe(settings);
        }
    }

    fn can_count(&self) -> Result<()> {
        callgrind::version().map(drop)
    }

    fn recipe(&self, workload: &Workload) -> Result<Recipe> {
        recipe::of(workload, Platform::Host)
    }

    fn build(&self, source: &Source, recipe: &Recipe) -> Result<Artifact> {
        build::build(source, recipe)
    }

    fn build_for_allocations(
        &self,
        source: &Source,
        ordinary: &Artifact,
    ) -> Result<Option<Artifact>> {
        counting_build::build(source, ordinary).map(Some)
    }

    fn load(&self, artifact: Rc<Artifact>) -> Result<Box<dyn Runnable>> {
        let program = artifact.path().to_owned();
        Ok(Box::new(Executable { artifact, program, padding: None, relinker: Rc::default() }))
    }

    fn examine(&self) -> Vec<Finding> {
        choice::examine().into_iter().chain([callgrind::examine()]).collect()
    }
}

#[derive(Clone)]
struct Executable {
    artifact: Rc<Artifact>,
    /// The program to run: the artifact's own, or another layout of it.
    program: PathBuf,
    /// The value of a layout's [`layout::PADDING_VARIABLE`].
    padding: Option<String>,
    relinker: Rc<layout::Relinker>,
}

impl Executable {
    fn plan(&self, core: Option<usize>) -> Plan {
        let invocation = &self.artifact.invocation;
        let mut plan = Plan {
            folder: invocation.folder.clone().into(),
            core,
            ..Plan::new(&self.program, invocation.timeout)
        };
        // With an export to invoke, the arguments are its parameters.
        if invocation.export.is_none() {
            plan.arguments.extend(invocation.arguments.iter().map(Into::into));
        }
        for (name, value) in invocation.native_environment() {
            plan.set(name, value);
        }
        if invocation.size_factor != 1.0 {
            plan.set(SIZE_VARIABLE, format!("{:x}", invocation.size_factor.to_bits()));
        }
        if let Some(padding) = &self.padding {
            plan.set(layout::PADDING_VARIABLE, padding);
        }
        plan
    }
}

impl Runnable for Executable {
    fn shipped(&self) -> Result<Hasher> {
        Ok(twinprof_formats::symbols::stripped(&self.artifact.read()?))
    }

    fn reload(&self, artifact: &Rc<Artifact>) -> Option<Box<dyn Runnable>> {
        Some(Box::new(Self { artifact: Rc::clone(artifact), ..self.clone() }))
    }

    fn in_layout(&self, seed: u32) -> Result<Option<Box<dyn Runnable>>> {
        let program = self.relinker.layout(&self.artifact, seed)?;
        Ok(Some(Box::new(Self { program, padding: Some(layout::padding(seed)), ..self.clone() })))
    }

    fn prepare(&self, sync_span: Option<usize>) -> Result<PreparedRun<'_>> {
        // The copy goes beside the original, since the temporary folder may forbid running
        // programs.
        let folder = Scratch::within(self.artifact.files.folder())?;
        let copy = folder.path().join(self.artifact.path().file_name().unwrap_or_default());
        files::copy_to_new_pages(&self.program, &copy)?;
        let start = sync_span.map_or(Start::AtOnce, Start::HeldBefore);
        let finish = move |report: RunReport| {
            drop(folder);
            let (facts, span) = (report.native_facts(), report.timeline.span_after_setup());
            let has_records = facts.start_up_ns.is_some() || span > 0;
            Ok(Run {
                has_only_wall_time: false,
                facts,
                sync_span: has_records.then_some(span),
                parallel_cpu_ns: report.usage.children_cpu_ns + report.usage.other_threads_cpu_ns,
                reports: report.outcome.reports,
            })
        };
        let plan = Plan { program: copy.into(), start, ..self.plan(None) };
        Ok(PreparedRun { plan, finish: Box::new(finish) })
    }

    fn recorder<'a>(&'a self, settings: &'a Settings) -> Result<Box<dyn Recorder + 'a>> {
        let plan = Plan { watches_the_machine: true, ..self.plan(settings.core) };
        Ok(Box::new(recorder::NativeRecorder::new(plan, choice::choose(settings)?)))
    }

    fn count(
        &self,
        request: CountRequest,
        settings: &Settings,
        builder: &mut ProfileBuilder,
    ) -> Result<Counted> {
        if request.instructions {
            let timeout =
                self.artifact.invocation.timeout.saturating_mul(CAPABILITIES.counting_slowdown);
            let plan = Plan { timeout, ..self.plan(settings.core) };
            return Ok(callgrind::count(&self.artifact, plan, request, builder));
        }
        let timeout = self.artifact.invocation.counting_timeout();
        let plan = Plan { timeout, ..self.plan(settings.core) };
        let facts = allocations::count(&plan, request.live_bytes, builder)?;
        // Natively nothing fixes hash seeds, or the order of threads.
        Ok(Counted { facts, may_vary: true, caveat: None })
    }
}
