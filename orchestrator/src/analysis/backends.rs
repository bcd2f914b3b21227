//! Each library function's time natively against its time on wasm, and where the extra is.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::{Result, ensure};

use super::attribution::{Attribution, Row, Series};
use super::diff::{paired_rows, side_caveats};
use super::verdict::{Both, Paces, judge};
use super::viewed::{Part, Viewed};
use super::{View, caveats};
use crate::profile::names::ALIAS_SEPARATOR;
use crate::profile::{Caveat, Facts, Metric, Profile, Selection};

pub const OWN_CODE: &str = "its own code";
/// The bucket of a library function that counts as its caller's.
const FOLDED: &str = "callee";
/// An inlined function is blurred if its sides differ by this ratio, and this part is cancelled.
const STANDS_OUT: f64 = 1.5;
const CANCELLED: f64 = 0.4;

/// Pairs of values are native, then wasm, in nanoseconds.
pub struct Backends<'a> {
    pub facts: [Option<&'a Facts>; 2],
    pub selection: &'a Selection,
    pub namespace: Vec<String>,
    pub total: Times,
    /// By their extra time on wasm, most first.
    pub functions: Vec<BackendRow>,
    /// The functions that `--top` left out, and what is outside the library.
    pub rest: Times,
    pub caveats: Vec<Caveat>,
}

#[derive(Clone, Copy, Default)]
pub struct Times(pub [i64; 2]);

pub struct BackendRow {
    pub name: String,
    pub times: Times,
    pub within_noise: bool,
    /// Those that go the way of the row's extra, largest first.
    pub parts: Vec<ExtraPart>,
}

pub struct ExtraPart {
    /// A bucket, or [`OWN_CODE`].
    pub name: String,
    /// The function that has most of it.
    pub helper: Option<String>,
    pub extra: i64,
}

impl Times {
    pub fn extra(self) -> i64 {
        self.0[1].saturating_sub(self.0[0])
    }

    pub fn ratio(self) -> Option<f64> {
        (self.0[0] > 0).then(|| self.0[1] as f64 / self.0[0] as f64)
    }
}

pub fn compare_backends<'a>(profiles: [&'a Profile; 2], view: &View) -> Result<Backends<'a>> {
    ensure!(
        view.metric.as_deref().is_none_or(|name| name == "cpu"),
        "back ends are compared by CPU time; leave out --metric"
    );
    for (profile, side) in profiles.iter().zip(["native", "wasm"]) {
        let is_sampled =
            profile.sample_count(&Metric::CPU) != Some(0) && profile.total(&Metric::CPU) > Some(0);
        ensure!(
            is_sampled,
            "the {side} profile has no samples of CPU time; record it with the default --sampler, on a workload of half a second or so"
        );
    }
    let facts = profiles.map(|profile| profile.facts.as_ref());
    if let [Some(native), Some(wasm)] = facts.map(|facts| facts.map(|facts| &facts.build.workload))
    {
        ensure!(
            native == wasm,
            "these are different workloads ({native} and {wasm}); record one on both with `twinprof record both`"
        );
    }

    let mut viewed = Viewed::alike(profiles, view);
    align(&mut viewed);
    let sides = viewed.each_ref().map(|viewed| viewed.attribute(&Metric::CPU));
    let absent = sides
        .each_ref()
        .map(|side| Series { by_run: vec![0; side.total.by_run.len()], ..Series::default() });
    let (names, mut rows): (Vec<&str>, Vec<Both>) =
        paired_rows(&sides, absent.each_ref()).into_iter().unzip();
    rows.push(sides.each_ref().map(|side| &side.outside));
    let totals = sides.each_ref().map(|side| &side.total);
    let verdicts = judge(totals, &rows, Some(&Paces::of(profiles))).rows;

    let by_name = sides.each_ref().map(|side| {
        HashMap::<&str, &Row>::from_iter(side.rows.iter().map(|row| (&*row.name, row)))
    });
    let row = |(index, name): (usize, &&str)| {
        let times = Times(rows[index].map(|series| series.value));
        let parts =
            extra_parts([0, 1].map(|side| (by_name[side].get(name).copied(), &sides[side])), times);
        BackendRow {
            name: name.to_string(),
            times,
            within_noise: !verdicts[index].0.is_change(),
            parts,
        }
    };
    let mut functions: Vec<BackendRow> = names.iter().enumerate().map(row).collect();
    functions.retain(|row| row.times.0 != [0, 0]);
    functions.sort_by_key(|row| Reverse(row.times.extra()));
    view.cut_to_top(&mut functions);

    let total = Times(totals.map(|total| total.value));
    let listed = |side: usize| functions.iter().map(|row| row.times.0[side]).sum::<i64>();
    let mut caveats = Vec::from_iter(caveats::between_backends(facts.into_iter().flatten()));
    caveats.extend(side_caveats(&viewed, &[&Metric::CPU], ["native", "wasm"]));
    Ok(Backends {
        facts,
        selection: &profiles[0].selection,
        namespace: viewed[0].namespace.modules.clone(),
        total,
        rest: Times([0, 1].map(|side| total.0[side] - listed(side))),
        functions,
        caveats,
    })
}

