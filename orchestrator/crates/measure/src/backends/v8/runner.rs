//! Starts Node on the host's script, and reads what it leaves.

use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use rustix::process::{Resource, getrlimit};
use twinprof_model::profile::{OutputDigest, RunFacts};
use twinprof_model::system::digest::Hasher;
use twinprof_model::system::exchange::{read_json, write_json};
use twinprof_model::system::failure::run_failure;
use twinprof_model::system::files;
use twinprof_model::system::scratch::Scratch;

use super::node::Node;
use crate::backends::javascript;
use crate::backends::javascript::js_names::HOST_FOLDER;
use crate::backends::javascript::wire::{
    CountingPlan, DiagnosisPlan, Driver, HostPlan, HostReport, Program,
};
use crate::backends::v8::tier::Tier;
use crate::capture::launcher::{EXITED_EARLY, Plan, RunReport};
use crate::capture::protocol::Outcome;
use crate::capture::timeline::Timeline;
use crate::instrument::MEMORY_BYTES;
use crate::project::invocation::Invocation;

const HOST: (&str, &str) = ("v8/host.mjs", include_str!("host.mjs"));
/// The stack size that wasmtime allows. V8 runs on the main thread, whose stack must also hold
/// Node's own frames.
const STACK_BYTES: u64 = 8 << 20;
const WASM_PAGE_BYTES: u64 = 64 << 10;

pub struct Runner {
    pub node: Node,
    pub invocation: Invocation,
    /// Holds the host's files, and whatever else lasts for all runs.
    pub scratch: Scratch,
}

/// What one process is for.
pub enum Purpose {
    /// The first run, as V8 would make it by itself.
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

/// The folder in which one process leaves its files.
pub struct Session(pub Scratch);

impl Runner {
    pub fn new(node: Node, invocation: Invocation) -> Result<Self> {
        let scratch = Scratch::new()?;
        for (name, contents) in javascript::HOST_FILES.into_iter().chain([HOST]) {
            files::write_if_changed(&scratch.file(HOST_FOLDER).join(name), contents, 0o644)?;
        }
        Ok(Self { node, invocation, scratch })
    }

    pub fn prepare(&self, program: &Program, purpose: Purpose) -> Result<(Session, Plan)> {
        let session = Session(Scratch::new()?);
        let mut host = HostPlan {
            program,
            folder: session.0.path().to_owned(),
            warm_ups: 0,
            runs: 1,
            sampled: false,
            is_cold: self.invocation.is_cold
                && matches!(purpose, Purpose::Timed | Purpose::Sampled { .. }),
            size_factor: self.invocation.size_factor,
            counting: None,
            diagnosis: None,
        };
        let (mut tier, mut timeout) = (Tier::of(&self.invocation), self.invocation.timeout);
        let mut memory_bytes = self.invocation.max_memory_bytes;
        let mut flags: Vec<OsString> = Vec::new();
        match purpose {
            Purpose::Cold => tier = Tier::Default,
            Purpose::Repeated => (tier, host.warm_ups) = (Tier::Default, u32::MAX - 1),
            Purpose::Timed => host.warm_ups = self.warm_ups(program),
            Purpose::Sampled { hz, runs } => {
                (host.warm_ups, host.runs, host.sampled) = (self.warm_ups(program), runs, true);
                flags.extend(sampling_flags(hz, &session));
                // Source positions do not say which function was inlined. With no inlining,
                // feedback changes nothing, and the listing need not hold each function twice.
                if tier == Tier::Optimized {
                    tier = Tier::OptimizedAtOnce;
                }
                flags.extend(self.node.flag_against_inlining().map(OsString::from));
            }
            Purpose::Counted(counting) => {
                // Without on-stack replacement, one long call would stay in the baseline tier.
                (tier, timeout) = (Tier::OptimizedAtOnce, self.invocation.counting_timeout());
                memory_bytes = memory_bytes.max(MEMORY_BYTES as u64);
                flags.push(format!("--random-seed={}", counting.seed + 1).into());
                // A package's first call fills caches and grows the heap, which its times leave
                // out.
                host.warm_ups = u32::from(matches!(program.driver, Driver::Package { .. }));
                host.counting = Some(counting);
            }
            Purpose::Diagnosis(diagnosis) => {
                (tier, host.diagnosis) = (Tier::Default, Some(diagnosis));
                host.warm_ups = self.warm_ups(program);
            }
        }
        // A V8 as old as that inlines by no feedback, so optimizing at once gives the same code.
        if tier == Tier::Optimized && !self.node.has_sync_tier_up {
            tier = Tier::OptimizedAtOnce;
        }
        if host.is_cold {
            (tier, host.warm_ups) = (Tier::Default, 0);
        }
        flags.extend(tier.flags().iter().map(OsString::from));
        flags.extend(limit_flags(memory_bytes));
        // Node warns that its WASI is experimental.
        flags.extend(["--expose-gc", "--no-warnings"].map(OsString::from));

        let request = session.0.file("plan.json");
        write_json(&request, &host)?;
        flags.extend([self.scratch.file(HOST_FOLDER).join(HOST.0).into(), request.into()]);
        let mut plan = Plan {
            arguments: flags,
            folder: self.invocation.folder.clone().into(),
            watches_the_machine: true,
            ..Plan::new(&self.node.path, timeout.saturating_mul(host.warm_ups + host.runs))
        };
        // The user's own NODE_OPTIONS could load code, or change what is measured.
        plan.set("NODE_OPTIONS", "");
        if matches!(program.driver, Driver::Package { .. }) {
            for (name, value) in self.invocation.guest_environment() {
                plan.set(name, value);
            }
        }
        Ok((session, plan))
    }

