//! What a result does not know, and what to do about it.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{BackendName, OutputDigest, Sampler};

/// The most of the stack that perf will copy for a sample.
pub const MAX_STACK_BYTES: u32 = 65_528;

/// Shares are fractions of the total.
#[derive(Clone, Debug, PartialEq)]
pub enum Caveat {
    OutputDiffersBetweenRuns,
    OutputDiffersBetweenBackends {
        native: OutputDigest,
        wasm: OutputDigest,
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
    MixedCapture {
        native: String,
        wasm: String,
    },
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
    FewRuns,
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

#[allow(dead_code)]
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
            Self::MixedCapture { .. } => "mixed_capture",
            Self::DifferentWorkload { .. } | Self::WorkloadEdited(_) => "different_workload",
            Self::BorrowedWorkload(_) => "borrowed_workload",
            Self::SizeTrade { .. } => "size_policy",
            Self::DifferentBackend { .. } => "different_backend",
            Self::DifferentSampler { .. } => "different_sampler",
            Self::DifferentToolchain { .. } => "different_toolchain",
            Self::DifferentMachine { .. } => "different_machine",
            Self::OneSided { .. } => "one_sided",
            Self::FewRuns => "few_runs",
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
            Self::Noted(note) => &note.code,
            Self::About(_, caveat) => caveat.code(),
        }
    }

    pub fn is_different_output(&self) -> bool {
        self.code() == Self::OutputDiffersBetweenRuns.code()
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
            | Self::MixedCapture { .. } => true,
            _ => self.is_different_output(),
        }
    }
}

