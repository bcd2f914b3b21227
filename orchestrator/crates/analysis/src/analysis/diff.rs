//! What changed between two captures, and whether that is real.

use std::collections::{BTreeSet, HashMap};

use anyhow::{Result, bail, ensure};
use twinprof_model::profile::{
    BackendName, Caveat, CaveatKind, Facts, Metric, MetricKind, Profile, Selection, Unit,
};

use super::moves::{Move, find_moves};
use super::noise::Calibration;
use super::scoped::ScopedProfile;
use super::verdict::{
    MIN_RUNS, RowPair, RowVerdict, SAME_WITHIN, Verdict, judge, judge_counts, untested,
};
use super::{View, caveats};

/// How far the order of its functions alone can move a program's time.
pub const BY_LAYOUT: f64 = 0.04;

/// A sampled total that moved by more than this share is never called flat.
const FLAT: f64 = 0.1;

/// The two sides of a diff, for one back end.
#[derive(Clone, Copy)]
pub struct Pair<'a> {
    pub before: &'a Profile,
    pub after: &'a Profile,
}

pub struct Diff<'a> {
    /// Of the first pair: before, then after.
    pub facts: [Option<&'a Facts>; 2],
    pub selection: &'a Selection,
    pub namespace: Vec<String>,
    /// Whether every pair is known to have the same output, and not an empty one, on both sides.
    pub output_identical: bool,
    /// Exact instructions first.
    pub comparisons: Vec<Comparison<'a>>,
    pub moves: Vec<Move>,
    pub caveats: Vec<Caveat>,
}

pub struct Comparison<'a> {
    pub backend: Option<BackendName>,
    pub metric: &'a Metric,
    pub kind: MetricKind,
    pub method: Method,
    /// False for a metric that explains a change but is no cost by itself, such as `calls`.
    pub is_cost: bool,
    pub total: Change,
    /// Those with a verdict first, each group by the size of its change.
    pub functions: Vec<(String, Change)>,
    /// How many functions there are with and without a change, whatever `--top` left out.
    pub changed: usize,
    pub unchanged: usize,
    pub outside: Change,
    /// The total is flat because rows rose and fell.
    pub cost_moved: bool,
    /// What `--fail-on-worse` gates on.
    is_worse: bool,
}

#[derive(Clone, Copy)]
pub struct Change {
    pub before: i64,
    pub after: i64,
    pub verdict: Verdict,
    /// Of `after - before`: at 95% for samples, and for counts that vary, the most that they may move.
    pub margin: Option<f64>,
    /// It has no verdict because unplaced cost could explain it.
    pub is_withheld: bool,
}

/// How a comparison's verdicts came about.
#[derive(Clone, Copy, PartialEq)]
pub enum Method {
    Counted,
    Sampled,
    /// Plain differences, which no test applies to.
    Untested,
    /// Plain differences, between workloads of different names.
    DifferentWorkloads,
}

impl Comparison<'_> {
    pub fn is_judged(&self) -> bool {
        matches!(self.method, Method::Counted | Method::Sampled)
    }

    /// Whether both totals are known to the last unit.
    pub fn has_exact_total(&self) -> bool {
        matches!(self.kind, MetricKind::Exact | MetricKind::SampledFuel)
            && self.total.margin.is_none()
    }

    /// The gate keeps its answer: a renamed workload must not let a slowdown through.
    fn drop_verdicts_for_different_workloads(&mut self) {
        let functions = self.functions.iter_mut().map(|(_, change)| change);
        for change in functions.chain([&mut self.total, &mut self.outside]) {
            change.verdict = Verdict::Unclear;
        }
        self.method = Method::DifferentWorkloads;
        (self.changed, self.unchanged) = (0, self.changed + self.unchanged);
        self.cost_moved = false;
    }
}

impl Change {
    /// Returns the change for one of so many iterations.
    pub fn divided_by(self, iterations: u64) -> Self {
        let [before, after] = [self.before, self.after]
            .map(|whole| (whole as f64 / iterations as f64).round() as i64);
        Self { before, after, margin: self.margin.map(|whole| whole / iterations as f64), ..self }
    }

    /// Returns the change as a fraction of what it was.
    pub fn fraction(&self) -> f64 {
        self.difference() / self.before.max(1) as f64
    }

    /// Whether a change in work other than instructions is over 1% of its own total, and worth over
    /// 1% of the run's `instructions`. A byte is taken for one, and a crossing or an allocation for 30.
    pub fn is_material(&self, metric: &Metric, instructions: i64) -> bool {
        let weight = if metric.unit == Unit::Bytes { 1.0 } else { 30.0 };
        self.fraction().abs() > SAME_WITHIN
            && weight * self.difference().abs() > SAME_WITHIN * instructions as f64
    }

