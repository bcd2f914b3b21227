//! The words of each caveat. Many commands print them, so advice names the command with its flag.

use std::fmt;

use super::{Caveat, MAX_STACK_BYTES, SourceProblem};
use crate::profile::{OutputDigest, Sampler};

fn percent(share: &f64) -> String {
    match share * 100.0 {
        ..0.05 => "under 0.1%".to_owned(),
        percent => format!("{percent:.1}%"),
    }
}

fn versus(a: &OutputDigest, b: &OutputDigest) -> String {
    if a.bytes == b.bytes {
        format!("{} bytes each, with different contents", a.bytes)
    } else {
        format!("{} bytes against {}", a.bytes, b.bytes)
    }
}

impl fmt::Display for Caveat {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&match self {
            Self::OutputDiffersBetweenRuns => "The output differs between runs, so they may not \
                do the same work. Fix the workload's seeds, and keep clocks and hash-map order out \
                of its output."
                .to_owned(),
            Self::OutputDiffersBetweenBackends { first: (first, output), others, same_revision } => {
                let pairs = others.iter().map(|(other, theirs)| {
                    format!("between {first} and {other} ({})", versus(output, theirs))
                });
                let remedy = if *same_revision {
                    "Record them again if the code changed in between; otherwise look for code \
                     that depends on the width of usize or on the target."
                } else {
                    "They were recorded from different revisions: record them again."
                };
                format!("The output differs {}. {remedy}", Vec::from_iter(pairs).join(", and "))
            }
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
            Self::FewSamples { samples, by_twinprof: true } => format!(
                "Too few samples ({samples}) to trust the shares. Repeat the work inside the \
                 workload until it takes about half a second, or raise --runs or --hz of `twinprof \
                 record`. Counted instructions need no samples."
            ),
            Self::FewSamples { samples, by_twinprof: false } => format!(
                "Too few samples ({samples}) to trust the shares. Profile for longer, or at a \
                 higher rate."
            ),
            Self::NotSampled => "The workload was only timed. To see where its time goes, record it \
                with the default sampler."
                .to_owned(),
            Self::NamespaceMatchesNothing { namespace, crates } => format!(
                "The namespace {namespace} matches no function in this profile. Crates seen: {}. \
                 Choose one with --ns, or list every function with `twinprof summary --all`.",
                if crates.is_empty() { "none".to_owned() } else { crates.join(", ") }
            ),
            Self::LibraryNotCalled { library, function, file } => format!(
                "The workload spends nothing in {library}. Call it from `{function}` in {file}, \
                 and record again. `twinprof summary --all` lists what did run."
            ),
            Self::TruncatedStacks { share, sampler, stack_bytes } => format!(
                "Stacks were truncated for {} of the total, so their outer callers are missing. {}",
                percent(share),
                match (sampler, stack_bytes) {
                    (_, Some(bytes @ ..MAX_STACK_BYTES)) => format!(
                        "perf copied {bytes} bytes of stack: raise --stack-bytes of \
                         `twinprof record`, up to {MAX_STACK_BYTES}."
                    ),
                    (Some(Sampler::Perf | Sampler::Samply), _) => "The copy of the stack is at its \
                        largest. `twinprof record native --sampler in-process` \
                        follows 512 frames of any size, and wasm any number."
                        .to_owned(),
                    (Some(Sampler::Timer), _) => "V8 follows 255 frames, and sometimes loses those of \
                        a function that is being entered. --metric instructions has whole stacks."
                        .to_owned(),
                    (Some(_), _) => "Native stacks are followed for 512 frames, through code with \
                        unwind tables or, for allocations, frame pointers. Profile on wasm to see \
                        them whole."
                        .to_owned(),
                    (None, _) => format!(
                        "With perf, use `perf record --call-graph dwarf,{MAX_STACK_BYTES}`."
                    ),
                }
            ),
            Self::PrunedStacks { share } => format!(
                "To bound its size, the profile keeps no outer callers for {} of the total. Totals \
                 and self values are whole, but cumulative ones may be too low by that much. A \
                 less varied input has fewer different stacks.",
                percent(share)
            ),
            Self::LostSamples { share } => format!(
                "The sampler missed {} of the total, which no function is charged. Record at a \
                 lower sampling rate, or on a quieter machine.",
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
                 heads, so straight code is blamed on what follows it.{} Prefer `twinprof record \
                 wasm --sampler timer` (Linux on x86-64).",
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
            Self::Unlabelled { share, .. } => format!(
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
                "The machine was busy: the workload queued for a core for {} of its time, behind \
                 other processes or its own threads. Shares hold, but for steady totals record again when it is quiet.",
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
            Self::MixedCapture(origins) => {
                let each = origins.iter().map(|(backend, origin)| format!("{backend} is {origin}"));
                format!(
                    "The capture's back ends were not recorded alike: {}. Record them again \
                     together, or under different names.",
                    Vec::from_iter(each).join(", ")
                )
            }
            Self::DifferentWorkload { before, after } => format!(
                "These are different workloads ({before} and {after}), so every change is unclear: \
                 it may come from the workload and not from the library. Record both with the same."
            ),
            Self::DifferentBackend { before, after } => format!(
                "These are different back ends ({before} and {after}), so times get no \
                 verdict. Compare each with itself to judge an edit."
            ),
            Self::DifferentSampler { before, after } => format!(
                "The samplers differ ({before} and {after}) in cost and bias, so sampled values \
                 get no verdict. Record both with the same sampler."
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
            Self::FewRuns { by_twinprof } => format!(
                "A side has fewer than 3 runs, too few to know the spread between them, so \
                 verdicts on time rest on sample counts alone. {}",
                if *by_twinprof {
                    "Give `twinprof record` --runs 5."
                } else {
                    "Profile both again to confirm a change."
                }
            ),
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
                if *saved > 0.0 {
                    percent(saved) + " less time"
                } else {
                    "no time shown to be saved".to_owned()
                },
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
            Self::RowsLeftOut(kept) => format!(
                "Only the {kept} functions that changed most are listed. `twinprof diff --top 0` \
                 has them all."
            ),
            Self::TwoCounts => "Every line ends in two numbers, which are taken for counts before \
                and after; `twinprof summary --metric before` shows the first. If they are part of the \
                names, put `;` after each name."
                .to_owned(),
            Self::UnverifiedBuilds => "The file has no build ids, so nothing proves that the \
                binaries that name its code are those that ran. Have perf record to a file, without \
                its -B."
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
            Self::OtherThreads { share } => format!(
                "{} of the total ran on other threads with no frame of the library, so the \
                 function that asked for it is unknown and its row is too low. To see it, keep the \
                 work on one thread; for rayon, build the global pool with \
                 num_threads(1).use_current_thread() in the workload's setup.",
                percent(share)
            ),
            Self::UnplacedCost { functions, share } => format!(
                "{} no verdict: the difference could lie in the {} of a total that belongs to no \
                 known function, such as lost samples, hidden kernel time, truncated stacks or work \
                 on other threads. Each side's summary says which it has.",
                if *functions == 1 {
                    "1 function has".to_owned()
                } else {
                    format!("{functions} functions have")
                },
                percent(share)
            ),
            Self::VaryingCounts { metric, spread, share } => format!(
                "The count of {metric} is not exact: it varied by {spread} ({}) with hash seeds, \
                 addresses or the timing of threads, so only larger changes get a verdict. Give hash \
                 maps a fixed hasher, such as BuildHasherDefault<DefaultHasher>, and random numbers a \
                 fixed seed, and keep the work on one thread.",
                percent(share)
            ),
            Self::Noted(note) => note.message.clone(),
            Self::About(subject, caveat) => format!("{subject}: {caveat}"),
        })
    }
}
