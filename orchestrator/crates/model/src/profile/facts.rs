//! What was built, where it ran and how each run went. Stored in the profile, as JSON.

use std::collections::BTreeMap;
use std::fmt;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{BackendName, Caveat, CodeRuns, Operations, Recipe};
use crate::system::digest::Hasher;

/// The newest capture format. Raise this when a file would be misread by an older release. Added
/// fields do not need it.
pub const FORMAT_VERSION: u32 = 2;
/// The most of the stack that perf will copy for a sample.
pub const MAX_STACK_BYTES: u32 = 65_528;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Facts {
    pub format: u32,
    pub twinprof: String,
    pub backend: BackendName,
    pub sampler: Sampler,
    pub hz: u32,
    /// wasmtime's major version. It has its own key, since early readers of format 1 lack `engine`.
    pub wasmtime: Option<String>,
    /// What ran the code, with its version and its settings, where that is not the processor.
    pub engine: Option<String>,
    /// The sampler was not allowed to sample the kernel.
    #[serde(default)]
    pub kernel_hidden: bool,
    #[serde(flatten)]
    pub build: BuildFacts,
    #[serde(flatten)]
    pub machine: MachineFacts,
    pub warm_up: Option<RunFacts>,
    pub runs: Vec<RunFacts>,
    /// The times of the sampled runs, if those are not `runs`. Their samples are scaled to `runs`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sampled_runs: Vec<Timing>,
    #[serde(default)]
    pub counting: CountingFacts,
    /// The metrics that were counted, as opposed to sampled.
    #[serde(default = "exact_in_first_release")]
    pub exact_metrics: Vec<String>,
    /// Imports that `--stub-imports` made return zeros.
    #[serde(default)]
    pub stubbed_imports: Vec<String>,
    /// Why `auto` did not use the samplers that it prefers.
    #[serde(default)]
    pub passed_over: Vec<(Sampler, String)>,
    /// How much of the stack perf copied for each sample.
    pub stack_bytes: Option<u32>,
    pub pinned_core: Option<usize>,
    /// The wall time of a program that does nothing, for a workload whose start-up is counted.
    pub empty_process_ns: Option<u64>,
    #[serde(default)]
    pub sources: SourceDigests,
    /// The arguments that twinprof was given.
    #[serde(default)]
    pub command: Vec<String>,
    /// What the back end knows that this capture lacks. Views show each as a caveat.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<Caveat>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub operations: Option<Operations>,
    /// Whether moving code changes its time on this back end. Older captures do not say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub has_layouts: Option<bool>,
    /// The path of the private copy of the artifact that ran. Later builds may have evicted it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub artifact_path: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_call: Option<FirstCall>,
    /// The engine's samples tell only which function ran, so inlined ones count as their callers.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_physical_samples: bool,
}

/// The first release stored no list of exact metrics. It counted whichever of these a capture has.
fn exact_in_first_release() -> Vec<String> {
    ["instructions", "calls", "copied_bytes", "alloc_objects", "alloc_space"]
        .map(str::to_owned)
        .into()
}

/// A digest of each source file as it was built, by which later changes are noticed.
pub type SourceDigests = BTreeMap<String, String>;

/// How the exact counts went, if any were asked for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CountingFacts {
    /// The time of the instrumented run, which is not the workload's true time.
    pub time: Option<Timing>,
    pub contexts: usize,
    /// The counted run's output. Its clocks and randomness are fixed, so other runs' may differ.
    pub output: Option<OutputDigest>,
    pub why_no_instructions: Option<String>,
    pub why_no_allocations: Option<String>,
    /// The most heap that a native workload held while it was measured.
    pub peak_live_bytes: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub why_no_live_bytes: Option<String>,
    /// The argument of the workload's first call of `size`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usual_size: Option<u64>,
    /// What native counts depend on besides the compiler.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub system: Option<CountedSystem>,
    /// How often each instruction of the artifact ran. Only a recording keeps this.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub code_runs: Vec<CodeRuns>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct BuildFacts {
    pub workload: String,
    pub namespace: Vec<String>,
    /// The user named the namespace; otherwise it was worked out.
    pub namespace_given: bool,
    pub crates: Vec<CrateRoot>,
    pub revision: Option<Revision>,
    pub rustc: Option<String>,
    pub artifact_bytes: u64,
    /// A digest of the names and contents of the files that ran.
    pub artifact_digest: Option<String>,
    pub debug_info: bool,
    /// The workload's main source file, relative to the workspace's root.
    pub main_file: Option<String>,
    /// How the artifact was built. `None` for a module that was built elsewhere, and in captures
    /// from before recipes were kept.
    pub recipe: Option<Recipe>,
    /// How the module is made into what ships, in words, where it does not ship as it is linked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ships: Option<String>,
    /// How often a run repeats each case, if the workload is a suite.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub iterations: IndexMap<String, u64>,
}

/// The wall time of each step up to a page's first result, as the median of new processes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct FirstCall {
    /// Loading wasm-bindgen's JavaScript.
    pub glue_ns: u64,
    /// Checking the module. An engine that compiles functions as they are called does that in the run.
    pub compile_ns: u64,
    pub instantiate_ns: u64,
    pub run_ns: u64,
}

