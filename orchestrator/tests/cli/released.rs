//! What a release stored, and the JSON that it printed, against today's twinprof.
//!
//! captures/release-0756568.tar.gz is a project that that release set up and used: its shim,
//! twinprof.toml, captures, budget and ledger. `json/` has a file for each command that it ran.
//! captures/release-4b1952a.tar.gz has that release's V8 capture, and its budgets of cases and of a script.

use std::process::Command;

use serde_json::Value;

use crate::support::{Outcome, Sandbox};

fn project() -> Sandbox {
    unpacked(include_bytes!("captures/release-0756568.tar.gz"))
}

fn second_project() -> Sandbox {
    unpacked(include_bytes!("captures/release-4b1952a.tar.gz"))
}

fn unpacked(archive: &[u8]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("release.tar.gz", archive);
    let mut tar = Command::new("tar");
    Outcome::of(
        tar.args(["-xzmf", "release.tar.gz", "--no-same-owner"]).current_dir(sandbox.path("")),
    )
    .succeeded();
    sandbox
}

/// What the release printed for `line`, and what today's twinprof does.
fn then_and_now(sandbox: &Sandbox, line: &str) -> [Value; 2] {
    let then = std::fs::read_to_string(sandbox.path(&format!("json/{line}"))).unwrap();
    let now = sandbox.run(&format!("{line} --format json")).succeeded();
    [then, now].map(|text| serde_json::from_str(&text).unwrap())
}

/// Fields may have been added, and a caveat's words may have changed.
#[track_caller]
fn assert_kept(then: &Value, now: &Value, compares_values: bool, path: &str) {
    match then {
        Value::Object(fields) => {
            for (key, value) in fields.iter().filter(|(key, _)| *key != "caveats") {
                let path = format!("{path}/{key}");
                assert_kept(value, now.get(key).expect(&path), compares_values, &path);
            }
        }
        Value::Array(items) => {
            let now = now.as_array().expect(path);
            // Rows that are measured anew may come and go, but a list may not be emptied.
            let is_kept = if compares_values {
                items.len() == now.len()
            } else {
                items.is_empty() || !now.is_empty()
            };
            assert!(is_kept, "{path} had {} items, and has {}", items.len(), now.len());
            for (then, now) in items.iter().zip(now) {
                assert_kept(then, now, compares_values, path);
            }
        }
        _ => assert!(!compares_values || then == now, "{path} was {then}, and is {now}"),
    }
}

#[test]
fn its_captures_and_its_ledger_give_the_same_json() {
    let sandbox = project();
    for line in [
        "summary before",
        "summary before --metric alloc_space",
        "diff before after --metric instructions",
        "ledger",
    ] {
        let [then, now] = then_and_now(&sandbox, line);
        assert_kept(&then, &now, true, line);
    }
    // An inlined operator now counts as its caller's own code.
    let [then, now] = then_and_now(&sandbox, "callers before work").map(|mut answer| {
        let callees = answer[0]["callees"].take();
        let sum = callees.as_array().unwrap().iter().filter_map(|each| each["value"].as_i64());
        answer[0]["callees"] = sum.sum::<i64>().into();
        answer
    });
    assert_kept(&then, &now, true, "callers before work");
    for line in ["backends before", "diff before after", "list"] {
        let [then, now] = then_and_now(&sandbox, line);
        assert_kept(&then, &now, false, line);
    }
}

#[test]
#[ignore = "needs Linux and the wasm32 target"]
fn a_workload_on_its_shim_records_and_its_budget_is_checked() {
    let sandbox = project();
    let [then, now] = then_and_now(&sandbox, "record both --sampler none --runs 1 --alloc");
    assert_kept(&then, &now, false, "record");
    for backend in 0..2 {
        assert_eq!(now[backend]["runs"][0]["output"], then[backend]["runs"][0]["output"]);
        assert!(now[backend]["runs"][0]["phases"]["work"]["cpu_ns"].as_u64() > Some(0));
    }

    // The counts are far below the ceilings, so that any compiler passes.
    let budget = std::fs::read_to_string(sandbox.path("twinprof-budget.toml")).unwrap();
    let recorded_with = budget.lines().find(|line| line.starts_with("rustc =")).unwrap();
    let version = Outcome::of(Command::new("rustc").arg("-V")).succeeded();
    let current = format!("rustc = {:?}", version.trim());
    sandbox.write("twinprof-budget.toml", budget.replace(recorded_with, &current));
    let [then, now] = then_and_now(&sandbox, "budget check");
    assert_kept(&then, &now, false, "budget");
    assert_eq!(now["ceilings"][0]["ceiling"], then["ceilings"][0]["ceiling"]);
    assert_eq!(now["caveats"][0]["code"], "rustflags_not_recorded");

    let updated = sandbox.run("init --update-shim").succeeded();
    assert!(updated.contains("Replaced twinprof/shim/src/channel.rs"), "{updated}");
    assert_eq!(sandbox.run("init --update-shim").succeeded(), "The shim is up to date.\n");
}

#[test]
fn the_second_releases_v8_capture_gives_the_same_json() {
    let sandbox = second_project();
    for line in ["summary in-v8.pb.gz", "summary in-v8.pb.gz --metric instructions"] {
        let [then, now] = then_and_now(&sandbox, line);
        assert_kept(&then, &now, true, line);
    }
}

#[test]
#[ignore = "needs Node 26 and the wasm32-wasip1 target"]
fn the_second_releases_budgets_of_cases_and_of_a_script_pass_as_they_are() {
    let sandbox = second_project();
    let version = Outcome::of(Command::new("rustc").arg("-V")).succeeded();
    for (folder, count) in [("cases", 4), ("pack", 1)] {
        let budget =
            std::fs::read_to_string(sandbox.path(folder).join("twinprof-budget.toml")).unwrap();
        let check = Outcome::of(
            sandbox.command("budget check --format json").current_dir(sandbox.path(folder)),
        );
        // The ceilings have only their usual headroom, so no other compiler can be held to them.
        if !budget.contains(version.trim()) {
            assert!(
                check.code == Some(2) && check.stdout.contains("different compiler"),
                "{}",
                check.stdout
            );
            continue;
        }
        assert_eq!(check.report().list("workloads").len(), count);
    }
}
