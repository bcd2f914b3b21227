//! `ab` on users' repositories. The planted changes are large, so that no machine can hide them.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};

use crate::repository::{Repository, files_outside_target};
use crate::support::Outcome;

const NATIVE: &str = "ab --backend native --seconds 3";

fn committed() -> Repository {
    let repository = Repository::with_library(".");
    repository.commit();
    repository
}

#[test]
#[ignore = "needs Linux and the wasm32 target"]
fn a_change_is_proved_on_both_back_ends_with_the_users_tree_and_index_untouched() {
    let repository = Repository::with_library("sub folder");
    Outcome::of(
        std::process::Command::new("cargo")
            .arg("generate-lockfile")
            .current_dir(repository.path("sub folder")),
    )
    .succeeded();
    repository.commit();
    repository.set_work(5_000_000, 7);
    repository.edit("sub folder/src/lib.rs", "use std", "mod untracked;\nuse std");
    repository.write("sub folder/src/untracked.rs", "");
    let files = files_outside_target(&repository.path(""));

    let first = repository.run("ab --seconds 8 --fail-on-worse --format json");
    assert!(first.stderr.contains("Compiling"), "{}", first.stderr);
    let trial = first.report();
    for backend in ["native", "wasm"] {
        let time = &trial.comparison(backend, "cpu").0;
        assert_eq!(
            (&time["total"]["verdict"], &time["shared_core"]),
            (&"better".into(), &true.into()),
            "{time}"
        );
        assert!(time["layouts"].as_u64() >= Some(3), "{}", trial.0);
    }
    let instructions = trial.comparison("wasm", "instructions");
    assert_eq!(instructions.changes(), [("mylib::work", "better")]);
    let [before, after] =
        ["before", "after"].map(|side| instructions.0["total"][side].as_f64().unwrap());
    assert!((after / before - 0.25).abs() < 1e-4);
    assert_eq!(files_outside_target(&repository.path("")), files);

    let again = repository.run("ab --seconds 0.1 --format markdown");
    assert!(!again.stderr.contains("Compiling"), "{}", again.stderr);
    assert!(again.succeeded().contains("| `work` |"));
}

#[test]
#[ignore = "needs the wasm32 target"]
fn a_thousandth_more_work_is_found_by_the_exact_counts_and_fails_the_gate() {
    let repository = committed();
    repository.set_work(20_020_000, 7);
    repository.commit();
    let outcome = repository.run("ab HEAD~ HEAD --backend wasm --seconds 1 --fail-on-worse");
    assert_eq!(outcome.code, Some(1), "{}", outcome.stderr);
    assert!(outcome.stdout.contains("wasm instructions +0.10%"), "{}", outcome.stdout);
}

