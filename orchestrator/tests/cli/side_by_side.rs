//! Commands that run at the same time, or after a killed one, each measure their own build.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use crate::repository::{Repository, files_outside_target};
use crate::support::Outcome;

const TIMED: &str = "record native --sampler none --runs 2 --format json";

/// Starts it, and returns once it has said `phrase`. What it says later is passed over.
fn start_until(mut command: Command, phrase: &str) -> Child {
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert!(lines.any(|line| line.contains(phrase)), "it never said {phrase:?}");
    std::thread::spawn(move || lines.count());
    child
}

fn finish(child: Child) -> Outcome {
    let output = child.wait_with_output().unwrap();
    let stdout = String::from_utf8(output.stdout).unwrap();
    Outcome { code: output.status.code(), stdout, stderr: String::new() }
}

#[test]
fn a_rebuild_does_not_replace_the_program_of_a_recording_that_is_under_way() {
    let repository = Repository::with_library(".");
    let main = r#"fn main() {
        while std::env::var("WAIT").is_ok_and(|file| !std::path::Path::new(&file).exists()) {
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
        print!("{}", mylib::work());
    }"#;
    repository.write("examples/run.rs", main);
    repository.set_work(1, 7);
    let first = start_until(repository.command(&format!("{TIMED} --env WAIT=go")), "warm-up");
    repository.set_work(1, 1234);
    assert_eq!(repository.run(TIMED).report().number("runs/1/output/bytes"), 4.0);
    repository.write("go", "");
    assert_eq!(finish(first).report().number("runs/1/output/bytes"), 1.0);
}

#[test]
#[ignore = "needs the wasm32 target"]
fn budgets_of_two_builds_of_one_target_are_checked_at_once() {
    let repository = Repository::with_library(".");
    repository.set_work(1000, 7);
    repository.edit("Cargo.toml", "[dev-", "[features]\nmore = []\n[dev-");
    repository.edit("src/lib.rs", "1000_u64", "1000_u64 << cfg!(feature = \"more\") as u8");
    let workloads = "[workloads.plain]\nexample = \"run\"\n\
        [workloads.more]\nexample = \"run\"\nfeatures = [\"more\"]\n";
    repository.write("twinprof.toml", workloads);
    let instructions = |action: &str, name: &str| {
        let report = repository.run(&format!("budget {action} -w {name} --format json")).report();
        report.named("ceilings", "instructions").unwrap()["measured"].as_u64().unwrap()
    };
    let alone = ["plain", "more"].map(|name| (name, instructions("set", name)));
    assert!(alone[1].1 > alone[0].1 + 1000);
    std::thread::scope(|scope| {
        for (name, count) in alone {
            scope
                .spawn(move || (0..4).for_each(|_| assert_eq!(instructions("check", name), count)));
        }
    });

    let all = repository.run("budget check --format json").report();
    assert_eq!([all.at("workloads/0/workload"), all.at("workloads/1/workload")], ["plain", "more"]);
    repository.write("twinprof.toml", workloads.split("[workloads.more]").next().unwrap());
    repository.run("budget check").failed(2, &["more was not checked"]);
}

#[test]
fn a_shared_build_folder_does_not_make_one_revision_pass_for_another() {
    let repository = Repository::with_library(".");
    let shared = repository.path("target/shared");
    repository.write(".cargo/config.toml", &format!("[build]\nbuild-dir = {shared:?}\n"));
    repository.write("examples/run.rs", r#"fn main() { print!("{}", mylib::work()) }"#);
    repository.set_work(1, 7);
    repository.commit();
    repository.set_work(1, 1234);
    repository.run("ab --backend native --seconds 0.1").rejected("OUTPUT DIFFERS");
    let printed = repository.run(TIMED).report();
    assert_eq!(printed.number("runs/0/output/bytes"), 4.0);
}

#[test]
fn a_command_says_what_it_waits_for_and_a_killed_one_leaves_nothing_behind() {
    let repository = Repository::with_library(".");
    repository.set_work(1, 7);
    repository.run(TIMED).succeeded();
    repository.commit();
    let files = files_outside_target(&repository.path(""));
    let note = || repository.command("ab --backend native --one-layout --seconds 0.1 --note idea");
    let waiting = "waiting for another twinprof, which is changing the budget or the ledger";

    let lock = File::open(repository.path("")).unwrap();
    lock.lock().unwrap();
    // It is killed while it has the checkout and the private copies of both builds.
    let mut killed = start_until(note(), waiting);
    killed.kill().unwrap();
    killed.wait().unwrap();
    assert_eq!(files_outside_target(&repository.path("")), files);

    let next = start_until(note(), waiting);
    lock.unlock().unwrap();
    finish(next).succeeded();
    assert_eq!(repository.read("twinprof-ledger.jsonl").lines().count(), 1);
}

#[test]
#[cfg(target_os = "linux")]
fn the_users_wrapper_is_called_in_the_counting_build_too() {
    let repository = Repository::with_library(".");
    repository.set_work(1, 7);
    repository.sandbox.stand_in("wrapper", r#"echo "$*" >> "$0.log"; exec "$@""#);
    let mut record = repository.command(&format!("{TIMED} --alloc"));
    record.env("RUSTC_WRAPPER", repository.sandbox.path("bin/wrapper"));
    assert_eq!(Outcome::of(&mut record).report().total_of("alloc_objects"), 1);
    let log = std::fs::read_to_string(repository.sandbox.path("bin/wrapper.log")).unwrap();
    let builds = log.lines().filter(|line| line.contains("--crate-name mylib"));
    let counts = Vec::from_iter(builds.map(|line| line.contains("force-frame-pointers")));
    assert_eq!(counts, [false, true]);
}

#[test]
fn diff_and_ab_say_how_two_builds_differ() {
    let repository = Repository::with_library(".");
    repository.set_work(1, 7);
    repository.commit();
    repository.run(&format!("{TIMED} before")).succeeded();
    repository.edit("Cargo.toml", "[dev-", "[profile.release]\nopt-level = 1\n[dev-");
    repository.run(&format!("{TIMED} after")).succeeded();
    for command in ["diff before after", "ab --backend native --seconds 0.1"] {
        let report = repository.run(&format!("{command} --format json")).report();
        let said = report.caveat("different_recipe").unwrap();
        assert!(said.contains("opt-level: unset → 1"), "{said}");
    }
}
