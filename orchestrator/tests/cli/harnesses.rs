//! Suites for libtest, bencher and gungraun, and projects that are hard to mirror.

use crate::repository::{Repository, files_outside_target};
use crate::suites::with_cases;
use crate::support::{Outcome, Report};

fn names(table: &Report) -> Vec<&str> {
    table.list("cases").iter().map(|case| case["name"].as_str().unwrap()).collect()
}

const LIBTEST: &str = r#"#![feature(test)] extern crate test;
    #[bench] fn by_libtest(b: &mut test::Bencher) { let _made = mylib::Costly::make(); b.iter(mylib::work); b.bytes = 7; }
    #[bench] #[ignore] fn ignored(_: &mut test::Bencher) { panic!() }
    #[test] fn no_benchmark() { panic!() }"#;
const IN_LIBRARY: &str = r#"#[cfg(test)] extern crate test;
    #[cfg(test)] mod inside { #[bench] fn by_libtest(b: &mut test::Bencher) { b.iter(crate::work) } }"#;
const BENCHER: &str = r#"#[macro_use] extern crate bencher;
    fn by_bencher(b: &mut bencher::Bencher) { let _made = mylib::Costly::make(); b.iter(mylib::work) }
    benchmark_group!(all, by_bencher); benchmark_main!(all);"#;
const GUNGRAUN: &str = r#"use gungraun::{library_benchmark, library_benchmark_group, main, LibraryBenchmarkConfig};
    use mylib::*;
    fn costly(steps: u64) -> u64 { drop(Costly::make()); steps }
    #[library_benchmark] fn plain() -> Costly { Costly::from_work() }
    #[library_benchmark(config = LibraryBenchmarkConfig::default())]
    #[bench::direct(costly(STEPS))]
    #[bench::set_up(args = (STEPS), setup = costly, teardown = drop)]
    #[benches::listed(STEPS, STEPS)]
    #[benches::iterated(iter = [STEPS])]
    fn one(steps: u64) -> u64 { spin(steps) }
    #[library_benchmark] #[benches::pairs(args = [(1, STEPS)])] fn two(times: u64, steps: u64) -> u64 { spin(times * steps) }
    library_benchmark_group!(name = all; config = LibraryBenchmarkConfig::default(); benchmarks = plain, one, two);
    main!(library_benchmark_groups = all);"#;

#[test]
#[ignore = "needs Valgrind and the wasm32-wasip1 target"]
fn each_harness_counts_what_criterion_does_for_the_same_work() {
    let repository =
        with_cases(IN_LIBRARY, r#"c.bench_function("by_criterion", |b| b.iter(work));"#);
    repository.edit("src/lib.rs", "use std", "#![cfg_attr(test, feature(test))]\nuse std");
    repository.edit("Cargo.toml", "criterion =", "bencher = '0.1'\ngungraun = '0.17'\ncriterion =");
    let mut manifest = repository.read("Cargo.toml");
    for (name, source) in [("libtest", LIBTEST), ("bencher", BENCHER), ("gungraun", GUNGRAUN)] {
        manifest += &format!("[[bench]]\nname = '{name}'\nharness = {}\n", name == "libtest");
        repository.write(&format!("benches/{name}.rs"), source);
    }
    repository.write("Cargo.toml", &manifest);

    let table = repository.json("benches --backend both");
    let mut found = names(&table);
    found.sort_unstable();
    let of_gungraun = [
        "one/direct",
        "one/iterated_0",
        "one/listed_0",
        "one/listed_1",
        "one/set_up",
        "plain",
        "two/pairs_0",
    ];
    let others =
        ["by_bencher", "by_criterion", "by_libtest", "inside::by_libtest"].map(str::to_owned);
    assert_eq!(found, [&of_gungraun.map(|name| format!("all/{name}"))[..], &others].concat());
    // criterion's own count is held to wasmtime's fuel in another test.
    let truth = table.named("cases", "by_criterion").unwrap();
    for case in table.list("cases") {
        for count in ["instructions", "native_instructions"] {
            let ratio = case[count].as_f64().expect(count) / truth[count].as_f64().unwrap();
            assert!((0.99..1.01).contains(&ratio), "{ratio} in {count} for {case}");
        }
    }
    assert_eq!(table.named("cases", "by_libtest").unwrap()["throughput"]["bytes"], 7);
}

#[test]
fn the_mirror_builds_what_cargo_builds_and_clean_removes_it() {
    let cases = r#"c.bench_function(include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/made.h")), |b| {
        b.iter_with_setup_wrapper(|runner| { runner.run(work); })
    });"#;
    let repository = with_cases("", cases);
    let script = r#"fn main() { std::fs::write("made.h", "generated").unwrap() }"#;
    repository.write("build.rs", script);
    repository.write(".cargo/config.toml", "[build]\nrustflags = ['-Dunsafe_code']");
    let second = "[features]\nother = ['dep:codspeed-criterion-compat']\n\
        [dependencies]\ncodspeed-criterion-compat = { version = '2', optional = true }\n";
    repository.write("Cargo.toml", &(repository.read("Cargo.toml") + second));
    repository.write(
        "benches/b.rs",
        &("#[cfg(feature = \"other\")] use codspeed_criterion_compat as criterion;".to_owned()
            + &repository.read("benches/b.rs")),
    );
    let cache = repository.path(".cache");
    let run = |line: &str| Outcome::of(repository.command(line).env("XDG_CACHE_HOME", &cache));
    let listed = |flags: &str| {
        names(&run(&format!("benches --list --format json {flags}")).report()).concat()
    };

    assert_eq!(listed(""), "generated");
    assert!(!repository.path("made.h").exists());
    // A plain build has now written the user's own.
    repository.write("made.h", "generated");
    assert_eq!([listed(""), listed("--features other")], ["generated"; 2]);
    run("clean").succeeded();
    assert_eq!(cache.join("twinprof/mirrors").read_dir().unwrap().count(), 0);
}