impl fmt::Display for Caveat {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let percent = |share: &f64| match share * 100.0 {
            ..0.05 => "under 0.1%".to_owned(),
            percent => format!("{percent:.1}%"),
        };
        let versus = |a: &OutputDigest, b: &OutputDigest| match a.bytes == b.bytes {
            true => format!("{} bytes each, with different contents", a.bytes),
            false => format!("{} bytes against {}", a.bytes, b.bytes),
        };
        f.write_str(&match self {
            Self::OutputDiffersBetweenRuns => "The output differs between runs, so they may not \
                do the same work. Fix the workload's seeds, and keep clocks and hash-map order out \
                of its output."
                .to_owned(),
            Self::OutputDiffersBetweenBackends { native, wasm, same_revision } => format!(
                "The output differs between native and wasm ({}). {}",
                versus(native, wasm),
                match same_revision {
                    true =>
                        "Record both again if the code changed in between; otherwise look \
                        for code that depends on the width of usize or on the target.",
                    false => "They were recorded from different revisions: record both again.",
                }
            ),
            Self::OutputChanged { before, after } => format!(
                "The output differs between before and after ({}), so the two did not do the same \
                 job. Check that the change is correct before trusting any figure here.",
                versus(before, after)
            ),
            Self::Waiting { share } => format!(
                "The workload waited for {} of its wall time, which a CPU profile cannot show. \
                 Move sleeps and I/O into twinprof_shim::setup.",
                percent(share)
            ),
            Self::FewSamples { samples } => format!(
                "Too few samples ({samples}) to trust the shares. Repeat the work inside the \
                 workload until it takes about half a second, or raise --runs or --hz. On wasm, \
                 --metric instructions needs no samples."
            ),
            Self::NotSampled => {
                "--sampler none only times the workload. Leave it out to see where time goes."
                    .to_owned()
            }
            Self::NamespaceMatchesNothing { namespace, crates } => format!(
                "The namespace {namespace} matches no function in this profile. Crates seen: {}. \
                 Choose one with --ns, or list every function with --all.",
                if crates.is_empty() { "none".to_owned() } else { crates.join(", ") }
            ),
            Self::LibraryNotCalled { library, function, file } => format!(
                "The workload spends nothing in {library}. Call it from `{function}` in {file}, \
                 and record again. --all lists what did run."
            ),
            Self::TruncatedStacks { share, sampler, stack_bytes } => format!(
                "Stacks were truncated for {} of the total, so their outer callers are missing. {}",
                percent(share),
                match (sampler, stack_bytes) {
                    (_, Some(bytes @ ..MAX_STACK_BYTES)) => format!(
                        "perf copied {bytes} bytes of stack: raise --stack-bytes, up to \
                         {MAX_STACK_BYTES}."
                    ),
                    (Some(Sampler::Perf | Sampler::Samply), _) => "The copy of the stack, which \
                        --stack-bytes sets for perf, is at its largest. --sampler in-process \
                        follows 512 frames of any size, and wasm any number."
                        .to_owned(),
                    (Some(_), _) => "Native stacks are followed for 512 frames, through code with \
                        unwind tables or, for allocations, frame pointers. Profile on wasm to see \
                        them whole."
                        .to_owned(),
                    (None, _) => format!("Record with --call-graph dwarf,{MAX_STACK_BYTES}."),
                }
            ),
            Self::PrunedStacks { share } => format!(
                "To bound its size, the profile keeps no outer callers for {} of the total. Totals \
                 and self values are whole, but cumulative ones may be too low by that much. A \
                 less varied input has fewer different stacks.",
                percent(share)
            ),
            Self::LostSamples { share } => format!(
                "The sampler missed {} of the total, which no function is charged. Lower --hz, or record on a \
                 quieter machine.",
                percent(share)
            ),
            Self::KernelUnseen { share } => format!(
                "{} of the time was in the kernel, where this user may not sample, so it is shown \
                 as [kernel] without a caller. Record as root to see who caused it.",
                percent(share)
            ),
            Self::UnknownSymbols { share } => format!(
                "{} of the total is in code without symbols, shown by its file or number. Build \
                 that code unstripped, or install its debug symbols.",
                percent(share)
            ),
            Self::NoDebugInfo => "The program has no debug info, so inlined functions count as \
                their callers and lines are unknown. Build it with debug info; in Rust, keep \
                -Cstrip and -Cdebuginfo out of your rustflags."
                .to_owned(),
            Self::BiasedSampler(sampler) => format!(
                "The {sampler} sampler is biased: it stops only at function entries and loop \
                 heads, so straight code is blamed on what follows it.{} Prefer --sampler timer \
                 (Linux on x86-64).",
                if *sampler == Sampler::Fuel { " Fuel is work, not time." } else { "" }
            ),
            Self::InProcessSampler => "In-process samples come only at the kernel's tick, 100 to \
                1,000 a second. Each weighs an equal part of the measured CPU time, kernel time \
                counts as its caller's own, and threads that run at once may be sampled unevenly. \
                perf has none of these limits."
                .to_owned(),
            Self::PassedOver(samplers) => {
                let each = samplers.iter().map(|(name, why)| format!("{name} was not used: {why}. "));
                String::from_iter(each) + "`twinprof doctor` has the remedies."
            }
            Self::Unlabelled { share } => format!(
                "{} of the whole profile, such as [kernel] and [lost], belongs to no known thread \
                 and is left out, so these shares may be too high. Compare them without --thread.",
                percent(share)
            ),
            Self::UnreadLines { count: 1, first } => {
                format!("Line {first} could not be read, and is left out. Check that it is whole.")
            }
            Self::UnreadLines { count, first } => format!(
                "{count} lines could not be read, and are left out; the first is line {first}. \
                 Check that the file is whole."
            ),
            Self::OtherBuild(files) => format!(
                "These files are not the builds that were profiled, so their code has no names: \
                 {}. Restore them, or record again.",
                files.join(", ")
            ),
            Self::NotCounted { what, why } => format!("{what} could not be counted: {why}."),
            Self::StubbedImports(imports) => format!(
                "These imports did nothing and returned zeros, so the module may not have done \
                 its real work: {}. Check its output.",
                imports.join(", ")
            ),
            Self::BusyMachine { share } => format!(
                "The machine was busy: the workload queued for a core for {} of its wall time. \
                 Shares hold, but for steady totals record again when it is quiet.",
                percent(share)
            ),
            Self::ChildProcesses { share } => format!(
                "Child processes used {} of all the CPU time, and are not in this profile. Call \
                 their code from the workload to see it.",
                percent(share)
            ),
            Self::DirtyTree => {
                "The tree had uncommitted changes; commit them if this must be reproducible."
                    .to_owned()
            }
            Self::MixedCapture { native, wasm } => format!(
                "The capture's native side is {native} and its wasm side {wasm}. Record both \
                 again, or choose one with --backend."
            ),
            Self::DifferentWorkload { before, after } => format!(
                "These are different workloads ({before} and {after}). Record both with the same."
            ),
            Self::DifferentBackend { before, after } => format!(
                "These are different back ends ({before} and {after}), so times get no \
                 verdict. Compare each with itself to judge an edit."
            ),
            Self::DifferentSampler { before, after } => format!(
                "The samplers differ ({before} and {after}) in cost and bias, so sampled values \
                 get no verdict. Record both with the same --sampler."
            ),
            Self::DifferentToolchain { before, after } => format!(
                "The toolchains differ ({before} and {after}), which can itself change the \
                 figures. Record both with the same one."
            ),
            Self::DifferentMachine { before, after } => format!(
                "The machines differ ({before} and {after}), so times get no verdict. Record \
                 both on the same one."
            ),
            Self::OneSided { what } => {
                format!("Not compared, since only one side has it: {what}. Record both alike.")
            }
            Self::FewRuns => "A side has fewer than 3 runs, too few to know the spread between \
                them, so verdicts on time rest on sample counts alone. Record with --runs 5."
                .to_owned(),
            Self::BorrowedWorkload(revision) => format!(
                "{revision} lacks this workload, so it borrowed the working tree's. Commit the \
                 workload to make this repeatable."
            ),
            Self::WorkloadEdited(source) => format!(
                "The workload itself differs between the sides ({source}), so a change may not be \
                 the library's. Commit that edit by itself, and compare from there."
            ),
            Self::SizeTrade { growth, saved, allowed } => format!(
                "{} more size for {}, where the size policy allows {}. Shrink it, or change [size] \
                 in twinprof.toml.",
                percent(growth),
                if *saved > 0.0 { percent(saved) + " less time" } else { "no time shown to be saved".to_owned() },
                percent(allowed)
            ),
            Self::Source(path, problem) => format!("{path} {}", match problem {
                SourceProblem::Missing => "is not here, so only line numbers are shown. Run this \
                    where the profile was recorded; for std, run `rustup component add rust-src`.",
                SourceProblem::Changed => "has changed since the capture, so only line numbers \
                    are shown. Record again, or go back to that revision.",
                SourceProblem::NotAllowed => "is not shown: source is read only from the \
                    workspace, cargo's registry and the toolchain. Run this in its workspace.",
                SourceProblem::Unverified => "may have changed: this profile keeps no digest of \
                    it. Check that the lines make sense, or record with twinprof.",
            }),
            Self::RowsLeftOut(kept) => format!("Only the {kept} functions that changed most are listed. `twinprof diff --top 0` has them all."),
            Self::TwoCounts => "Every line ends in two numbers, which are taken for counts before \
                and after; --metric before shows the first. If they are part of the names, put `;` \
                after each name."
                .to_owned(),
            Self::UnverifiedBuilds => "The file has no build ids, so nothing proves that the \
                binaries that name its code are those that ran. Record to a file, without -B."
                .to_owned(),
            Self::SharedLibrary(crates) => format!(
                "Both sides build {} from the same files, which this repository's revisions do not \
                 hold, so no edit there is compared. Run this in the library's own repository, \
                 with a relative path to it.",
                crates.join(", ")
            ),
            Self::MostlyDependency { share, name, namespace } => format!(
                "{} of the total is in the dependency {name}. To see its functions, add --ns \
                 {namespace},{name} here, or set `namespace` in twinprof.toml.",
                percent(share)
            ),
            Self::Untested { metric } => format!(
                "Changes in {metric} are plain differences, untested: the files have no weighted \
                 samples to tell them from noise."
            ),
            Self::DifferentRecipe(differences) => format!(
                "The two were built differently ({}), so a change may come from that and not from \
                 the source. To judge an edit, build both alike.",
                differences.join("; ")
            ),
            Self::Noted(note) => note.message.clone(),
            Self::About(subject, caveat) => format!("{subject}: {caveat}"),
        })
    }
}
