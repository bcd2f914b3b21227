//! Exact counts on Rust workloads, against wasmtime's fuel and against numbers known by construction.

use crate::support::Sandbox;

#[test]
#[ignore = "needs the wasm32 target"]
fn instructions_equal_fuel_on_every_workload() {
    for workload in ["@markdown", "@json", "@calibration", "@tutorial", "%interpreter", "%plain"] {
        let sandbox = Sandbox::new();
        let summary = sandbox.json(&format!("record wasm {workload} --sampler fuel --runs 1"));
        assert!(summary.total_of("fuel") > 100_000, "{workload}");
        assert_eq!(summary.total_of("instructions"), summary.total_of("fuel"), "{workload}");
        // Hash seeds move little of markdown's work, so more would come of unlike stacks for one place.
        if workload == "@markdown" {
            let counted = sandbox.json("summary --metric instructions");
            assert!(counted.number("total_margin") < counted.number("total") / 1000.0);
        }
    }
}

#[test]
#[ignore = "needs the wasm32 target"]
fn two_captures_count_alike_row_by_row() {
    let sandbox = Sandbox::new();
    for name in ["first", "second"] {
        sandbox
            .run(&format!("record wasm {name} @json --alloc --sampler none --runs 1"))
            .succeeded();
    }
    let diff = sandbox.json("diff first second --all");
    for metric in ["instructions", "calls", "copied_bytes", "alloc_objects", "alloc_space"] {
        let comparison = diff.comparison("wasm", metric);
        assert!(comparison.0["total"]["after"].as_i64() > Some(100_000), "{metric}");
        let rows = comparison.list("functions");
        assert!(!rows.is_empty(), "{metric}");
        for row in rows {
            assert_eq!(row["before"].as_i64().unwrap(), row["after"], "{metric}: {row}");
        }
    }
}

#[test]
#[ignore = "needs the wasm32 target"]
fn calls_and_copies_are_those_known_by_construction() {
    let sandbox = Sandbox::new();
    let summary = sandbox.json("record wasm @calibration --runs 1");
    let calls = |name| summary.named("functions", name).unwrap()["calls"].as_i64();
    assert_eq!(calls("calibration::straight"), Some(20 * 8_000));
    assert_eq!(calls("calibration::inlined_leaf"), None);

    let copied = sandbox.json("summary latest --metric copied_bytes");
    assert_eq!(copied.value("calibration::bulk_copy", "charged"), 20 * 1_000 * (256 << 10));
    // It has three times its caller's steps, and only DWARF tells the two apart.
    let work = sandbox.json("summary latest --metric instructions");
    let ratio =
        work.share("calibration::inlined_leaf") / work.share("calibration::calls_inlined_leaf");
    assert!((2.8..3.2).contains(&ratio), "{ratio}");
}

#[test]
#[ignore = "needs the wasm32 target"]
fn allocations_are_exact_with_a_realloc_as_one_and_setup_left_out() {
    let sandbox = Sandbox::new();
    let summary = sandbox.json("record wasm %mostly_setup --alloc --runs 1");
    assert_eq!(
        ["alloc_objects", "alloc_space"].map(|metric| summary.total_of(metric)),
        [1001, 101_000]
    );
    let objects = sandbox.json("summary latest --metric alloc_objects");
    assert_eq!(objects.value("specimens::allocate", "charged"), 1001);
    let work = sandbox.json("summary latest --metric instructions");
    work.assert_absent("specimens::call_back", "specimens::compute");
}

#[test]
fn what_cannot_be_counted_is_a_caveat_and_the_samples_are_kept() {
    let sandbox = Sandbox::new();
    let record = |wat: &str, flags| {
        sandbox.write("m.wat", wat);
        sandbox.json(&format!("record wasm --module m.wat --runs 1 {flags}"))
    };
    let loops = include_str!("modules/two_loops.wat");
    assert!(record(loops, "--alloc").caveat("not_counted").unwrap().contains("__rust_alloc"));
    let uncounted = record(loops, "--no-exact");
    assert!(uncounted.total_of("cpu") > 0 && uncounted.named("metrics", "instructions").is_none());

    // A module may have a hundred memories, which leaves none for the counters.
    let crowded =
        record(&loops.replace("(module", &format!("(module {}", "(memory 0)".repeat(100))), "");
    assert!(crowded.caveat("not_counted").unwrap().contains("memories"), "{}", crowded.0);
    assert!(crowded.share("long") > 0.4);
}

#[test]
fn past_the_cap_on_contexts_totals_stay_exact_and_a_caveat_gives_the_share() {
    // Each function calls the next from two places: two million contexts.
    let calling = |n: u32| format!("(func $f{n} (call $f{next}) (call $f{next}))", next = n + 1);
    let functions: String = (0..20).map(calling).collect();
    let sandbox = Sandbox::new();
    sandbox
        .write("m.wat", format!(r#"(module {functions} (func $f20) (export "main" (func $f0)))"#));
    sandbox.run("record wasm --module m.wat --sampler none --runs 1").succeeded();

    let calls = sandbox.json("summary latest --metric calls");
    assert!((0..=20).all(|n| calls.value(&format!("f{n}"), "self") == 1 << n));
    assert!(calls.caveat("pruned_stacks").unwrap().contains('%'));
}
