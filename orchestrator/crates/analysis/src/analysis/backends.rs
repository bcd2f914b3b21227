//! Each library function's time on each back end against its time on the baseline, and where the
//! extra is.

mod align;
mod causes;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::{Result, ensure};
pub use causes::Cause;
use twinprof_model::profile::{BackendName, Caveat, Facts, Metric, Profile, Selection};

use super::attribution::{Attribution, Row, Series};
use super::noise::Calibration;
use super::scoped::ScopedProfile;
use super::unplaced::NOTABLE_SHARE;
use super::verdict::{RowPair, judge};
use super::{Advice, Finding, Observed, View, caveats};

pub const OWN_CODE: &str = "its own code";
/// A ratio nearer to 1 than this claims no difference.
const NOTABLE_RATIO: f64 = 1.25;
/// From this ratio on, a cause is looked for.
const MUCH_SLOWER: f64 = 1.5;

/// A comparison of back ends. Every list of times is in nanoseconds, and in the order of `names`.
pub struct Backends<'a> {
    /// The back ends' names, with the baseline first.
    pub names: Vec<BackendName>,
    /// The facts of the first profile that has any.
    pub facts: Option<&'a Facts>,
    pub selection: &'a Selection,
    pub namespace: Vec<String>,
    /// Every back end gave the same output, and not an empty one.
    pub same_output: bool,
    pub total: Vec<i64>,
    /// The part of `total` that may be any function's.
    pub unplaced: Vec<i64>,
    /// The functions, sorted by their greatest extra time, most first.
    pub functions: Vec<BackendRow>,
    /// The time of the functions that `--top` left out, and what is outside the library.
    pub rest: Vec<i64>,
    pub caveats: Vec<Caveat>,
}

pub struct BackendRow {
    pub name: String,
    pub times: Vec<i64>,
    /// The extra time on each back end after the baseline.
    pub extras: Vec<Extra>,
    /// The one of three or more back ends on which it is proved much slower than on each other, and
    /// the least of those ratios.
    pub slow_alone: Option<(BackendName, f64)>,
}

