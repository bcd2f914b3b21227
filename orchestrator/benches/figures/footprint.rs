//! twinprof's own time and memory.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::repository::Repository;
use crate::support::{Outcome, Report, Sandbox, repository};

struct Watched {
    summary: Report,
    whole: Duration,
    /// From the announcement of the last runs to the exit, less those runs.
    after_runs_s: f64,
    peak_bytes: f64,
}

/// The workload must be built already, or the compiler's memory would count.
fn watch(sandbox: &Sandbox, line: &str) -> Watched {
    let started = Instant::now();
    let mut command = sandbox.command(&format!("{line} --format json"));
    let output = std::fs::File::create(sandbox.path("summary.json")).unwrap();
    let mut child = command.stdout(output).stderr(Stdio::piped()).spawn().unwrap();
    let lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    let first_of_them = |line: String| line.split(" · run").nth(1)?.split(' ').nth(1)?.parse().ok();
    let announced = lines.filter_map(first_of_them).map(|first: usize| (first, Instant::now()));
    let (first, last_run) = announced.last().unwrap();

    let usage = crate::usage::wait(child, started);
    let (whole, since_last_run) = (started.elapsed(), last_run.elapsed());
    let stdout = std::fs::read_to_string(sandbox.path("summary.json")).unwrap();
    let summary = Outcome { code: Some(0), stdout, stderr: String::new() }.report();
    let runs = summary.list("runs")[first - 1..].iter().map(|run| run["wall_ns"].as_f64().unwrap());
    let after_runs_s = since_last_run.as_secs_f64() - runs.sum::<f64>() / 1e9;
    Watched { summary, whole, after_runs_s, peak_bytes: usage.peak_mb * 1e6 }
}

pub fn measure() {
    let sandbox = Sandbox::new();
    crate::table(&["markdown, worst of 5", "last run to summary", "largest process"]);
    for backend in ["native", "wasm"] {
        let line = format!("record {backend} @markdown");
        sandbox.run(&line).succeeded();
        let (mut delay, mut peak) = (0.0_f64, 0.0_f64);
        for watched in (0..5).map(|_| watch(&sandbox, &line)) {
            delay = delay.max(watched.after_runs_s);
            peak = peak.max(watched.peak_bytes);
        }
        println!("| {backend} | {delay:.2} s | {:.0} MB |", peak / 1e6);
    }

    println!();
    crate::table(&["a second `just prof`, best of 3", "in all", "outside the workload's runs"]);
    let project = Repository::with_library(".");
    project.run("init").succeeded();
    for (what, mut command) in [
        ("after `init`", project.command("record both --format json")),
        ("markdown", sandbox.command("record both @markdown --format json")),
    ] {
        let times = (0..4).map(|_| {
            let started = Instant::now();
            let outcome = Outcome::of(&mut command);
            // Only the first counted run's time is reported, and the others do the same work.
            let counted_runs = outcome.stderr.matches(" · counting").count();
            let summaries: Vec<Value> = serde_json::from_str(&outcome.succeeded()).unwrap();
            let whole = started.elapsed().as_secs_f64();
            let runs = summaries.iter().flat_map(|each| {
                each["runs"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .chain([&each["cold_run"]])
                    .chain(std::iter::repeat_n(&each["counted_run"], counted_runs))
            });
            (whole, whole - runs.filter_map(|run| run["wall_ns"].as_f64()).sum::<f64>() / 1e9)
        });
        let (whole, outside) =
            Vec::from_iter(times).into_iter().skip(1).min_by(|a, b| a.1.total_cmp(&b.1)).unwrap();
        println!("| {what} | {whole:.1} s | {outside:.1} s |");
    }
}

fn rust_sources(folder: &Path) -> Vec<String> {
    let mut paths: Vec<_> =
        std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    let sources = paths.iter().flat_map(|path| match path.is_dir() {
        true => rust_sources(path),
        false => Vec::from_iter(
            std::fs::read_to_string(path)
                .ok()
                .filter(|_| path.extension().is_some_and(|e| e == "rs")),
        ),
    });
    sources.collect()
}

/// syn's recursive descent, over all of twinprof's own source.
pub fn measure_many_contexts() {
    let sandbox = Sandbox::new();
    let dependencies = "[dependencies]\nsyn = { version = \"2\", features = [\"full\"] }\n";
    sandbox.package(".", "parse-rust", dependencies);
    let sources = rust_sources(&repository().join("orchestrator"));
    let parse = "for source in SOURCES { std::hint::black_box(syn::parse_file(source).is_ok()); }";
    sandbox.write(
        "src/main.rs",
        format!("const SOURCES: &[&str] = &{sources:?};\nfn main() {{ {parse} }}"),
    );
    sandbox.run("record wasm --no-exact --runs 1").succeeded();

    let Watched { summary, whole, peak_bytes, .. } = watch(&sandbox, "record wasm");
    let file = std::fs::metadata(sandbox.path(summary.0["path"].as_str().unwrap())).unwrap();
    let counted = sandbox.json("summary latest --metric instructions");
    let pruned =
        counted.caveat("pruned_stacks").and_then(|text| text.split(' ').find(|w| w.ends_with('%')));
    crate::table(&[
        "program",
        "contexts",
        "record wasm",
        "largest process",
        "file",
        "without outer callers",
    ]);
    println!(
        "| syn | {} | {:.1} s | {:.0} MB | {:.1} MB | {} |",
        summary.0["counted_run"]["contexts"],
        whole.as_secs_f64(),
        peak_bytes / 1e6,
        file.len() as f64 / 1e6,
        pruned.unwrap_or("none"),
    );
}
