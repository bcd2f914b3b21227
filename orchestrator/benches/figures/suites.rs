//! `benches` against the real criterion, on one suite: its times, its names and how long it takes.

use std::process::Command;
use std::time::Instant;

use serde_json::Value;

use crate::repository::Repository;
use crate::support::Outcome;

/// It has criterion's default settings, and cases from nanoseconds to milliseconds.
const SUITE: &str = r#"
    mod document;
    use criterion::{BatchSize, BenchmarkId, Criterion, criterion_group, criterion_main};
    use std::hint::black_box;
    fn cases(c: &mut Criterion) {
        c.bench_function("number", |b| b.iter(|| black_box("31415.9265").parse::<f64>()));
        let mut group = c.benchmark_group("render");
        for sections in [1, 50] {
            let (id, text) = (BenchmarkId::from_parameter(sections), document::generate(sections));
            group.bench_with_input(id, &text, |b, text| b.iter(|| planted::render(text)));
        }
        group.finish();
        let numbers = Vec::from_iter((0..2000_u32).map(|n| n.wrapping_mul(2_654_435_761)));
        c.bench_function("sort", |b| {
            b.iter_batched_ref(|| numbers.clone(), |it| it.sort_unstable(), BatchSize::LargeInput)
        });
    }
    criterion_group!(all, cases);
    criterion_main!(all);"#;

const LIBRARY: &str = "pub fn render(text: &str) -> String {
    let mut page = String::new();
    pulldown_cmark::html::push_html(&mut page, pulldown_cmark::Parser::new(text));
    page
}";

const MANIFEST: &str = r#"
    [dependencies]
    pulldown-cmark = { version = "0.13", default-features = false, features = ["html"] }
    [dev-dependencies]
    criterion = { version = "0.5", default-features = false, features = ["cargo_bench_support"] }
    [[bench]]
    name = "suite"
    harness = false"#;

const ROUNDS: usize = 3;

/// The two take turns, and each figure is the least of its rounds: a shared machine only adds time.
pub fn measure() {
    let repository = Repository::new(".");
    repository.sandbox.package("repo", "planted", MANIFEST);
    repository.write("src/lib.rs", LIBRARY);
    repository.write("benches/suite/main.rs", SUITE);
    let document = include_str!("../../../workloads/markdown/src/document.rs");
    repository.write("benches/suite/document.rs", document);
    let cargo_bench = |flags: &[&str]| {
        let mut cargo = Command::new("cargo");
        cargo.current_dir(repository.path("")).env_remove("CARGO_TARGET_DIR");
        Outcome::of(cargo.args(["bench", "--bench", "suite"]).args(flags)).succeeded()
    };
    let benches = || repository.run("benches --backend both --format json").report();
    cargo_bench(&["--no-run"]);
    let cases = benches();
    let names = Vec::from_iter(cases.list("cases").iter().map(|it| it["name"].as_str().unwrap()));
    // criterion keeps each estimate under the case's name, so this also checks the names.
    let criterions = |name: &str| {
        let text = repository.read(&format!("target/criterion/{name}/new/estimates.json"));
        let all: Value = serde_json::from_str(&text).unwrap();
        all["slope"]["point_estimate"].as_f64().or(all["mean"]["point_estimate"].as_f64()).unwrap()
    };

    let (mut seconds, mut times) = ([f64::MAX; 2], vec![[f64::MAX; 2]; names.len()]);
    for _ in 0..ROUNDS {
        let began = Instant::now();
        cargo_bench(&[]);
        let between = Instant::now();
        let table = benches();
        let taken = [between - began, between.elapsed()].map(|time| time.as_secs_f64());
        seconds = [0, 1].map(|way| seconds[way].min(taken[way]));
        for (index, [theirs, ours]) in times.iter_mut().enumerate() {
            *theirs = theirs.min(criterions(names[index]));
            *ours = ours.min(table.number(&format!("cases/{index}/ns/native")));
        }
    }
    crate::table(&["one iteration, natively", "criterion", "`benches`", "ratio"]);
    for (name, [theirs, ours]) in names.iter().zip(times) {
        println!("| {name} | {theirs:.1} ns | {ours:.1} ns | {:.2}× |", ours / theirs);
    }
    let [theirs, ours] = seconds;
    println!(
        "| the suite; ours on two back ends | {theirs:.1} s | {ours:.1} s | {:.2}× |",
        ours / theirs
    );
}
