//! No gate passes what it did not measure, and what it measures is the build that ships.

use crate::repository::{Repository, files_outside_target};
use crate::suites::with_cases;
use crate::support::{Outcome, Report};

const NATIVE: &str = "ab --backend native --seconds 1 --one-layout";

#[test]
#[ignore = "needs the wasm32-wasip1 target"]
fn each_case_gets_the_verdict_of_its_own_runs_on_each_back_end() {
    let library = "pub fn on_host() -> u64 { spin(if cfg!(target_family = \"wasm\") { 2000 } else { 2001 }); 1 }
        pub fn checksum() -> u64 { work(); 7 }
        pub fn fragile() -> u64 { work() }";
    let cases = r#"c.bench_function("on_host", |b| b.iter(on_host));
        c.bench_function("checksum", |b| b.iter(checksum));
        c.bench_function("fragile", |b| b.iter(fragile));"#;
    let repository = with_cases(library, cases);
    repository.edit("src/lib.rs", "2001", "9000");
    repository.edit("src/lib.rs", "work(); 7", "8");
    repository.edit(
        "src/lib.rs",
        "fragile() -> u64 { work()",
        "fragile() -> u64 { panic!(\"broken\")",
    );

    let ab = repository.run("ab --benches --seconds 5 --one-layout --fail-on-worse");
    ab.failed(1, &["on_host is slower", "checksum gives another output", "fragile fails"]);
    let headline = ab.stdout.lines().next().unwrap();
    assert_eq!(headline, "1 SLOWER natively, 1 whose OUTPUT DIFFERS, 1 FAILED.");
}

#[test]
fn a_case_that_the_base_cannot_run_is_not_measured_and_fails_the_gate() {
    let cases = r#"c.bench_function("late", |b| b.iter(late));"#;
    let repository = with_cases("pub fn late() -> u64 { todo!() }", cases);
    repository.edit("src/lib.rs", "todo!()", "work()");
    let ab = repository.run(&format!("{NATIVE} --benches --fail-on-worse"));
    ab.failed(3, &["cannot pass", "late was not measured on native"]);
    assert!(ab.stdout.starts_with("1 NOT MEASURED"), "{}", ab.stdout);
}

#[test]
fn both_sides_get_ignored_inputs_and_a_tracked_one_that_differs_is_timed_and_named() {
    let repository = Repository::with_library(".");
    let workload = r#"fn read(name: &str) -> usize { std::fs::read(name).unwrap().len() }
        twinprof_shim::workload!(|| {
            (0..read("corpus/one") * read("rounds")).map(|_| mylib::work()).max().unwrap().to_le_bytes()
        });"#;
    repository.write("examples/run.rs", workload);
    repository.set_work(3_000_000, 7);
    repository.write(".gitignore", "target\ncorpus\n");
    repository.write("corpus/one", "x");
    repository.write("rounds", "x");
    repository.run("record native --sampler none --runs 1").succeeded();
    repository.commit();
    repository.write("rounds", "xxxx");

    let files = files_outside_target(&repository.path(""));
    let ab = repository.run(&format!("{NATIVE} --fail-on-worse"));
    ab.failed(1, &["it is slower"]);
    assert!(ab.stdout.contains("other files that differ: rounds"), "{}", ab.stdout);
    assert_eq!(files_outside_target(&repository.path("")), files);
}

#[test]
fn a_check_that_fails_is_told_from_one_that_cannot_start_and_no_check_is_said() {
    let repository = Repository::with_library(".");
    // Output that differs in every run says nothing of the edit.
    repository.write(
        "examples/run.rs",
        r#"fn main() { println!("{} {}", mylib::work(), std::process::id()) }"#,
    );
    repository.set_work(1_000_000, 7);
    repository.commit();
    let headline = |outcome: Outcome| outcome.succeeded().lines().next().unwrap().to_owned();
    assert!(headline(repository.run(NATIVE)).ends_with("Results were not checked."));
    assert!(!headline(repository.run(&format!("{NATIVE} --check true"))).contains("not checked"));

    repository.run(&format!("{NATIVE} --check false")).rejected("CHECK FAILED");
    repository.write("twinprof.toml", "check = 'no-such-program'");
    repository.run(NATIVE).failed(2, &["no-such-program", "start"]);
}

