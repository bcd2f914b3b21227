//! What changed between two captures, and whether that is real.

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};

use super::attribution::{Attribution, Series};
use super::verdict::{Both, MIN_RUNS, Paces, Verdict, judge};
use super::viewed::Viewed;
use super::{View, caveats};
use crate::profile::{BackendName, Caveat, Facts, Metric, MetricKind, Profile, Selection};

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
    pub caveats: Vec<Caveat>,
}

pub struct Comparison<'a> {
    pub backend: Option<BackendName>,
    pub metric: &'a Metric,
    pub kind: MetricKind,
    /// False where the values are plain differences.
    pub is_judged: bool,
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
    /// The changed rows add up to more cost.
    rows_worse: bool,
}

#[derive(Clone, Copy)]
pub struct Change {
    pub before: i64,
    pub after: i64,
    pub verdict: Verdict,
    /// The 95% margin of `after - before`.
    pub margin: Option<f64>,
}

impl Change {
    pub fn difference(&self) -> f64 {
        (i128::from(self.after) - i128::from(self.before)) as f64
    }
}

impl Diff<'_> {
    /// What `--fail-on-worse` gates on.
    pub fn is_worse(&self) -> bool {
        let is_worse = |comparison: &Comparison| match comparison.total.verdict {
            Verdict::Unclear => comparison.rows_worse && !comparison.cost_moved,
            verdict => verdict == Verdict::Worse,
        };
        self.comparisons.iter().any(|comparison| comparison.is_cost && is_worse(comparison))
            || self.caveats.iter().any(Caveat::is_different_output)
    }
}

pub fn diff<'a>(pairs: &[Pair<'a>], view: &View) -> Result<Diff<'a>> {
    let (mut comparisons, mut caveats, mut namespace) = (Vec::new(), Vec::new(), Vec::new());
    let mut output_identical = true;
    for &pair @ Pair { before, after } in pairs {
        let metrics = metrics_to_compare(pair, view)?;
        if metrics.is_empty() {
            continue;
        }
        let viewed = Viewed::alike([before, after], view);
        namespace.clone_from(&viewed[0].namespace.modules);

        let facts = before.facts.as_ref().zip(after.facts.as_ref());
        let mut found = facts.map_or(Vec::new(), |(a, b)| caveats::between_sides(a, b));
        let outputs = facts.and_then(|(a, b)| a.outputs().last().zip(b.outputs().last()));
        output_identical &=
            outputs.is_some_and(|(before, after)| before == after && after.bytes > 0);
        for metric in &metrics {
            comparisons.push(compare(&viewed, metric, view, &mut found));
        }
        found.extend(side_caveats(&viewed, &metrics, ["before", "after"]));
        found.extend(one_sided_metrics(pair).filter(|_| view.metric.is_none()));
        caveats.push((after.facts.as_ref().map(|facts| facts.backend), found));
    }
    if comparisons.is_empty() {
        let (profile, name) =
            (pairs[pairs.len() - 1].after, view.metric.as_deref().unwrap_or("metric"));
        let known: Vec<&str> = costs(profile).map(|metric| &*metric.name).collect();
        bail!("the two have no {name} in common to compare; the second has {}", known.join(", "));
    }
    comparisons.sort_by_key(|c| (!c.is_cost, c.kind != MetricKind::Exact));

    let mut caveats = merge_backends(caveats);
    let side = |profile: fn(&Pair<'a>) -> &'a Profile| {
        let facts = pairs.iter().filter_map(|pair| profile(pair).facts.as_ref());
        Vec::from_iter(caveats::between_backends(facts))
    };
    let sides = [("before", side(|pair| pair.before)), ("after", side(|pair| pair.after))];
    caveats.extend(merge(sides.map(|(name, found)| (name.to_owned(), found)).into()));
    caveats.sort_by_key(|caveat| !caveat.is_different_output());
    output_identical &= !caveats.iter().any(Caveat::is_different_output);
    let facts = [pairs[0].before.facts.as_ref(), pairs[0].after.facts.as_ref()];
    Ok(Diff {
        facts,
        selection: &pairs[0].after.selection,
        namespace,
        output_identical,
        comparisons,
        caveats,
    })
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
    let chosen =
        shared.filter(|metric| view.metric.as_deref().is_none_or(|name| metric.name == name));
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
    (!names.is_empty()).then(|| Caveat::OneSided { what: names.join(", ") }).into_iter()
}

/// What holds for both sides is said once, and what holds for one names it.
pub fn side_caveats(viewed: &[Viewed; 2], metrics: &[&Metric], names: [&str; 2]) -> Vec<Caveat> {
    let found = viewed.each_ref().map(|viewed| {
        let mut found = viewed.profile.facts.as_ref().map_or(Vec::new(), caveats::of_runs);
        found.extend(caveats::of_namespace(viewed));
        for caveat in metrics.iter().flat_map(|metric| caveats::of_metric(viewed.profile, metric)) {
            if found.iter().all(|known| known.code() != caveat.code()) {
                found.push(caveat);
            }
        }
        found
    });
    merge(names.map(str::to_owned).into_iter().zip(found).collect())
}

fn merge_backends(caveats: Vec<(Option<BackendName>, Vec<Caveat>)>) -> Vec<Caveat> {
    let named = |(backend, found): (Option<BackendName>, _)| {
        (backend.map_or(String::new(), |b| b.to_string()), found)
    };
    merge(caveats.into_iter().map(named).collect())
}

