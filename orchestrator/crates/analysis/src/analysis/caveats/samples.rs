//! The caveats of one metric's samples.

use twinprof_model::profile::{
    Caveat, CaveatKind, MAX_STACK_BYTES, Metric, MetricKind, Profile, Sampler, names,
};

use crate::analysis::attribution::Attribution;
use crate::analysis::scoped::ScopedProfile;
use crate::analysis::unplaced::{NOTABLE_SHARE, Unplaced};

const FEW_SAMPLES: i64 = 100;
/// Below these shares there is nothing to act on.
const NOTABLE_TRUNCATED: f64 = 0.001;
const NOTABLE_UNSEEN: f64 = 0.01;
const NOTABLE_UNKNOWN: f64 = 0.05;

/// The parts of a metric's total whose stacks lack something.
#[derive(Default)]
struct Gaps {
    truncated: i64,
    pruned: i64,
    lost: i64,
    kernel_without_caller: i64,
    without_symbols: i64,
    without_caller: i64,
    on_other_threads: i64,
}

impl Gaps {
    fn of(scoped: &ScopedProfile, metric: &Metric) -> Self {
        let profile = scoped.profile;
        let functions = profile.functions().iter();
        let may_lack_callers =
            functions.clone().any(|function| function.name == names::UNKNOWN_CALLER);
        let is_unknown: Vec<bool> = functions
            .map(|function| {
                names::is_unknown(&function.name) || names::is_unknown(&function.system_name)
            })
            .collect();

        let mut gaps = Self::default();
        // Every gap has a frame whose name is in brackets, is unknown code, or is on another thread.
        let has_markers = profile.functions().iter().any(|function| function.name.starts_with('['));
        if !has_markers && !is_unknown.contains(&true) && scoped.other_threads.is_empty() {
            return gaps;
        }
        for (stack, value) in profile.weighted_stacks(metric) {
            let mut functions = profile.frames(stack).map(|frame| frame.function);
            let Some(leaf) = functions.next() else { continue };
            match &*profile.function(functions.next_back().unwrap_or(leaf)).name {
                names::TRUNCATED => gaps.truncated += value,
                names::PRUNED => gaps.pruned += value,
                names::LOST => gaps.lost += value,
                names::KERNEL => gaps.kernel_without_caller += value,
                _ => {}
            }
            if is_unknown[leaf.index()] {
                gaps.without_symbols += value;
            }
            let mut frames = profile.frames(stack).map(|frame| profile.function(frame.function));
            if may_lack_callers && frames.any(|function| function.name == names::UNKNOWN_CALLER) {
                gaps.without_caller += value;
            }
            if scoped.unplaced(stack) == Some(Unplaced::OtherThread) {
                gaps.on_other_threads += value;
            }
        }
        gaps
    }
}

pub fn of_metric(scoped: &ScopedProfile, metric: &Metric) -> Vec<Caveat> {
    let profile = scoped.profile;
    let gaps = Gaps::of(scoped, metric);
    let total = profile.total(metric).unwrap_or(0) as f64;
    let above = |part: i64, least| {
        let share = part as f64 / total;
        (share > least).then(|| Caveat::percent(share))
    };
    let facts = profile.facts.as_ref();
    let is_kernel_hidden = facts.is_some_and(|facts| facts.kernel_hidden);
    // A reader or a back end that knows why samples were lost has said so already.
    let mut known = profile.caveats.iter().chain(facts.iter().flat_map(|facts| &facts.notes));
    let is_loss_explained = known.any(|caveat| caveat.kind == CaveatKind::LostSamples);
    let spread = profile.spreads(metric).map_or(0, |spreads| spreads.iter().sum());

    let found = [
        too_few_samples(profile, metric),
        above(gaps.truncated, NOTABLE_TRUNCATED).map(|share| truncated(share, profile, metric)),
        above(gaps.without_caller, NOTABLE_UNSEEN).map(missing_callers),
        above(gaps.pruned, 0.0).map(pruned),
        above(gaps.lost, NOTABLE_UNSEEN).filter(|_| !is_loss_explained).map(lost),
        above(gaps.kernel_without_caller, NOTABLE_UNKNOWN)
            .filter(|_| is_kernel_hidden)
            .map(kernel_unseen),
        above(gaps.without_symbols, NOTABLE_UNKNOWN).map(unknown_symbols),
        above(gaps.on_other_threads, NOTABLE_SHARE).map(other_threads),
        above(spread, 0.0).map(|share| varying_count(metric, share)),
        bias(profile, metric),
    ];
    profile.caveats.iter().cloned().chain(found.into_iter().flatten()).collect()
}

/// Says how many functions have no verdict because of unplaced cost, if there are any.
pub fn of_unplaced(functions: usize, sides: &[Attribution]) -> Option<Caveat> {
    let shares = sides.iter().map(|side| side.unplaced.value as f64 / side.total.value as f64);
    let subject = match functions {
        0 => return None,
        1 => "1 function has".to_owned(),
        _ => format!("{functions} functions have"),
    };
    let statement = format!(
        "{subject} no verdict: the difference could lie in the {} of a total that belongs to no \
         known function.",
        Caveat::percent(shares.fold(0.0, f64::max))
    );
    Some(CaveatKind::UnplacedCost.says(statement).with_remedy(
        "That is lost samples, hidden kernel time, truncated stacks or work on other threads. Each \
         side's summary says which it has.",
    ))
}