    /// Returns how many unmeasured runs come first. A function that is entered once a run is
    /// optimized only for the next run, and JavaScript only once it has run for a while.
    fn warm_ups(&self, program: &Program) -> u32 {
        match (Tier::of(&self.invocation), &program.driver) {
            (Tier::Default, _) => 3,
            (Tier::Optimized, _) | (_, Driver::Package { .. }) => 2,
            (_, Driver::Module(_)) => 1,
        }
    }
}

fn sampling_flags(hz: u32, session: &Session) -> Vec<OsString> {
    let mut log = OsString::from("--logfile=");
    log.push(session.log());
    let interval = format!("--prof-sampling-interval={}", (1_000_000 / hz).max(1));
    // Code is never freed, or its addresses would be reused.
    let listing = ["--print-wasm-code", "--no-wasm-code-gc"];
    let flags = ["--prof", &interval, "--no-logfile-per-isolate"].into_iter().chain(listing);
    flags.map(OsString::from).chain([log]).collect()
}

fn limit_flags(memory_bytes: u64) -> [OsString; 2] {
    let stack_bytes = getrlimit(Resource::Stack).current.unwrap_or(u64::MAX).min(STACK_BYTES);
    let pages = (memory_bytes / WASM_PAGE_BYTES).min(i32::MAX as u64);
    [
        format!("--stack-size={}", (stack_bytes - stack_bytes / 8) >> 10),
        format!("--wasm-max-mem-pages={pages}"),
    ]
    .map(OsString::from)
}

impl Session {
    pub fn log(&self) -> PathBuf {
        self.0.file("log")
    }

    pub fn listing(&self) -> PathBuf {
        self.0.file("code")
    }

    pub fn records(&self, run: u32) -> PathBuf {
        self.0.file(&format!("records-{run}"))
    }

    pub fn report(&self, process: &RunReport) -> Result<HostReport> {
        read_json(&self.0.file("report.json"))
            .with_context(|| format!("Node ended without a report\n{}", process.last_words(None)))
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
            let bytes = fs::read(self.0.file(&format!("output-{run}"))).ok()?;
            Some(OutputDigest::from(Hasher::new().add(&bytes)))
        };
        let facts = process.facts(timeline, outcome.output.clone().or_else(written));
        // The time before the first measured moment is mostly that of the unmeasured runs.
        Ok(RunFacts { start_up_ns: None, ..facts })
    }
}
