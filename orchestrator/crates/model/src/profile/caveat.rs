//! What a result does not know, and what to do about it.

mod message;

use serde::{Deserialize, Serialize};

use super::{BackendName, OutputDigest, Sampler};

/// The most of the stack that perf will copy for a sample.
pub const MAX_STACK_BYTES: u32 = 65_528;

/// Shares are fractions of the total.
#[derive(Clone, Debug, PartialEq)]
pub enum Caveat {
    OutputDiffersBetweenRuns,
    OutputDiffersBetweenBackends {
        first: (BackendName, OutputDigest),
        /// Those that differ from the first.
        others: Vec<(BackendName, OutputDigest)>,
        same_revision: bool,
    },
    OutputChanged {
        before: OutputDigest,
        after: OutputDigest,
    },
    Waiting {
        share: f64,
    },
    FewSamples {
        samples: i64,
        by_twinprof: bool,
    },
    NotSampled,
    NamespaceMatchesNothing {
        namespace: String,
        crates: Vec<String>,
    },
    /// The library that was worked out for a workload, and where to call it.
    LibraryNotCalled {
        library: String,
        function: &'static str,
        file: String,
    },
    TruncatedStacks {
        share: f64,
        /// `None` for a file from elsewhere.
        sampler: Option<Sampler>,
        stack_bytes: Option<u32>,
    },
    PrunedStacks {
        share: f64,
    },
    LostSamples {
        share: f64,
    },
    KernelUnseen {
        share: f64,
    },
    UnknownSymbols {
        share: f64,
    },
    NoDebugInfo,
    BiasedSampler(Sampler),
    InProcessSampler,
    PassedOver(Vec<(Sampler, String)>),
    Unlabelled {
        share: f64,
        /// In the default metric.
        amount: i64,
    },
    UnreadLines {
        count: u64,
        first: u64,
    },
    /// These files are not the ones that were profiled.
    OtherBuild(Vec<String>),
    NotCounted {
        what: &'static str,
        why: String,
    },
    StubbedImports(Vec<String>),
    BusyMachine {
        share: f64,
    },
    ChildProcesses {
        share: f64,
    },
    DirtyTree,
    /// Each back end's workload and revision.
    MixedCapture(Vec<(BackendName, String)>),
    DifferentWorkload {
        before: String,
        after: String,
    },
    DifferentBackend {
        before: BackendName,
        after: BackendName,
    },
    DifferentSampler {
        before: Sampler,
        after: Sampler,
    },
    DifferentToolchain {
        before: String,
        after: String,
    },
    DifferentMachine {
        before: String,
        after: String,
    },
    OneSided {
        what: String,
    },
    FewRuns {
        by_twinprof: bool,
    },
    /// The revision that lacks it.
    BorrowedWorkload(String),
    /// Its source, which differs between the sides.
    WorkloadEdited(String),
    SizeTrade {
        growth: f64,
        saved: f64,
        allowed: f64,
    },
    Untested {
        metric: String,
    },
    Source(String, SourceProblem),
    RowsLeftOut(usize),
    MostlyDependency {
        share: f64,
        name: String,
        namespace: String,
    },
    TwoCounts,
    UnverifiedBuilds,
    /// Library crates that both sides of `ab` take from the same files.
    SharedLibrary(Vec<String>),
    /// How two builds differ: each setting with its two values.
    DifferentRecipe(Vec<String>),
    /// Work on threads other than the main one that has no frame of the library.
    OtherThreads {
        share: f64,
    },
    /// Verdicts were withheld, since cost that belongs to no known function could explain them.
    UnplacedCost {
        functions: usize,
        share: f64,
    },
    /// A count differed by `spread` between runs with different hash seeds and addresses.
    VaryingCounts {
        metric: String,
        spread: i64,
        share: f64,
    },
    Noted(Note),
    /// A caveat about one side of a diff, or one back end of several.
    About(String, Box<Caveat>),
}

/// A caveat in the words of the one back end or reader that can know of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Note {
    /// The stable name that JSON carries.
    pub code: String,
    /// Whole sentences: what is missing, how large it is, and the remedy.
    pub message: String,
}

impl Note {
    pub fn new(code: &str, message: impl Into<String>) -> Self {
        Self { code: code.to_owned(), message: message.into() }
    }
}

/// Why a source file is not shown, or may be the wrong one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SourceProblem {
    Missing,
    Changed,
    NotAllowed,
    Unverified,
}

