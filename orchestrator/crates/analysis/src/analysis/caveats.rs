//! Finds what a profile, or a pair of them, does not know.

mod between;

use std::collections::BTreeSet;

use super::attribution::Attribution;
use super::scoped::ScopedProfile;
use super::unplaced::{NOTABLE_SHARE, Unplaced};
use twinprof_model::profile::names::{self, Generics};
use twinprof_model::profile::{
    Caveat, Facts, Home, Metric, MetricKind, Note, Profile, RunFacts, Sampler,
};

pub use between::{between_backends, between_builds, between_sides, have_same_output};

const FEW_SAMPLES: i64 = 100;
/// Below these shares there is nothing to act on.
const NOTABLE_UNSEEN: f64 = 0.01;
const NOTABLE_UNKNOWN: f64 = 0.05;
const NOTABLE_QUEUEING: f64 = 0.10;
const NOTABLE_WAITING: f64 = 0.25;

/// About the runs, whatever is looked at.
pub fn of_runs(facts: &Facts) -> Vec<Caveat> {
    let sum = |part: fn(&RunFacts) -> u64| facts.runs.iter().map(part).sum::<u64>() as f64;
    let (wall, cpu) = (sum(|run| run.time.wall_ns), sum(|run| run.time.cpu_ns));
    let (queued, children) =
        (sum(|run| run.queued_ns.unwrap_or(0)), sum(|run| run.children_cpu_ns));
    // In a run of a few milliseconds, starting the process is most of the wall time.
    let is_long_enough = wall / facts.runs.len() as f64 > 20e6;
    // With several threads, running and queueing add up to more than the wall time.
    let (waiting, queueing) = ((wall - cpu - queued) / wall, queued / wall.max(cpu + queued));
    let children = children / (children + cpu);
    let not_counted =
        |what, why: &Option<String>| Some(Caveat::NotCounted { what, why: why.clone()? });
    let first_output = facts.outputs().next();

    let found = [
        facts
            .outputs()
            .any(|output| Some(output) != first_output)
            .then_some(Caveat::OutputDiffersBetweenRuns),
        (is_long_enough && waiting > NOTABLE_WAITING).then_some(Caveat::Waiting { share: waiting }),
        (is_long_enough && queueing > NOTABLE_QUEUEING)
            .then_some(Caveat::BusyMachine { share: queueing }),
        (children > NOTABLE_UNKNOWN).then_some(Caveat::ChildProcesses { share: children }),
        (!facts.passed_over.is_empty()).then(|| Caveat::PassedOver(facts.passed_over.clone())),
        (!facts.build.debug_info).then_some(Caveat::NoDebugInfo),
        (!facts.stubbed_imports.is_empty())
            .then(|| Caveat::StubbedImports(facts.stubbed_imports.clone())),
        not_counted("Instructions", &facts.counting.why_no_instructions),
        not_counted("Allocations", &facts.counting.why_no_allocations),
    ];
    found.into_iter().flatten().chain(facts.notes.iter().cloned().map(Caveat::Noted)).collect()
}