fn merge(subjects: Vec<(String, Vec<Caveat>)>) -> Vec<Caveat> {
    let mut merged = Vec::new();
    for (subject, caveat) in
        subjects.iter().flat_map(|(s, found)| found.iter().map(move |c| (s, c)))
    {
        let is_shared = subjects.iter().all(|(_, found)| found.contains(caveat));
        let caveat = if is_shared { caveat.clone() } else { caveat.clone().about(subject) };
        if !merged.contains(&caveat) {
            merged.push(caveat);
        }
    }
    merged
}

/// `caveats` holds those about the two sides, and gains those about this comparison.
fn compare<'a>(
    viewed: &[Viewed<'a>; 2],
    metric: &'a Metric,
    view: &View,
    caveats: &mut Vec<Caveat>,
) -> Comparison<'a> {
    let profiles = viewed.each_ref().map(|viewed| viewed.profile);
    let sides = viewed.each_ref().map(|viewed| viewed.attribute(metric));
    let absent = sides
        .each_ref()
        .map(|side| Series { by_run: vec![0; side.total.by_run.len()], ..Series::default() });
    // A side without samples says nothing of any function, which is not to say that it cost 0.
    let is_unsampled = |profile: &&Profile| profile.sample_count(metric) == Some(0);
    let has_functions =
        profiles[0].kind(metric) == MetricKind::Exact || !profiles.iter().any(is_unsampled);
    let (names, mut rows): (Vec<&str>, Vec<Both>) =
        paired_rows(&sides, absent.each_ref()).into_iter().filter(|_| has_functions).unzip();
    rows.push(if has_functions {
        sides.each_ref().map(|side| &side.outside)
    } else {
        absent.each_ref()
    });
    let totals = sides.each_ref().map(|side| &side.total);

    let kind = match profiles.map(|profile| profile.kind(metric)) {
        [first, second] if first == second => first,
        _ => MetricKind::Unknown,
    };
    let method = method(kind, metric, profiles, caveats);
    let plain = |[before, after]: Both| match method {
        Method::Exact => Verdict::exact(before.value, after.value),
        _ if before.value == after.value => Verdict::Same,
        _ => Verdict::Unclear,
    };
    let paces = Paces::of(profiles);
    let paces = (kind == MetricKind::SampledTime).then_some(&paces);
    let judged = (method == Method::Sampled).then(|| judge(totals, &rows, paces));
    let change = |row: Both, (verdict, margin)| Change {
        before: row[0].value,
        after: row[1].value,
        verdict,
        margin,
    };
    let total =
        change(totals, (judged.as_ref().map_or(plain(totals), |judged| judged.total), None));
    let verdict =
        |index: usize| judged.as_ref().map_or((plain(rows[index]), None), |j| j.rows[index]);
    let changes: Vec<Change> =
        (0..rows.len()).map(|index| change(rows[index], verdict(index))).collect();

    let moves = changes.iter().filter(|change| change.verdict.is_change()).map(Change::difference);
    let (net, gross) =
        moves.fold((0.0, 0.0), |(net, gross), step| (net + step, gross + step.abs()));
    let cost_moved = match (method, judged.and_then(|judged| judged.drift)) {
        (Method::Exact, _) => net.abs() < (gross / 10.0).min(total.before as f64 / 100.0),
        _ if total.verdict.is_change() => false,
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
        is_judged: method != Method::Plain,
        is_cost: view.metric.is_some() || ![Metric::CALLS, Metric::COPIED_BYTES].contains(metric),
        total,
        functions,
        changed,
        unchanged,
        outside: changes[changes.len() - 1],
        cost_moved,
        rows_worse: net > 0.0,
    }
}

pub fn paired_rows<'s>(
    sides: &'s [Attribution; 2],
    absent: Both<'s>,
) -> BTreeMap<&'s str, Both<'s>> {
    let mut paired = BTreeMap::new();
    for (side, attribution) in sides.iter().enumerate() {
        for row in
            attribution.rows.iter().filter(|row| row.cumulative != 0 || row.charged.value != 0)
        {
            paired.entry(&*row.name).or_insert(absent)[side] = &row.charged;
        }
    }
    paired
}

#[derive(Clone, Copy, PartialEq)]
enum Method {
    Exact,
    Sampled,
    /// Differences without a verdict.
    Plain,
}

fn method(
    kind: MetricKind,
    metric: &Metric,
    profiles: [&Profile; 2],
    caveats: &mut Vec<Caveat>,
) -> Method {
    let is_time = kind == MetricKind::SampledTime;
    let forbids_verdicts = |caveat: &Caveat| match caveat {
        Caveat::DifferentSampler { .. } | Caveat::DifferentBackend { .. } => true,
        Caveat::DifferentMachine { .. } => is_time,
        _ => false,
    };
    let has_counts = profiles.iter().all(|profile| profile.counts(metric).is_some());
    if kind == MetricKind::Exact {
        Method::Exact
    } else if matches!(kind, MetricKind::Unknown | MetricKind::SampleCount) || !has_counts {
        caveats.push(Caveat::Untested { metric: metric.name.to_string() });
        Method::Plain
    } else if caveats.iter().any(forbids_verdicts) {
        Method::Plain
    } else {
        let has_few_runs = profiles.iter().any(|profile| profile.runs().len() < MIN_RUNS);
        caveats.extend((is_time && has_few_runs).then_some(Caveat::FewRuns));
        Method::Sampled
    }
}

#[cfg(test)]
mod tests;
