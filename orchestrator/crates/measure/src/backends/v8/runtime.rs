//! Starts Node on the host's script, with V8's flags for each purpose.

use std::ffi::OsString;
use std::path::Path;

use anyhow::{Result, bail};
use rustix::process::{Resource, getrlimit};
use twinprof_model::profile::{Caveat, CaveatKind};

use super::node::{Node, REMEDY};
use super::samples;
use super::tier::Tier;
use crate::backends::javascript::runner::{Purpose, Runner, Runtime, Session};
use crate::backends::javascript::sampling::{Sampled, Sampling};
use crate::backends::javascript::wire::{Driver, Program};
use crate::capture::launcher::Plan;
use crate::instrument::MEMORY_BYTES;
use crate::project::invocation::Invocation;

const HOST: (&str, &str) = ("v8/host.mjs", include_str!("host.mjs"));
/// The stack size that wasmtime allows. V8 runs on the main thread, whose stack must also hold
/// Node's own frames.
const STACK_BYTES: u64 = 8 << 20;
const WASM_PAGE_BYTES: u64 = 64 << 10;

impl Runtime for Node {
    fn name(&self) -> String {
        self.description()
    }

    fn method(&self, invocation: &Invocation) -> &'static str {
        Tier::of(invocation).name()
    }

    fn host_files(&self) -> &'static [(&'static str, &'static str)] {
        &[HOST]
    }

    fn warm_ups(&self, invocation: &Invocation, program: &Program) -> u32 {
        match (Tier::of(invocation), &program.driver) {
            (Tier::Default, _) => 3,
            (Tier::Optimized, _) | (_, Driver::Package { .. }) => 2,
            (_, Driver::Module(_)) => 1,
        }
    }

    fn complete(&self, plan: &mut Plan, runner: &Runner, session: &Session, purpose: &Purpose) {
        let invocation = &runner.invocation;
        let (mut tier, mut memory_bytes) = (Tier::of(invocation), invocation.max_memory_bytes);
        let flags = &mut plan.arguments;
        match purpose {
            Purpose::Cold | Purpose::Repeated | Purpose::Diagnosis(_) => tier = Tier::Default,
            Purpose::Timed => {}
            Purpose::Sampled { hz, .. } => {
                flags.extend(sampling_flags(*hz, session));
                // Source positions do not say which function was inlined. With no inlining,
                // feedback changes nothing, and the listing need not hold each function twice.
                if tier == Tier::Optimized {
                    tier = Tier::OptimizedAtOnce;
                }
                flags.extend(self.flag_against_inlining().map(OsString::from));
            }
            Purpose::Counted(counting) => {
                // Without on-stack replacement, one long call would stay in the baseline tier.
                tier = Tier::OptimizedAtOnce;
                memory_bytes = memory_bytes.max(MEMORY_BYTES as u64);
                flags.push(format!("--random-seed={}", counting.seed + 1).into());
            }
        }
        // A V8 as old as that inlines by no feedback, so optimizing at once gives the same code.
        if tier == Tier::Optimized && !self.has_sync_tier_up {
            tier = Tier::OptimizedAtOnce;
        }
        if session.is_cold {
            tier = Tier::Default;
        }
        flags.extend(tier.flags().iter().map(OsString::from));
        flags.extend(limit_flags(memory_bytes));
        // Node warns that its WASI is experimental.
        flags.extend(["--expose-gc", "--no-warnings"].map(OsString::from));
        flags.extend([runner.host_file(HOST.0).into(), session.plan().into()]);

        plan.program = self.path.clone().into();
        // The user's own NODE_OPTIONS could load code, or change what is measured.
        plan.set("NODE_OPTIONS", "");
        if invocation.script.is_some() {
            for (name, value) in invocation.guest_environment() {
                plan.set(name, value);
            }
        }
    }

    /// V8 lists its code under the module's own names.
    fn module_for_samples(&self, _: &[u8]) -> Result<Option<Vec<u8>>> {
        Ok(None)
    }

    fn read_samples(&self, folder: &Path, sampling: &mut Sampling) -> Result<Sampled> {
        Ok(samples::read(folder, sampling))
    }

    fn can_count(&self) -> Result<()> {
        match self.why_it_cannot_count() {
            Some(why) => bail!("{why}. {REMEDY}"),
            None => Ok(()),
        }
    }

    fn caveat(&self) -> Option<Caveat> {
        self.how_it_differs_from_browsers().map(|message| CaveatKind::OldNode.says(message))
    }
}

fn sampling_flags(hz: u32, session: &Session) -> Vec<OsString> {
    let mut log = OsString::from("--logfile=");
    log.push(session.folder.file(samples::LOG));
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