    pub fn difference(&self) -> f64 {
        (i128::from(self.after) - i128::from(self.before)) as f64
    }
}

impl Diff<'_> {
    /// Whether any cost could be tested at all. A gate must not pass without that.
    pub fn has_verdict(&self) -> bool {
        self.comparisons.iter().any(|comparison| comparison.is_cost && comparison.is_judged())
    }

    /// What `--fail-on-worse` gates on.
    pub fn is_worse(&self) -> bool {
        self.comparisons.iter().any(|comparison| comparison.is_cost && comparison.is_worse)
            || self.caveats.iter().any(|caveat| caveat.kind == CaveatKind::DifferentOutput)
    }
}

pub fn diff<'a>(pairs: &[Pair<'a>], view: &View) -> Result<Diff<'a>> {
    let (mut comparisons, mut caveats, mut namespace) = (Vec::new(), Vec::new(), Vec::new());
    let mut output_identical = true;
    let moves = pairs.iter().find_map(|pair| moves_in(*pair, view)).unwrap_or_default();
    for &pair @ Pair { before, after } in pairs {
        let metrics = metrics_to_compare(pair, view)?;
        if metrics.is_empty() {
            continue;
        }
        let mut scoped = ScopedProfile::pair([before, after], view);
        scoped[0].rename(|name| Some(moves.iter().find(|moved| moved.from == name)?.to.clone()));
        namespace.clone_from(&scoped[0].namespace.modules);

        let facts = before.facts.as_ref().zip(after.facts.as_ref());
        let mut found = facts.map_or(Vec::new(), |(a, b)| caveats::between_sides(a, b));
        output_identical &= caveats::have_same_output(&[before, after]);
        let are_different = facts.is_some_and(|(a, b)| {
            (&a.build.workload, &a.build.iterations) != (&b.build.workload, &b.build.iterations)
        });
        for metric in &metrics {
            let mut comparison = compare(&scoped, metric, view, &mut found);
            if are_different {
                comparison.drop_verdicts_for_different_workloads();
            }
            found.extend(facts.and_then(|(a, b)| within_layout(&comparison, [a, b])));
            comparisons.push(comparison);
        }
        found.extend(caveats::of_sides(["before", "after"].into_iter().zip(&scoped), &metrics));
        found.extend(one_sided_metrics(pair).filter(|_| view.metric.is_none()));
        caveats.push((after.facts.as_ref().map_or("", |facts| facts.backend.0), found));
    }
    if comparisons.is_empty() {
        let (profile, name) =
            (pairs[pairs.len() - 1].after, view.metric.as_deref().unwrap_or("metric"));
        let known: Vec<&str> = costs(profile).map(|metric| &*metric.name).collect();
        bail!("the two have no {name} in common to compare; the second has {}", known.join(", "));
    }
    comparisons.sort_by_key(|c| (!c.is_cost, c.kind != MetricKind::Exact));

    let mut caveats = caveats::merge(&caveats);
    let side = |profile: fn(&Pair<'a>) -> &'a Profile| {
        let facts = pairs.iter().filter_map(|pair| profile(pair).facts.as_ref());
        Vec::from_iter(caveats::between_backends(facts))
    };
    let sides = [("before", side(|pair| pair.before)), ("after", side(|pair| pair.after))];
    caveats.extend(caveats::merge(&sides));
    caveats.sort_by_key(|caveat| caveat.kind != CaveatKind::DifferentOutput);
    output_identical &= !caveats.iter().any(|caveat| caveat.kind == CaveatKind::DifferentOutput);
    let facts = [pairs[0].before.facts.as_ref(), pairs[0].after.facts.as_ref()];
    Ok(Diff {
        facts,
        selection: &pairs[0].after.selection,
        namespace,
        output_identical,
        comparisons,
        moves,
        caveats,
    })
}

/// Only exact counts show that a function is gone: samples may just have missed it.
fn moves_in(Pair { before, after }: Pair, view: &View) -> Option<Vec<Move>> {
    let is_counted = |profile: &Profile| profile.kind(&Metric::INSTRUCTIONS) == MetricKind::Exact;
    if !is_counted(before) || !is_counted(after) {
        return None;
    }
    let sides = ScopedProfile::pair([before, after], view)
        .map(|side| side.attribute(&Metric::INSTRUCTIONS));
    let [before, after] = sides.each_ref().map(|side| {
        side.rows_by_name().into_iter().map(|(name, row)| (name, row.charged.value)).collect()
    });
    Some(find_moves(&before, &after))
}

