//! Chromium, Firefox and JavaScriptCore, each for real.

use crate::repository::Repository;
use crate::support::{Outcome, Report, Sandbox, repository};

const SCRIPT: &str = "export default (pkg, { setup, phase }) => {
    setup(() => pkg.three_to_one(300, 100_000));
    return phase('loops', () => pkg.three_to_one(100, 100_000));
};";

fn run_script(sandbox: &Sandbox, line: &str, script: &str) -> Outcome {
    sandbox.write("script.mjs", script);
    std::fs::create_dir_all(sandbox.path("t")).unwrap();
    let mut command = sandbox.command(&format!("{line} -p specimen-package --script script.mjs"));
    command
        .arg("--manifest-path")
        .arg(repository().join("Cargo.toml"))
        .env("TMPDIR", sandbox.path("t"));
    let outcome = Outcome::of(&mut command);
    assert_eq!(sandbox.path("t").read_dir().unwrap().count(), 0, "something was left behind");
    outcome
}

#[test]
#[ignore = "needs Chromium, Firefox, JavaScriptCore, Node 26 and the wasm32 target"]
fn each_engine_gives_nodes_output_and_samples_in_the_library_without_setup() {
    let sandbox = Sandbox::new();
    let in_node = run_script(
        &sandbox,
        "record v8 node --runs 1 --no-exact --sampler none --format json",
        SCRIPT,
    )
    .report();
    run_script(&sandbox, "record browsers --runs 2", SCRIPT).succeeded();
    for (backend, engine) in
        [("chromium", "Chrom"), ("firefox", "Firefox"), ("jsc", "JavaScriptCore")]
    {
        let summary = sandbox.json(&format!("summary --backend {backend}"));
        assert!(summary.at("engine").as_str().unwrap().contains(engine), "{}", summary.0);
        assert_eq!(summary.at("runs/0/output"), in_node.at("runs/0/output"));
        assert!(
            summary.phase_share("loops") > 0.8 && summary.number("first_call/run_ns") > 0.0,
            "{}",
            summary.0
        );
        assert!(summary.number("outside") < 0.3 * summary.number("total"), "{}", summary.0);
        // Only JavaScriptCore tells where in a function it is, and so which was inlined there. On a
        // busy machine its sampler misses much of the time.
        assert_eq!(
            summary.share_or_zero("specimen_package::heavy") > 0.0,
            backend == "jsc",
            "{}",
            summary.0
        );
    }
    let compared = sandbox.json("backends");
    assert_eq!(compared.list("backends"), ["chromium", "firefox", "jsc"]);
    assert!(compared.named("functions", "specimen_package::heavy").is_none(), "{}", compared.0);
}

#[test]
#[ignore = "needs Chromium, Firefox, JavaScriptCore and the wasm32-wasip1 target"]
fn a_suites_cases_run_in_each_engine_and_read_their_files() {
    let repository = Repository::new(".");
    repository.sandbox.package("repo", "reads", "");
    repository.write("src/lib.rs", "");
    repository.sandbox.write("repo/data.bin", [0xff, 0xfe, 0, 200]);
    repository.write(
        "benches/b.rs",
        "#![feature(test)]\nextern crate test;\n#[bench] fn sum(b: &mut test::Bencher) {
        let bytes = std::fs::read(\"data.bin\").unwrap();
        assert_eq!(bytes, [0xff, 0xfe, 0, 200]);
        b.iter(|| (0..test::black_box(1000)).map(test::black_box).sum::<u32>());
    }",
    );
    let table: Report = repository.json("benches --backend browsers");
    for backend in ["chromium", "firefox", "jsc"] {
        assert!(table.number(&format!("cases/0/ns/{backend}")) > 50.0, "{}", table.0);
    }
}

#[test]
#[ignore = "needs Chromium, JavaScriptCore and the wasm32 target"]
fn a_page_has_a_canvas_and_one_that_throws_or_hangs_says_so() {
    let sandbox = Sandbox::new();
    let record = |flags: &str, body: &str| {
        let line = format!("record chromium --runs 1 --sampler none {flags}");
        run_script(&sandbox, &line, &format!("export default () => {{ {body} }};"))
    };
    let drawn = "throw new Error('width ' + document.createElement('canvas').getContext('2d').canvas.width)";
    record("", drawn).failed(3, &["Error: width 300", "script.mjs:1"]);
    record("--timeout 1", "for (;;);").failed(3, &["timed out"]);
    let group = "record browsers --runs 1 --sampler none --firefox-path /nowhere";
    let recorded = run_script(&sandbox, group, "export default () => document.title;").succeeded();
    assert!(recorded.contains("jsc was left out"), "{recorded}");
}

#[test]
#[ignore = "needs JavaScriptCore and the wasm32 target"]
fn a_missing_browser_is_left_out_of_the_group_and_is_an_error_where_it_is_named() {
    let sandbox = Sandbox::new();
    let missing = "--firefox-path /nowhere --chromium-path /nowhere";
    let recorded =
        run_script(&sandbox, &format!("record browsers --runs 1 --sampler none {missing}"), SCRIPT)
            .succeeded();
    assert!(
        recorded.contains("firefox was left out") && recorded.contains("Install Firefox"),
        "{recorded}"
    );
    run_script(
        &sandbox,
        &format!("ab --backend firefox --fail-on-worse --set lto=fat {missing}"),
        SCRIPT,
    )
    .failed(2, &["Install Firefox"]);
    let gate =
        format!("ab --backend browsers --fail-on-worse --set lto=fat --seconds 0.1 {missing}");
    let gated = run_script(&sandbox, &gate, "export default (pkg) => pkg.three_to_one(1, 1000);");
    assert!(gated.code != Some(0) && gated.stdout.contains("NOT MEASURED"), "{}", gated.stdout);
}
