//! `summary` and `diff` on stored captures: the tutorial's, before and after its edit.

use std::process::Stdio;

use crate::support::{Outcome, Sandbox};

const BEFORE: &[u8] = include_bytes!("captures/format-1-before.pb.gz");
const AFTER: &[u8] = include_bytes!("captures/format-1-after.pb.gz");

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("target/twinprof/captures/before/wasm.pb.gz", BEFORE);
    sandbox.write("target/twinprof/captures/after/wasm.pb.gz", AFTER);
    sandbox.write("before.pb.gz", BEFORE);
    sandbox.write("after.pb.gz", AFTER);
    sandbox
}

#[test]
fn text_and_markdown_read_as_they_did() {
    let sandbox = sandbox();
    for (name, line) in [
        ("summary", "summary before"),
        ("summary_of_all", "summary after --all --top 8 --metric instructions"),
        ("summary_markdown", "summary after --format markdown --top 4"),
        ("diff", "diff before after"),
        ("diff_markdown", "diff before after --format markdown"),
    ] {
        let text = sandbox.run(line).succeeded();
        // A command stays on one line, so that it can be pasted.
        let mut prose = text.lines().take_while(|line| !line.starts_with("Next: "));
        assert!(
            name.ends_with("markdown") || prose.all(|line| line.chars().count() <= 100),
            "{text}"
        );
        insta::assert_snapshot!(name, text);
    }
}

#[test]
fn a_name_gives_an_array_and_a_file_or_stdin_an_object() {
    let sandbox = sandbox();
    assert!(sandbox.run("summary before --format json").succeeded().starts_with('['));
    assert!(sandbox.run("summary before.pb.gz --format json").succeeded().starts_with('{'));
    let stdin = std::fs::File::open(sandbox.path("before.pb.gz")).unwrap();
    let piped = Outcome::of(sandbox.command("summary - --format json").stdin(stdin)).report();
    assert_eq!(piped.0["functions"], sandbox.json("summary before").0["functions"]);
    assert_eq!(sandbox.json("diff before.pb.gz after").0, sandbox.json("diff before after").0);
}

#[test]
fn a_capture_is_the_same_as_itself() {
    let diff = sandbox().json("diff before before --fail-on-worse");
    assert!(!diff.list("comparisons").is_empty());
    for comparison in diff.list("comparisons") {
        let rows = comparison["functions"].as_array().unwrap();
        assert!(rows.iter().chain([&comparison["total"]]).all(|row| row["verdict"] == "same"));
    }
}

#[test]
fn users_add_buckets() {
    let sandbox = sandbox();
    sandbox.write("twinprof.toml", "[buckets]\nsearching = [\"<[T]>::contains\"]\n");
    let summary = sandbox.json("summary before");
    assert_eq!(summary.0["buckets"][0]["name"], "searching");
}

#[test]
fn a_namespace_that_matches_nothing_is_a_caveat_with_the_crates_seen() {
    let summary = sandbox().json("summary before --ns tutor");
    assert!(summary.caveat("namespace_matches_nothing").unwrap().contains("tutorial"));
    assert_eq!(summary.0["outside"], summary.0["total"]);
}

#[test]
fn bad_input_exits_2_with_the_file_and_a_remedy() {
    let sandbox = sandbox();
    sandbox.write("cut.pb.gz", &BEFORE[..BEFORE.len() / 2]);
    sandbox.write("empty.pb.gz", "");
    sandbox.write("text.pb.gz", "not a profile\n");
    for (line, phrases) in [
        ("summary cut.pb.gz", ["cut.pb.gz", "cut short"]),
        ("summary empty.pb.gz", ["empty.pb.gz", "is empty"]),
        ("diff before text.pb.gz", ["text.pb.gz", "no known kind of profile"]),
        ("summary gone.pb.gz", ["gone.pb.gz", "check the path"]),
        ("summary befor", ["did you mean before?", "twinprof record both befor"]),
        ("summary before --backend native", ["no native capture", "twinprof record native before"]),
        ("summary before --metric heat", ["heat", "instructions"]),
        ("diff before after --metric samples", ["no cost", "--metric cpu"]),
    ] {
        sandbox.run(line).failed(2, &phrases);
    }
}

#[test]
fn fuel_is_not_compared_with_nanoseconds() {
    let sandbox = Sandbox::new();
    sandbox.write("m.wat", include_str!("modules/two_loops.wat"));
    for sampler in ["fuel", "epoch"] {
        sandbox
            .run(&format!("record wasm {sampler} --module m.wat --runs 1 --sampler {sampler}"))
            .succeeded();
    }
    sandbox.run("diff fuel epoch").failed(2, &["fuel (count)", "cpu (nanoseconds)"]);
    let exact =
        sandbox.json("diff fuel epoch --metric instructions").comparison("wasm", "instructions");
    assert_eq!(exact.0["total"]["verdict"], "same");
}

#[test]
fn a_closed_pipe_is_no_failure() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let sandbox = sandbox();
    let outcome =
        Outcome::of(sandbox.command("summary before --all --top 0").stdout(Stdio::from(writer)));
    assert_eq!((outcome.code, &*outcome.stderr), (Some(0), ""));
}

#[test]
fn time_without_samples_is_not_blamed_as_a_function() {
    let sandbox = Sandbox::new();
    for row in ["[not sampled]", "[lost]"] {
        sandbox.write("p.folded", format!("{row} 9\nmain 1\n"));
        let summary = sandbox.run("summary p.folded").succeeded();
        assert!(summary.contains("Too few samples to say what costs most: 90.0%"), "{summary}");
        assert!(!summary.contains("twinprof callers"), "{summary}");
    }
}

#[test]
fn an_answer_from_few_samples_says_so_itself() {
    let sandbox = Sandbox::new();
    for (samples, is_doubted) in [(3, true), (3000, false)] {
        sandbox.write("p.txt", "app 1 1.0: 1000 cpu-clock:\n\t1 main (/app)\n\n".repeat(samples));
        let summary = sandbox.run("summary p.txt").succeeded();
        assert_eq!(summary.contains("but by too few samples"), is_doubted, "{summary}");
    }
}
