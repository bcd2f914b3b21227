//! `report`: the page in a real browser, the flame graph and the write-up.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Outcome, Sandbox, repository};

const HOSTILE: &str = "main;</script><img src=x onerror=alert(1)>;a<T>|`b` 30\nmain;\u{1b}[31m{{script}}&\u{202e} 10\n";

/// Checks the page against what `summary` says with each of `views`, and the other two commands.
/// Returns the log of what was checked.
fn check_in_chromium(
    sandbox: &Sandbox,
    captures: &str,
    views: &[&str],
    diff: Option<&str>,
    backends: Option<&str>,
) -> String {
    sandbox.run(&format!("report {captures} -o page.html")).succeeded();
    let summary = |flags: &&str| {
        let mut summary =
            sandbox.json(&format!("summary {} {flags}", captures.rsplit(' ').next().unwrap())).0;
        summary["libraryOnly"] = (summary["namespace"] != json!([])).into();
        summary
    };
    let [diff, backends] = [diff, backends].map(|line| line.map(|line| sandbox.json(line).0));
    let expected = json!({"summaries": Value::from_iter(views.iter().map(summary)), "diff": diff, "backends": backends});
    sandbox.write("expected.json", expected.to_string());
    let mut node = Command::new("node");
    node.arg(repository().join("orchestrator/tests/browser/page.js"))
        .args(["page.html", "expected.json"]);
    let log = Outcome::of(node.current_dir(sandbox.path(""))).succeeded();
    // The script passes over these for a page with no functions.
    assert!(log.contains("sort ascending") && log.contains("zoom"), "{log}");
    log
}

#[test]
#[ignore = "needs perf, Node 26, the wasm32 target and Chromium"]
fn the_page_of_three_back_ends_works_in_chromium_and_its_figures_are_the_jsons() {
    let sandbox = Sandbox::new();
    sandbox.run("record all @json --runs 1").succeeded();
    let views = [
        "--backend native",
        "--backend v8",
        "--backend wasm --all",
        "--backend wasm --metric copied_bytes --phase parse",
    ];
    check_in_chromium(&sandbox, "latest", &views, None, Some("backends latest"));
}

#[test]
#[ignore = "needs Chromium"]
fn a_real_win_and_a_real_regression_have_the_same_sign_in_the_graph_and_the_table() {
    let sandbox = Sandbox::new();
    sandbox.write("slow.pb.gz", include_bytes!("captures/format-1-before.pb.gz"));
    sandbox.write("fast.pb.gz", include_bytes!("captures/format-1-after.pb.gz"));
    for (captures, headline) in
        [("slow.pb.gz fast.pb.gz", "BETTER: "), ("fast.pb.gz slow.pb.gz", "WORSE: ")]
    {
        let log =
            check_in_chromium(&sandbox, captures, &[""], Some(&format!("diff {captures}")), None);
        assert!(log.contains("colours seen: better grey worse"), "{log}");
        let page = fs::read_to_string(sandbox.path("page.html")).unwrap();
        assert!(page.contains(&format!("\"verdict\":[\"{headline}")));
    }
}

#[test]
#[ignore = "needs Chromium"]
fn a_comparison_that_is_all_noise_has_no_colour_and_blames_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("a.folded", "main;parse 510\nmain;parse;token 290\nmain;print 200\n");
    sandbox.write("b.folded", "main;parse 495\nmain;parse;token 301\nmain;print 208\n");
    let captures = "a.folded b.folded";
    let log = check_in_chromium(&sandbox, captures, &[""], Some(&format!("diff {captures}")), None);
    assert!(log.contains("colours seen: grey\n"), "{log}");
}

#[test]
#[ignore = "needs Chromium"]
fn flat_memory_is_a_level_line_inside_its_plot() {
    let sandbox = Sandbox::new();
    sandbox.run("resources --settle 0.5 --seconds 2 -o plots.html -- sleep 60").succeeded();
    let mut node = Command::new("node");
    node.arg(repository().join("orchestrator/tests/browser/plots.js")).arg("plots.html");
    let log = Outcome::of(node.current_dir(sandbox.path(""))).succeeded();
    assert!(log.lines().any(|line| line.starts_with("level: ") && line.contains("RSS")), "{log}");
}

#[test]
#[ignore = "needs Chromium"]
fn another_tools_file_is_titled_by_its_name() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "deep/app.cpuprofile",
        include_bytes!("../../crates/formats/src/formats/tests/samples/v8.cpuprofile"),
    );
    check_in_chromium(&sandbox, "deep/app.cpuprofile", &[""], None, None);
    let page = fs::read_to_string(sandbox.path("page.html")).unwrap();
    assert!(page.contains("<title>app.cpuprofile · twinprof") && !page.contains("deep/"));
}