fn within_layout(comparison: &Comparison, facts: [&Facts; 2]) -> Option<Caveat> {
    let Comparison { total, kind, method, .. } = comparison;
    let [before, after] = facts.map(|facts| facts.build.artifact_digest.as_ref());
    let change = total.difference() / total.before.max(1) as f64;
    let message = format!(
        "The time differs by {:+.1}%, and merely linking the same code again can do up to {:.0}%. \
         `twinprof ab` times many layouts, and can tell a change from that.",
        100.0 * change,
        100.0 * BY_LAYOUT
    );
    let is_timed = (*kind, *method) == (MetricKind::SampledTime, Method::Sampled);
    let has_layouts = facts[0].layout_matters();
    (is_timed && has_layouts && before != after && change != 0.0 && change.abs() <= BY_LAYOUT)
        .then(|| CaveatKind::WithinLayout.says(message))
}

/// A file that has nothing but sample counts can at least show their plain differences.
fn costs(profile: &Profile) -> impl Iterator<Item = &Metric> {
    let has_others = profile.metrics().any(|metric| !metric.is_sample_count());
    profile.metrics().filter(move |metric| !(has_others && metric.is_sample_count()))
}

fn metrics_to_compare<'a>(
    Pair { before, after }: Pair<'a>,
    view: &View,
) -> Result<Vec<&'a Metric>> {
    ensure!(
        view.metric.as_deref() != Some(&Metric::SAMPLES.name)
            || costs(after).any(Metric::is_sample_count),
        "samples are no cost to compare: their number follows the rate and the runs. Use --metric {}",
        costs(after).next().map_or("", |metric| &metric.name)
    );
    let shared = costs(after).filter(|metric| before.values(metric).is_some());
    // A simulated count is compared only when it is asked for, and then gets no verdict.
    let chosen = shared.filter(|metric| {
        view.metric.as_deref().map_or(!metric.is_simulated(), |name| metric.name == name)
    });
    let chosen: Vec<&Metric> = chosen.collect();
    let [first, second] = [before, after].map(Profile::default_metric);
    let describe = |metric: &Metric| format!("{} ({})", metric.name, metric.unit.name());
    ensure!(
        first.unit == second.unit || view.metric.is_some() && !chosen.is_empty(),
        "cannot compare {} with {}: they measure different things. Record both with the same \
         --sampler, or choose a --metric that both have, such as instructions",
        describe(first),
        describe(second),
    );
    Ok(chosen)
}

fn one_sided_metrics(Pair { before, after }: Pair) -> impl Iterator<Item = Caveat> {
    let only_in = |one, other: &Profile| {
        let missing = costs(one).filter(|metric| other.values(metric).is_none());
        Vec::from_iter(missing.map(|metric| &*metric.name))
    };
    let names = [only_in(before, after), only_in(after, before)].concat();
    (!names.is_empty()).then(|| caveats::one_sided(names.join(", "))).into_iter()
}

