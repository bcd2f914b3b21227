//! Budgets: they only move down by themselves, and up with a reason.

use crate::repository::Repository;
use crate::support::{Report, Sandbox};

const FILE: &str = "twinprof-budget.toml";
const FORMAT_1: &str = include_str!("captures/format-1-budget.toml");

fn ceiling(report: &Report, name: &str) -> [u64; 2] {
    ["measured", "ceiling"]
        .map(|key| report.named("ceilings", name).unwrap()[key].as_u64().unwrap())
}

#[test]
#[ignore = "needs the wasm32 target"]
fn a_budget_is_set_breached_accepted_and_tightened_with_its_comments_kept() {
    let repository = Repository::with_library(".");
    let json = |action: &str| repository.run(&format!("budget {action} --format json")).report();
    repository.run("budget check").failed(2, &["has no budget", "budget set"]);
    let set = json("set --function work");
    let [measured, first] = ceiling(&set, "instructions");
    assert_eq!(first, measured + measured / 100);
    assert_eq!((ceiling(&set, "alloc_objects"), ceiling(&set, "alloc_space")), ([1, 1], [8, 8]));
    repository.run("budget set").failed(2, &["already has a budget"]);
    repository.edit(FILE, "\ninstructions =", "\n# Mind this one.\ninstructions =");
    let stored = repository.read(FILE);

    repository.set_work(20_100_000, 7);
    assert_eq!(ceiling(&json("tighten"), "instructions")[1], first);
    repository.set_work(21_000_000, 7);
    for action in ["check", "tighten"] {
        let breach = repository.run(&format!("budget {action}"));
        assert!(
            breach.code == Some(1) && breach.stdout.contains("grew in instructions"),
            "{}",
            breach.stdout
        );
        assert!(
            breach
                .stdout
                .lines()
                .any(|line| line.starts_with("  work ") && line.ends_with("+5.0%")),
            "{}",
            breach.stdout
        );
    }
    assert_eq!(repository.read(FILE), stored);

    assert!(ceiling(&json("accept --why validation"), "mylib::work")[1] > first);
    assert!(repository.run("ledger validation").succeeded().contains("mylib::work"));
    repository.set_work(10_000_000, 7);
    json("tighten");
    let [measured, last] = ceiling(&json("check"), "instructions");
    assert!(last == measured + measured / 100 && last < first);
    assert!(repository.read(FILE).contains("\n# Mind this one.\ninstructions ="));

    repository.set_work(10_000_000, 8);
    assert!(repository.run("budget check").stdout.contains("OUTPUT DIFFERS"));
    repository
        .run("budget tighten --profile dev")
        .failed(2, &["--profile dev", "cannot be compared"]);
    repository.edit(FILE, "\"mylib::work\"", "\"mylib::renamed\"");
    repository.run("budget check").failed(2, &["mylib::renamed has a ceiling"]);
}

#[test]
#[ignore = "needs the wasm32 target"]
fn a_budget_in_format_1_from_another_compiler_is_refused_until_it_is_accepted() {
    let repository = Repository::with_library(".");
    repository.write(FILE, FORMAT_1);
    repository.run("budget check").failed(2, &["rustc 1.0.0", "different compiler"]);
    repository.run("budget accept --why upgrade").succeeded();
    assert!(repository.run("budget check").succeeded().contains("mylib::work"));
    assert!(repository.read(FILE).contains(" # agreed in review\n"));
}

#[test]
fn a_malformed_budget_is_reported_by_line_and_left_alone() {
    let repository = Repository::with_library(".");
    for (from, to, phrases) in [
        ("size = 1_000", "size = -1", ["line 11", "-1"]),
        ("size = 1_000", "sise = 1", ["line 11", "no ceiling `sise`"]),
        ("rustc =", "rustcc =", ["line 4", "did you mean `rustc`?"]),
        ("format = 1", "format = 4\nnew = 1", ["line 1", "budget format 4"]),
        ("alloc_space = 8", "<<<<<<< HEAD", ["line 10", FILE]),
    ] {
        let damaged = FORMAT_1.replace(from, to);
        repository.write(FILE, &damaged);
        for action in ["set", "accept --why x"] {
            repository.run(&format!("budget {action}")).failed(2, &phrases);
        }
        assert_eq!(repository.read(FILE), damaged);
    }
}

#[test]
fn list_shows_each_named_capture_even_a_damaged_one() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "target/twinprof/captures/good/wasm.pb.gz",
        include_bytes!("captures/format-1-before.pb.gz"),
    );
    sandbox.write("target/twinprof/captures/bad/native.pb.gz", "");
    let list = sandbox.json("list");
    assert_eq!(list.named("captures", "good").unwrap()["workload"], "tutorial");
    assert!(list.named("captures", "bad").unwrap()["error"].as_str().unwrap().contains("empty"));
}