fn too_few_samples(profile: &Profile, metric: &Metric) -> Option<Caveat> {
    if matches!(profile.kind(metric), MetricKind::Exact | MetricKind::Unknown) {
        return None;
    }
    if profile.facts.as_ref().is_some_and(|facts| facts.sampler == Sampler::None) {
        return Some(CaveatKind::NotSampled.says(
            "The workload was only timed. To see where its time goes, record it with the default \
             sampler.",
        ));
    }
    let samples = profile.sample_count(metric).filter(|samples| *samples < FEW_SAMPLES)?;
    let remedy = if profile.facts.is_some() {
        "Repeat the work inside the workload until it takes about half a second, or raise --runs or \
         --hz of `twinprof record`. Counted instructions need no samples."
    } else {
        "Profile for longer, or at a higher rate."
    };
    let statement = format!("Too few samples ({samples}) to trust the shares.");
    Some(CaveatKind::FewSamples.says(statement).with_remedy(remedy))
}

fn truncated(share: String, profile: &Profile, metric: &Metric) -> Caveat {
    let remedy = match profile.facts.as_ref().map(|facts| (facts.sampler, facts.stack_bytes)) {
        _ if profile.kind(metric) == MetricKind::Exact => follows_512_frames(),
        Some((_, Some(bytes @ ..MAX_STACK_BYTES))) => format!(
            "perf copied {bytes} bytes of stack: raise --stack-bytes of `twinprof record`, up to \
             {MAX_STACK_BYTES}."
        ),
        Some((Sampler::Perf | Sampler::Samply, _)) => "The copy of the stack is at its largest. \
            `twinprof record native --sampler in-process` follows 512 frames of any size, and wasm \
            any number."
            .to_owned(),
        Some((Sampler::Timer, _)) => "The engine follows only so many frames, and sometimes loses \
            those of a function that is being entered. --metric instructions has whole stacks."
            .to_owned(),
        Some(_) => follows_512_frames(),
        None => format!("With perf, use `perf record --call-graph dwarf,{MAX_STACK_BYTES}`."),
    };
    let statement = format!(
        "Stacks were truncated for {share} of the total, so their outer callers are missing."
    );
    CaveatKind::TruncatedStacks.says(statement).with_remedy(remedy)
}

fn follows_512_frames() -> String {
    "Native stacks are followed for 512 frames, through code with unwind tables or, for \
     allocations, frame pointers. Profile on wasm to see them whole."
        .to_owned()
}

fn missing_callers(share: String) -> Caveat {
    let statement = format!(
        "For {share} of the total, a function that was called through a pointer may be missing \
         from the stack, at {}.",
        names::UNKNOWN_CALLER
    );
    CaveatKind::MissingCallers.says(statement).with_remedy(
        "Its cost then goes to its caller. perf's --call-graph dwarf finds those that frame \
         pointers skip, but not those that end in a tail call.",
    )
}

fn pruned(share: String) -> Caveat {
    let statement =
        format!("To bound its size, the profile keeps no outer callers for {share} of the total.");
    CaveatKind::PrunedStacks.says(statement).with_remedy(
        "Totals and self values are whole, but cumulative ones may be too low by that much. A less \
         varied input has fewer different stacks.",
    )
}

fn lost(share: String) -> Caveat {
    CaveatKind::LostSamples
        .says(format!("The sampler missed {share} of the total, which no function is charged."))
        .with_remedy("Record at a lower sampling rate, or on a quieter machine.")
}

fn kernel_unseen(share: String) -> Caveat {
    let statement = format!(
        "{share} of the time was in the kernel, where this user may not sample, so it is shown as \
         [kernel] without a caller."
    );
    CaveatKind::KernelUnseen.says(statement).with_remedy("Record as root to see who caused it.")
}

fn unknown_symbols(share: String) -> Caveat {
    CaveatKind::UnknownSymbols
        .says(format!(
            "{share} of the total is in code without symbols, shown by its file or number."
        ))
        .with_remedy("Build that code unstripped, or install its debug symbols.")
}

fn other_threads(share: String) -> Caveat {
    let statement = format!(
        "{share} of the total ran on other threads with no frame of the library, so the function \
         that asked for it is unknown and its row is too low."
    );
    CaveatKind::OtherThreads.says(statement).with_remedy(
        "To see it, keep the work on one thread; for rayon, build the global pool with \
         num_threads(1).use_current_thread() in the workload's setup.",
    )
}

fn varying_count(metric: &Metric, share: String) -> Caveat {
    let statement = format!(
        "The count of {} is not exact: its stacks' ranges add up to {share} of it.",
        metric.name
    );
    CaveatKind::VaryingCounts.says(statement).with_remedy(
        "Hash seeds, addresses or the timing of threads move it, so a function's change gets a \
         verdict only beyond that function's own spread. Give hash maps a fixed hasher, such as \
         BuildHasherDefault<DefaultHasher>, and random numbers a fixed seed, and keep the work on \
         one thread.",
    )
}

fn bias(profile: &Profile, metric: &Metric) -> Option<Caveat> {
    match profile.facts.as_ref()?.sampler {
        _ if profile.kind(metric) == MetricKind::Exact => None,
        sampler @ (Sampler::Epoch | Sampler::Fuel) => Some(CaveatKind::BiasedSampler.says(format!(
            "The {sampler} sampler is biased: it stops only at function entries and loop heads, so \
             straight code is blamed on what follows it.{} Prefer `twinprof record wasm --sampler \
             timer`.",
            if sampler == Sampler::Fuel { " Fuel is work, not time." } else { "" }
        ))),
        Sampler::InProcess => Some(CaveatKind::InProcessSampler.says(
            "In-process samples come only at the kernel's tick, 100 to 1,000 a second. Each weighs \
             an equal part of the measured CPU time, kernel time counts as its caller's own, and \
             threads that run at once may be sampled unevenly. perf has none of these limits.",
        )),
        _ => None,
    }
}
