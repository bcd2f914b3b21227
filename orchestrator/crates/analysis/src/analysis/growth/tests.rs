//! Costs that follow known formulas.

use twinprof_model::profile::{Facts, ProfileBuilder};

use super::*;

const SIZES: [&[u64]; 4] =
    [&[500, 1000, 2000, 4000], &[16, 32, 64, 128], &[100, 300, 1000, 10_000], &[1000, 2000, 4000]];

type Cost = fn(f64) -> f64;

fn fit(sizes: &[u64], cost: Cost) -> Fit {
    Fit::of(sizes, &Vec::from_iter(sizes.iter().map(|n| cost(*n as f64) as i64))).unwrap()
}

#[test]
fn what_is_at_most_n_log_n_is_not_superlinear() {
    let costs: [Cost; 8] = [
        |_| 5000.0,
        |n| 30.0 * n,
        |n| 30.0 * n + 9000.0,
        |n| 30.0 * n - 100.0,
        |n| 30.0 * n * n.log2(),
        |n| 30.0 * n * (n.log2() - 3.0),
        |n| 30.0 * n * n.log2() + 20_000.0,
        // Another algorithm takes over.
        |n| n * if n > 3000.0 { 90.0 } else { 30.0 },
    ];
    for (index, cost) in costs.into_iter().enumerate() {
        for sizes in SIZES {
            assert!(
                !fit(sizes, cost).is_superlinear,
                "{index} at {sizes:?}: {:?}",
                fit(sizes, cost)
            );
        }
    }
}

#[test]
fn a_power_is_found_with_its_exponent() {
    for sizes in SIZES {
        let powers: [(f64, Cost); 3] = [
            (2.0, |n| 9.0 * n * (n - 1.0)),
            (1.5, |n| 90.0 * n * n.sqrt()),
            (3.0, |n| n * n * n + n),
        ];
        for (exponent, cost) in powers {
            let found = fit(sizes, cost);
            assert!(found.is_superlinear, "{exponent} at {sizes:?}");
            assert!((found.exponent - exponent).abs() < 0.01, "{found:?} at {sizes:?}");
        }
    }
}

#[test]
fn a_quadratic_term_is_found_within_a_linear_cost_and_projected() {
    let cost = |n: f64| 1000.0 * n + n * n / 25.0;
    let found = fit(SIZES[0], cost);
    assert!(found.is_superlinear && (found.exponent - 2.0).abs() < 0.01, "{found:?}");
    assert!((found.growth_over(12.5) * cost(4000.0) / cost(50_000.0) - 1.0).abs() < 0.01);
}

#[test]
fn a_fixed_cost_neither_hides_a_quadratic_term_nor_changes_its_exponent() {
    for values in [[5000, 8000, 20_000, 68_000], [4000, 7000, 19_000, 67_000]] {
        let found = Fit::of(&[1, 2, 4, 8], &values).unwrap();
        assert!(found.is_superlinear && (found.exponent - 2.0).abs() < 0.01, "{found:?}");
    }
}

#[test]
fn a_cost_that_turns_steep_late_has_its_late_exponent_and_one_jump_has_none() {
    let late = Fit::of(&[1, 2, 4, 8, 16, 32], &[1, 1, 1, 1, 4, 16]).unwrap();
    assert!(late.is_superlinear && late.exponent >= 2.0, "{late:?}");
    let jump = Fit::of(&[1, 2, 4, 8], &[10, 20, 40, 320]).unwrap();
    assert!(!jump.is_superlinear && jump.exponent < 1.01, "{jump:?}");
}

#[test]
fn two_sizes_give_no_exponent() {
    assert!(Fit::of(&[1, 2], &[10, 40]).is_none() && Fit::of(&[1, 2, 4], &[0, 10, 40]).is_none());
}

#[test]
fn copies_count_by_their_bytes_but_not_the_allocators_and_doubling_is_not_named() {
    let run = |n: u64| {
        let (mut builder, size) = (ProfileBuilder::default(), n as i64);
        let mut add = |stack, metric, value| builder.test_sample(stack, None, &[(metric, value)]);
        add("mylib::scan", Metric::INSTRUCTIONS, 49_000 * size);
        add("mylib::shift ; alloc::vec::Vec::remove", Metric::COPIED_BYTES, size * size);
        add("mylib::exact ; __rust_realloc", Metric::COPIED_BYTES, size * size);
        add("mylib::exact ; __rust_realloc", Metric::ALLOC_SPACE, size * size);
        add(
            "mylib::push ; __rust_realloc",
            Metric::ALLOC_SPACE,
            200 * n.next_power_of_two() as i64,
        );
        (n, builder.finish(&Metric::INSTRUCTIONS, Some(Facts::for_tests(&[]))))
    };
    let found = Scaling::new(&[1000, 1800, 3000, 4100].map(run), 1000);
    let named = |all: &Growths| Vec::from_iter(all.superlinear().map(|it| it.name.clone()));
    assert_eq!(named(&found.work), ["mylib::shift"]);
    assert_eq!(named(found.allocated.as_ref().unwrap()), ["mylib::exact"]);
    let shift = &found.work.functions[0];
    assert_eq!(shift.share, 0.02);
    assert!((shift.projected_share.unwrap() - 100.0 / 149.0).abs() < 0.03);
    assert!(found.steepest_above(1.5).is_some() && found.steepest_above(2.2).is_none());
}
