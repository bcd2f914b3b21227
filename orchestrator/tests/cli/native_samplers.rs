//! perf, samply and the in-process sampler: that they agree, and what happens when one cannot run.

use std::process::Command;

use crate::support::{Outcome, Sandbox};

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.samply_through_perf();
    sandbox
}

#[test]
#[ignore = "needs perf and samply"]
fn each_finds_the_known_shares_with_inlined_frames_and_phases() {
    let sandbox = sandbox();
    for sampler in ["samply", "in-process"] {
        let line = format!("record native @calibration --sampler {sampler} --runs 6 --format json");
        let summary = sandbox.with_stand_ins(&line).report();
        assert_eq!(summary.0["sampler"], sampler);
        assert!(summary.misplaced_share() < 0.15, "{}", summary.0);
        assert!(summary.share("calibration::inlined_leaf") > 0.08, "{}", summary.0);
        assert_eq!(summary.caveat("in_process_sampler").is_some(), sampler == "in-process");
        let copying = sandbox.json("summary latest --phase copy");
        assert!(copying.share("calibration::bulk_copy") > 0.6, "{}", copying.0);
    }
}

#[test]
#[ignore = "needs perf and samply"]
fn each_labels_threads_and_keeps_child_processes_apart() {
    let sandbox = sandbox();
    for sampler in ["perf", "samply", "in-process"] {
        let line = format!("record native %threads --sampler {sampler} --runs 2 --format json");
        let summary = sandbox.with_stand_ins(&line).report();
        let mut threads =
            Vec::from_iter(summary.list("threads").iter().map(|t| t["name"].as_str().unwrap()));
        threads.sort_unstable();
        assert_eq!(threads, ["helper", "main", "unnamed"], "{sampler}");
        summary.assert_absent("specimens::parts::two", "specimens::compute");
        assert!(summary.caveat("child_processes").is_some(), "{}", summary.0);

        let helper = sandbox.json("summary latest --thread helper");
        let above = helper.of_total(helper.value("specimens::call_back", "cumulative"));
        assert!(above > 0.8, "{}", helper.0);
        let main = sandbox.json("summary latest --thread main");
        main.assert_absent("specimens::call_back", "specimens::compute");
    }
    sandbox
        .run("summary latest --thread helpr")
        .failed(2, &["did you mean \"helper\"?", "\"main\""]);
}