#[test]
#[ignore = "needs Chromium"]
fn names_stay_text_in_the_page() {
    let sandbox = Sandbox::new();
    sandbox.write("p.folded", HOSTILE);
    let log = check_in_chromium(&sandbox, "p.folded", &[""], None, None);
    assert!(log.contains("hostile names: 3 checked"), "{log}");
}

fn report(sandbox: &Sandbox, captures: &str, file: &str) -> String {
    sandbox.run(&format!("report {captures} -o {file}")).succeeded();
    fs::read_to_string(sandbox.path(file)).unwrap()
}

#[test]
fn names_stay_text_in_the_flame_graph_the_write_up_and_the_terminal() {
    let sandbox = Sandbox::new();
    sandbox.write("p.folded", HOSTILE);
    let (svg, markdown) =
        (report(&sandbox, "p.folded", "x.svg"), report(&sandbox, "p.folded", "x.md"));
    let terminal = ["summary p.folded", "callers p.folded main", "lines p.folded script}}"]
        .map(|line| sandbox.run(line).succeeded());
    for text in [&svg, &markdown, &sandbox.run("callers p.folded script").stderr]
        .into_iter()
        .chain(&terminal)
    {
        assert!(text.contains("script") && !text.contains(['\u{1b}', '\u{202e}']), "{text}");
    }
    assert!(
        svg.contains("&lt;/script&gt;&lt;img")
            && !svg.contains("<img")
            && !svg.contains("}}&\u{fffd}")
    );
    assert!(
        markdown.contains("| `` a<T>\\|`b` `` |")
            && markdown.contains("a&lt;T&gt;\\|\\`b\\` costs")
    );
}

#[test]
fn a_frames_width_is_its_share_and_two_captures_colour_it_by_its_change() {
    let sandbox = Sandbox::new();
    sandbox.write("a.folded", "main;grew 10\nmain;shrank 90\nmain;gone 100\n");
    sandbox.write("b.folded", "main;grew 75\nmain;shrank 25\n");
    let svg = report(&sandbox, "a.folded b.folded", "x.svg");
    let attribute = |name: &str, key: &str| {
        let frame =
            svg.lines().find(|line| line.starts_with(&format!("<g><title>{name} "))).unwrap();
        frame.split(&format!(" {key}=\"")).nth(1).unwrap().split('"').next().unwrap().to_owned()
    };
    let width = |name| attribute(name, "width").parse::<f64>().unwrap();
    assert!((width("grew") / width("main") - 0.75).abs() < 0.001);
    let is_reddish = |name| attribute(name, "fill")[1..3] > attribute(name, "fill")[5..7];
    assert!(is_reddish("grew") && !is_reddish("shrank"));
    assert!(svg.contains("50.0% of the earlier total was in frames that are gone"));
}

#[test]
fn the_write_up_reads_as_it_did() {
    let sandbox = Sandbox::new();
    sandbox.write("before.pb.gz", include_bytes!("captures/format-1-before.pb.gz"));
    sandbox.write("after.pb.gz", include_bytes!("captures/format-1-after.pb.gz"));
    let write_up = report(&sandbox, "before.pb.gz after.pb.gz --top 3", "x.md");
    assert!(write_up.split("<details>").next().unwrap().lines().count() < 30);
    insta::assert_snapshot!("write_up", write_up);
}

#[test]
fn an_empty_profile_and_an_unknown_kind_of_file_get_a_message() {
    let sandbox = Sandbox::new();
    sandbox.write("p.folded", "main 0\n");
    for file in ["x.svg", "x.md", "x.html"] {
        assert!(report(&sandbox, "p.folded", file).contains("The profile is empty"));
    }
    sandbox.run("callers p.folded main").failed(2, &["the profile is empty"]);
    sandbox.run("report p.folded -o x.pdf").failed(2, &[".html, .md or .svg"]);
}

#[test]
fn a_report_ends_with_the_command_that_uses_it() {
    let sandbox = Sandbox::new();
    sandbox.write("p.folded", "main 1\n");
    for (file, ending) in [("x.html", "open x.html\n"), ("$x.md", "--body-file '$x.md'\n")] {
        let said = sandbox.run(&format!("report p.folded -o {file}")).stderr;
        assert!(said.contains("\nNext: ") && said.ends_with(ending), "{said}");
    }
}
