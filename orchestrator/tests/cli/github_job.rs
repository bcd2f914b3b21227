//! The job of docs/github-actions.md, run step by step in a clone as shallow as its own.

use std::fs;
use std::process::Command;

use crate::suites::with_cases;
use crate::support::{Outcome, Sandbox};

const PAGE: &str = include_str!("../../../docs/github-actions.md");

/// The value of the first `key:` in `yaml`.
fn setting<'a>(yaml: &'a str, key: &str) -> Option<&'a str> {
    let line = yaml.lines().find_map(|line| line.trim().strip_prefix(key)?.strip_prefix(": "))?;
    line.split(" # ").next()
}

/// Runs the step of this name as a runner does, in the sandbox's `clone`.
fn step(sandbox: &Sandbox, name: &str) -> Outcome {
    let job = PAGE.split("```").nth(1).unwrap();
    let mut steps = job.split("\n      - ");
    let step = steps.find(|step| setting(step, "name") == Some(name)).unwrap();
    sandbox.write("step.sh", step.split_once("run: |\n").unwrap().1);
    sandbox.write("summary.md", "");

    let mut bash = Command::new("bash");
    if setting(step, "shell") == Some("bash") {
        bash.args(["-o", "pipefail"]);
    }
    bash.arg("-e").arg(sandbox.path("step.sh")).current_dir(sandbox.path("clone"));
    for (variable, expression, value) in [
        ("GH_TOKEN", "${{ github.token }}", "token"),
        ("GH_REPO", "${{ github.repository }}", "owner/mylib"),
        ("NUMBER", "${{ github.event.number }}", "7"),
    ] {
        if setting(step, variable) == Some(expression) {
            bash.env(variable, value);
        }
    }
    let path = format!("{}:{}", sandbox.path("bin").display(), std::env::var("PATH").unwrap());
    bash.env("PATH", path).env("TWINPROF_GIT", setting(job, "TWINPROF_GIT").unwrap());
    bash.env("PART", "1/1").env("WORK", setting(job, "WORK").unwrap());
    bash.env("RUNNER_TEMP", sandbox.path("")).env("XDG_CACHE_HOME", sandbox.path("cache"));
    bash.env("GITHUB_STEP_SUMMARY", sandbox.path("summary.md")).env_remove("CARGO_TARGET_DIR");
    Outcome::of(&mut bash)
}

/// A runner's tools, except that nothing leaves the machine and `ab` is brief.
fn stand_ins(sandbox: &Sandbox) {
    sandbox.stand_in("sudo", "true");
    sandbox.stand_in("rustup", r#"[ "$1 $2" = "toolchain install" ] || exec rustup "$@""#);
    sandbox.stand_in("cargo", r#"[ "$1 $2" = "+stable install" ] || exec cargo "$@""#);
    sandbox.stand_in(
        "twinprof",
        &format!(
            r#"[ "$1" != ab ] || set -- "$@" --seconds 0.1; exec '{}' "$@""#,
            env!("CARGO_BIN_EXE_twinprof")
        ),
    );
    sandbox.stand_in(
        "gh",
        r#"[ "$GH_TOKEN $GH_REPO $1 $2 $3 $4" = "token owner/mylib pr comment 7 --body-file" ] || exit 1
cp "$5" "$RUNNER_TEMP/comment.md""#,
    );
}

#[test]
#[ignore = "needs the wasm32-wasip1 target"]
fn a_pull_request_that_changes_the_output_gets_its_comment_and_fails_both_checks() {
    let repository = with_cases("", r#"c.bench_function("case", |b| b.iter(work));"#);
    repository.run("budget set --benches").succeeded();
    repository.commit();
    // The branch is longer than the clone is deep.
    repository.git(&["checkout", "-b", "change"]);
    for [from, to] in [["= 2000", "= 2100"], ["= 2100", "= 2200"], ["= 2200", "= 3000"]] {
        repository.edit("src/lib.rs", from, to);
        repository.commit();
    }
    repository.git(&["checkout", "main"]);
    repository.write("README.md", "The base has moved on.");
    repository.commit();
    repository.git(&["merge", "change", "--no-ff", "--no-edit"]);

    let sandbox = &repository.sandbox;
    let origin = format!("file://{}", repository.path("").display());
    let depth = setting(PAGE, "fetch-depth").unwrap();
    repository.git(&["clone", "--depth", depth, &origin, "../clone"]);
    repository.git(&["-C", "../clone", "checkout", "--detach"]);
    assert!(sandbox.path("clone/.git/shallow").exists());
    stand_ins(sandbox);
    let read = |name| fs::read_to_string(sandbox.path(name)).unwrap();

    step(sandbox, "Install").succeeded();
    // As after a failure that left no result.
    step(sandbox, "Comment").succeeded();
    assert!(!sandbox.path("comment.md").exists());

    step(sandbox, "Compare").failed(1, &[]);
    let summary = read("summary.md");
    for phrase in ["OUTPUT DIFFERS", "| case |", "+49."] {
        assert!(summary.contains(phrase), "no {phrase:?} in:\n{summary}");
    }
    step(sandbox, "Comment").succeeded();
    assert_eq!(read("comment.md"), summary);

    step(sandbox, "Check the budgets").failed(1, &[]);
    assert!(read("summary.md").contains("| `spin` |"), "{}", read("summary.md"));
    assert_eq!(repository.git(&["-C", "../clone", "status", "--porcelain"]), "");
}
