//! Measures the figures of docs/performance.md. Arguments choose sections; none means all.

mod accuracy;
mod bisect;
mod browsers;
mod findings;
mod footprint;
mod large_suites;
mod layouts;
mod native;
mod overhead;
mod paired;
#[path = "../../tests/cli/planted.rs"]
mod planted;
mod readers;
#[allow(dead_code, reason = "shared with the tests, which use more of it")]
#[path = "../../tests/cli/repository.rs"]
mod repository;
mod size;
mod suites;
#[allow(dead_code, reason = "shared with the tests, which use more of it")]
#[path = "../../tests/cli/support.rs"]
mod support;
mod usage;
mod v8;
mod verdicts;

use std::process::ExitCode;

use twinprof_measure::capture::launcher;

const SECTIONS: [(&str, fn()); 32] = [
    ("overhead", overhead::measure),
    ("accuracy", accuracy::measure),
    ("verdicts", verdicts::measure),
    ("native", native::measure),
    ("fallback", native::measure_fallback),
    ("paired", paired::measure),
    ("layouts-spread", layouts::measure_spread),
    ("layouts-moved", layouts::measure_moved),
    ("layouts-planted", layouts::measure_planted),
    ("layouts-time", layouts::measure_planted_time),
    ("bisect", bisect::measure),
    ("size", size::measure),
    ("tune", size::measure_tune),
    ("causes", size::measure_causes),
    ("readers", readers::measure),
    ("footprint", footprint::measure),
    ("contexts", footprint::measure_many_contexts),
    ("suites", suites::measure),
    ("cases-unchanged", large_suites::measure_unchanged),
    ("cases-planted", large_suites::measure_planted),
    ("cases-counts", large_suites::measure_counts),
    ("cases-growth", large_suites::measure_growth),
    ("why-gains", findings::measure_gains),
    ("why-time", findings::measure_time),
    ("browsers-accuracy", browsers::measure_accuracy),
    ("browsers-planted", browsers::measure_planted),
    ("browsers-unchanged", browsers::measure_unchanged),
    ("browsers-plain", browsers::measure_plain),
    ("v8-accuracy", v8::measure_accuracy),
    ("v8-overhead", v8::measure_overhead),
    ("v8-planted", v8::measure_planted),
    ("v8-unchanged", v8::measure_unchanged),
];

fn main() -> ExitCode {
    // `overhead` starts runs from this process, which must then serve them as twinprof does.
    let first = std::env::args().nth(1).unwrap_or_default();
    if [launcher::SUBCOMMAND, twinprof_wasmtime::GUEST_SUBCOMMAND].contains(&&*first) {
        return twinprof::main();
    }
    let chosen: Vec<String> =
        std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let names = SECTIONS.map(|(name, _)| name);
    // `v8` chooses all of `v8-accuracy` and its like.
    let chooses = |word: &str, name: &str| name == word || name.starts_with(&format!("{word}-"));
    if let Some(unknown) = chosen.iter().find(|word| !names.iter().any(|name| chooses(word, name)))
    {
        eprintln!("there is no section {unknown}; there are: {}", names.join(", "));
        return ExitCode::from(2);
    }
    let is_chosen = |name| chosen.is_empty() || chosen.iter().any(|word| chooses(word, name));
    match Vec::from_iter(SECTIONS.into_iter().filter(|(name, _)| is_chosen(name)))[..] {
        [(name, measure)] => {
            println!("\n## {name}\n");
            measure();
        }
        // A child's peak memory starts at its parent's, so each section gets a fresh process.
        ref several => {
            for (name, _) in several {
                let own = std::env::current_exe().unwrap();
                assert!(std::process::Command::new(own).arg(name).status().unwrap().success());
            }
        }
    }
    ExitCode::SUCCESS
}

/// Starts a Markdown table.
fn table(titles: &[&str]) {
    println!("| {} |\n|:--|{}", titles.join(" | "), "--:|".repeat(titles.len() - 1));
}

/// The private copy of `file` that twinprof used last.
fn latest_artifact(file: &str) -> std::path::PathBuf {
    let store = support::repository().join("target/twinprof/artifacts");
    let folders = store.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let having = folders.filter(|folder| folder.join(file).exists());
    having.max_by_key(|folder| folder.metadata().unwrap().modified().unwrap()).unwrap().join(file)
}

fn percent(share: f64) -> String {
    format!("{:.1}%", 100.0 * share)
}

fn seconds(work: impl FnOnce()) -> f64 {
    let began = std::time::Instant::now();
    work();
    began.elapsed().as_secs_f64()
}

/// `TWINPROF_BENCH_TRIALS` overrules how many trials a long section makes.
fn trials(usual: usize) -> usize {
    std::env::var("TWINPROF_BENCH_TRIALS").map_or(usual, |count| count.parse().unwrap())
}
