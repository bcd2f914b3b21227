//! Where one profile's cost goes, in terms of the library's own functions.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::Result;
use twinprof_model::profile::{
    Caveat, CaveatKind, Facts, Metric, MetricKind, Profile, Selection, names,
};

use super::attribution::{Attribution, Row, Series};
use super::runs::Runs;
use super::scoped::ScopedProfile;
use super::unplaced::Unplaced;
use super::verdict::estimate_from_runs;
use super::{View, caveats};

pub struct Summary<'a> {
    pub facts: Option<&'a Facts>,
    pub selection: &'a Selection,
    pub metric: &'a Metric,
    pub kind: MetricKind,
    pub total: i64,
    /// For a count that varies, how far it may move with hash seeds and addresses alone.
    pub total_margin: Option<i64>,
    pub samples: Option<i64>,
    pub metrics: Vec<(&'a Metric, i64)>,
    /// The counts among `metrics` that vary between runs.
    pub varying_metrics: Vec<&'a Metric>,
    pub runs: Option<Runs>,
    /// The metric by thread, largest first, where there are several.
    pub threads: Vec<(String, i64)>,
    /// The library's crates or modules. Empty where every function is listed.
    pub namespace: Vec<String>,
    pub rows: Vec<SummaryRow>,
    /// How many rows `--top` left out, and what they are charged.
    pub left_out: (usize, i64),
    pub outside: i64,
    /// The parts of `outside` that the sampler could not see.
    pub unseen: Vec<(&'static str, i64)>,
    pub buckets: Vec<(String, i64)>,
    pub caveats: Vec<Caveat>,
}

pub struct SummaryRow {
    pub name: String,
    pub own: i64,
    pub charged: i64,
    pub cumulative: i64,
    /// The margin of `charged`: at 95% if it is sampled, and as `total_margin` if it is a varying
    /// count.
    pub margin: Option<f64>,
    /// The rest of its charge by bucket, largest first.
    pub buckets: Vec<(String, i64)>,
    /// The function that it calls for most of its `std` bucket.
    pub std_callee: Option<String>,
    pub hottest_line: Option<(String, u32)>,
    pub calls: Option<Calls>,
}

#[derive(Clone, Copy)]
pub struct Calls {
    pub count: i64,
    /// The instructions per call in the function's own body, including all that is inlined there.
    pub instructions_each: f64,
    /// Whether most of its work is in inlined copies, so that the number of calls would mislead.
    pub is_mostly_inlined: bool,
}

pub fn summarize<'a>(profile: &'a Profile, view: &View) -> Result<Summary<'a>> {
    let metric = view.metric_in(profile)?;
    let (facts, kind) = (profile.facts.as_ref(), profile.kind(metric));
    let scoped = ScopedProfile::new(profile, view);
    let attribution = scoped.attribute(metric);
    let namespace = scoped.namespace.modules.clone();

    let mut caveats = facts.map_or(Vec::new(), caveats::of_runs);
    let about_time = [CaveatKind::BusyMachine, CaveatKind::LostSamples];
    caveats.retain(|caveat| kind != MetricKind::Exact || !about_time.contains(&caveat.kind));
    caveats.extend(caveats::of_namespace(&scoped));
    caveats.extend(caveats::of_metric(&scoped, metric));
    let is_dirty = facts.and_then(|f| f.build.revision.as_ref()).is_some_and(|at| at.dirty);
    if is_dirty {
        caveats.push(
            CaveatKind::DirtyTree.says(
                "The tree had uncommitted changes; commit them if this must be reproducible.",
            ),
        );
    }
    let unseen = if namespace.is_empty() { Vec::new() } else { unseen(&scoped, metric) };

    let mut listed: Vec<_> = attribution.rows.iter().zip(calls(scoped)).collect();
    listed.retain(|(row, _)| row.cumulative != 0 || row.charged.value != 0);
    listed.sort_by_key(|(row, _)| (Reverse(row.charged.value), Reverse(row.cumulative), &row.name));
    let buckets = by_bucket(listed.iter().map(|(row, _)| *row), &attribution);
    caveats.extend(caveats::of_buckets(&buckets, attribution.total.value, &namespace, facts));
    let left_out = view.cut_to_top(&mut listed);
    let is_sampled = !matches!(kind, MetricKind::Exact | MetricKind::Unknown);
    let rows = listed.into_iter().map(|(row, calls)| SummaryRow {
        name: row.name.clone(),
        own: row.own,
        charged: row.charged.value,
        cumulative: row.cumulative,
        margin: if is_sampled {
            sampling_margin(row, &attribution)
        } else {
            count_margin(&row.charged).map(|margin| margin as f64)
        },
        buckets: by_bucket([row], &attribution),
        std_callee: std_callee(row, &attribution),
        hottest_line: hottest_line(row, profile),
        calls,
    });

    Ok(Summary {
        facts,
        selection: &profile.selection,
        metric,
        kind,
        total: attribution.total.value,
        total_margin: count_margin(&attribution.total),
        samples: profile.sample_count(metric),
        metrics: profile.metrics().map(|m| (m, profile.total(m).unwrap_or(0))).collect(),
        varying_metrics: profile
            .metrics()
            .filter(|m| {
                profile.spreads(m).is_some_and(|spreads| spreads.iter().any(|spread| *spread > 0))
            })
            .collect(),
        runs: facts.and_then(|facts| Runs::of(facts, &profile.selection)),
        threads: threads(profile, metric),
        rows: rows.collect(),
        left_out: (left_out.len(), left_out.iter().map(|(row, _)| row.charged.value).sum()),
        outside: attribution.outside.value,
        unseen,
        namespace,
        buckets,
        caveats,
    })
}