/// The two builds merge and inline differently. So functions that either merged become one row on
/// both, and one of which a side shows no trace counts, on the other, as its caller's.
fn align(viewed: &mut [Viewed; 2]) {
    let names = viewed.iter().flat_map(Viewed::listed_names);
    let merged = names.flat_map(|name| {
        name.split(ALIAS_SEPARATOR)
            .filter(move |alias| *alias != name)
            .map(move |alias| (alias.to_owned(), name.to_owned()))
    });
    let groups: BTreeMap<String, String> = merged.collect();
    let group_of =
        |name: &str| name.split(ALIAS_SEPARATOR).find_map(|alias| groups.get(alias)).cloned();
    viewed.iter_mut().for_each(|viewed| viewed.rename(group_of));

    if !viewed[0].namespace.modules.is_empty() {
        let [native, wasm] = viewed
            .each_ref()
            .map(|viewed| HashSet::<String>::from_iter(viewed.listed_names().map(str::to_owned)));
        let kept = &(&native & &wasm) - &blurred(viewed);
        viewed.iter_mut().for_each(|viewed| viewed.keep_listing_only(&kept, FOLDED));
    }
}

/// Where an inlined function ends and its caller begins, two compilers may disagree. These are the
/// inlined functions whose own extra time their caller's own code largely cancels.
fn blurred(viewed: &[Viewed; 2]) -> HashSet<String> {
    let mut own: HashMap<&str, [i64; 2]> = HashMap::new();
    let mut charged = own.clone();
    let mut inlined: HashMap<[&str; 2], i64> = HashMap::new();
    for (side, viewed) in viewed.iter().enumerate() {
        for (stack, value) in viewed.profile.weighted_stacks(&Metric::CPU) {
            if let Some((_, role)) =
                viewed.frames(stack).find(|(_, role)| role.part == Part::Listed)
            {
                charged.entry(viewed.name(role.row)).or_default()[side] += value;
            }
            // The leaf's location has the function, and all that it is inlined into.
            let leaf = viewed
                .profile
                .stack(stack)
                .first()
                .map_or(0, |leaf| viewed.profile.locations()[leaf.index()].len());
            let mut listed =
                viewed.frames(stack).take(leaf).filter(|(_, role)| role.part == Part::Listed);
            let mut next = || listed.next().map(|(_, role)| viewed.name(role.row));
            let Some(function) = next() else { continue };
            own.entry(function).or_default()[side] += value;
            next()
                .into_iter()
                .for_each(|caller| *inlined.entry([function, caller]).or_default() += value);
        }
    }
    let is_blurred = |([function, caller], value): &([&str; 2], i64)| {
        let [times, callers] =
            [function, caller].map(|name| Times(own.get(name).copied().unwrap_or_default()));
        let is_its_main_caller = *value > times.0[0].max(times.0[1]) / 2;
        let stands_out =
            times.0[0].max(times.0[1]) as f64 > STANDS_OUT * times.0[0].min(times.0[1]) as f64;
        // Otherwise folding would hide a real extra, in what it calls.
        let is_most_of_its_extra = times.extra().abs() > Times(charged[function]).extra().abs() / 2;
        is_its_main_caller
            && is_most_of_its_extra
            && stands_out
            && -callers.extra() as f64 / times.extra() as f64 > CANCELLED
    };
    inlined.into_iter().filter(is_blurred).map(|([function, _], _)| function.to_owned()).collect()
}

