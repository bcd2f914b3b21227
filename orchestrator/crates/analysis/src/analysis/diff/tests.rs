//! Verdicts on made-up captures, whose truth is known.

use twinprof_model::profile::{ProfileBuilder, Sampler};

use super::*;
use crate::render::{Format, Page};

const MS: f64 = 1e6;

struct Machine {
    random: u64,
    /// How much slower than at its best it runs, for a whole capture.
    slowdown: f64,
}

impl Machine {
    fn uniform(&mut self) -> f64 {
        self.random = self.random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (self.random >> 11) as f64 / (1_u64 << 53) as f64
    }

    /// Five runs of functions `f0`, `f1`, … with these times in milliseconds, sampled at random.
    fn capture(&mut self, times: &[f64]) -> Profile {
        let (mut builder, mut facts) = (ProfileBuilder::default(), Facts::for_tests(&[1; 5]));
        for (run, run_facts) in (1..).zip(&mut facts.runs) {
            let speed = self.slowdown * (1.0 + 0.05 * self.uniform());
            run_facts.pace_ns = Some((speed * MS) as u64);
            for (index, time) in times.iter().enumerate() {
                let chances = (time * speed * 10.0) as usize;
                let samples = (0..chances).filter(|_| self.uniform() < 0.1).count() as i64;
                let values = [(Metric::SAMPLES, samples), (Metric::CPU, samples * MS as i64 / 5)];
                builder.test_sample(&format!("mylib::f{index}"), Some(run), &values);
            }
        }
        builder.finish(&Metric::CPU, Some(facts))
    }
}

fn machine(seed: u64) -> Machine {
    Machine { random: seed, slowdown: 1.0 }
}

fn compared<'a>(before: &'a Profile, after: &'a Profile) -> Diff<'a> {
    diff(&[Pair { before, after }], &View::default()).unwrap()
}

fn changes<'d>(diff: &'d Diff) -> Vec<(&'d str, Verdict)> {
    let functions = diff.comparisons[0].functions.iter().map(|(name, c)| (&**name, c.verdict));
    functions.filter(|(_, verdict)| verdict.is_change()).collect()
}

fn shapes() -> [Vec<f64>; 3] {
    [vec![50.0, 450.0], vec![50.0; 10], [&[50.0][..], &[7.5; 60]].concat()]
}

#[test]
fn one_build_does_not_differ_from_itself_even_on_a_machine_at_half_speed() {
    let mut claims = 0;
    for (seed, times) in (0..100).flat_map(|seed| shapes().map(|times| (seed, times))) {
        let mut machine = machine(seed);
        let before = machine.capture(&times);
        machine.slowdown = [1.0, 1.3, 2.0][seed as usize % 3];
        let after = machine.capture(&times);
        let diff = compared(&before, &after);
        claims += usize::from(
            !changes(&diff).is_empty() || diff.comparisons[0].total.verdict.is_change(),
        );
    }
    assert!(claims <= 3, "{claims} of 300");
}

#[test]
fn a_tenth_of_the_time_made_twice_as_slow_is_found_and_nothing_else() {
    let mut found = 0;
    for (seed, times) in (0..30).flat_map(|seed| shapes().map(|times| (seed, times))) {
        let mut machine = machine(seed);
        let (before, after) =
            (machine.capture(&times), machine.capture(&[&[100.0], &times[1..]].concat()));
        let diff = compared(&before, &after);
        found += usize::from(changes(&diff) == [("mylib::f0", Verdict::Worse)] && diff.is_worse());
    }
    assert!(found >= 85, "{found} of 90");
}

#[test]
fn a_lost_cache_explains_an_unsteady_function_but_not_a_steady_one() {
    let capture = |cache_ms: u64, unsteady: i64, steady: i64| {
        let (mut builder, mut facts) = (ProfileBuilder::default(), Facts::for_tests(&[1; 5]));
        for (run, run_facts) in (1..).zip(&mut facts.runs) {
            (run_facts.pace_ns, run_facts.cache_pace_ns) = (Some(1000), Some(cache_ms * 1000));
            let unsteady = unsteady * (7 + i64::from(run)) / 10;
            for (name, samples) in [("unsteady", unsteady), ("steady", steady), ("rest", 5000)] {
                let values = [(Metric::SAMPLES, samples), (Metric::CPU, samples * MS as i64)];
                builder.test_sample(&format!("mylib::{name}"), Some(run), &values);
            }
        }
        builder.finish(&Metric::CPU, Some(facts))
    };
    let [before, evicted, quiet] =
        [capture(1, 200, 200), capture(2, 500, 500), capture(1, 500, 500)];
    assert_eq!(changes(&compared(&before, &evicted)), [("mylib::steady", Verdict::Worse)]);
    assert_eq!(changes(&compared(&before, &quiet)).len(), 2);
}