/// Returns the calls of each row. A function that was only ever inlined has none.
fn calls(scoped: ScopedProfile) -> Vec<Option<Calls>> {
    let is_counted = scoped.profile.kind(&Metric::CALLS) == MetricKind::Exact;
    if !is_counted {
        return vec![None; scoped.names.len()];
    }
    let with_inlined = scoped.attribute(&Metric::INSTRUCTIONS).rows;
    let scoped = scoped.into_physical();
    let [calls, instructions] =
        [Metric::CALLS, Metric::INSTRUCTIONS].map(|m| scoped.attribute(&m).rows);
    let of_row = |((calls, work), all_work): ((&Row, &Row), &Row)| {
        (calls.own > 0).then(|| Calls {
            count: calls.own,
            instructions_each: work.own as f64 / calls.own as f64,
            is_mostly_inlined: work.cumulative < all_work.cumulative / 2,
        })
    };
    calls.iter().zip(&instructions).zip(&with_inlined).map(of_row).collect()
}

fn count_margin(series: &Series) -> Option<i64> {
    (series.count_margin > 0).then_some(series.count_margin)
}

/// The larger of the counting noise and the spread between runs.
fn sampling_margin(row: &Row, attribution: &Attribution) -> Option<f64> {
    let (total, samples) = (attribution.total.value as f64, attribution.total.samples as f64);
    let share = (row.charged.value as f64 / total).clamp(0.0, 1.0);
    let counting = 1.96 * (share * (1.0 - share) / samples).sqrt() * total;
    let between_runs =
        estimate_from_runs(&row.charged, &attribution.total).map_or(0.0, |runs| runs.margin(0.95));
    (samples > 0.0).then(|| counting.max(between_runs))
}

fn by_bucket<'r>(
    rows: impl IntoIterator<Item = &'r Row>,
    attribution: &Attribution,
) -> Vec<(String, i64)> {
    let mut sums: BTreeMap<&str, i64> = BTreeMap::new();
    for (&(bucket, _), value) in rows.into_iter().flat_map(|row| &row.rest) {
        *sums.entry(&attribution.bucket_names[bucket]).or_default() += value;
    }
    largest_first(sums)
}

fn std_callee(row: &Row, attribution: &Attribution) -> Option<String> {
    let in_std = row
        .rest
        .iter()
        .filter(|((bucket, _), _)| attribution.bucket_names[*bucket] == super::buckets::STD);
    let (value, callee) = in_std.clone().map(|(&(_, callee), &value)| (value, callee)).max()?;
    (value > in_std.map(|(_, value)| value).sum::<i64>() / 2)
        .then(|| attribution.rows[callee].name.clone())
        .filter(|name| !names::is_trivial(name, true))
}

fn hottest_line(row: &Row, profile: &Profile) -> Option<(String, u32)> {
    let mut by_line: BTreeMap<(&str, u32), i64> = BTreeMap::new();
    for (frame, value) in row.lines.iter().filter(|(frame, _)| frame.line > 0) {
        let file = &profile.function(frame.function).file;
        *by_line.entry((file, frame.line)).or_default() += value;
    }
    let ((file, line), _) = by_line.into_iter().max_by_key(|(_, value)| *value)?;
    (!file.is_empty()).then(|| (file.to_owned(), line))
}

