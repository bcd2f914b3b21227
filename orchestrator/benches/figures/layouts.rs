//! How far moving code moves its time, and whether `ab` is fooled by that.

use serde_json::Value;

use crate::paired::{MARKDOWN, committed, row};
use crate::repository::Repository;

/// It runs once, in `setup`, so that an engine which compiles lazily places it too.
const BALLAST: &str = "\n#[inline(never)]\nfn ballast() { /* steps */ }";

/// A twelfth of the markdown workload, as `ab` advises where a verdict is unclear.
fn short_markdown() -> Repository {
    committed(&(MARKDOWN.replace("64", "5").replace("black_box(UNUSED);", "ballast();") + BALLAST))
}

fn time_of(repository: &Repository, backend: &str, flags: &str) -> Value {
    let trial = repository.run(&format!("ab --backend {backend} {flags} --format json")).report();
    trial.comparison(backend, "cpu").0["total"].take()
}

/// Grows the ballast by a few bytes for each step, and does nothing else.
fn move_code(repository: &Repository, steps: usize) {
    repository.git(&["checkout", "src"]);
    let body = String::from_iter((0..steps).map(|step| format!("black_box({step}_u32);")));
    repository.edit("src/main.rs", "/* steps */", &body);
}

fn moved(repository: &Repository, backend: &str, flags: &str, edits: usize) -> Vec<Value> {
    let trial = |edit| {
        move_code(repository, 3 * edit);
        time_of(repository, backend, flags)
    };
    (1..=edits).map(trial).collect()
}

/// The ordinary builds alone. What the estimates vary by, less their own noise, is the layouts' doing.
pub fn measure_spread() {
    let repository = short_markdown();
    crate::table(&[
        "8 edits that move code, `--one-layout`",
        "called a change",
        "least",
        "most",
        "noise",
        "layouts' spread",
    ]);
    for backend in ["native", "wasm", "v8"] {
        let totals = moved(&repository, backend, "--one-layout --seconds 10", 8);
        let each = |key: &str| {
            Vec::from_iter(
                totals.iter().map(|it| 100.0 * it.pointer(key).unwrap().as_f64().unwrap()),
            )
        };
        let mean = |values: Vec<f64>| values.iter().sum::<f64>() / values.len() as f64;
        let changes = each("/change");
        let centre = mean(changes.clone());
        let variance = mean(changes.iter().map(|it| (it - centre).powi(2)).collect()) * 8.0 / 7.0;
        // A 99% interval is about 5.4 standard errors wide.
        let widths = each("/interval/1").into_iter().zip(each("/interval/0"));
        let noise = mean(widths.map(|(high, low)| ((high - low) / 5.4).powi(2)).collect());
        let [least, most] =
            [f64::min, f64::max].map(|end| changes.iter().copied().reduce(end).unwrap());
        let called =
            totals.iter().filter(|it| it["verdict"] == "better" || it["verdict"] == "worse");
        println!(
            "| {backend} | {} | {least:+.2}% | {most:+.2}% | {:.2}% | {:.2}% |",
            called.count(),
            noise.sqrt(),
            (variance - noise).max(0.0).sqrt()
        );
    }
}

const TITLES: [&str; 6] = ["change", "runs", "worse", "better", "mean change", "mean 99% margin"];

pub fn measure_moved() {
    crate::table(&TITLES);
    row("code moved, native, 5 s", &moved(&short_markdown(), "native", "--seconds 5", 40));
}

pub fn measure_planted() {
    plant(&[(20, 20), (10, 60)]);
}

/// The planted work runs in warm caches, so it takes 1.4% of it to add 1% to the time.
pub fn measure_planted_time() {
    plant(&[(14, 60)]);
}

fn plant(trials: &[(u32, u32)]) {
    crate::table(&TITLES);
    let repository = short_markdown();
    for &(per_mille, seconds) in trials {
        let trial = |number: usize| {
            // Another function on both sides makes every layout a new one.
            repository.git(&["checkout", "src"]);
            let name = format!("more_{per_mille}_{number}");
            repository.edit("src/main.rs", "ballast();", &format!("ballast(); {name}();"));
            let function =
                format!("\n#[inline(never)]\nfn {name}() {{ black_box({per_mille}{number}); }}");
            repository.write("src/main.rs", &(repository.read("src/main.rs") + &function));
            repository.commit();
            repository.edit(
                "src/main.rs",
                "EXTRA: usize = 0",
                &format!("EXTRA: usize = {per_mille}"),
            );
            time_of(&repository, "native", &format!("--seconds {seconds}"))
        };
        let percent = f64::from(per_mille) / 10.0;
        row(
            &format!("{percent}% more work, native, {seconds} s"),
            &Vec::from_iter((0..10).map(trial)),
        );
    }
}