#[test]
fn identical_code_is_called_that_and_different_output_exits_1() {
    let repository = Repository::with_library(".");
    repository.set_work(1_000_000, 7);
    repository.commit();
    repository.write("src/lib.rs", &(repository.read("src/lib.rs") + "\n// Only a comment.\n"));
    // A busy machine may make the pairs suspicious, so the verdict is no part of this.
    let same = repository.json("ab --backend native --seconds 0.1").comparison("native", "cpu");
    assert!(same.at("identical_code") == true && same.number("total/pairs") >= 3.0, "{}", same.0);

    repository.set_work(1_000_000, 8);
    let different = repository.run("ab --backend native --seconds 0.1");
    different.rejected("OUTPUT DIFFERS");
    assert!(!different.stdout.contains("For the commit"));
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn layouts_move_code_and_heap_are_drawn_by_the_seed_and_need_lld() {
    let repository = Repository::with_library(".");
    // Where a function and a block of the heap lie within their pages, which ASLR leaves alone.
    let logs_addresses = r#"use std::io::Write;
        twinprof_shim::workload!(|| {
            let (code, heap) = (mylib::work as fn() -> u64 as usize, Box::new([0_u8; 3000]));
            let mut log = std::fs::File::options().append(true).create(true).open(LOG).unwrap();
            log.write_all(format!("{} {}\n", code % 4096, heap.as_ptr() as usize % 4096).as_bytes()).unwrap();
            mylib::work().to_le_bytes()
        });"#;
    let log = repository.sandbox.path("addresses");
    repository.write("examples/run.rs", &logs_addresses.replace("LOG", &format!("{log:?}")));
    repository.set_work(1_000_000, 7);
    repository.commit();
    repository.set_work(2_000_000, 7);
    let places = |flags: &str, column: usize| {
        let _ = std::fs::remove_file(&log);
        // With no time to spend, it takes the fewest pairs, each in a new layout.
        repository.run(&format!("ab --backend native --seconds 0.001 {flags}")).succeeded();
        let lines = std::fs::read_to_string(&log).unwrap();
        lines
            .lines()
            .map(|line| line.split(' ').nth(column).unwrap().to_owned())
            .collect::<BTreeSet<_>>()
    };
    let ordinary = places("--one-layout", 0);
    let seeded = places("--seed 1", 0);
    assert!(ordinary.len() <= 2 && seeded.len() > ordinary.len() + 1, "{ordinary:?} {seeded:?}");
    assert_eq!(places("--seed 1", 0), seeded);
    assert_ne!(places("--seed 2", 0), seeded);
    assert!(places("--seed 1", 1).len() >= 4);

    let mut with_gnu_ld = repository.command(&format!("{NATIVE} --format json"));
    let trial = Outcome::of(with_gnu_ld.env("RUSTFLAGS", "-Clink-arg=-fuse-ld=bfd")).report();
    assert!(trial.caveat("one_layout").unwrap().contains("-fuse-ld=lld"));
    assert_eq!(trial.comparison("native", "cpu").0["layouts"], 1);
}

#[test]
#[ignore = "needs the wasm32 target"]
fn bisect_finds_a_step_that_is_older_than_the_workload_and_leaves_the_tree_alone() {
    let repository = Repository::with_library(".");
    let workload = repository.read("examples/run.rs");
    std::fs::remove_file(repository.path("examples/run.rs")).unwrap();
    for steps in [1_000_000, 1_000_001, 1_500_000, 1_500_001] {
        repository.set_work(steps, 7);
        repository.commit();
    }
    repository.write("examples/run.rs", &workload);
    let files = files_outside_target(&repository.path(""));

    let found = repository.run("bisect HEAD~3 --format json").report();
    assert_eq!(found.list("steps").len(), 1);
    assert_eq!(found.at("steps/0/commit"), repository.git(&["rev-parse", "HEAD~"]).trim());
    assert_eq!(found.at("steps/0/functions/0/name"), "mylib::work");
    let ratio = found.number("steps/0/after") / found.number("steps/0/before");
    assert!((ratio - 1.5).abs() < 1e-3 && found.caveat("borrowed_workload").is_some());
    assert_eq!(files_outside_target(&repository.path("")), files);

    let again = repository.run("bisect HEAD~3");
    assert!(!again.stderr.contains("Compiling"), "{}", again.stderr);
    assert!(again.succeeded().starts_with("1 STEP in 3 commits: instructions +50.0% at "));
}

#[test]
fn a_workload_that_waits_or_was_edited_is_said_and_timed_by_the_wall() {
    let repository = committed();
    repository.edit(
        "examples/run.rs",
        "mylib::work()",
        "{ std::thread::sleep(std::time::Duration::from_millis(400)); mylib::work() }",
    );
    let trial = repository.run(&format!("{NATIVE} --format json")).report();
    assert!(trial.caveat("different_workload").unwrap().contains("examples/run.rs"));
    assert!(
        trial.comparison("native", "wall").0["total"]["change"].as_f64() > Some(0.3),
        "{}",
        trial.0
    );
}

#[test]
fn a_base_without_the_workload_borrows_it_and_keeps_its_own_submodule() {
    let library = Repository::with_library(".");
    library.commit();
    let repository = Repository::new(".");
    repository.git(&["submodule", "add", library.path("").to_str().unwrap(), "inner"]);
    repository.sandbox.package("repo", "outer", "[dependencies]\nmylib = { path = \"inner\" }\n");
    repository.write("src/lib.rs", "pub use mylib::work;");
    repository.commit();

    repository.sandbox.package(
        "repo",
        "outer",
        "[dependencies]\nmylib = { path = \"inner\" }\n[dev-dependencies]\ntwinprof-shim = SHIM\n",
    );
    repository
        .write("examples/new.rs", "twinprof_shim::workload!(|| outer::work().to_le_bytes());");
    repository.edit("inner/src/lib.rs", "20000000", "80000000");
    let trial = repository.run(&format!("{NATIVE} --sequential --format json")).report();
    assert!(
        trial.caveat("borrowed_workload").is_some() && trial.caveat("different_workload").is_none()
    );
    let time = trial.comparison("native", "cpu").0;
    assert!(time["total"]["change"].as_f64() > Some(0.5) && time["shared_core"] == false, "{time}");
}

#[test]
fn a_library_outside_the_repository_is_said_not_to_be_compared() {
    let repository = Repository::new(".");
    repository.sandbox.package("neighbour", "neighbour", "");
    repository.sandbox.write("neighbour/src/lib.rs", "pub fn work() {}");
    repository.sandbox.package(
        "repo",
        "app",
        "[dependencies]\nneighbour = { path = \"../neighbour\" }\n",
    );
    repository.write("src/main.rs", "fn main() { neighbour::work() }");
    repository.commit();
    assert!(
        repository
            .run("ab --backend native --seconds 0.1")
            .succeeded()
            .contains("! Both sides build neighbour")
    );
}

#[test]
fn lending_a_workload_never_writes_through_a_link() {
    let repository = Repository::with_library(".");
    repository.sandbox.write("linked/new.rs", "fn main() {}");
    std::os::unix::fs::symlink(repository.sandbox.path("linked"), repository.path("perf")).unwrap();
    repository.commit();
    repository.write(
        "Cargo.toml",
        &(repository.read("Cargo.toml") + "[[example]]\nname = \"new\"\npath = \"perf/new.rs\"\n"),
    );
    repository.run("ab --backend native --seconds 0.1 --example new").succeeded();
    assert_eq!(repository.read("perf/new.rs"), "fn main() {}");
}

#[test]
fn what_is_missing_or_broken_is_named() {
    let repository = Repository::with_library(".");
    repository.run(NATIVE).failed(2, &["no revision \"HEAD\""]);
    repository.write("src/lib.rs", "broken");
    repository.commit();
    repository.set_work(1, 7);
    repository.run(&format!("{NATIVE} mian")).failed(2, &["no revision \"mian\""]);
    let commit = repository.git(&["rev-parse", "--short=7", "HEAD"]);
    repository
        .run(NATIVE)
        .failed(3, &[&format!("on the side of {}", commit.trim()), "does not build"]);
    std::fs::remove_dir_all(repository.path(".git")).unwrap();
    repository.run(NATIVE).failed(2, &["not in a git repository"]);
}

#[test]
fn an_interrupted_run_leaves_no_checkout_and_the_next_one_works() {
    let repository = committed();
    repository.set_work(20_000_001, 7);
    let mut twinprof = repository
        .command("ab --backend native --seconds 600")
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(twinprof.stderr.take().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().contains("building the working tree")));
    kill_process(Pid::from_child(&twinprof), Signal::INT).unwrap();
    assert!(!twinprof.wait().unwrap().success());

    let cache = walkdir::WalkDir::new(repository.sandbox.path("cache")).into_iter();
    let names = Vec::from_iter(cache.map(|entry| entry.unwrap().file_name().to_owned()));
    assert!(names.contains(&"revisions".into()));
    assert!(!names.contains(&"Cargo.toml".into()), "{names:?}");
    assert_eq!(repository.git(&["worktree", "list"]).lines().count(), 1);
    repository.run("ab --backend native --seconds 0.1").succeeded();
}