/// A function on one back end against the same function on the baseline.
pub struct Extra {
    pub backend: BackendName,
    pub time: i64,
    /// The ratio to the baseline's time. `None` if that is 0, or unplaced time could distort it.
    pub ratio: Option<f64>,
    pub proof: Proof,
    /// The parts of the extra that have the same sign as `time`, largest first.
    pub parts: Vec<ExtraPart>,
    /// The likely cause, given only where the function is proved to be much slower.
    pub cause: Option<Cause>,
    /// The finding that covers the most of the function on that back end, where it is much slower.
    pub finding: Option<Finding>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Proof {
    Proved,
    /// Noise could explain the difference.
    Noise,
    /// Time that belongs to no known function could explain the difference.
    Unplaced,
}

pub struct ExtraPart {
    /// A bucket, or [`OWN_CODE`].
    pub name: String,
    /// The function that has most of this part's time.
    pub helper: Option<String>,
    pub time: i64,
}

/// Returns the ratio of `time` to `baseline`, unless the baseline has no time.
pub fn time_ratio(baseline: i64, time: i64) -> Option<f64> {
    (baseline > 0).then(|| time as f64 / baseline as f64)
}

/// Compares two or more profiles, of which the first is the baseline.
pub fn compare_backends<'a>(profiles: &[&'a Profile], view: &View) -> Result<Backends<'a>> {
    let names = checked_names(profiles, view)?;
    let mut shared_view = view.shared_by(profiles);
    // An engine that cannot tell inlined functions is compared at the level that it can tell.
    shared_view.physical_only |=
        profiles.iter().flat_map(|profile| &profile.facts).any(|facts| facts.has_physical_samples);
    let mut scoped = Vec::from_iter(profiles.iter().map(|p| ScopedProfile::new(p, &shared_view)));
    align::align(&mut scoped);
    let sides = Vec::from_iter(scoped.iter().map(|scoped| scoped.attribute(&Metric::CPU)));

    let by_name = Vec::from_iter(sides.iter().map(Attribution::rows_by_name));
    let function_names = BTreeSet::from_iter(by_name.iter().flat_map(HashMap::keys).copied());
    let charged = |side: usize, name| by_name[side].get(name).map_or(0, |row| row.charged.value);
    let mut functions = Vec::from_iter(function_names.iter().map(|name| BackendRow {
        name: name.to_string(),
        times: (0..sides.len()).map(|side| charged(side, *name)).collect(),
        extras: Vec::new(),
        slow_alone: None,
    }));
    let (evidence, nothing) =
        (Vec::from_iter(scoped.iter().map(causes::evidence)), Default::default());
    for other in 1..sides.len() {
        let calibration = Calibration::of([profiles[0], profiles[other]]);
        let extras = extras(names[other], [&sides[0], &sides[other]], &functions, &calibration);
        let advice = std::cell::LazyCell::new(|| {
            let (timed, mut advice) = (profiles[other], Advice::default());
            let counted = timed.total(&Metric::INSTRUCTIONS).map(|_| timed);
            advice.add(&Observed { case: None, timed, counted, listings: Vec::new() });
            advice
        });
        for (row, extra) in functions.iter_mut().zip(extras) {
            let is_much_slower = row.times[other] as f64 >= MUCH_SLOWER * row.times[0] as f64;
            let cause = (extra.proof == Proof::Proved && is_much_slower).then(|| {
                let both =
                    [0, other].map(|side| evidence[side].get(&*row.name).unwrap_or(&nothing));
                causes::cause(both, causes::operations(&scoped[other]))
            });
            let explains = |found: &&Finding| {
                let time =
                    found.sightings[0].share.unwrap_or(0.0) * sides[other].total.value as f64;
                found.site.is_in(&row.name) && time >= causes::LEAST_PART * extra.time as f64
            };
            let finding =
                cause.as_ref().and_then(|_| advice.findings.iter().find(explains).cloned());
            row.extras.push(Extra { cause, finding, ..extra });
        }
    }
    if sides.len() > 2 {
        mark_slow_alone(&mut functions, &names, profiles, &sides);
    }
    functions.retain(|row| row.times.iter().any(|time| *time != 0));
    // Among several engines, the first is no better a baseline than the others.
    let has_baseline = names[0] == BackendName::NATIVE || names.len() == 2;
    functions.sort_by_key(|row| {
        let spread =
            row.times.iter().max().zip(row.times.iter().min()).map(|(most, least)| most - least);
        Reverse(if has_baseline { row.extras.iter().map(|extra| extra.time).max() } else { spread })
    });

    let facts = || profiles.iter().filter_map(|profile| profile.facts.as_ref());
    let mut found = Vec::from_iter(caveats::between_backends(facts()));
    let subjects = names.iter().map(|name| name.0).zip(&scoped);
    found.extend(caveats::of_sides(subjects, &[&Metric::CPU]));
    let is_withheld = |row: &&BackendRow| row.extras.iter().any(|e| e.proof == Proof::Unplaced);
    let withheld = functions.iter().filter(is_withheld).count();
    found.extend(caveats::of_unplaced(withheld, &sides));

    view.cut_to_top(&mut functions);
    let total = Vec::from_iter(sides.iter().map(|side| side.total.value));
    let listed = |side: usize| functions.iter().map(|row| row.times[side]).sum::<i64>();
    Ok(Backends {
        names,
        facts: facts().next(),
        selection: &profiles[0].selection,
        namespace: scoped[0].namespace.modules.clone(),
        same_output: caveats::have_same_output(profiles),
        rest: (0..sides.len()).map(|side| total[side] - listed(side)).collect(),
        total,
        unplaced: sides.iter().map(|side| side.unplaced.value).collect(),
        functions,
        caveats: found,
    })
}

fn mark_slow_alone(
    functions: &mut [BackendRow],
    names: &[BackendName],
    profiles: &[&Profile],
    sides: &[Attribution],
) {
    for (slow, &name) in names.iter().enumerate() {
        let against = |other: usize| {
            let calibration = Calibration::of([profiles[other], profiles[slow]]);
            extras(name, [&sides[other], &sides[slow]], functions, &calibration)
        };
        let all: Vec<_> = (0..names.len()).filter(|other| *other != slow).map(against).collect();
        for (index, row) in functions.iter_mut().enumerate() {
            let ratio = |extras: &Vec<Extra>| {
                let Extra { proof, ratio, .. } = extras[index];
                ratio.filter(|ratio| proof == Proof::Proved && *ratio >= MUCH_SLOWER)
            };
            let ratios: Option<Vec<f64>> = all.iter().map(ratio).collect();
            let least = ratios.and_then(|ratios| ratios.into_iter().reduce(f64::min));
            row.slow_alone = row.slow_alone.or(least.map(|ratio| (name, ratio)));
        }
    }
}