#[test]
fn partitions_share_the_cases_out_and_saved_flags_stand_for_themselves() {
    let cases = r#"for n in 0..12 { c.bench_function(&format!("case/{n}"), |b| b.iter(work)); }
        c.bench_function("alone", |b| b.iter(work));"#;
    let repository = with_cases("", cases);
    let listed =
        |flags: &str| names(&repository.json(&format!("benches --list {flags}"))).join(" ");
    let parts = [1, 2, 3].map(|part| listed(&format!("--partition {part}/3")));
    let mut all: Vec<&str> = parts.iter().flat_map(|part| part.split_whitespace()).collect();
    all.sort_unstable();
    assert!(all.len() == 13 && all.windows(2).all(|pair| pair[0] != pair[1]), "{parts:?}");

    let empty = if listed("alone --partition 1/2").is_empty() { 1 } else { 2 };
    let gate = repository
        .run(&format!("ab --benches=alone --backend native --fail-on-worse --partition {empty}/2"));
    assert!(gate.succeeded().contains("has no case"));

    let files = files_outside_target(&repository.path("")).len();
    repository
        .run("benches --list --bench absent --save wrong")
        .failed(2, &["no bench named absent"]);
    assert_eq!(files_outside_target(&repository.path("")).len(), files);
    assert_eq!(listed("case/1 --save few"), "case/1 case/10 case/11");
    assert_eq!(listed("-w few"), "case/1 case/10 case/11");
    repository.run("benches --list alone --save few").failed(2, &["another workload named few"]);
}

#[test]
#[ignore = "needs the wasm32-wasip1 target"]
fn a_bench_with_no_harness_reads_its_clock_its_files_and_its_variables_on_wasm() {
    let repository = Repository::with_library(".");
    repository.sandbox.package("repo", "mylib", "[[bench]]\nname = 'own'\nharness = false\n");
    repository.set_work(1000, 7);
    repository.write("documents/a", "text");
    let main = r#"fn main() { let _ = std::time::Instant::now();
        print!("{}{}", std::env::var("ROUNDS").unwrap(), std::fs::read_to_string("documents/a").unwrap()) }"#;
    repository.write("benches/own.rs", main);
    let mut record =
        repository.command("record wasm --bench own --runs 1 --sampler none --format json");
    assert_eq!(Outcome::of(record.env("ROUNDS", "12")).report().at("runs/0/output/bytes"), 6);
}