#[test]
fn a_borrowed_bench_comes_with_its_modules_and_files() {
    let repository = with_cases("", "");
    let bench = r#"mod common; use criterion::*;
        fn cases(c: &mut Criterion) { c.bench_function("new", |b| b.iter(common::run)); }
        criterion_group!(all, cases); criterion_main!(all);"#;
    repository.write("benches/new.rs", bench);
    repository.write(
        "benches/common/mod.rs",
        r#"pub fn run() -> u64 { mylib::spin(include_str!("input").len() as u64) }"#,
    );
    repository.write("benches/common/input", &"x".repeat(1000));
    repository.write(
        "Cargo.toml",
        &(repository.read("Cargo.toml") + "[[bench]]\nname = 'new'\nharness = false\n"),
    );
    let trial = repository.json(&format!("{NATIVE} --bench new --benches"));
    assert!(trial.number("cases/0/comparisons/0/total/before") > 0.0, "{}", trial.0);
    assert!(trial.caveat("borrowed_workload").is_some());
}

#[test]
#[ignore = "needs the wasm32-wasip1 target"]
fn a_suite_is_built_with_the_features_and_the_flags_that_ship_and_an_empty_case_is_named() {
    let cases = r#"let seen = [cfg!(feature = "usual"), cfg!(feature = "rare"), cfg!(target_feature = "simd128")];
        c.bench_function(&format!("{seen:?} {}", env!("DEBUG_SEEN")), |b| b.iter(work));
        c.bench_function("emptied", |b| b.iter(|| (0..1000_u64).sum::<u64>()));"#;
    let repository = with_cases("", cases);
    let features = "[features]\ndefault = ['usual']\nusual = []\nrare = []\n";
    repository.write("Cargo.toml", &(repository.read("Cargo.toml") + features));
    // The cc and cmake crates compile C less well when this variable is true.
    let script = r#"fn main() { println!("cargo:rustc-env=DEBUG_SEEN={}", std::env::var("DEBUG").unwrap()) }"#;
    repository.write("build.rs", script);
    repository.write(
        ".cargo/config.toml",
        "[target.wasm32-unknown-unknown]\nrustflags = ['-Ctarget-feature=+simd128']",
    );

    let table = |flags: &str| repository.json(&format!("benches --backend wasm {flags}"));
    assert_eq!(
        table("--list --no-default-features").at("cases/0/name"),
        "[false, false, true] false"
    );
    let all = table("--all-features");
    assert_eq!(all.at("cases/0/name"), "[true, true, true] false");
    assert!(all.caveat("optimized_away").unwrap().contains("emptied"), "{}", all.0);
}

#[test]
#[ignore = "needs the wasm32-wasip1 target"]
fn a_budget_sees_bulk_copies_and_names_a_case_that_has_none() {
    let library = "#[inline(never)] pub fn copy(to: &mut [u8], from: &[u8]) {
        let length = black_box(1000); to[..length].copy_from_slice(&from[..length]) }";
    let cases = r#"let (mut to, from) = (vec![0; 90_000], vec![1; 90_000]);
        c.bench_function("", |b| b.iter(|| copy(&mut to, &from)));"#;
    let repository = with_cases(library, cases);
    repository.run("budget set --benches --backend wasm").succeeded();
    repository.edit("src/lib.rs", "black_box(1000)", "black_box(90_000)");
    repository.edit(
        "benches/b.rs",
        "c.bench_function(",
        r#"c.bench_function("added", |b| b.iter(work)); c.bench_function("#,
    );

    let check = repository.run("budget check --format json");
    assert_eq!(check.code, Some(1), "{}", check.stderr);
    let check = Report(serde_json::from_str(&check.stdout).unwrap());
    let is_over = |name| check.named("ceilings", name).unwrap()["over"] == true;
    assert_eq!([is_over("instructions"), is_over("copied_bytes")], [false, true]);
    assert!(check.caveat("no_budget").unwrap().contains("b added"), "{}", check.0);
}

#[test]
fn the_workspaces_own_crates_are_the_library() {
    let repository = Repository::with_library("inner");
    repository.sandbox.package(
        "repo",
        "front",
        "[workspace]\n[dependencies]\nmylib = { path = 'inner' }\n",
    );
    repository.write("src/lib.rs", "pub use mylib::work;");
    repository.write("src/main.rs", "fn main() { front::work(); }");
    let summary = repository.json("record native -p front --sampler none --runs 1");
    assert_eq!(summary.at("namespace"), &serde_json::json!(["front", "mylib"]));
}

