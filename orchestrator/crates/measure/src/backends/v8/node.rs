//! Finds Node, and knows what its version can do.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde::Deserialize;
use twinprof_model::system::process::{self, QUICK_PROBE};

use crate::backends::javascript::programs::Unusable;
use crate::project::engine_options::{EngineOption, OptionValue};
use crate::project::invocation::Invocation;

const OLDEST: u32 = 20;
const FIRST_WITH_SEVERAL_MEMORIES: u32 = 22;
/// The names of the option for inlining wasm in different versions of V8.
const INLINING: [&str; 2] = ["wasm-inlining", "experimental-wasm-inlining"];
pub const REMEDY: &str =
    "Install Node.js 24 or later (https://nodejs.org); `record` also takes one with --node";
pub const KNOWN_GOOD: &str = "Node 26 is known to work; `record` takes one with --node";

pub const OPTION: EngineOption = EngineOption {
    name: "node",
    help: "The Node.js to run v8 in [default: the one on the PATH]",
    value: OptionValue::Program,
    is_for_recording: false,
};

fn unusable(cause: String) -> Unusable {
    Unusable { cause, remedy: REMEDY }
}

#[derive(Clone, Deserialize)]
pub struct Node {
    /// Node's real executable, so that no version manager's shim starts with every run.
    pub path: PathBuf,
    version: String,
    v8: String,
    has_thread_clock: bool,
    /// The option by which it inlines wasm functions, if it does.
    inlining: Option<String>,
    /// Whether it can finish optimizing a hot function before it goes on.
    #[serde(skip)]
    pub has_sync_tier_up: bool,
}

impl Node {
    pub fn find(invocation: &Invocation) -> Result<Self, Unusable> {
        let given = invocation.engines.get(&OPTION).map(Path::new);
        let program = given.unwrap_or("node".as_ref());
        let shown = program.display();
        let question = "JSON.stringify({version: process.versions.node, v8: process.versions.v8, \
            path: process.execPath, has_thread_clock: !!process.threadCpuUsage})";
        let mut command = Command::new(program);
        command.env_remove("NODE_OPTIONS").args(["-p", question]);
        let answer = process::probe(&mut command, QUICK_PROBE).map_err(|error| {
            unusable(format!("v8 needs Node.js, and cannot run {shown}: {error}"))
        })?;
        let mut node: Self = serde_json::from_slice(&answer.stdout)
            .map_err(|_| unusable(format!("{shown} does not answer as Node.js does")))?;
        if node.major() < OLDEST {
            return Err(unusable(format!("Node {} is too old for v8", node.version)));
        }
        if let Some(given) = given {
            node.path = given.to_owned();
        }
        let options =
            process::answer(Command::new(&node.path).arg("--v8-options")).unwrap_or_default();
        let is_on =
            |name: &&str| options.lines().any(|line| line.ends_with(&format!("default: --{name}")));
        node.has_sync_tier_up = options.contains("--wasm-sync-tier-up");
        node.inlining = INLINING.into_iter().find(is_on).map(str::to_owned);
        Ok(node)
    }

    fn major(&self) -> u32 {
        self.version.split('.').next().and_then(|major| major.parse().ok()).unwrap_or(0)
    }

    pub fn description(&self) -> String {
        let v8 = Vec::from_iter(self.v8.split('.').take(2)).join(".");
        format!("V8 {v8} (Node {})", self.version)
    }

    pub fn why_it_cannot_count(&self) -> Option<String> {
        (self.major() < FIRST_WITH_SEVERAL_MEMORIES)
            .then(|| format!("Node {} lacks the second memory that counters need", self.version))
    }

    pub fn flag_against_inlining(&self) -> Option<String> {
        self.inlining.as_ref().map(|option| format!("--no-{option}"))
    }

    pub fn how_it_differs_from_browsers(&self) -> Option<String> {
        let lacks = [
            self.inlining.is_none().then_some("does not inline wasm functions as browsers do"),
            (!self.has_thread_clock).then_some("gives CPU times that include V8's other threads"),
        ];
        let lacks = Vec::from_iter(lacks.into_iter().flatten()).join(", and ");
        (!lacks.is_empty()).then(|| format!("Node {} {lacks}. {REMEDY}.", self.version))
    }
}