/// Checks that the profiles can be compared, and names their back ends. Other tools' files do not
/// say where they ran: the first is taken for native, and a later one for wasm.
fn checked_names(profiles: &[&Profile], view: &View) -> Result<Vec<BackendName>> {
    ensure!(
        view.metric.as_deref().is_none_or(|name| name == Metric::CPU.name),
        "back ends are compared by CPU time; leave out --metric"
    );
    ensure!(profiles.len() > 1, "this needs two back ends; record with `twinprof record both`");
    let (mut names, mut first_workload) = (Vec::new(), None);
    for profile in profiles {
        let assumed = if names.is_empty() { BackendName::NATIVE } else { BackendName::WASM };
        let name = profile.facts.as_ref().map_or(assumed, |facts| facts.backend);
        ensure!(
            !names.contains(&name),
            "two profiles are {name}; to compare them, use `twinprof diff`"
        );
        names.push(name);
        ensure!(
            profile.sample_count(&Metric::CPU) != Some(0) && profile.total(&Metric::CPU) > Some(0),
            "the {name} profile has no samples of CPU time; record it with the default sampler, \
             on a workload of half a second or so"
        );
        if let Some(workload) = profile.facts.as_ref().map(|facts| &facts.build.workload) {
            let first = *first_workload.get_or_insert(workload);
            ensure!(
                first == workload,
                "these are different workloads ({first} and {workload}); record the same one on \
                 each back end, as `twinprof record both` does"
            );
        }
    }
    Ok(names)
}

/// Computes each function's extra time on `backend`. `sides` are the baseline's and `backend`'s.
fn extras(
    backend: BackendName,
    sides: [&Attribution; 2],
    functions: &[BackendRow],
    calibration: &Calibration,
) -> Vec<Extra> {
    let by_name = sides.map(Attribution::rows_by_name);
    let rows = Vec::from_iter(
        functions.iter().map(|row| [0, 1].map(|side| by_name[side].get(&*row.name).copied())),
    );
    let mut pairs = Vec::from_iter(rows.iter().map(|rows| RowPair::of_function(*rows, sides)));
    pairs.push(RowPair::outside(sides));
    let judged = judge(sides, &pairs, Some(calibration)).rows;

    let mut extras = Vec::new();
    for ((rows, pair), judged) in rows.into_iter().zip(&pairs).zip(judged) {
        let [baseline, time] = pair.charged.map(|series: &Series| series.value);
        let proof = if judged.is_withheld {
            Proof::Unplaced
        } else if judged.verdict.is_change() {
            Proof::Proved
        } else {
            Proof::Noise
        };
        let is_misleading = proof == Proof::Unplaced || could_be_far_off([baseline, time], sides);
        let extra = time.saturating_sub(baseline);
        extras.push(Extra {
            backend,
            time: extra,
            ratio: time_ratio(baseline, time).filter(|_| !is_misleading),
            proof,
            parts: extra_parts(rows, sides, extra.signum()),
            cause: None,
            finding: None,
        });
    }
    extras
}

/// Whether the lesser of two unlike times may really be more than twice what it reads.
fn could_be_far_off(times: [i64; 2], sides: [&Attribution; 2]) -> bool {
    let lesser = usize::from(times[1] < times[0]);
    let Attribution { unplaced, total, .. } = sides[lesser];
    times[1 - lesser] as f64 > NOTABLE_RATIO * times[lesser] as f64
        && unplaced.value as f64 > NOTABLE_SHARE * total.value as f64
        && unplaced.value > times[lesser]
}

fn extra_parts(rows: [Option<&Row>; 2], sides: [&Attribution; 2], sign: i64) -> Vec<ExtraPart> {
    let mut extras: BTreeMap<&str, BTreeMap<Option<&str>, i64>> = BTreeMap::new();
    for ((row, side), side_sign) in rows.into_iter().zip(sides).zip([-1, 1]) {
        let Some(row) = row else { continue };
        let rest = row.helpers.iter().map(|(&(bucket, helper), &value)| {
            (&*side.bucket_names[bucket], Some(&*side.rows[helper].name), value)
        });
        for (bucket, helper, value) in rest.chain([(OWN_CODE, None, row.own)]) {
            *extras.entry(bucket).or_default().entry(helper).or_default() += side_sign * value;
        }
    }
    let part = |(name, by_helper): (&str, BTreeMap<Option<&str>, i64>)| {
        let time: i64 = by_helper.values().sum();
        let gross: i64 = by_helper.values().map(|value| (sign * value).max(0)).sum();
        let most = by_helper.into_iter().find(|(_, value)| sign * value > gross / 2);
        ExtraPart {
            name: name.to_owned(),
            helper: most.and_then(|(helper, _)| Some(helper?.to_owned())),
            time,
        }
    };
    let mut parts: Vec<ExtraPart> =
        extras.into_iter().map(part).filter(|part| sign * part.time > 0).collect();
    parts.sort_by_key(|part| Reverse(part.time.abs()));
    parts
}
