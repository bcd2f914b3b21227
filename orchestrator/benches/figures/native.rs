//! The native samplers and allocation counting: their cost, their agreement, and the last resort.

use std::process::Command;

use crate::percent;
use crate::support::{Report, Sandbox};
use crate::usage::fastest;

const ROUNDS: usize = 6;
const FALLBACK_CAPTURES: usize = 200;
const PHYSICAL: [&str; 5] = ["straight", "tiny", "looped", "calls_inlined_leaf", "bulk_copy"];

fn cpu_ns(run: &serde_json::Value) -> f64 {
    run["cpu_ns"].as_f64().unwrap()
}

pub fn measure() {
    let sandbox = Sandbox::new();
    sandbox.samply_through_perf();
    let record = |flags: &str| {
        sandbox.with_stand_ins(&format!("record native {flags} --format json")).report()
    };

    crate::table(&["workload", "way", "CPU time", "slowdown"]);
    let ways = [
        ("markdown", "none"),
        ("markdown", "perf"),
        ("markdown", "in-process"),
        ("json", "none"),
        ("json", "none --alloc"),
    ];
    let mut best = [f64::MAX; 5];
    for ((workload, way), index) in (0..ROUNDS).flat_map(|_| ways.into_iter().zip(0..)) {
        let summary = record(&format!("@{workload} --sampler {way} --runs 2"));
        let counted = Some(&summary.0["counted_run"]).filter(|run| run.is_object());
        best[index] = counted
            .map_or_else(
                || summary.list("runs").iter().map(cpu_ns).fold(f64::MAX, f64::min),
                cpu_ns,
            )
            .min(best[index]);
    }
    for (index, (workload, way)) in ways.into_iter().enumerate() {
        let plain = best[ways.iter().position(|(other, _)| *other == workload).unwrap()];
        println!(
            "| {workload} | `--sampler {way}` | {:.0} ms | {:.2}× |",
            best[index] / 1e6,
            best[index] / plain
        );
    }
    record("@json --sampler none --runs 1");
    let json = crate::latest_artifact("json-workload");
    if Command::new("heaptrack").arg("--version").output().is_ok() {
        let mut heaptrack = Command::new("heaptrack");
        heaptrack.arg("-o").arg(sandbox.path("heap")).arg(&json);
        let [plain, tracked] = fastest(3, [Command::new(&json), heaptrack]);
        println!(
            "| json | heaptrack, by wall time | {:.0} ms | {:.2}× |",
            tracked.wall_s * 1e3,
            tracked.wall_s / plain.wall_s
        );
    }

    println!();
    crate::table(&[&["calibration, physical functions"][..], &PHYSICAL].concat());
    for sampler in ["perf", "samply", "in-process"] {
        record(&format!("@calibration --sampler {sampler} --runs 10"));
        let summary = sandbox.json("summary latest --no-inline");
        println!(
            "| {sampler} | {} |",
            PHYSICAL
                .map(|name| percent(summary.share_or_zero(&format!("calibration::{name}"))))
                .join(" | ")
        );
    }
}

pub fn measure_fallback() {
    let sandbox = Sandbox::new();
    sandbox.refuse_perf_and_samply();
    let capture = |_| {
        let outcome =
            sandbox.with_stand_ins("record native @markdown --runs 1 --timeout 30 --format json");
        (outcome.code == Some(0)).then(|| outcome.report())
    };
    let captures = Vec::from_iter((0..FALLBACK_CAPTURES).filter_map(capture));
    let least = |figure: fn(&Report) -> f64| captures.iter().map(figure).fold(f64::MAX, f64::min);
    let rate = least(|summary| {
        summary.0["samples"].as_f64().unwrap() / cpu_ns(&summary.0["runs"][0]) * 1e9
    });
    let charged = least(|summary| {
        1.0 - summary.0["outside"].as_f64().unwrap() / summary.0["total"].as_f64().unwrap()
    });
    crate::table(&[
        "perf and samply refusing",
        "captures that succeed",
        "fewest samples a CPU second",
        "least charged to the library",
    ]);
    println!(
        "| markdown | {} of {FALLBACK_CAPTURES} | {rate:.0} | {} |",
        captures.len(),
        percent(charged)
    );
}