impl Caveat {
    pub fn about(self, subject: impl ToString) -> Self {
        Self::About(subject.to_string(), Box::new(self))
    }

    /// The stable name that JSON carries.
    pub fn code(&self) -> &str {
        match self {
            Self::OutputDiffersBetweenRuns
            | Self::OutputDiffersBetweenBackends { .. }
            | Self::OutputChanged { .. } => "different_output",
            Self::Waiting { .. } => "waiting",
            Self::FewSamples { .. } => "few_samples",
            Self::NotSampled => "not_sampled",
            Self::NamespaceMatchesNothing { .. } | Self::LibraryNotCalled { .. } => {
                "namespace_matches_nothing"
            }
            Self::TruncatedStacks { .. } => "truncated_stacks",
            Self::PrunedStacks { .. } => "pruned_stacks",
            Self::LostSamples { .. } => "lost_samples",
            Self::KernelUnseen { .. } => "kernel_unseen",
            Self::UnknownSymbols { .. } => "unknown_symbols",
            Self::NoDebugInfo => "no_debug_info",
            Self::BiasedSampler(_) => "biased_sampler",
            Self::InProcessSampler => "in_process_sampler",
            Self::PassedOver(_) => "sampler_fallback",
            Self::Unlabelled { .. } => "unlabelled",
            Self::UnreadLines { .. } => "unread_lines",
            Self::OtherBuild(_) => "other_build",
            Self::NotCounted { .. } => "not_counted",
            Self::StubbedImports(_) => "stubbed_imports",
            Self::BusyMachine { .. } => "busy_machine",
            Self::ChildProcesses { .. } => "child_processes",
            Self::DirtyTree => "dirty_tree",
            Self::MixedCapture(_) => "mixed_capture",
            Self::DifferentWorkload { .. } | Self::WorkloadEdited(_) => "different_workload",
            Self::BorrowedWorkload(_) => "borrowed_workload",
            Self::SizeTrade { .. } => "size_policy",
            Self::DifferentBackend { .. } => "different_backend",
            Self::DifferentSampler { .. } => "different_sampler",
            Self::DifferentToolchain { .. } => "different_toolchain",
            Self::DifferentMachine { .. } => "different_machine",
            Self::OneSided { .. } => "one_sided",
            Self::FewRuns { .. } => "few_runs",
            Self::Source(_, SourceProblem::Missing) => "source_missing",
            Self::Source(_, SourceProblem::Changed) => "source_changed",
            Self::Source(_, SourceProblem::NotAllowed) => "source_not_allowed",
            Self::Source(_, SourceProblem::Unverified) => "source_unverified",
            Self::MostlyDependency { .. } => "mostly_dependency",
            Self::TwoCounts => "two_counts",
            Self::UnverifiedBuilds => "unverified_builds",
            Self::SharedLibrary(_) => "shared_library",
            Self::RowsLeftOut(_) => "rows_left_out",
            Self::Untested { .. } => "untested",
            Self::DifferentRecipe(_) => "different_recipe",
            Self::OtherThreads { .. } => "other_threads",
            Self::UnplacedCost { .. } => "unplaced_cost",
            Self::VaryingCounts { .. } => "varying_counts",
            Self::Noted(note) => &note.code,
            Self::About(_, caveat) => caveat.code(),
        }
    }

    pub fn is_different_output(&self) -> bool {
        self.code() == Self::OutputDiffersBetweenRuns.code()
    }

    /// Whether it says why a change in a function may have no verdict.
    pub fn limits_verdicts(&self) -> bool {
        match self {
            Self::About(_, caveat) => caveat.limits_verdicts(),
            Self::OtherThreads { .. } | Self::UnplacedCost { .. } | Self::VaryingCounts { .. } => {
                true
            }
            _ => false,
        }
    }

    /// Whether the figures mean little until this is read, so that it goes above them.
    pub fn comes_first(&self) -> bool {
        match self {
            Self::About(_, caveat) => caveat.comes_first(),
            Self::Waiting { .. }
            | Self::DifferentWorkload { .. }
            | Self::LibraryNotCalled { .. }
            | Self::SharedLibrary(_)
            | Self::WorkloadEdited(_)
            | Self::DifferentBackend { .. }
            | Self::MixedCapture(_) => true,
            _ => self.is_different_output(),
        }
    }
}