fn unseen(scoped: &ScopedProfile, metric: &Metric) -> Vec<(&'static str, i64)> {
    let mut sums = names::UNSEEN.map(|name| (name, 0));
    for (stack, value) in scoped.profile.weighted_stacks(metric) {
        let why = scoped.unplaced(stack);
        if let Some((_, sum)) =
            sums.iter_mut().find(|(name, _)| why == Some(Unplaced::Unseen(name)))
        {
            *sum += value;
        }
    }
    sums.into_iter().filter(|(_, sum)| *sum != 0).collect()
}

fn threads(profile: &Profile, metric: &Metric) -> Vec<(String, i64)> {
    let mut sums: BTreeMap<&String, i64> = BTreeMap::new();
    for (sample, value) in profile.samples().iter().zip(profile.values(metric).unwrap_or_default())
    {
        if let Some(thread) = profile.labels(sample.labels).thread.as_ref().filter(|_| *value != 0)
        {
            *sums.entry(thread).or_default() += value;
        }
    }
    if sums.len() > 1 { largest_first(sums) } else { Vec::new() }
}

pub fn largest_first(sums: BTreeMap<impl ToString, i64>) -> Vec<(String, i64)> {
    let mut sums: Vec<_> = sums.into_iter().map(|(name, sum)| (name.to_string(), sum)).collect();
    sums.sort_by_key(|(_, sum)| Reverse(*sum));
    sums
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use twinprof_model::profile::ProfileBuilder;

    use super::*;
    use crate::analysis::Scope;

    fn profile(samples: &[(&str, i64)]) -> Profile {
        let mut builder = ProfileBuilder::default();
        for &(stack, cpu) in samples {
            builder.test_sample(stack, Some(1), &[(Metric::SAMPLES, cpu), (Metric::CPU, cpu)]);
        }
        builder.finish(&Metric::CPU, Some(Facts::for_tests(&[1000])))
    }

    fn kinds(caveats: &[Caveat]) -> Vec<CaveatKind> {
        caveats.iter().map(|caveat| caveat.kind).collect()
    }

    fn example() -> Profile {
        profile(&[
            ("main ; mylib::parse", 100),
            ("main ; mylib::parse > mylib::token", 200),
            ("main ; mylib::parse ; mylib::parse > alloc::vec::Vec::push", 40),
            ("main ; mylib::parse > alloc::vec::Vec::push ; realloc ; memcpy", 30),
            ("main ; mylib::parse ; regex::find ; malloc", 20),
            ("main ; mylib::parse ; [host memory.copy]", 10),
            ("main ; core::ptr::drop_in_place::<mylib::A>", 7),
            ("[kernel]", 5),
        ])
    }

    fn columns<'s>(summary: &'s Summary) -> Vec<(&'s str, i64, i64, i64)> {
        summary.rows.iter().map(|row| (&*row.name, row.own, row.charged, row.cumulative)).collect()
    }

    #[test]
    fn each_sample_is_charged_to_its_innermost_library_frame() {
        let profile = example();
        let summary = summarize(&profile, &View::default()).unwrap();
        assert_eq!(
            columns(&summary),
            [("mylib::parse", 100, 200, 400), ("mylib::token", 200, 200, 200)]
        );
        assert_eq!((summary.outside, &summary.unseen[..]), (12, &[("[kernel]", 5)][..]));
        let buckets: Vec<_> = summary.buckets.iter().map(|(name, sum)| (&**name, *sum)).collect();
        assert_eq!(buckets, [("std", 40), ("allocation", 30), ("regex", 20), ("copy", 10)]);
    }

    #[test]
    fn without_inlining_the_physical_function_takes_it_all() {
        let profile = example();
        let summary =
            summarize(&profile, &View { physical_only: true, ..View::default() }).unwrap();
        assert_eq!(columns(&summary), [("mylib::parse", 340, 400, 400)]);
    }

    #[test]
    fn listing_every_function_leaves_host_time_with_its_caller() {
        let profile = example();
        let summary = summarize(&profile, &View { scope: Scope::All, ..View::default() }).unwrap();
        assert!(columns(&summary).contains(&("mylib::parse", 110, 110, 400)));
        assert_eq!(summary.outside, 0);
    }

    #[test]
    fn inlined_operators_and_hints_give_way_to_their_callers() {
        let profile = profile(&[
            ("mylib::find > mylib::util::likely", 300),
            ("mylib::find > <u32 as core::convert::From>::from", 200),
            ("mylib::find ; mylib::unlikely", 100),
        ]);
        let summary = summarize(&profile, &View::default()).unwrap();
        assert_eq!(
            columns(&summary),
            [("mylib::find", 300, 500, 600), ("mylib::unlikely", 100, 100, 100)]
        );
        assert_eq!(summary.rows[0].std_callee, None);
        let rows = |scope| summarize(&profile, &View { scope, ..View::default() }).unwrap().rows;
        assert_eq!((rows(Scope::All)[0].own, rows(Scope::Raw).len()), (500, 4));
    }

    #[test]
    fn a_namespace_that_matches_nothing_lists_the_crates_seen() {
        let view = View { scope: Scope::Namespace(vec!["my".to_owned()]), ..View::default() };
        let caveats = summarize(&example(), &view).unwrap().caveats;
        assert_eq!(kinds(&caveats), [CaveatKind::NamespaceMatchesNothing]);
        assert!(caveats[0].statement().ends_with("Crates seen: alloc, core, mylib, regex."));
    }

    #[test]
    fn cut_stacks_and_lost_samples_are_stated_as_shares() {
        let profile =
            profile(&[("mylib::f", 500), ("[truncated] ; mylib::f", 300), ("[lost]", 200)]);
        let caveats = summarize(&profile, &View::default()).unwrap().caveats;
        assert_eq!(kinds(&caveats), [CaveatKind::TruncatedStacks, CaveatKind::LostSamples]);
        assert!(
            caveats[0].statement().contains("30.0%") && caveats[1].statement().contains("20.0%")
        );
    }

    #[test]
    fn javascript_glue_and_gc_are_charged_to_their_rust_caller_and_listed_with_everything() {
        let call = "[js run] ; [glue render] ; mylib::emit ; js_sys::call ; [v8 WasmToJs]";
        let profile = profile(&[
            (&format!("{call} ; [glue __wbg_push] ; [js push] ; [gc]"), 400),
            (&format!("{call} ; [glue __wbg_push] ; [js push]"), 300),
            (&format!("{call} ; [glue __wbg_push]"), 200),
            ("mylib::emit ; [v8]", 100),
        ]);
        let summary = summarize(&profile, &View::default()).unwrap();
        let buckets: Vec<_> = summary.buckets.iter().map(|(name, sum)| (&**name, *sum)).collect();
        assert_eq!(buckets, [("gc", 400), ("javascript", 300), ("glue", 200), ("engine", 100)]);
        let all = summarize(&profile, &View { scope: Scope::All, ..View::default() }).unwrap();
        let top = Vec::from_iter(all.rows.iter().take(4).map(|row| &*row.name));
        assert_eq!(top, ["[gc]", "[js push]", "[glue __wbg_push]", "[v8]"]);
    }

    #[test]
    fn a_note_on_the_cause_of_a_loss_replaces_the_general_advice() {
        let mut profile = profile(&[("mylib::f", 500), ("[lost]", 200)]);
        let note = CaveatKind::LostSamples.says("The threads were too short.");
        profile.facts.as_mut().unwrap().notes.push(note.clone());
        assert_eq!(summarize(&profile, &View::default()).unwrap().caveats, [note]);
    }

    proptest! {
        #![proptest_config(twinprof_model::seeded_proptest!(200))]
        #[test]
        fn charges_and_outside_make_the_total(
            samples in prop::collection::vec(("((mylib|dep|std)::[ab] [;>] ){0,4}(malloc|mylib::c)", 1..99_i64), 0..20),
            top in 1..4_usize,
        ) {
            let profile = profile(&Vec::from_iter(samples.iter().map(|(stack, cpu)| (&**stack, *cpu))));
            let summary = summarize(&profile, &View { top: Some(top), ..View::default() }).unwrap();
            let charged: i64 = summary.rows.iter().map(|row| row.charged).sum();
            prop_assert_eq!(charged + summary.left_out.1 + summary.outside, samples.iter().map(|s| s.1).sum::<i64>());
            for row in &summary.rows {
                prop_assert_eq!(row.own + row.buckets.iter().map(|b| b.1).sum::<i64>(), row.charged);
                let on_stack = samples.iter().filter(|(stack, _)| stack.contains(&row.name));
                prop_assert_eq!(row.cumulative, on_stack.map(|s| s.1).sum::<i64>());
            }
        }
    }
}