fn extra_parts(sides: [(Option<&Row>, &Attribution); 2], times: Times) -> Vec<ExtraPart> {
    let mut extras: BTreeMap<&str, BTreeMap<Option<&str>, i64>> = BTreeMap::new();
    for ((row, all), sign) in sides.into_iter().zip([-1, 1]) {
        let Some(row) = row else { continue };
        let rest = row.helpers.iter().map(|(&(bucket, helper), &value)| {
            (&*all.bucket_names[bucket], Some(&*all.rows[helper].name), value)
        });
        for (bucket, helper, value) in rest.chain([(OWN_CODE, None, row.own)]) {
            *extras.entry(bucket).or_default().entry(helper).or_default() += sign * value;
        }
    }
    let direction = times.extra().signum();
    let part = |(name, by_helper): (&str, BTreeMap<Option<&str>, i64>)| {
        let extra: i64 = by_helper.values().sum();
        let gross: i64 = by_helper.values().map(|value| (direction * value).max(0)).sum();
        let most = by_helper.into_iter().find(|(_, value)| direction * value > gross / 2);
        ExtraPart {
            name: name.to_owned(),
            helper: most.and_then(|(helper, _)| Some(helper?.to_owned())),
            extra,
        }
    };
    let mut parts: Vec<ExtraPart> =
        extras.into_iter().map(part).filter(|part| direction * part.extra > 0).collect();
    parts.sort_by_key(|part| Reverse(part.extra.abs()));
    parts
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::profile::ProfileBuilder;

    fn profile(samples: &[(&str, i64)]) -> Profile {
        let mut builder = ProfileBuilder::default();
        for &(stack, count) in samples {
            builder.test_sample(stack, None, &[(Metric::SAMPLES, count), (Metric::CPU, count)]);
        }
        builder.finish(&Metric::CPU, Some(Facts::for_tests(&[1])))
    }

    #[test]
    fn different_inlining_and_merging_make_no_false_rows() {
        let native = profile(&[
            ("mylib::outer", 500),
            ("mylib::outer > mylib::known", 300),
            ("mylib::a | mylib::b", 400),
            ("mylib::wide", 100),
        ]);
        let wasm = profile(&[
            ("mylib::outer", 100),
            ("mylib::outer ; mylib::traceless", 400),
            ("mylib::outer ; mylib::known", 300),
            ("mylib::a", 150),
            ("mylib::b", 250),
            ("mylib::wide", 120),
            ("mylib::wide > core::num::mul ; __multi3", 700),
        ]);
        let compared = compare_backends([&native, &wasm], &View::default()).unwrap();
        let rows = compared.functions.iter().map(|row| (&*row.name, row.times.0, row.within_noise));
        assert_eq!(
            Vec::from_iter(rows),
            [
                ("mylib::wide", [100, 820], false),
                ("mylib::a | mylib::b", [400, 400], true),
                ("mylib::known", [300, 300], true),
                ("mylib::outer", [500, 500], true)
            ]
        );
        let native = profile(&[("mylib::find", 880), ("mylib::find > mylib::load", 10)]);
        let wasm = profile(&[("mylib::find", 480), ("mylib::find > mylib::load", 410)]);
        let blurred = compare_backends([&native, &wasm], &View::default()).unwrap().functions;
        assert_eq!(
            Vec::from_iter(blurred.iter().map(|row| (&*row.name, row.times.0))),
            [("mylib::find", [890, 890])]
        );

        let native = profile(&[
            ("mylib::all", 30),
            ("mylib::all > mylib::lower", 5),
            ("mylib::all > mylib::lower ; alloc::str::to_lowercase", 100),
        ]);
        let wasm = profile(&[
            ("mylib::all", 20),
            ("mylib::all > mylib::lower", 15),
            ("mylib::all > mylib::lower ; alloc::str::to_lowercase", 300),
        ]);
        let sharp = compare_backends([&native, &wasm], &View::default()).unwrap().functions;
        assert_eq!((&*sharp[0].name, sharp[0].times.0), ("mylib::lower", [105, 315]));

        let part = &compared.functions[0].parts[0];
        assert_eq!((part.helper.as_deref(), part.extra), (Some("__multi3"), 700));
    }
}