/// About one metric's samples.
pub fn of_metric(scoped: &ScopedProfile, metric: &Metric) -> Vec<Caveat> {
    let profile = scoped.profile;
    let (mut truncated, mut pruned, mut lost, mut kernel, mut unknown) = (0, 0, 0, 0, 0);
    let (mut on_other_threads, mut caller_unknown) = (0, 0);
    let functions = profile.functions().iter();
    let may_lack_callers = functions.clone().any(|it| it.name == names::UNKNOWN_CALLER);
    let is_unknown = Vec::from_iter(
        functions.map(|it| names::is_unknown(&it.name) || names::is_unknown(&it.system_name)),
    );
    for (stack, value) in profile.weighted_stacks(metric) {
        let mut functions = profile.frames(stack).map(|frame| frame.function);
        let Some(leaf) = functions.next() else { continue };
        match &*profile.function(functions.next_back().unwrap_or(leaf)).name {
            names::TRUNCATED => truncated += value,
            names::PRUNED => pruned += value,
            names::LOST => lost += value,
            names::KERNEL => kernel += value,
            _ => {}
        }
        if is_unknown[leaf.index()] {
            unknown += value;
        }
        if may_lack_callers
            && profile
                .frames(stack)
                .any(|f| profile.function(f.function).name == names::UNKNOWN_CALLER)
        {
            caller_unknown += value;
        }
        if scoped.unplaced(stack) == Some(Unplaced::OtherThread) {
            on_other_threads += value;
        }
    }
    let total = profile.total(metric).unwrap_or(0) as f64;
    let above = |part: i64, threshold| Some(part as f64 / total).filter(|share| *share > threshold);
    let facts = profile.facts.as_ref();
    let kernel_hidden = facts.is_some_and(|facts| facts.kernel_hidden);
    let (sampler, stack_bytes) = match profile.kind(metric) {
        MetricKind::Exact => (Some(Sampler::None), None),
        _ => (facts.map(|facts| facts.sampler), facts.and_then(|facts| facts.stack_bytes)),
    };

    // A reader or a back end that knows why samples were lost has said so already.
    let notes = facts.iter().flat_map(|facts| &facts.notes).map(|note| &*note.code);
    let mut known = profile.caveats.iter().map(Caveat::code).chain(notes);
    let is_loss_explained = known.any(|code| code == Caveat::LostSamples { share: 0.0 }.code());
    let spread = profile.spreads(metric).map_or(0, |spreads| spreads.iter().sum());

    let found = [
        sampling(profile, metric),
        above(truncated, NOTABLE_UNSEEN / 10.0).map(|share| Caveat::TruncatedStacks {
            share,
            sampler,
            stack_bytes,
        }),
        above(caller_unknown, NOTABLE_UNSEEN).map(missing_callers),
        above(pruned, 0.0).map(|share| Caveat::PrunedStacks { share }),
        above(lost, NOTABLE_UNSEEN)
            .filter(|_| !is_loss_explained)
            .map(|share| Caveat::LostSamples { share }),
        above(kernel, NOTABLE_UNKNOWN)
            .filter(|_| kernel_hidden)
            .map(|share| Caveat::KernelUnseen { share }),
        above(unknown, NOTABLE_UNKNOWN).map(|share| Caveat::UnknownSymbols { share }),
        above(on_other_threads, NOTABLE_SHARE).map(|share| Caveat::OtherThreads { share }),
        above(spread, 0.0).map(|share| Caveat::VaryingCounts {
            metric: metric.name.to_string(),
            spread,
            share,
        }),
        bias(profile, metric),
    ];
    profile.caveats.iter().cloned().chain(found.into_iter().flatten()).collect()
}

fn missing_callers(share: f64) -> Caveat {
    let message = format!(
        "For {:.1}% of the total, a function that was called through a pointer may be missing from \
         the stack, at {}. Its cost then goes to its caller. perf's --call-graph dwarf finds those \
         that frame pointers skip, but not those that end in a tail call.",
        share * 100.0,
        names::UNKNOWN_CALLER
    );
    Caveat::Noted(Note::new("missing_callers", message))
}

fn sampling(profile: &Profile, metric: &Metric) -> Option<Caveat> {
    if matches!(profile.kind(metric), MetricKind::Exact | MetricKind::Unknown) {
        return None;
    }
    if profile.facts.as_ref().is_some_and(|facts| facts.sampler == Sampler::None) {
        return Some(Caveat::NotSampled);
    }
    let samples = profile.sample_count(metric)?;
    (samples < FEW_SAMPLES)
        .then_some(Caveat::FewSamples { samples, by_twinprof: profile.facts.is_some() })
}

fn bias(profile: &Profile, metric: &Metric) -> Option<Caveat> {
    match profile.facts.as_ref()?.sampler {
        _ if profile.kind(metric) == MetricKind::Exact => None,
        sampler @ (Sampler::Epoch | Sampler::Fuel) => Some(Caveat::BiasedSampler(sampler)),
        Sampler::InProcess => Some(Caveat::InProcessSampler),
        _ => None,
    }
}

