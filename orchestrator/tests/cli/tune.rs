//! `tune`, `clean`, and `ab` between two recipes. The planted wins are too large for noise to hide.

use crate::repository::{Repository, files_outside_target};

const PROFILE: &str = "\n# Why it is so.\n[profile.release]\nopt-level = 0 # for now\n";

fn unoptimized() -> Repository {
    let repository = Repository::with_library(".");
    repository.write("Cargo.toml", &(repository.read("Cargo.toml") + PROFILE));
    repository.set_work(3_000_000, 7);
    repository.run("size --backend wasm").succeeded();
    repository
}

#[test]
#[ignore = "needs the wasm32 target"]
fn ab_compares_two_recipes_without_an_edit_or_a_commit() {
    let repository = unoptimized();
    let files = files_outside_target(&repository.path(""));
    for flags in ["--set opt-level=3", "--rustflags=-Copt-level=3"] {
        let line = format!("ab --backend wasm --seconds 4 {flags} --format json");
        let trial = repository.run(&line).report();
        let total = trial.comparison("wasm", "instructions").0["total"].take();
        assert!(total["after"].as_f64().unwrap() < total["before"].as_f64().unwrap() / 2.0);
        assert!(trial.at("revisions/1").as_str().unwrap().contains("opt-level=3"), "{}", trial.0);
    }
    assert_eq!(files_outside_target(&repository.path("")), files);
    repository.run("ab --set opt-levle=3").failed(2, &["opt-levle", "opt-level"]);

    repository.run("record wasm --runs 1 --no-exact").succeeded();
    let variants = || repository.path("target/twinprof/variants").read_dir().unwrap().count();
    assert_eq!(variants(), 2);
    repository.run("clean").succeeded();
    assert_eq!(variants(), 0);
    repository.run("summary").succeeded();
}

#[test]
#[ignore = "needs the wasm32 target"]
fn tune_passes_over_another_output_and_writes_only_when_told() {
    let repository = unoptimized();
    repository.edit("src/lib.rs", "    7\n", "    u64::from(cfg!(target_feature = \"simd128\"))\n");
    let files = files_outside_target(&repository.path(""));
    let tune = "tune --backend wasm --goal speed --minutes 3 --format json";

    let found = repository.run(tune).report();
    assert!(found.number("choice/time_ratio") < 0.7, "{}", found.0);
    let has_simd = |it: &&serde_json::Value| it["settings"].to_string().contains("simd128");
    assert_eq!(found.list("variants").iter().find(has_simd).unwrap()["same_output"], false);
    assert!(!has_simd(&found.at("choice")));
    assert_eq!(files_outside_target(&repository.path("")), files);

    let applied = repository.run(&format!("{tune} --apply")).report();
    assert_eq!(applied.at("choice/settings"), found.at("choice/settings"));
    let manifest = repository.read("Cargo.toml");
    assert!(manifest.contains("# Why it is so.\n[profile.release]\nopt-level = "), "{manifest}");
    assert!(manifest.contains(" # for now") && !manifest.contains("opt-level = 0"), "{manifest}");
}
