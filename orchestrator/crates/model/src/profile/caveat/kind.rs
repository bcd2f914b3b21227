//! The registry of caveats. A test holds the table in docs/results.md to it.

macro_rules! registry {
    ($($kind:ident = $code:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum CaveatKind {
            $($kind,)*
            /// A code that this release never raises, read from another release's capture.
            Unlisted(&'static str),
        }

        impl CaveatKind {
            const ALL: &[Self] = &[$(Self::$kind),*];

            /// Returns the stable name that JSON and captures carry.
            pub fn code(self) -> &'static str {
                match self {
                    $(Self::$kind => $code,)*
                    Self::Unlisted(code) => code,
                }
            }
        }
    };
}

registry! {
    // Caveats about a recording.
    DifferentOutput = "different_output",
    VaryingOutput = "different_output",
    Waiting = "waiting",
    FewSamples = "few_samples",
    NotSampled = "not_sampled",
    NamespaceMatchesNothing = "namespace_matches_nothing",
    LibraryNotCalled = "namespace_matches_nothing",
    MostlyDependency = "mostly_dependency",
    TruncatedStacks = "truncated_stacks",
    PrunedStacks = "pruned_stacks",
    LostSamples = "lost_samples",
    OtherThreads = "other_threads",
    UnplacedCost = "unplaced_cost",
    VaryingCounts = "varying_counts",
    ExcessSamples = "excess_samples",
    ShortPhases = "short_phases",
    ReplacedAllocator = "replaced_allocator",
    MissingCallers = "missing_callers",
    KernelUnseen = "kernel_unseen",
    Unlabelled = "unlabelled",
    UnknownSymbols = "unknown_symbols",
    NoDebugInfo = "no_debug_info",
    BiasedSampler = "biased_sampler",
    InProcessSampler = "in_process_sampler",
    SamplerFallback = "sampler_fallback",
    NotCounted = "not_counted",
    CountedWhole = "counted_whole",
    NoLiveBytes = "no_live_bytes",
    StubbedImports = "stubbed_imports",
    BusyMachine = "busy_machine",
    ChildProcesses = "child_processes",
    DirtyTree = "dirty_tree",
    MixedCapture = "mixed_capture",

    // Caveats about a recording in a JavaScript engine.
    UnreadableLog = "unreadable_log",
    BlockedSamples = "blocked_samples",
    PhysicalFunctions = "physical_functions",
    InterpolatedSamples = "interpolated_samples",
    SampledRunsDiffer = "sampled_runs_differ",
    ProfileNotOfShippedBytes = "profile_not_of_shipped_bytes",
    OldNode = "old_node",

    // Caveats about another tool's file.
    Idle = "idle",
    UnclosedTrace = "unclosed_trace",
    OverlappingProfiles = "overlapping_profiles",
    MixedUnits = "mixed_units",
    OtherBuild = "other_build",
    UnverifiedBuilds = "unverified_builds",
    UnreadLines = "unread_lines",
    TwoCounts = "two_counts",

    // Caveats about a suite.
    BackendLeftOut = "backend_left_out",
    SuiteLeftOut = "suite_left_out",
    CaseLeftOut = "case_left_out",
    UnknownHarness = "unknown_harness",
    EmptyPartition = "empty_partition",
    OptimizedAway = "optimized_away",

    // Caveats about a comparison of two builds or captures.
    DifferentWorkload = "different_workload",
    DifferentBackend = "different_backend",
    DifferentSampler = "different_sampler",
    DifferentToolchain = "different_toolchain",
    DifferentRecipe = "different_recipe",
    DifferentMachine = "different_machine",
    OneSided = "one_sided",
    FewRuns = "few_runs",
    Untested = "untested",
    WithinLayout = "within_layout",
    RowsLeftOut = "rows_left_out",

    // Caveats of the `ab` command.
    OneLayout = "one_layout",
    SidesInterfere = "sides_interfere",
    BorrowedWorkload = "borrowed_workload",
    SharedLibrary = "shared_library",
    SizePolicy = "size_policy",

    // Caveats of the other commands.
    BuiltAsSet = "built_as_set",
    DifferentRustflags = "different_rustflags",
    RustflagsNotRecorded = "rustflags_not_recorded",
    NotCovered = "not_covered",
    NoBudget = "no_budget",
    OtherSystem = "other_system",
    StartSkipped = "start_skipped",
    UncommittedChanges = "uncommitted_changes",
    NoOutput = "no_output",
    NotTried = "not_tried",
    NotApplied = "not_applied",
    Overruled = "overruled",
    SizeLeftOut = "size_left_out",
    FewSizes = "few_sizes",
    SizeHasNoEffect = "size_has_no_effect",
    NoPss = "no_pss",
    TooShort = "too_short",
    EndedBadly = "ended_badly",
    Unreadable = "unreadable",
    NoMachineCode = "no_machine_code",
    SourceMissing = "source_missing",
    SourceChanged = "source_changed",
    SourceNotAllowed = "source_not_allowed",
    SourceUnverified = "source_unverified",
}

impl CaveatKind {
    /// A command reads few captures, so leaking an unknown code is the cheap way to stay `Copy`.
    pub(super) fn from_code(code: String) -> Self {
        let listed = Self::ALL.iter().copied().find(|kind| kind.code() == code);
        listed.unwrap_or_else(|| Self::Unlisted(code.leak()))
    }

    /// Whether the caveat is printed above the figures, because they mean little without it.
    pub fn comes_first(self) -> bool {
        use CaveatKind::*;
        matches!(
            self,
            DifferentOutput
                | VaryingOutput
                | Waiting
                | LibraryNotCalled
                | SharedLibrary
                | DifferentWorkload
                | DifferentBackend
                | MixedCapture
        )
    }

    /// Whether the caveat explains why a change in a function may have no verdict.
    pub fn limits_verdicts(self) -> bool {
        matches!(self, Self::OtherThreads | Self::UnplacedCost | Self::VaryingCounts)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn the_manuals_table_has_each_code_and_no_other() {
        let manual = concat!(env!("CARGO_MANIFEST_DIR"), "/../../../docs/results.md");
        let manual = std::fs::read_to_string(manual).unwrap();
        let (_, table) = manual.split_once("| JSON code |").unwrap();
        let first_cells = table.lines().skip(2).map_while(|row| row.split('|').nth(1));
        let documented: BTreeSet<&str> =
            first_cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).collect();
        let registered: BTreeSet<&str> = CaveatKind::ALL.iter().map(|kind| kind.code()).collect();
        let unmatched: Vec<_> = documented.symmetric_difference(&registered).collect();
        assert!(unmatched.is_empty(), "only the manual or only the registry has {unmatched:?}");
    }
}