/// The machine as a natively counted run saw it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct CountedSystem {
    pub triple: String,
    /// The processor's features, by which run-time dispatch chooses a path.
    pub features: String,
    /// A digest of the C library.
    pub c_library: String,
}

/// A crate and its root source file, by which other source files are traced to their crates.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CrateRoot {
    pub name: String,
    pub file: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Revision {
    pub commit: String,
    pub dirty: bool,
    /// A hash of the uncommitted changes, which tells two dirty trees apart.
    #[serde(default)]
    pub changes: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct MachineFacts {
    pub cpu: Option<String>,
    pub cores: usize,
    pub load: Option<f64>,
}

/// One run. Its times leave out `setup` and the output's digest.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct RunFacts {
    #[serde(flatten)]
    pub time: Timing,
    /// Time spent ready to run while other processes had the cores.
    pub queued_ns: Option<u64>,
    /// The time of the calibration loop just after the run: how slow the machine itself was.
    pub pace_ns: Option<u64>,
    /// The time of a calibration loop that waits for the cache.
    pub cache_pace_ns: Option<u64>,
    /// CPU time of the workload's child processes, which is not in `cpu_ns`.
    pub children_cpu_ns: u64,
    pub peak_memory_bytes: u64,
    #[serde(flatten)]
    pub process: Option<ProcessUsage>,
    /// The wall time from starting the process to the first moment that counts.
    pub start_up_ns: Option<u64>,
    pub output: Option<OutputDigest>,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub phases: IndexMap<String, Timing>,
    /// How many intervals the boundaries of phases and `setup` cut the run into.
    pub spans: u64,
}

/// Of the whole process, start-up and `setup` included.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ProcessUsage {
    pub user_ns: u64,
    pub system_ns: u64,
    pub voluntary_switches: u64,
    pub involuntary_switches: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Timing {
    pub wall_ns: u64,
    pub cpu_ns: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct OutputDigest {
    pub bytes: u64,
    /// 64-bit FNV-1a in hexadecimal, since many JSON readers round large numbers.
    pub fnv1a: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Sampler {
    Perf,
    Samply,
    InProcess,
    Timer,
    Epoch,
    Fuel,
    #[default]
    None,
}

impl Facts {
    /// Format 2 only adds back ends, so a capture that the first release can read stays format 1.
    pub fn format_for(backend: BackendName) -> u32 {
        if [BackendName::NATIVE, BackendName::WASM].contains(&backend) { 1 } else { FORMAT_VERSION }
    }

    /// Returns the facts that are known after a build, before anything is measured.
    pub fn of_build(backend: BackendName, build: BuildFacts) -> Self {
        let (format, twinprof) = (Self::format_for(backend), env!("CARGO_PKG_VERSION").to_owned());
        Self { format, twinprof, backend, build, ..Self::default() }
    }

    /// Whether linking the same code again can change its time. That is so for every back end that
    /// format 1 has.
    pub fn layout_matters(&self) -> bool {
        self.has_layouts.unwrap_or(self.format == 1)
    }

    pub fn engine(&self) -> Option<String> {
        self.engine.clone().or_else(|| Some(format!("wasmtime {}", self.wasmtime.as_ref()?)))
    }

    /// The output of each run that had a known one, the warm-up's included.
    pub fn outputs(&self) -> impl Iterator<Item = &OutputDigest> {
        self.warm_up.iter().chain(&self.runs).filter_map(|run| run.output.as_ref())
    }

    /// Returns the output that every run gave. Output that varies says nothing about an edit.
    pub fn steady_output(&self) -> Option<&OutputDigest> {
        let first = self.outputs().next()?;
        self.outputs().all(|output| output == first).then_some(first)
    }
}

impl From<Hasher> for OutputDigest {
    fn from(hasher: Hasher) -> Self {
        Self { bytes: hasher.bytes, fnv1a: hasher.hex() }
    }
}

impl fmt::Display for Sampler {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for Revision {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:.7}{}", self.commit, if self.dirty { "+dirty" } else { "" })
    }
}

#[doc(hidden)]
impl Facts {
    /// A wasm capture of the library `mylib`, with a run for each CPU time.
    pub fn for_tests(cpu_ns: &[u64]) -> Self {
        let run = |&cpu_ns: &u64| RunFacts {
            time: Timing { wall_ns: cpu_ns, cpu_ns },
            output: Some(OutputDigest { bytes: 1234, fnv1a: "00000000000000ff".to_owned() }),
            ..RunFacts::default()
        };
        Self {
            format: 1,
            exact_metrics: exact_in_first_release(),
            twinprof: "0.1.0".to_owned(),
            backend: BackendName::WASM,
            sampler: Sampler::Timer,
            hz: 1000,
            build: BuildFacts {
                workload: "demo".to_owned(),
                namespace: vec!["mylib".to_owned()],
                revision: Some(Revision {
                    commit: "c123d1f0000".to_owned(),
                    dirty: false,
                    changes: None,
                }),
                debug_info: true,
                ..BuildFacts::default()
            },
            runs: cpu_ns.iter().map(run).collect(),
            ..Self::default()
        }
    }
}