#[test]
fn notes_from_two_branches_merge_and_can_be_searched() {
    let repository = committed();
    let note = |idea| Outcome::of(repository.command(NATIVE).args(["--note", idea])).succeeded();
    note("First idea");
    repository.commit();
    repository.git(&["checkout", "-b", "side"]);
    note("a flat \"idea\"\non two lines");
    repository.commit();
    repository.git(&["checkout", "main"]);
    note("third");
    repository.commit();
    repository.git(&["merge", "side", "--no-edit"]);

    let found = |text| {
        repository.run(&format!("ledger {text} --format json")).report().list("entries").len()
    };
    assert_eq!(["", "IDEA", "flat idea", "same", "absent"].map(found), [3, 2, 1, 3, 0]);

    let damaged = repository.read("twinprof-ledger.jsonl") + "# a comment\n<<<<<<< HEAD\n";
    repository.write("twinprof-ledger.jsonl", &damaged);
    repository
        .run(&format!("{NATIVE} --note more"))
        .failed(2, &["twinprof-ledger.jsonl", "line 5"]);
    assert_eq!(repository.read("twinprof-ledger.jsonl"), damaged);
}

#[test]
fn a_ledger_in_format_1_opens_whole() {
    let repository = Repository::with_library(".");
    repository.write("twinprof-ledger.jsonl", include_str!("captures/format-1-ledger.jsonl"));
    insta::assert_snapshot!("ledger", repository.run("ledger").succeeded());
}
