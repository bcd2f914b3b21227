//! The V8 back end: accuracy, the cost of sampling, equal counts and `ab`'s verdicts.

use std::process::Command;

use serde_json::Value;

use crate::paired::{MARKDOWN, committed, row, totals};
use crate::percent;
use crate::support::{Outcome, Sandbox, repository};

const ROUNDS: usize = 4;
const RUNS: usize = 2;
const FASTEST: usize = 3;

pub fn measure_accuracy() {
    let sandbox = Sandbox::new();
    crate::table(&["V8, known truths", "result"]);
    for tier in ["optimized", "baseline"] {
        let summary = sandbox.json(&format!("record v8 @calibration --no-exact --tier {tier}"));
        println!(
            "| calibration, {tier}: time misplaced | {} |",
            percent(summary.misplaced_share())
        );
    }
    sandbox.write("loops.mjs", "export default (pkg) => pkg.three_to_one(600, 100_000);");
    let mut command =
        sandbox.command("record v8 -p specimen-package --script loops.mjs --format json");
    let summary =
        Outcome::of(command.arg("--manifest-path").arg(repository().join("Cargo.toml"))).report();
    let [heavy, light] =
        ["heavy", "light"].map(|name| summary.share(&format!("specimen_package::{name}")));
    println!("| inlined loops that cost 3 to 1 | {:.2} to 1 |", heavy / light);
    println!(
        "| the same: time misplaced | {} |",
        percent((0.75 - heavy).max(0.0) + (0.25 - light).max(0.0))
    );

    println!();
    crate::table(&["instructions", "V8", "wasmtime", "all counts of all functions"]);
    for workload in ["markdown", "json", "calibration"] {
        let [v8, wasmtime] = ["v8", "wasm"].map(|backend| {
            sandbox
                .run(&format!("record {backend} @{workload} --runs 1 --sampler none"))
                .succeeded();
            ["instructions", "calls", "copied_bytes"].map(|metric| {
                sandbox.json(&format!(
                    "summary --backend {backend} --metric {metric} --ns {workload},core,alloc,std"
                ))
            })
        });
        let counts = |summary: &crate::support::Report| {
            let count = |row: &Value| {
                (row["name"].to_string(), row["charged"].to_string(), row["cumulative"].to_string())
            };
            let mut counts = Vec::from_iter(summary.list("functions").iter().map(count));
            counts.sort();
            (summary.at("total").clone(), counts)
        };
        let verdict = if v8.iter().map(counts).eq(wasmtime.iter().map(counts)) {
            "equal"
        } else {
            "DIFFERENT"
        };
        println!(
            "| {workload} | {} | {} | {verdict} |",
            v8[0].at("total"),
            wasmtime[0].at("total")
        );
    }
}

/// The ways take turns, and each is judged by its fastest runs: a shared machine only ever adds time.
pub fn measure_overhead() {
    let sandbox = Sandbox::new();
    crate::table(&["workload", "way", "CPU time", "slowdown"]);
    for workload in ["markdown", "json"] {
        let module = build(workload);
        let alone = |flags: &[&str]| -> Vec<f64> {
            let mut node = Command::new("node");
            node.current_dir(sandbox.path("")).arg("--wasm-sync-tier-up").args(flags);
            node.arg(repository().join("orchestrator/benches/figures/plain-node.mjs"));
            let printed = Outcome::of(node.arg(&module).arg(RUNS.to_string())).succeeded();
            serde_json::from_str(&printed).unwrap()
        };
        let mut times = [(); 4].map(|()| Vec::new());
        for _ in 0..ROUNDS {
            times[0].extend(alone(&[]));
            times[1].extend(alone(&["--cpu-prof"]));
            let summary =
                sandbox.json(&format!("record v8 @{workload} --no-exact --runs {RUNS} --hz 1000"));
            for (times, runs) in times[2..].iter_mut().zip(["runs", "sampled_runs"]) {
                times.extend(summary.list(runs).iter().map(|run| run["cpu_ns"].as_f64().unwrap()));
            }
        }
        let best = times.map(|mut times| {
            times.sort_by(f64::total_cmp);
            times[..FASTEST].iter().sum::<f64>() / FASTEST as f64
        });
        let ways = ["Node alone, plain", "`node --cpu-prof`", "timed runs", "sampled runs"];
        for (way, time) in ways.into_iter().zip(best) {
            println!("| {workload} | {way} | {:.0} ms | {:.2}× |", time / 1e6, time / best[0]);
        }
    }
}

pub fn build(workload: &str) -> std::path::PathBuf {
    let (package, triple) = (format!("{workload}-workload"), "wasm32-unknown-unknown");
    let folder = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("plain-node");
    let mut cargo = Command::new("cargo");
    cargo.current_dir(repository()).args([
        "build",
        "--release",
        "--target",
        triple,
        "-p",
        &package,
    ]);
    Outcome::of(cargo.arg("--target-dir").arg(&folder)).succeeded();
    folder.join(format!("{triple}/release/{package}.wasm"))
}

pub fn measure_planted() {
    verdicts("markdown in V8, 3% more", ["EXTRA: usize = 0", "EXTRA: usize = 30"], 10);
}

/// The edit changes no work. A build with the same bytes would not be timed at all.
pub fn measure_unchanged() {
    verdicts("markdown in V8, equal work", ["UNUSED: usize = 0", "UNUSED: usize = 1"], 20);
}

fn verdicts(what: &str, edit: [&str; 2], trials: usize) {
    crate::table(&["change", "runs", "worse", "better", "mean change", "mean 99% margin"]);
    // A quarter of the work, so that a trial has pairs enough in little time.
    let markdown = committed(&MARKDOWN.replace("64", "16"));
    row(&format!("{what}, 10 s"), &totals(&markdown, edit, "--seconds 10", ["v8", "cpu"], trials));
}
