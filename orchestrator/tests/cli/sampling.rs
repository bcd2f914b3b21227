//! Time goes to the right function. The margins are wide, so that a busy machine cannot cross them.

use std::collections::BTreeSet;

use crate::support::{Outcome, Report, Sandbox, without_perf_privileges};

fn on_both(flags: &str) -> [Report; 2] {
    ["native", "wasm"].map(|backend| Sandbox::new().json(&format!("record {backend} {flags}")))
}

#[test]
#[ignore = "needs perf and the wasm32 target"]
fn calibration_shares_are_those_known_by_construction() {
    for summary in on_both("@calibration --runs 3") {
        assert!(summary.misplaced_share() < 0.12, "{}", summary.0);
        assert!(summary.share_or_zero("calibration::tiny") < 0.03, "{}", summary.0);
        let copy = summary.named("buckets", "copy").unwrap()["value"].as_i64().unwrap();
        assert!(copy > summary.value("calibration::bulk_copy", "charged") * 3 / 4, "{}", summary.0);
    }
}

#[test]
#[ignore = "needs the wasm32 target"]
fn epoch_and_fuel_say_that_they_are_biased_and_fuel_repeats_exactly() {
    let sandbox = Sandbox::new();
    let record =
        |flags| sandbox.json(&format!("record wasm @calibration --runs 1 --no-exact {flags}"));
    let (epoch, fuel) = (record("--sampler epoch"), record("--sampler fuel"));
    for summary in [&epoch, &fuel] {
        assert!(summary.caveat("biased_sampler").is_some());
        assert!(summary.share("calibration::looped") > 0.05, "{}", summary.0);
    }
    assert_eq!((&epoch.0["unit"], &fuel.0["unit"]), (&"nanoseconds".into(), &"count".into()));
    assert_eq!(record("--sampler fuel").0["functions"], fuel.0["functions"]);
}

#[test]
#[ignore = "needs perf and the wasm32 target"]
fn markdown_is_charged_to_pulldown_cmark_and_renders_alike_on_both() {
    let [native, wasm] = on_both("@markdown --runs 1");
    for summary in [&native, &wasm] {
        assert_eq!(summary.0["namespace"], serde_json::json!(["pulldown_cmark"]));
        let charged: i64 =
            summary.list("functions").iter().map(|f| f["charged"].as_i64().unwrap()).sum();
        assert_eq!(charged + summary.0["outside"].as_i64().unwrap(), summary.0["total"]);
        assert!(charged as f64 > 0.7 * summary.0["total"].as_f64().unwrap());
        // It exists only as an inlined frame.
        assert!(summary.share("pulldown_cmark::tree::Tree::create_node") > 0.0);
    }
    assert!(native.0["runs"][0]["output"]["bytes"].as_u64() > Some(100_000));
    assert_eq!(native.0["runs"][0]["output"], wasm.0["runs"][0]["output"]);
}

#[test]
#[ignore = "needs perf and the wasm32 target"]
fn a_library_frame_above_deep_recursion_keeps_its_time() {
    for summary in on_both("%deep --runs 1") {
        assert!(summary.share("specimens::call_back") > 0.7, "{}", summary.0);
    }
}

#[test]
#[ignore = "needs perf and the wasm32 target"]
fn a_stack_too_deep_for_perf_is_said_to_be_cut_and_is_whole_on_wasm() {
    let [native, wasm] = on_both("%abyss --runs 1");
    assert!(native.caveat("truncated_stacks").unwrap().contains('%'));
    assert!(wasm.share("specimens::call_back") > 0.7 && wasm.caveat("truncated_stacks").is_none());
}

#[test]
#[ignore = "needs perf"]
fn a_function_that_ends_in_a_tail_call_keeps_its_time() {
    let summary = Sandbox::new().json("record native %tail_call --runs 1");
    assert!(summary.share("specimens::copy_as_last_act") > 0.7, "{}", summary.0);
}

#[test]
#[ignore = "needs perf and the wasm32 target"]
fn setup_is_in_neither_the_profile_nor_the_timings() {
    for summary in on_both("%mostly_setup --runs 2") {
        summary.assert_absent("specimens::call_back", "specimens::compute");
        // With setup in the time, this would be a tenth.
        let cpu_ns = summary.0["runs"][0]["cpu_ns"].as_f64().unwrap();
        assert!(
            summary.value("specimens::compute", "charged") as f64 > 0.35 * cpu_ns,
            "{}",
            summary.0
        );
    }
}

