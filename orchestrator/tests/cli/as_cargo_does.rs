//! A project that cargo builds and runs, twinprof builds and runs.

use std::process::Command;

use crate::repository::{Repository, files_outside_target};
use crate::support::Outcome;

const TIMED: &str = "record native --sampler none --runs 1";

#[test]
fn a_workload_gets_the_arguments_and_the_variables_that_cargo_would_give_it() {
    let repository = Repository::with_library(".");
    repository.edit("Cargo.toml", "[dev-", "[[bench]]\nname = \"seen\"\nharness = false\n[dev-");
    repository.write("build.rs", r#"fn main() { println!("cargo:rustc-env=BUILT=yes") }"#);
    repository.write(
        ".cargo/config.toml",
        "[env]\nPLAIN = 'a'\nKEPT = 'b'\nFORCED = { value = 'c', force = true }\n\
         DATA = { value = 'data', relative = true }\n",
    );
    let main = r#"fn main() {
        let names = ["PLAIN", "KEPT", "FORCED", "DATA", "BUILT", "CARGO_MANIFEST_DIR", "CARGO_PKG_NAME"];
        let arguments: Vec<String> = std::env::args().skip(1).collect();
        let seen = format!("{arguments:?} {:?}", names.map(|name| std::env::var(name).unwrap()));
        std::fs::write(concat!(env!("CARGO_MANIFEST_DIR"), "/seen"), seen).unwrap();
    }"#;
    repository.write("examples/run.rs", main);
    repository.write("benches/seen.rs", main);
    let seen_by = |command: &mut Command| {
        Outcome::of(command.envs([("KEPT", "mine"), ("FORCED", "mine")])).succeeded();
        repository.read("seen")
    };
    for (subcommand, target) in [("run", "--example run"), ("bench", "--bench seen")] {
        let mut cargo = Command::new("cargo");
        cargo.arg(subcommand).args(target.split(' ')).current_dir(repository.path(""));
        let expected = seen_by(cargo.env_remove("CARGO_TARGET_DIR"));
        assert!(expected.contains(r#"["a", "mine", "c", "#), "{expected}");
        assert_eq!(seen_by(&mut repository.command(&format!("{TIMED} {target}"))), expected);
    }
}

#[test]
fn a_git_hooks_variables_and_a_foreign_owner_change_nothing() {
    let repository = Repository::with_library("sub");
    repository.set_work(1, 7);
    repository.run(TIMED).succeeded();
    repository.commit();
    repository.set_work(1, 1234);
    let files = files_outside_target(&repository.path(""));
    let in_a_hook = [("GIT_DIR", ".git"), ("GIT_INDEX_FILE", ".git/index"), ("GIT_WORK_TREE", ".")];
    for variables in [&in_a_hook[..], &[("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")]] {
        let mut ab = repository.command("ab --backend native --seconds 0.1");
        Outcome::of(ab.envs(variables.iter().copied())).rejected("OUTPUT DIFFERS");
    }
    assert_eq!(files_outside_target(&repository.path("")), files);
}

#[test]
fn compiler_warnings_are_counted_and_shown_on_request() {
    let repository = Repository::with_library(".");
    repository.write("src/lib.rs", "fn one() {}\nfn two() {}\npub fn work() -> u64 { 7 }");
    let quiet = repository.run(TIMED).stderr;
    assert!(quiet.contains("2 compiler warnings") && !quiet.contains("never used"), "{quiet}");
    let shown = repository.run(&format!("{TIMED} --show-warnings")).stderr;
    assert_eq!(shown.matches("is never used").count(), 2, "{shown}");
}

#[test]
#[ignore = "needs the wasm32 target"]
fn remapped_paths_an_imported_memory_and_wide_arithmetic_give_the_usual_answers() {
    let repository = Repository::with_library(".");
    let remap = format!("--remap-path-prefix={}=/build", repository.path("").display());
    let flags = [&remap, "-Clink-arg=--import-memory", "-Ctarget-feature=+wide-arithmetic"];
    repository.write(".cargo/config.toml", &format!("[build]\nrustflags = {flags:?}\n"));
    repository.set_work(1000, 7);
    let wide = "black_box((u128::from(black_box(x)) * u128::from(x)) >> 3); black_box(Box";
    repository.edit("src/lib.rs", "black_box(Box", wide);
    repository.json("record wasm --runs 1");
    assert!(repository.json("summary --metric instructions").share("mylib::work") > 0.9);
    let lines = repository.run("lines latest work --metric instructions").succeeded();
    assert!(lines.contains("wrapping_mul(0x2545"), "{lines}");
}

#[test]
#[ignore = "needs Linux and the wasm32 target"]
fn allocations_are_counted_under_a_librarys_own_allocator() {
    let repository = Repository::with_library(".");
    let library = "#[global_allocator] static A: std::alloc::System = std::alloc::System;
        #[inline(never)]
        pub fn work() -> u64 { (0..1000).map(|i| *std::hint::black_box(Box::new(i))).sum() }";
    repository.write("src/lib.rs", library);
    repository.run("record both --sampler none --runs 1 --alloc").succeeded();
    for backend in ["native", "wasm"] {
        let summary = repository.json(&format!("summary --backend {backend} --metric alloc_space"));
        let in_library =
            summary.list("functions").iter().map(|row| row["charged"].as_u64().unwrap());
        assert_eq!(in_library.sum::<u64>(), 8000, "{}", summary.0);
    }
}

#[test]
#[ignore = "needs the wasm32 target"]
fn counts_that_a_hash_seed_moves_get_no_verdict_from_that() {
    let repository = Repository::with_library(".");
    let library = "#[inline(never)] pub fn work() -> u64 { black_box(&[1_u8; 1]); fill() }
        use std::hint::black_box;
        #[inline(never)] fn fill() -> u64 {
            (0..5000).map(|i| i.to_string()).collect::<std::collections::HashSet<_>>().len() as u64
        }";
    repository.write("src/lib.rs", library);
    let before = repository.json("record wasm before --runs 1");
    // A build's spreads are remembered, so that it is counted once the next time.
    let again = repository.run("record wasm again --runs 1");
    assert_eq!(again.stderr.matches(" · counting").count(), 1, "{}", again.stderr);
    let [first, second] = ["before", "again"]
        .map(|name| repository.json(&format!("summary {name} --all --metric instructions")));
    assert!(before.total_of("instructions") > 0 && first.caveat("varying_counts").is_some());
    assert_eq!(
        (first.at("functions"), first.at("caveats")),
        (second.at("functions"), second.at("caveats"))
    );
    // Here std takes its seeds from addresses, which a larger constant moves.
    repository.edit("src/lib.rs", "1_u8; 1]", "1_u8; 70_000]");
    repository.json("record wasm after --runs 1");
    let diff = repository.json("diff before after --metric instructions");
    let counts = diff.comparison("wasm", "instructions");
    assert_ne!(counts.number("total/before"), counts.number("total/after"));
    assert!(counts.changes().is_empty() && diff.caveat("varying_counts").is_some(), "{}", diff.0);
}

#[test]
#[cfg(target_os = "linux")]
fn a_forked_childs_phases_are_not_the_workloads() {
    let repository = Repository::with_library(".");
    let main = r#"use twinprof_shim::phase;
        extern "C" { fn fork() -> i32; fn wait(status: *mut i32) -> i32; fn _exit(code: i32) -> !; }
        twinprof_shim::workload!(|| unsafe {
            if fork() == 0 { phase("child", mylib::work); _exit(0) }
            wait(&mut 0);
            phase("parent", mylib::work).to_string()
        });"#;
    repository.write("examples/run.rs", main);
    let summary = repository.json(TIMED);
    assert_eq!(Vec::from_iter(summary.at("runs/0/phases").as_object().unwrap().keys()), ["parent"]);
    assert!(summary.caveat("child_processes").is_some(), "{}", summary.0);
}

#[test]
#[ignore = "needs Linux and the oldest Rust"]
fn the_oldest_toolchain_builds_the_shim_and_the_in_process_sampler() {
    let repository = Repository::with_library(".");
    repository.edit("Cargo.toml", "[dev-dependencies]", "[package.metadata]");
    let toolchain = std::env::var("TWINPROF_TEST_OLDEST_RUST").unwrap();
    let path = format!("{toolchain}/bin:{}", std::env::var("PATH").unwrap());
    let run = |line: &str| {
        Outcome::of(
            repository.command(line).env("PATH", &path).env_remove("RUSTC").env_remove("CARGO"),
        )
    };
    run("init").succeeded();
    let main =
        "twinprof_shim::workload!(|| (0..9).map(|_| mylib::work()).sum::<u64>().to_le_bytes());";
    repository.write("twinprof/workload/src/main.rs", main);
    run("record both --sampler in-process --runs 1 --alloc").succeeded();
    let version = Outcome::of(Command::new(format!("{toolchain}/bin/rustc")).arg("-V")).succeeded();
    run("report -o report.md").succeeded();
    assert!(repository.read("report.md").contains(version.split(' ').nth(1).unwrap()));
    for backend in ["native", "wasm"] {
        let summary = repository.json(&format!("summary --backend {backend}"));
        assert!(summary.share("mylib::work") > 0.7, "{}", summary.0);
        assert_eq!(summary.total_of("alloc_objects"), 9);
    }
}
