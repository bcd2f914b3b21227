//! Follows what `Next:` prints, through the states of a project.

use crate::repository::Repository;
use crate::suites::with_cases;
use crate::support::Outcome;

/// Returns the commands that a result ends with, without `twinprof` and without their comments.
#[track_caller]
fn suggested(outcome: &Outcome) -> Vec<String> {
    let Some((_, ending)) = outcome.stdout.split_once("\nNext: ") else {
        panic!("nothing is suggested:\n{}{}", outcome.stdout, outcome.stderr)
    };
    let command =
        |line: &str| line.trim().split("  #").next().unwrap().replacen("twinprof ", "", 1);
    ending.lines().map(command).collect()
}

/// Runs a suggested command, which must succeed.
#[track_caller]
fn follow(repository: &Repository, command: &str) -> Outcome {
    let mut words = shlex::split(command).unwrap();
    let briefly: &[&str] = match &*words[0] {
        "ab" => &["--seconds=1", "--one-layout"],
        "record" => &["--runs=1", "--no-exact"],
        _ => &[],
    };
    words.splice(1..1, briefly.iter().map(|flag| flag.to_string()));
    let outcome = Outcome::of(repository.command("").args(words));
    let is_refused = outcome.code != Some(0) || outcome.stdout.contains("NOT MEASURED");
    assert!(!is_refused, "{command}:\n{}{}", outcome.stdout, outcome.stderr);
    outcome
}

/// Runs the last suggested command that starts with `start`.
#[track_caller]
fn follow_one(repository: &Repository, outcome: &Outcome, start: &str) -> Outcome {
    let all = suggested(outcome);
    let Some(command) = all.iter().rfind(|command| command.starts_with(start)) else {
        panic!("no `{start}` among {all:?}")
    };
    follow(repository, command)
}

#[test]
#[ignore = "needs the wasm32 target"]
fn a_programs_steps_lead_from_a_profile_to_a_gate_and_its_write_up() {
    let repository = Repository::with_library(".");
    repository.set_work(2_000_000, 7);
    let recorded = repository.run("record wasm after --runs 1");
    assert!(
        suggested(&recorded).iter().all(|step| !step.starts_with("diff")),
        "there is no `before`"
    );
    let callers = follow_one(
        &repository,
        &repository.run("summary after --all --metric instructions"),
        "callers",
    );
    let lines = follow_one(&repository, &callers, "lines");
    assert!(lines.stdout.contains("first git commit"), "{}", lines.stdout);

    repository.commit();
    repository.set_work(1_000_000, 7);
    let win = follow_one(&repository, &lines, "ab");
    assert_eq!(suggested(&win), ["budget set", "report ab -o pr.md"]);
    let set = follow_one(&repository, &win, "budget");
    follow_one(&repository, &win, "report");
    assert_eq!(suggested(&follow_one(&repository, &set, "budget check")), ["ab"]);

    repository.commit();
    repository.set_work(500_000, 7);
    assert_eq!(suggested(&repository.run("budget check")), ["budget tighten"]);
    let win = follow(&repository, "ab --backend wasm");
    assert!(follow_one(&repository, &win, "budget tighten").stdout.contains("Tightened"));

    repository.commit();
    repository.set_work(900_000, 7);
    follow_one(&repository, &follow(&repository, "ab --backend wasm"), "why --backend wasm");
    let breach = repository.run("budget check");
    assert_eq!((breach.code, &*suggested(&breach)[0]), (Some(1), "budget check"));
    follow_one(&repository, &follow_one(&repository, &breach, "budget accept"), "budget check");
}

#[test]
#[ignore = "needs the wasm32-wasip1 target"]
fn a_suites_steps_lead_to_its_costliest_case_and_keep_its_features() {
    let library =
        "#[cfg(feature = \"rounds\")] pub fn rounds(count: u64) -> u64 { spin(count); 1 }";
    let cases = r#"c.bench_function("cheap", |b| b.iter(|| mylib::rounds(100)));
        c.bench_function("a dear one", |b| b.iter(|| rounds(20_000)));"#;
    let repository = with_cases(library, cases);
    repository.edit(
        "Cargo.toml",
        "[dev-dependencies]",
        "[features]\nrounds = []\n[dev-dependencies]",
    );
    repository.commit();
    let without = repository.run("why --backend wasm");
    assert!(without.stderr.contains("Give --features rounds"), "{}", without.stderr);
    let benches = "benches --backend wasm --features rounds";
    let table = repository.run(benches);
    assert!(suggested(&table)[0].contains("--case 'a dear one'"), "{}", table.stdout);
    follow_one(&repository, &follow_one(&repository, &table, "why"), "ab");
    follow_one(&repository, &table, "record");
    let set = follow_one(&repository, &table, "budget set");
    let check = follow_one(&repository, &set, "budget check");
    follow_one(&repository, &check, "ab");
    assert_eq!(suggested(&repository.run(benches)).last().unwrap(), "budget check");
}