#[test]
#[ignore = "needs perf"]
fn kernel_time_that_perf_may_not_see_is_not_spread_over_other_functions() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.command("record native %page_faults --runs 2 --format json");
    let summary = Outcome::of(without_perf_privileges(&mut command)).report();
    let error = summary.share("specimens::compute") - summary.phase_share("compute");
    assert!(error.abs() < 0.12, "{}", summary.0);
    let paranoid = std::fs::read_to_string("/proc/sys/kernel/perf_event_paranoid").unwrap();
    assert_eq!(summary.caveat("kernel_unseen").is_some(), paranoid.trim() == "2", "{}", summary.0);
}

#[test]
#[ignore = "needs perf and the wasm32 target"]
fn names_are_the_same_under_both_manglings_and_on_both_back_ends() {
    let expected = BTreeSet::from([
        "<[u8; 32] as specimens::named::Encode>::put",
        "<specimens::named::Parser as core::iter::traits::iterator::Iterator>::next",
        "<u64 as core::convert::From>::from",
        "specimens::named::Encode::provided",
        "specimens::named::Parser::inlined_method",
        "specimens::named::Parser::method",
        "specimens::named::all",
        "specimens::named::all::{closure}",
        "specimens::named::generic",
    ]);
    let sandbox = Sandbox::new();
    for (mangling, flags) in [("legacy", "-Zunstable-options"), ("v0", "")] {
        for backend in ["native", "wasm"] {
            let mut command =
                sandbox.command(&format!("record {backend} %names --runs 2 --format json"));
            // Choosing legacy by name is unstable, though it is what a stable compiler may default to.
            command.env("RUSTC_BOOTSTRAP", "1").env("CARGO_TARGET_DIR", sandbox.path(mangling));
            command.env("RUSTFLAGS", format!("-Csymbol-mangling-version={mangling} {flags}"));
            let summary = Outcome::of(&mut command).report();
            let names = summary.list("functions").iter().map(|row| row["name"].as_str().unwrap());
            assert_eq!(BTreeSet::from_iter(names), expected, "{mangling} on {backend}");
        }
    }
    let file = "v0/twinprof/captures/latest/wasm.pb.gz";
    let with_generics = sandbox.json(&format!("summary {file} --generics --metric calls"));
    assert_eq!(with_generics.value("specimens::named::Parser<u8>::method", "self"), 1);
}

#[test]
#[ignore = "needs perf and the wasm32 target"]
fn without_the_shim_the_output_is_stdout_and_on_bare_wasm_unknown() {
    let [native, wasm] = on_both("%plain --runs 1");
    assert_eq!(native.0["runs"][0]["output"]["bytes"], 17);
    assert!(wasm.at("runs/0/output").is_null());
    assert!(native.share("specimens::compute") > 0.7 && wasm.share("specimens::compute") > 0.7);
}

#[test]
#[ignore = "needs perf and the wasm32 target"]
fn a_workload_too_short_to_sample_is_a_caveat_with_a_remedy() {
    for summary in on_both("%instant") {
        assert!(summary.caveat("few_samples").unwrap().contains("Repeat the work"));
        assert_eq!(summary.list("runs").len(), 5);
        assert_eq!(summary.0["runs"][0]["output"]["fnv1a"], "85944171f73967e8");
    }
}

#[test]
fn waiting_is_said_first() {
    let text = Sandbox::new().run("record native %sleeps --runs 1 --sampler none").succeeded();
    assert!(text.starts_with("! The workload waited for "), "{text}");
}

/// captures/calibration-*.pb.gz are default captures. The truth is in each, from the workload's own clock.
#[test]
fn under_three_percent_of_a_stored_recordings_time_is_on_the_wrong_function() {
    for backend in ["native", "wasm"] {
        let file = format!(
            "{}/tests/cli/captures/calibration-{backend}.pb.gz",
            env!("CARGO_MANIFEST_DIR")
        );
        let sandbox = Sandbox::new();
        sandbox.write("stored.pb.gz", std::fs::read(file).unwrap());
        let misplaced = sandbox.json("summary stored.pb.gz --top 0").misplaced_share();
        assert!(misplaced < 0.03, "{backend}: {misplaced}");
    }
}