#[test]
#[ignore = "needs perf and samply"]
fn a_workload_that_fails_is_a_failure_whatever_the_profiler_says() {
    for sampler in ["perf", "samply", "in-process"] {
        let sandbox = sandbox();
        let mut command =
            sandbox.command(&format!("record native %fails_when_sampled --sampler {sampler}"));
        command.env(
            "PATH",
            format!("{}:{}", sandbox.path("bin").display(), std::env::var("PATH").unwrap()),
        );
        Outcome::of(command.env("WARM_UP_FILE", sandbox.path("warm")))
            .failed(3, &[" of 5", "cannot handle 42"]);
    }
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn auto_falls_back_and_says_why_but_a_named_sampler_does_not() {
    let sandbox = Sandbox::new();
    sandbox.refuse_perf_and_samply();
    let summary = sandbox.with_stand_ins("record native @markdown --runs 2 --format json").report();
    assert_eq!(summary.0["sampler"], "in-process");
    let why = summary.caveat("sampler_fallback").unwrap();
    assert!(
        why.contains("perf was not used: Access to") && why.contains("level is too high"),
        "{why}"
    );
    let (outside, total) =
        (summary.0["outside"].as_f64().unwrap(), summary.0["total"].as_f64().unwrap());
    let rate = summary.0["samples"].as_f64().unwrap() / (2.0 * total / 1e9);
    // The slowest kernels tick 100 times a second.
    assert!(outside < 0.1 * total && rate > 80.0, "{}", summary.0);

    let refused = |flags| sandbox.with_stand_ins(&format!("record native %instant {flags}"));
    refused("--sampler perf").failed(3, &["monitoring is limited", "perf_event_paranoid"]);
    refused("--perf-data p.data").failed(3, &["perf cannot record here"]);
    refused("--sampler samply").failed(3, &["samply cannot record here: The level is too high"]);
}

#[test]
fn a_missing_profiler_is_named_with_its_package() {
    let sandbox = Sandbox::new();
    sandbox
        .stand_in("cargo", &format!("PATH='{}' exec cargo \"$@\"", std::env::var("PATH").unwrap()));
    for (sampler, remedy) in [("perf", "linux-perf"), ("samply", "cargo install")] {
        if sampler == "perf" && !cfg!(target_os = "linux") {
            continue;
        }
        let mut command = sandbox.command(&format!("record native %instant --sampler {sampler}"));
        Outcome::of(command.env("PATH", sandbox.path("bin"))).failed(3, &["not installed", remedy]);
    }
}

#[test]
#[ignore = "needs samply and a kernel that lets samply record"]
fn the_real_samply_records() {
    let summary = Sandbox::new().json("record native %plain --sampler samply --runs 1");
    assert_eq!(summary.0["sampler"], "samply");
    assert!(summary.share("specimens::compute") > 0.7, "{}", summary.0);
}

#[test]
#[ignore = "needs samply and a kernel that refuses samply"]
fn the_real_samplys_refusal_is_passed_on() {
    let sandbox = Sandbox::new();
    let mut direct = Command::new("samply");
    let direct =
        Outcome::of(direct.args(["record", "--save-only", "true"]).current_dir(sandbox.path("")));
    direct.failed(1, &["perf_event_paranoid"]);
    let its_words = direct.stderr.trim().lines().next().unwrap().trim_end_matches('.');
    sandbox.run("record native %plain --sampler samply --runs 1").failed(3, &[its_words]);
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn the_in_process_sampler_needs_no_shim_and_leaves_the_lock_file_alone() {
    let sandbox = Sandbox::new();
    sandbox.package(".", "bare", "");
    let spin = "for n in 0..400_000_000_u64 { std::hint::black_box(n); }";
    sandbox.write(
        "src/main.rs",
        format!("#[inline(never)] fn spin() {{ {spin} }}\nfn main() {{ spin() }}"),
    );
    let summary = sandbox.json("record native --sampler in-process --runs 2");
    assert!(summary.share("bare::spin") > 0.7, "{}", summary.0);
    assert!(summary.0["start_up_ns"].as_u64() > Some(0));
    for used in ["user_ns", "system_ns", "peak_memory_bytes"] {
        let unprofiled = summary.0["cold_run"][used].as_u64().unwrap();
        assert_eq!(summary.0["runs"][1][used], unprofiled, "{used}");
    }
    assert_eq!(
        std::fs::read_to_string(sandbox.path("Cargo.lock")).unwrap().matches("[[package]]").count(),
        1
    );

    sandbox
        .run("record native --alloc")
        .failed(2, &["needs the shim", "twinprof_shim::workload!(run)"]);
}

#[test]
#[ignore = "needs perf"]
fn a_frame_larger_than_the_copy_of_the_stack_is_said_with_its_remedy() {
    let sandbox = Sandbox::new();
    let cut = sandbox.json("record native %large_frame --runs 1 --stack-bytes 8192");
    assert!(cut.caveat("truncated_stacks").unwrap().contains("raise --stack-bytes"));
    cut.assert_absent("specimens::call_back", "specimens::compute");
    let whole = sandbox.json("record native %large_frame --runs 1");
    assert!(whole.caveat("truncated_stacks").is_none());
    assert!(whole.value("specimens::call_back", "cumulative") > 0);
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn doctor_tries_each_sampler_and_gives_every_gap_a_remedy() {
    let sandbox = Sandbox::new();
    sandbox.refuse_perf_and_samply();
    let report = sandbox.with_stand_ins("doctor --format json").report();
    let finding = |name| report.named("findings", name).unwrap();
    assert!(finding("perf")["remedy"].as_str().unwrap().contains("perf_event_paranoid"));
    assert_eq!(finding("samply")["found"], "The level is too high");
    assert_eq!(finding("in-process")["found"], "records; --sampler auto uses it");
    for name in
        ["toolchain", "wasm32-unknown-unknown", "hardware counters", "cpu", "hybrid cores", "load"]
    {
        assert!(finding(name)["found"].is_string());
    }
    assert_eq!(std::fs::read_dir(sandbox.path("")).unwrap().count(), 1);
}