/// `caveats` holds those about the two sides, and gains those about this comparison.
fn compare<'a>(
    scoped: &[ScopedProfile<'a>; 2],
    metric: &'a Metric,
    view: &View,
    caveats: &mut Vec<Caveat>,
) -> Comparison<'a> {
    let profiles = scoped.each_ref().map(|scoped| scoped.profile);
    let attributions = scoped.each_ref().map(|scoped| scoped.attribute(metric));
    let sides = attributions.each_ref();
    // A side without samples says nothing of any function, which is not to say that it cost 0.
    let is_unsampled = |profile: &&Profile| profile.sample_count(metric) == Some(0);
    let has_functions =
        profiles[0].kind(metric) == MetricKind::Exact || !profiles.iter().any(is_unsampled);
    let by_name =
        sides.map(|side| if has_functions { side.rows_by_name() } else { HashMap::new() });
    let names = BTreeSet::from_iter(by_name.iter().flat_map(HashMap::keys).copied());
    let row = |rows| RowPair::of_function(rows, sides);
    let mut rows =
        Vec::from_iter(names.iter().map(|name| row([0, 1].map(|s| by_name[s].get(name).copied()))));
    rows.push(if has_functions { RowPair::outside(sides) } else { row([None; 2]) });

    let kind = match profiles.map(|profile| profile.kind(metric)) {
        [first, second] if first == second => first,
        _ => MetricKind::Unknown,
    };
    let method = method(kind, metric, profiles, caveats);
    let judged = match method {
        Method::Counted => judge_counts(sides, &rows),
        Method::Sampled if kind == MetricKind::SampledTime => {
            judge(sides, &rows, Some(&Calibration::of(profiles)))
        }
        Method::Sampled => judge(sides, &rows, None),
        Method::Untested | Method::DifferentWorkloads => untested(sides, &rows),
    };
    let change = |[before, after]: [i64; 2], RowVerdict { verdict, margin, is_withheld }| Change {
        before,
        after,
        verdict,
        margin,
        is_withheld,
    };
    let total = change(sides.map(|side| side.total.value), judged.total);
    let changes =
        rows.iter().zip(judged.rows).map(|(row, j)| change(row.charged.map(|c| c.value), j));
    let changes = Vec::from_iter(changes);
    let withheld = changes[..names.len()].iter().filter(|change| change.is_withheld).count();
    caveats.extend(caveats::of_unplaced(withheld, &attributions));

    let moves = changes.iter().filter(|change| change.verdict.is_change()).map(Change::difference);
    let (net, gross) =
        moves.fold((0.0, 0.0), |(net, gross), step| (net + step, gross + step.abs()));
    let cost_moved = match (method, judged.drift) {
        (Method::Counted, _) => net.abs() < (gross / 10.0).min(total.before as f64 / 100.0),
        // A total that is unclear for its noise may have moved a long way.
        _ if total.verdict.is_change() || total.difference().abs() > FLAT * total.before as f64 => {
            false
        }
        // What one row lost, many small ones may have gained, each within its noise.
        (_, Some(drift))
            if (total.after as f64 - total.before as f64 * drift).abs() < net.abs() / 4.0 =>
        {
            true
        }
        _ => net.abs() < gross / 2.0,
    };

    let mut functions: Vec<(String, Change)> =
        names.into_iter().map(str::to_owned).zip(changes.clone()).collect();
    let rank = |change: &Change| {
        (change.verdict.is_change(), change.difference().abs() as u64, change.after)
    };
    functions.sort_by_key(|(_, change)| std::cmp::Reverse(rank(change)));
    let changed = functions.iter().filter(|(_, change)| change.verdict.is_change()).count();
    let unchanged = functions.len() - changed;
    view.cut_to_top(&mut functions);
    Comparison {
        backend: profiles[1].facts.as_ref().map(|facts| facts.backend),
        metric,
        kind,
        method,
        is_cost: view.metric.is_some()
            || ![Metric::CALLS, Metric::INUSE_SPACE, Metric::PEAK_SPACE].contains(metric)
                && !is_minor_copying(metric, &total, profiles[0]),
        total,
        functions,
        changed,
        unchanged,
        outside: changes[changes.len() - 1],
        cost_moved,
        is_worse: match total.verdict {
            Verdict::Unclear => net > 0.0 && !cost_moved,
            verdict => verdict == Verdict::Worse,
        },
    }
}

/// Copied bytes are a cost where their change is large enough to matter beside the instructions.
fn is_minor_copying(metric: &Metric, total: &Change, before: &Profile) -> bool {
    let instructions = before.total(&Metric::INSTRUCTIONS).unwrap_or(0);
    *metric == Metric::COPIED_BYTES && !total.is_material(metric, instructions)
}

fn method(
    kind: MetricKind,
    metric: &Metric,
    profiles: [&Profile; 2],
    caveats: &mut Vec<Caveat>,
) -> Method {
    let is_time = kind == MetricKind::SampledTime;
    let forbids_verdicts = |caveat: &Caveat| match caveat.kind {
        CaveatKind::DifferentSampler | CaveatKind::DifferentBackend => true,
        CaveatKind::DifferentMachine => is_time,
        _ => false,
    };
    let has_counts = profiles.iter().all(|profile| profile.counts(metric).is_some());
    if kind == MetricKind::Exact {
        Method::Counted
    } else if matches!(kind, MetricKind::Unknown | MetricKind::SampleCount) || !has_counts {
        caveats.push(CaveatKind::Untested.says(format!(
            "Changes in {} are plain differences, untested: the files have no weighted samples to \
             tell them from noise.",
            metric.name
        )));
        Method::Untested
    } else if caveats.iter().any(forbids_verdicts) {
        Method::Untested
    } else {
        let has_few_runs = profiles.iter().any(|profile| profile.runs().len() < MIN_RUNS);
        if is_time && has_few_runs {
            let by_twinprof = profiles.iter().all(|profile| profile.facts.is_some());
            caveats.push(CaveatKind::FewRuns.says(format!(
                "A side has fewer than 3 runs, too few to know the spread between them, so verdicts \
                 on time rest on sample counts alone. {}",
                if by_twinprof { "Give `twinprof record` --runs 5." } else { "Profile both again to confirm a change." }
            )));
        }
        Method::Sampled
    }
}

#[cfg(test)]
mod tests;