#[test]
fn a_new_group_that_fails_before_it_defines_a_case_does_not_pass() {
    let repository = with_cases("", r#"c.bench_function("work", |b| b.iter(work));"#);
    repository.edit("benches/b.rs", "criterion_main!(all);",
        "criterion_main!(all, more); criterion::criterion_group!(more, broken); fn broken(_: &mut criterion::Criterion) { todo!() }");
    let ab = repository.run(&format!("{NATIVE} --benches --fail-on-worse"));
    assert!(
        ab.code != Some(0) && ab.stdout.lines().next().unwrap().contains("1 NOT MEASURED"),
        "{}",
        ab.stdout
    );
}

#[test]
fn a_module_that_git_ignores_is_not_compared_with_itself() {
    let repository = Repository::new(".");
    repository.write(".gitignore", "*.wat");
    repository.write("built.wat", r#"(module (func (export "main")))"#);
    repository.commit();
    repository.run("ab --module built.wat --fail-on-worse").failed(2, &["git ignores built.wat"]);
}

#[test]
#[ignore = "needs Valgrind and the wasm32-wasip1 target"]
fn a_result_that_is_wrong_only_natively_fails_the_budget() {
    let library = r#"pub fn checksum() -> u64 { work(); if cfg!(target_family = "wasm") { 7 } else { 3 + 4 } }"#;
    let repository = with_cases(library, r#"c.bench_function("checksum", |b| b.iter(checksum));"#);
    repository.run("budget set --benches").succeeded();
    repository.edit("src/lib.rs", "3 + 4", "3 + 5");
    let check = repository.run("budget check");
    assert!(
        check.code == Some(1) && check.stdout.starts_with("b checksum: OUTPUT DIFFERS"),
        "{}",
        check.stdout
    );
}

#[test]
#[ignore = "needs the wasm32-wasip1 target"]
fn a_case_that_allocates_counts_the_same_in_a_folder_of_any_name() {
    let library = r#"pub fn words() -> Vec<String> { vec!["ab".into(), "c".into()] }"#;
    let repository = with_cases(library, r#"c.bench_function("words", |b| b.iter(words));"#);
    let trial = repository.json("ab --benches --backend wasm --seconds 0.1 --one-layout");
    let counts = trial.at("cases/0/comparisons/1");
    assert!(
        counts["metric"] == "instructions" && counts["total"]["before"] == counts["total"]["after"],
        "{counts}"
    );
}

#[test]
fn an_output_that_begins_to_vary_differs() {
    let repository =
        with_cases("pub fn id() -> u32 { 7 }", r#"c.bench_function("id", |b| b.iter(id));"#);
    repository.edit("src/lib.rs", "u32 { 7 }", "u32 { std::process::id() }");
    let gated =
        repository.run("ab --benches --backend native --seconds 0.1 --one-layout --fail-on-worse");
    assert!(gated.code == Some(1) && gated.stdout.contains("OUTPUT DIFFERS"), "{}", gated.stdout);
}

#[test]
fn source_that_git_does_not_hold_is_named_and_an_edit_to_it_ends_the_write_up() {
    let repository = Repository::with_library(".");
    repository.sandbox.package("helper", "helper", "");
    repository.sandbox.write("helper/src/lib.rs", "");
    let dependency = "[dependencies]\nhelper = { path = \"../helper\" }\n[dev-";
    repository.edit("Cargo.toml", "[dev-", dependency);
    repository.set_work(1, 7);
    repository.write("src/.gitignore", "made.rs");
    repository.write("src/made.rs", "");
    repository.commit();
    let trial = repository.json("ab --backend native --one-layout --seconds 0.1");
    let said = trial.caveat("shared_library").unwrap();
    assert!(said.contains("helper, made.rs"), "{said}");

    repository.run("report ab -o pr.md").succeeded();
    repository.sandbox.write("helper/src/lib.rs", "// Edited.");
    repository.run("report ab -o pr.md").failed(2, &["helper/src/lib.rs"]);
}