/// About the library: parts of it that no function is in, and whether it has debug info.
pub fn of_namespace(scoped: &ScopedProfile) -> Vec<Caveat> {
    let ScopedProfile { profile, namespace, .. } = scoped;
    if namespace.modules.is_empty() {
        return Vec::new();
    }
    let named = profile.functions().iter().map(|f| (names::display(f, Generics::Drop), &*f.file));
    // A run with no samples has no functions, which is no fault of the namespace.
    let functions: Vec<_> = named.filter(|(name, _)| name != names::NOT_SAMPLED).collect();
    let matches = |module: &str| {
        functions.iter().any(|(name, file)| namespace.module_contains(module, name, file))
    };
    let mut unmatched: Vec<&String> = namespace.modules.iter().filter(|m| !matches(m)).collect();
    // The default namespace takes in every dependency, and some are bound to be idle.
    let build = profile.facts.as_ref().map(|facts| &facts.build);
    let is_default = build.is_some_and(|b| !b.namespace_given && b.namespace == namespace.modules);
    if functions.is_empty() || is_default && unmatched.len() < namespace.modules.len() {
        unmatched.clear();
    }
    let main_file = build.and_then(|build| build.main_file.clone());
    if let Some(file) = main_file.filter(|_| is_default && !unmatched.is_empty()) {
        let has_run = functions
            .iter()
            .any(|(name, defined)| name.ends_with("::run") && defined.ends_with(&file));
        let function = match file.rsplit_once('.') {
            Some((_, "mjs" | "js" | "cjs")) => "default",
            _ if has_run => "run",
            _ => "main",
        };
        return vec![Caveat::LibraryNotCalled {
            library: namespace.modules.join(", "),
            function,
            file,
        }];
    }
    let crates = functions.iter().filter_map(|(name, file)| match namespace.home(name, file)? {
        Home::Crate(name) => Some(name),
        Home::Std => names::crate_of(name),
    });
    let crates: BTreeSet<&str> = crates.filter(|name| !name.starts_with("__")).collect();
    let crates: Vec<String> = crates.into_iter().map(str::to_owned).collect();
    let caveat = |module: &String| Caveat::NamespaceMatchesNothing {
        namespace: module.clone(),
        crates: crates.clone(),
    };
    // The prebuilt std has debug info even where the user's flags turn theirs off.
    let compiled = profile.functions().iter().filter(|function| !function.system_name.is_empty());
    let mut library = compiled.filter(|f| namespace.contains(&f.name, &f.file)).peekable();
    let has_no_files = library.peek().is_some() && library.all(|function| function.file.is_empty());
    let bare = (has_no_files && build.is_some_and(|b| b.debug_info)).then_some(Caveat::NoDebugInfo);
    unmatched.into_iter().map(caveat).chain(bare).collect()
}

/// About a dependency that does most of the work. `buckets` are largest first.
pub fn of_buckets(
    buckets: &[(String, i64)],
    total: i64,
    namespace: &[String],
    facts: Option<&Facts>,
) -> Option<Caveat> {
    let (name, value) = buckets.first()?;
    let share = *value as f64 / total as f64;
    let is_dependency = facts?.build.crates.iter().any(|root| root.name == *name);
    (is_dependency && share > 0.5).then(|| Caveat::MostlyDependency {
        share,
        name: name.clone(),
        namespace: namespace.join(","),
    })
}

/// About the functions whose verdicts were withheld, if any were.
pub fn of_unplaced(functions: usize, sides: &[Attribution]) -> Option<Caveat> {
    let shares = sides.iter().map(|side| side.unplaced.value as f64 / side.total.value as f64);
    (functions > 0).then(|| Caveat::UnplacedCost { functions, share: shares.fold(0.0, f64::max) })
}

/// About each of several profiles that are compared, with what each is called.
pub fn of_sides<'s, 'p: 's>(
    sides: impl Iterator<Item = (&'s str, &'s ScopedProfile<'p>)>,
    metrics: &[&Metric],
) -> Vec<Caveat> {
    let mut subjects = Vec::new();
    for (name, scoped) in sides {
        let mut found = scoped.profile.facts.as_ref().map_or(Vec::new(), of_runs);
        found.extend(of_namespace(scoped));
        for caveat in metrics.iter().flat_map(|metric| of_metric(scoped, metric)) {
            if found.iter().all(|known| known.code() != caveat.code()) {
                found.push(caveat);
            }
        }
        subjects.push((name, found));
    }
    merge(&subjects)
}

/// What holds for every subject is said once, and what holds for some names each.
pub fn merge(subjects: &[(&str, Vec<Caveat>)]) -> Vec<Caveat> {
    let mut merged = Vec::new();
    for (subject, found) in subjects {
        for caveat in found {
            let is_shared = subjects.iter().all(|(_, found)| found.contains(caveat));
            let caveat = if is_shared { caveat.clone() } else { caveat.clone().about(subject) };
            if !merged.contains(&caveat) {
                merged.push(caveat);
            }
        }
    }
    merged
}
