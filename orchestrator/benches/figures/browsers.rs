//! Chromium, Firefox and JavaScriptCore: accuracy, `ab`'s verdicts, and times beside a plain page.

use std::process::Command;

use crate::paired::{MARKDOWN, committed, row, totals};
use crate::support::{Outcome, Sandbox, repository};
use crate::{percent, trials};

const ENGINES: [&str; 3] = ["chromium", "firefox", "jsc"];
const ROUNDS: usize = 3;
const RUNS: usize = 3;

/// The truth is taken at the level of physical functions, which is all that a browser tells.
pub fn measure_accuracy() {
    let sandbox = Sandbox::new();
    sandbox.run("record browsers @calibration").succeeded();
    crate::table(&["calibration", "on the wrong function", "on none"]);
    for engine in ENGINES {
        let summary = sandbox.json(&format!("summary --backend {engine} --no-inline"));
        let step = summary.phase_share("arithmetic") / 1537.0;
        let truth = [
            ("straight", 512.0 * step),
            ("tiny", step),
            ("looped", 512.0 * step),
            ("calls_inlined_leaf", 512.0 * step),
            ("bulk_copy", summary.phase_share("copy")),
        ];
        let excess = truth.map(|(name, share)| {
            (summary.share_or_zero(&format!("calibration::{name}")) - share).max(0.0)
        });
        let outside = summary.number("outside") / summary.number("total");
        println!("| {engine} | {} | {} |", percent(excess.iter().sum()), percent(outside));
    }
}

pub fn measure_planted() {
    verdicts("5% more", ["EXTRA: usize = 0", "EXTRA: usize = 50"], trials(10));
}

pub fn measure_unchanged() {
    verdicts("equal work", ["UNUSED: usize = 0", "UNUSED: usize = 1"], trials(20));
}

fn verdicts(what: &str, edit: [&str; 2], trials: usize) {
    crate::table(&["markdown, 30 s", "runs", "worse", "better", "mean change", "mean 99% margin"]);
    let markdown = committed(&MARKDOWN.replace("64", "4"));
    for engine in ENGINES {
        let clock = if engine == "jsc" { "cpu" } else { "wall" };
        row(&format!("{engine}, {what}"), &totals(&markdown, edit, "", [engine, clock], trials));
    }
}

/// The two ways take turns, and each is judged by its fastest run: a shared machine only adds time.
pub fn measure_plain() {
    let (sandbox, module) = (Sandbox::new(), crate::v8::build("json"));
    crate::table(&["json, a warm run", "a plain page", "twinprof", "ratio"]);
    for engine in ENGINES {
        let (mut theirs, mut ours) = (Vec::<f64>::new(), Vec::new());
        for _ in 0..ROUNDS {
            let mut node = Command::new("node");
            node.arg(repository().join("orchestrator/benches/figures/plain-page.mjs"));
            let printed =
                Outcome::of(node.arg(engine).arg(&module).arg(RUNS.to_string())).succeeded();
            theirs.extend(serde_json::from_str::<Vec<f64>>(&printed).unwrap());
            let summary =
                sandbox.json(&format!("record {engine} @json --sampler none --runs {RUNS}"));
            ours.extend(
                summary.list("runs").iter().map(|run| run["wall_ns"].as_f64().unwrap() / 1e6),
            );
        }
        let [theirs, ours] = [theirs, ours].map(|times| times.into_iter().fold(f64::MAX, f64::min));
        println!("| {engine} | {theirs:.0} ms | {ours:.0} ms | {:.3}× |", ours / theirs);
    }
}
