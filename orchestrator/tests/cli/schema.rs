//! Every command's JSON against the published schema.

use std::process::Command;

use serde_json::{Value, json};

use crate::repository::Repository;
use crate::support::{Outcome, Sandbox, repository};

/// What Ajv, which shares no code with twinprof, finds wrong with each command's output.
fn violations(sandbox: &Sandbox, cases: &[(&str, Value)]) -> String {
    sandbox.write("cases.json", json!(cases).to_string());
    let mut node = Command::new("node");
    node.arg(repository().join("orchestrator/tests/schema/validate.js"));
    Outcome::of(node.arg(sandbox.path("cases.json"))).succeeded()
}

#[track_caller]
fn printed(outcome: Outcome) -> Value {
    serde_json::from_str(&outcome.stdout).expect(&outcome.stderr)
}

fn data_of_page(page: &str) -> Value {
    let (_, rest) = page.split_once(r#"id="data">"#).unwrap();
    serde_json::from_str(rest.split_once("</script>").unwrap().0).unwrap()
}

fn stored_profiles() -> Sandbox {
    let sandbox = Sandbox::new();
    let before = include_bytes!("captures/format-1-before.pb.gz");
    sandbox.write("target/twinprof/captures/before/wasm.pb.gz", before);
    sandbox.write("target/twinprof/captures/damaged/native.pb.gz", "");
    sandbox.write("after.pb.gz", include_bytes!("captures/format-1-after.pb.gz"));
    sandbox.write("other.folded", "main;f 1.5\nmain 2\n");
    sandbox
}

#[test]
#[ignore = "needs Node.js"]
fn views_of_stored_profiles_follow_the_schema() {
    let sandbox = stored_profiles();
    let lines = [
        "summary before",
        "summary after.pb.gz --all --metric instructions",
        "summary other.folded",
        "diff before after.pb.gz",
        "diff other.folded other.folded",
        "callers before std",
        "callers other.folded f",
        "lines other.folded f",
        "list",
        "doctor",
        "guide",
    ];
    let run = |line| (line, printed(sandbox.run(&format!("{line} --format json"))));
    assert_eq!(violations(&sandbox, &lines.map(run)), "");
}

#[test]
#[ignore = "needs Node.js and the wasm32 target"]
fn commands_that_run_a_workload_follow_the_schema() {
    let repository = Repository::with_library(".");
    let run = |line| (line, printed(repository.run(&format!("{line} --format json"))));
    let mut cases = Vec::from(
        ["record both --runs 1", "backends", "lines latest work", "budget set --function work"]
            .map(run),
    );
    repository.commit();
    cases.push(run("ab --backend wasm --seconds 0.1"));
    repository.set_work(22_000_000, 7);
    cases.extend(["budget check", "ab --backend wasm --seconds 1 --note more", "ledger"].map(run));
    repository.commit();
    cases.extend(["bisect HEAD~", "size", "tune --backend wasm --minutes 0.2"].map(run));
    let sandbox = &repository.sandbox;
    cases.extend(
        ["scale %grows", "resources --seconds 1 -- sh -c sleep${IFS}2&wait"]
            .map(|it| (it, sandbox.json(it).0)),
    );
    repository.run("report latest latest -o page.html").succeeded();
    cases.push(("report", data_of_page(&repository.read("page.html"))));
    assert_eq!(violations(&repository.sandbox, &cases), "");
}

#[test]
#[ignore = "needs Node.js"]
fn the_schema_allows_an_added_field_but_no_missing_or_retyped_one() {
    let sandbox = stored_profiles();
    let summary = sandbox.json("summary after.pb.gz").0;
    let [mut added, mut missing, mut retyped] = [(); 3].map(|()| summary.clone());
    added["new"] = json!([1]);
    added["functions"][0]["new"] = json!("text");
    missing.as_object_mut().unwrap().remove("pinned_core").unwrap();
    retyped["functions"][0]["self"] = json!("1");
    let cases = [("summary added", added), ("summary missing", missing), ("summary text", retyped)];
    let found = violations(&sandbox, &cases);
    let refused = Vec::from_iter(found.lines().map(|line| line.split_once(':').unwrap().0));
    assert_eq!(refused, ["summary missing", "summary text"]);
}