#[test]
fn a_function_does_not_get_worse_because_another_went_away() {
    let mut machine = machine(1);
    let (before, after) = (machine.capture(&[250.0, 250.0]), machine.capture(&[250.0]));
    let diff = compared(&before, &after);
    assert_eq!(changes(&diff), [("mylib::f1", Verdict::Better)]);
    assert_eq!(diff.comparisons[0].total.verdict, Verdict::Better);
}

#[test]
fn everything_slowing_alike_is_real_when_the_machine_kept_its_speed() {
    let mut machine = machine(2);
    let (before, after) = (machine.capture(&[50.0; 10]), machine.capture(&[80.0; 10]));
    assert_eq!(compared(&before, &after).comparisons[0].total.verdict, Verdict::Worse);
}

#[test]
fn a_flat_total_with_rows_that_moved_says_that_the_cost_moved() {
    let mut machine = machine(3);
    let (before, after) = (machine.capture(&[400.0, 100.0]), machine.capture(&[100.0, 400.0]));
    let diff = compared(&before, &after);
    assert!(diff.comparisons[0].cost_moved && !diff.is_worse());
    assert_eq!(changes(&diff).len(), 2);
}

#[test]
fn an_exact_total_that_rose_is_not_called_flat() {
    let counted = |in_first, in_second| {
        let mut builder = ProfileBuilder::default();
        builder.test_sample("mylib::first", None, &[(Metric::INSTRUCTIONS, in_first)]);
        builder.test_sample("mylib::second", None, &[(Metric::INSTRUCTIONS, in_second)]);
        builder.finish(&Metric::INSTRUCTIONS, Some(Facts::for_tests(&[1])))
    };
    let before = counted(1000, 100);
    let moved =
        |instructions| compared(&before, &counted(100, instructions)).comparisons[0].cost_moved;
    assert_eq!([1000, 1150].map(moved), [true, false]);
}

#[test]
fn captures_by_different_samplers_get_no_verdict() {
    let mut machine = machine(4);
    let (before, mut after) = (machine.capture(&[400.0, 100.0]), machine.capture(&[100.0, 900.0]));
    after.facts.as_mut().unwrap().sampler = Sampler::Epoch;
    let diff = compared(&before, &after);
    assert!(changes(&diff).is_empty() && !diff.is_worse());
    assert_eq!(diff.caveats[0].code(), "different_sampler");
}

#[test]
fn a_file_without_runs_gets_the_counting_test_and_one_without_counts_none() {
    let file = |first: i64, with_counts: bool| {
        let mut builder = ProfileBuilder::default();
        for (name, samples) in [("a", first), ("b", 5000)] {
            let values = [(Metric::CPU, samples * MS as i64), (Metric::SAMPLES, samples)];
            builder.test_sample(name, None, &values[..1 + usize::from(with_counts)]);
        }
        builder.finish(&Metric::CPU, None)
    };
    assert_eq!(changes(&compared(&file(500, true), &file(1000, true))), [("a", Verdict::Worse)]);
    assert_eq!(changes(&compared(&file(5, true), &file(10, true))), []);

    let (before, after) = (file(500, false), file(1000, false));
    let untested = compared(&before, &after);
    assert_eq!((changes(&untested), untested.caveats[0].code()), (vec![], "untested"));
}

/// A millisecond for each sample. Without facts it is another tool's file.
fn sampled(samples: &[(&str, i64)], facts: Option<Facts>) -> Profile {
    let mut builder = ProfileBuilder::default();
    for &(stack, time) in samples {
        let count = if stack.starts_with('[') && stack.ends_with(']') { 0 } else { time };
        builder.test_sample(
            stack,
            None,
            &[(Metric::SAMPLES, count), (Metric::CPU, time * MS as i64)],
        );
    }
    builder.finish(&Metric::CPU, facts)
}

