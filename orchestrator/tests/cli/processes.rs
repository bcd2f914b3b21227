//! What is recorded beside the samples: allocations, phases, and what a run used.

use crate::support::{Outcome, Sandbox, without_perf_privileges};

const ALLOCATIONS: [&str; 2] = ["alloc_objects", "alloc_space"];

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn native_allocations_are_exact_by_stack_with_setup_left_out() {
    let sandbox = Sandbox::new();
    let summary = sandbox.json("record native %mostly_setup --alloc --sampler none --runs 1");
    assert_eq!(ALLOCATIONS.map(|metric| summary.total_of(metric)), [1001, 101_000]);
    // The last block, grown to 1,000 bytes.
    assert_eq!(summary.0["peak_live_bytes"], 1000);
    let objects = sandbox.json("summary latest --metric alloc_objects");
    assert_eq!(objects.value("specimens::allocate", "charged"), 1001);
    assert!(objects.caveat("truncated_stacks").is_none());
}

#[test]
#[ignore = "needs Linux and the wasm32 target"]
fn native_and_wasm_count_the_same_allocations_in_a_phase() {
    let sandbox = Sandbox::new();
    sandbox.run("record both @json --alloc --sampler none --no-exact --runs 1").succeeded();
    let [native, wasm] = ["native", "wasm"].map(|backend| {
        let summary = sandbox.json(&format!(
            "summary latest --metric alloc_objects --backend {backend} --phase print"
        ));
        (summary.number("total"), summary.number("outside"))
    });
    assert!(native.0 > 1000.0);
    assert_eq!(native, wasm);
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn a_users_own_allocator_is_used_and_counted_by_phase_and_thread() {
    let sandbox = Sandbox::new();
    sandbox.run("record native %own_allocator --alloc --sampler none --runs 1").succeeded();
    let objects = |part| sandbox.json(&format!("summary latest --metric alloc_objects {part}"));
    assert_eq!(
        ["--phase few", "--phase many", ""].map(|part| objects(part).0["total"].clone()),
        [5, 501, 506]
    );
    sandbox.run("summary latest --phase meny").failed(2, &["did you mean \"many\"?"]);

    sandbox.run("record native %threads --alloc --sampler none --runs 1").succeeded();
    assert_eq!(objects("--thread unnamed").value("specimens::allocate", "charged"), 10);
    let main = objects("--thread main");
    assert!(main.number("total") > 0.0);
    assert_eq!(main.value_or_zero("specimens::allocate", "charged"), 0);
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn alloc_without_the_macro_says_how_to_add_it() {
    Sandbox::new()
        .run("record native %plain --alloc --sampler none")
        .failed(2, &["workload!(run)"]);
}

#[test]
#[ignore = "needs perf and the wasm32 target"]
fn a_phase_is_selected_in_every_back_end_and_metric_of_a_diff() {
    let sandbox = Sandbox::new();
    sandbox.run("record both @calibration --runs 1").succeeded();
    let diff = sandbox.json("diff latest latest --phase copy");
    let copying = |backend, metric| diff.comparison(backend, metric);
    copying("wasm", "instructions").assert_absent("calibration::looped", "calibration::bulk_copy");
    assert_eq!(copying("wasm", "calls").value("calibration::bulk_copy", "after"), 20_000);
    for backend in ["native", "wasm"] {
        let time = copying(backend, "cpu");
        let copy = time.value("calibration::bulk_copy", "after");
        let looped = time.value_or_zero("calibration::looped", "after");
        assert!(copy > 20 * looped, "{}", diff.0);
    }
}

#[test]
#[ignore = "needs perf"]
fn time_that_perf_may_not_see_stays_in_its_phase() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.command("record native %page_faults --runs 2 --format json");
    let whole = Outcome::of(without_perf_privileges(&mut command)).report();
    let computing = sandbox.json("summary latest --phase compute");
    let share = computing.0["total"].as_f64().unwrap() / whole.0["total"].as_f64().unwrap();
    assert!((share - whole.phase_share("compute")).abs() < 0.1, "{}", computing.0);
    assert!(computing.share("specimens::compute") > 0.7, "{}", computing.0);
}

#[test]
fn a_run_records_what_its_process_used_and_a_summary_shows_the_cold_run_and_start_up() {
    let sandbox = Sandbox::new();
    let summary = sandbox.json("record native %page_faults --sampler none --runs 1");
    let used = |key: &str| summary.0["runs"][0][key].as_f64().unwrap();
    assert!(
        used("system_ns") > 0.0 && used("user_ns") + used("system_ns") >= 0.99 * used("cpu_ns")
    );
    assert!(used("peak_memory_bytes") > 10e6 && used("start_up_ns") > 0.0);
    let text = sandbox.run("summary latest").succeeded();
    for part in ["cold first run", "start-up", "phase compute", "context switches"] {
        assert!(text.contains(part), "{text}");
    }
    let sleeping = sandbox.json("record native %sleeps --sampler none --runs 1");
    assert!(sleeping.0["runs"][0]["voluntary_switches"].as_u64() >= Some(1));
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn a_pinned_run_has_one_core() {
    let summary = Sandbox::new().json("record native %cores --sampler none --runs 1 --pin");
    assert_eq!(summary.0["runs"][0]["output"]["bytes"], 1);
    assert!(summary.0["pinned_core"].is_u64());
}