#[test]
fn time_that_was_not_seen_is_neither_a_gain_nor_a_loss() {
    for unseen in ["[lost]", "[kernel]", "[not sampled]", "[truncated] ; dep::deep"] {
        for facts in [Some(Facts::for_tests(&[1])), None] {
            if facts.is_none() && unseen.contains("truncated") {
                // Without a library, the leaf is all that a charge needs.
                continue;
            }
            let whole = sampled(&[("mylib::f", 1000), ("mylib::g", 500)], facts.clone());
            let lossy = sampled(&[("mylib::f", 400), ("mylib::g", 500), (unseen, 600)], facts);
            for diff in [compared(&whole, &lossy), compared(&lossy, &whole)] {
                let Comparison { total, outside, .. } = &diff.comparisons[0];
                assert_eq!(changes(&diff), [], "{unseen}");
                assert!(!total.verdict.is_change() && !outside.verdict.is_change());
                assert!(!diff.is_worse());
                assert!(diff.caveats.iter().any(|caveat| caveat.code() == "unplaced_cost"));
            }
        }
    }
}

#[test]
fn a_change_that_the_lost_samples_cannot_explain_keeps_its_verdict() {
    let before = sampled(&[("f", 3000), ("g", 500)], None);
    let after = sampled(&[("f", 400), ("g", 500), ("[lost]", 100)], None);
    let diff = compared(&before, &after);
    assert_eq!(changes(&diff), [("f", Verdict::Better)]);
    assert_eq!(diff.comparisons[0].total.verdict, Verdict::Better);
}

#[test]
fn another_tools_total_is_only_as_good_as_its_estimate_of_the_loss() {
    let before = sampled(&[("f", 3000)], None);
    let after = sampled(&[("f", 900), ("[lost]", 1000)], None);
    assert_eq!(compared(&before, &after).comparisons[0].total.verdict, Verdict::Unclear);
}

/// Each function with its instructions and their spread.
fn counted(workload: &str, functions: &[(&str, i64, i64)]) -> Profile {
    let (mut builder, mut facts) = (ProfileBuilder::default(), Facts::for_tests(&[1]));
    let spreads = Metric::named("spread", "count");
    for &(name, instructions, spread) in functions {
        builder.test_sample(
            name,
            None,
            &[(Metric::INSTRUCTIONS, instructions), (spreads.clone(), spread)],
        );
    }
    builder.use_as_spreads(&spreads, &Metric::INSTRUCTIONS);
    workload.clone_into(&mut facts.build.workload);
    builder.finish(&Metric::INSTRUCTIONS, Some(facts))
}

#[test]
fn different_workloads_get_no_verdict_and_still_fail_the_gate() {
    let small = counted("small", &[("mylib::f", 100, 0), ("mylib::g", 5, 0)]);
    let large = counted("large", &[("mylib::f", 200, 0), ("mylib::g", 5, 0)]);
    let diff = compared(&small, &large);
    let Comparison { total, outside, functions, .. } = &diff.comparisons[0];
    let all = functions.iter().map(|(_, change)| change).chain([total, outside]);
    assert_eq!(Vec::from_iter(all.map(|change| change.verdict)), [Verdict::Unclear; 4]);
    assert_eq!(diff.caveats[0].code(), "different_workload");
    assert!(diff.is_worse() && !compared(&large, &small).is_worse());
}

#[test]
fn a_count_that_varies_changes_only_well_beyond_its_spread() {
    let capture = |hashed, spread, plain| {
        counted("demo", &[("mylib::hashed", hashed, spread), ("mylib::plain", plain, 0)])
    };
    let before = capture(100_000, 100, 50);
    let (by_chance, real) = (capture(100_400, 0, 50), capture(101_000, 100, 49));
    let diff = compared(&before, &by_chance);
    let comparison = &diff.comparisons[0];
    assert!(changes(&diff).is_empty() && !diff.is_worse() && !comparison.has_exact_total());
    assert_eq!(
        (comparison.total.verdict, comparison.total.margin),
        (Verdict::Unclear, Some(600.0))
    );
    assert_eq!(diff.caveats[0].code(), "varying_counts");
    assert!(diff.render(Format::Text).contains("unclear (varies by ± 600)"));
    let summary = crate::analysis::summarize(&before, &View::default()).unwrap();
    let margins = Vec::from_iter(summary.rows.iter().map(|row| row.margin));
    assert_eq!((summary.total_margin, margins), (Some(300), vec![Some(300.0), None]));
    assert_eq!(
        changes(&compared(&before, &real)),
        [("mylib::hashed", Verdict::Worse), ("mylib::plain", Verdict::Better)]
    );
}
