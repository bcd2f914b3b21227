//! The V8 back end, in Node. The margins are wide, so that a busy machine cannot cross them.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::repository::Repository;
use crate::support::{Outcome, Report, Sandbox, repository};

/// Runs `line` with the flags that choose `script` and the specimen package.
fn with_script(sandbox: &Sandbox, script: &str, line: &str) -> Outcome {
    sandbox.write("script.mjs", script);
    let mut command = sandbox.command(&format!("{line} -p specimen-package --script script.mjs"));
    Outcome::of(command.arg("--manifest-path").arg(repository().join("Cargo.toml")))
}

fn record_module(sandbox: &Sandbox, backend: &str, wat: &str, flags: &str) -> Outcome {
    sandbox.write("m.wat", wat);
    sandbox.run(&format!("record {backend} --module m.wat --runs 1 --format json {flags}"))
}

/// Each stack of the latest capture, root first, with its value.
fn stacks(sandbox: &Sandbox, metric: &str) -> BTreeMap<String, i64> {
    sandbox.run(&format!("convert latest -o stacks.folded --metric {metric}")).succeeded();
    let folded = std::fs::read_to_string(sandbox.path("stacks.folded")).unwrap();
    let entry =
        |line: &str| line.rsplit_once(' ').map(|(stack, n)| (stack.to_owned(), n.parse().unwrap()));
    folded.lines().map(|line| entry(line).unwrap()).collect()
}

fn counts(summary: &Report) -> [i64; 3] {
    ["instructions", "calls", "copied_bytes"].map(|metric| summary.total_of(metric))
}

#[test]
#[ignore = "needs Node 26 and the wasm32 target"]
fn calibration_has_its_known_shares_and_wasmtimes_counts_and_output() {
    let [v8, wasmtime] = ["v8 @calibration --runs 2", "wasm @calibration --runs 1"]
        .map(|flags| Sandbox::new().json(&format!("record {flags}")));
    assert!(v8.misplaced_share() < 0.15, "{}", v8.0);
    assert!(v8.share("calibration::inlined_leaf") > v8.share("calibration::calls_inlined_leaf"));
    assert_eq!(counts(&v8), counts(&wasmtime));
    assert_eq!(v8.at("runs/0/output"), wasmtime.at("runs/0/output"));
}

#[test]
#[ignore = "needs Node 26"]
fn modules_of_every_kind_have_wasmtimes_counts_and_output() {
    let modules = [
        include_str!("modules/gc.wat"),
        include_str!("modules/exceptions.wat"),
        include_str!("modules/tail_calls.wat"),
        include_str!("modules/simd.wat"),
        include_str!("modules/memories.wat"),
        include_str!("modules/random.wat"),
    ];
    for wat in modules {
        let [v8, wasmtime] = ["v8", "wasm"]
            .map(|backend| record_module(&Sandbox::new(), backend, wat, "--sampler none").report());
        assert_eq!(counts(&v8), counts(&wasmtime), "{wat}");
        assert_eq!(v8.at("runs/0/output"), wasmtime.at("runs/0/output"), "{wat}");
    }
}

#[test]
#[ignore = "needs Node 26"]
fn an_import_that_is_missing_is_named_and_can_be_stubbed() {
    let wat = r#"(module (import "env" "now" (func $now (result i64))) (import "env" "m" (memory 1))
        (func (export "add") (param i64) (result i64) (i64.add (call $now) (local.get 0))))"#;
    let record =
        |flags| record_module(&Sandbox::new(), "v8", wat, &format!("--invoke add {flags}"));
    record("-- 5").failed(3, &["env.now", "--stub-imports"]);
    record("--stub-imports").failed(2, &["add takes (i64)"]);
    assert_eq!(record("--stub-imports -- 5").report().at("runs/0/output/bytes"), 8);
}

#[test]
#[ignore = "needs Node 26 and the wasm32 target"]
fn two_inlined_loops_of_a_package_are_told_apart_and_setup_is_left_out() {
    let script = "export default async (pkg, { setup, phase, size }) => {
        await setup(async () => { await null; pkg.call_back(() => {}, 2_000_000); });
        if (!pkg.has_started()) throw new Error('the start function did not run');
        return phase('loops', () => pkg.three_to_one(size(400), 100_000));
    };";
    let summary = with_script(&Sandbox::new(), script, "record v8 --runs 2 --format json").report();
    let [heavy, light] =
        ["heavy", "light"].map(|name| summary.share(&format!("specimen_package::{name}")));
    assert!(heavy + light > 0.9 && (2.0..4.5).contains(&(heavy / light)), "{}", summary.0);
    assert!(summary.phase_share("loops") > 0.9);
    assert_eq!(summary.total_of("crossings"), 2);
    assert!(summary.value("[export three_to_one]", "cumulative") > 0);
    assert_eq!(summary.caveat("profile_not_of_shipped_bytes"), None);
}

#[test]
#[ignore = "needs Node 26 and the wasm32 target"]
fn javascript_and_its_garbage_are_charged_to_the_rust_that_called_it() {
    let script = "const kept = [];
        function churn() { for (let n = 0; n < 1000; n++) kept[n] = [n, {}]; }
        export default (pkg) => pkg.call_back(churn, 20_000);";
    let sandbox = Sandbox::new();
    let summary =
        with_script(&sandbox, script, "record v8 --runs 1 --no-exact --format json").report();
    assert!(
        summary.value("specimen_package::chatty", "cumulative") as f64
            > 0.8 * summary.number("total")
    );
    let stacks = stacks(&sandbox, "cpu");
    let is_under_rust = |name: &str| {
        stacks
            .keys()
            .filter_map(|stack| stack.split_once("::chatty;"))
            .any(|(_, inner)| inner.contains(name))
    };
    assert!(["[js ", "[gc]"].into_iter().all(is_under_rust), "{stacks:#?}");
}

#[test]
#[ignore = "needs Node 26 and the wasm32 target"]
fn crossings_are_counted_both_ways_and_a_reentry_has_its_callers() {
    let script = "export default (pkg) => {
        pkg.call_back(() => { pkg.reenter(); pkg.reenter(); }, 100);
        pkg.reenter();
    };";
    let sandbox = Sandbox::new();
    let summary =
        with_script(&sandbox, script, "record v8 --runs 1 --sampler none --format json").report();
    assert_eq!(summary.total_of("crossings"), 1 + 100 + 200 + 1);
    let sum = |metric, leaf: &str, under_chatty| -> i64 {
        let is_wanted =
            |stack: &str| stack.ends_with(leaf) && stack.contains("chatty") == under_chatty;
        stacks(&sandbox, metric).iter().filter(|(stack, _)| is_wanted(stack)).map(|(_, n)| n).sum()
    };
    assert_eq!(sum("crossings", "call]", true), 100);
    assert_eq!([true, false].map(|under| sum("calls", "innermost", under)), [200, 1]);
}

#[test]
#[ignore = "needs Node 26 and the wasm32 target"]
fn a_script_that_fails_says_why_and_where_and_the_capture_before_it_stays() {
    let sandbox = Sandbox::new();
    let record = |script| with_script(&sandbox, script, "record v8 kept.pb.gz --runs 1 --no-exact");
    record("export default () => 'fine';").succeeded();
    let kept = std::fs::read(sandbox.path("kept.pb.gz")).unwrap();
    let failures: [(&str, &[&str]); 12] = [
        ("\nexport default () => { throw new Error('boom'); };", &["Error: boom", "script.mjs:2"]),
        ("export default () => Promise.reject(7);", &["script.mjs failed: 7"]),
        ("\n\nexport default () => {;", &["SyntaxError", "script.mjs:3"]),
        ("export default () => new Promise(() => {});", &["never settled"]),
        (
            "export default (_, { phase }) => Promise.all(['a', 'b'].map((it) => phase(it, async () => {})));",
            &["not overlap"],
        ),
        ("export default () => localStorage.getItem('a');", &["browser's `localStorage`"]),
        ("export const run = () => {};", &["no default export"]),
        ("export default () => process.exit(0);", &["exited before it finished"]),
        (
            "export default (pkg) => pkg.refuse(42);",
            &["cannot handle 42", "stack:\n  specimen_package::refuse at"],
        ),
        (
            "export default (pkg) => pkg.draw();",
            &["browser's `document`", "specimen_package::draw"],
        ),
        (
            "export default (pkg) => pkg.find_window(globalThis);",
            &["no window", "browser's `Window`"],
        ),
        ("let n = 0; export default (pkg) => pkg.refuse(6 * n++);", &["cannot handle 12"]),
    ];
    for (script, phrases) in failures {
        record(script).failed(3, phrases);
    }
    assert!(std::fs::read(sandbox.path("kept.pb.gz")).unwrap() == kept);
    with_script(&sandbox, "", "record wasm").failed(2, &["v8"]);
}

#[test]
#[ignore = "needs Node 26 and the wasm32 target"]
fn the_example_calls_javascript_once_for_each_hit_from_the_function_that_does_so() {
    let sandbox = Sandbox::new();
    sandbox.run("record v8 @search --runs 1 --sampler none").succeeded();
    let crossings = sandbox.json("summary --metric crossings");
    assert!(crossings.share("search::Listener::found") > 0.95, "{}", crossings.0);
}

#[test]
#[ignore = "needs Node 26, wasm-opt and the wasm32 target"]
fn after_wasm_opt_the_profile_is_said_not_to_be_of_what_ships() {
    let script = "export default (pkg) => pkg.three_to_one(100, 100_000);";
    let sandbox = Sandbox::new();
    let summary =
        with_script(&sandbox, script, "record v8 --runs 1 --wasm-opt -O3 --format json").report();
    assert!(summary.caveat("profile_not_of_shipped_bytes").is_some(), "{}", summary.0);
    assert!(summary.share("specimen_package::heavy") > 0.4, "{}", summary.0);
    assert!(
        sandbox.json("summary --metric instructions").share("specimen_package::three_to_one") > 0.9
    );
}

#[test]
#[ignore = "needs Node 26 and the wasm32 target"]
fn without_a_listing_the_profile_has_physical_functions_and_says_so() {
    let sandbox = Sandbox::new();
    let drop_flag =
        r#"for word; do shift; [ "$word" = --print-wasm-code ] || set -- "$@" "$word"; done"#;
    sandbox.stand_in("quiet-node", &format!("{drop_flag}\nexec node \"$@\""));
    let line = "record v8 @calibration --runs 1 --no-exact --node quiet-node --format json";
    let summary = sandbox.with_stand_ins(line).report();
    assert!(summary.caveat("physical_functions").is_some(), "{}", summary.0);
    summary.assert_absent("calibration::inlined_leaf", "calibration::calls_inlined_leaf");
}

#[test]
fn a_node_that_is_missing_or_old_is_named_and_the_other_back_ends_still_record() {
    let (sandbox, wat) = (Sandbox::new(), include_str!("modules/simd.wat"));
    sandbox.stand_in(
        "old",
        r#"echo '{"version": "18.20.0", "v8": "10.2", "path": "old", "has_thread_clock": false}'"#,
    );
    record_module(&sandbox, "v8", wat, "--node bin/old")
        .failed(2, &["18.20.0 is too old", "Install"]);
    record_module(&sandbox, "v8", wat, "--node bin/none").failed(2, &["bin/none", "Install"]);

    let all = record_module(&sandbox, "all", wat, "--node bin/none");
    assert_eq!(all.code, Some(0));
    assert!(all.stdout.contains("Install Node"), "{}", all.stdout);
    let summaries: Value = serde_json::from_str(&all.stdout).unwrap();
    assert_eq!(summaries[0]["backend"], "wasm");
}

#[test]
#[ignore = "needs Node 20 and the wasm32 target"]
fn node_20_gives_times_and_inlined_functions_and_says_what_it_lacks() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.command("record v8 @calibration --runs 1 --format json --node");
    let summary =
        Outcome::of(command.arg(std::env::var("TWINPROF_TEST_OLD_NODE").unwrap())).report();
    assert!(summary.share("calibration::inlined_leaf") > 0.05, "{}", summary.0);
    assert!(
        summary.caveat("old_node").is_some() && summary.named("metrics", "instructions").is_none()
    );
    assert!(summary.at("caveats").to_string().contains("second memory"), "{}", summary.0);
}

#[test]
#[ignore = "needs Node 26, perf and the wasm32 target"]
fn a_bench_has_a_third_column_in_each_view_and_doctor_knows_v8() {
    let repository = Repository::with_library(".");
    repository.write(
        "Cargo.toml",
        &(repository.read("Cargo.toml") + "[[bench]]\nname = \"b\"\nharness = false"),
    );
    repository.write("benches/b.rs", &repository.read("examples/run.rs"));
    repository.run("record all --bench b --runs 1").succeeded();
    let compared = repository.run("backends --format json").report();
    assert!(compared.number("total/v8") > 0.0 && compared.number("functions/0/v8") > 0.0);
    let diff = repository.run("diff latest latest --format json").report();
    assert_eq!(diff.comparison("v8", "instructions").at("total/verdict"), "same");
    repository.run("report -o page.html").succeeded();
    assert!(repository.read("page.html").contains("\"backend\":\"v8\""));
    let findings = repository.sandbox.json("doctor");
    assert!(
        findings.named("findings", "v8").unwrap()["found"].to_string().contains("records in V8")
    );

    repository.write("work.mjs", "kept");
    repository.run("record v8 work.mjs --bench b").failed(2, &["--script"]);
    repository.run("record wasm --bench b --tier baseline").failed(2, &["record v8"]);
}

#[test]
#[ignore = "needs Node 26 and the wasm32 target"]
fn a_package_gets_a_verdict_and_each_of_its_scripts_a_budget() {
    let project = Repository::new(".");
    let manifest =
        "[lib]\ncrate-type = [\"cdylib\"]\n[dependencies]\nwasm-bindgen = \"0.2\"\n[workspace]\n";
    project.sandbox.package("repo", "pack", manifest);
    // With our own versions, the tool that the other tests have built will do.
    project.write("Cargo.lock", include_str!("../../../Cargo.lock"));
    project.write("src/lib.rs", include_str!("../package/src/lib.rs"));
    project.write(".gitignore", "target\nnode_modules\n");
    project.write("node_modules/times/index.js", "module.exports = 1000;");
    project.write(
        "a.mjs",
        "import n from 'times'; export default (pkg) => pkg.call_back(() => {}, n);",
    );
    project.write("b.mjs", "export default (pkg) => pkg.three_to_one(1, 10);");
    let run = |line: &str| Outcome::of(project.sandbox.command(line).current_dir(project.path("")));
    for script in ["a", "b"] {
        run(&format!("budget set --script {script}.mjs")).succeeded();
    }
    project.commit();
    project.edit("src/lib.rs", "0..times {", "0..2 * times {");

    let check = run("budget check");
    assert!(
        check.code == Some(1) && check.stdout.starts_with("OVER BUDGET: pack a. 1 of 2"),
        "{}",
        check.stdout
    );
    assert!(check.stdout.lines().any(|line| line.contains("crossings") && line.contains("2,001")));
    let trial = run("ab --script a.mjs --seconds 0.1 --format json").report();
    assert_eq!(trial.comparison("v8", "crossings").at("total/after"), 2001);
    run("budget set --script b.mjs").failed(2, &["-w 'pack b'"]);
    Outcome::of(
        project
            .sandbox
            .command("budget accept --why more -w")
            .arg("pack a")
            .current_dir(project.path("")),
    )
    .succeeded();
}

#[test]
#[ignore = "needs Node 26"]
fn the_two_engines_are_compared_without_native_and_one_that_lacks_a_feature_is_left_out() {
    let sandbox = Sandbox::new();
    record_module(&sandbox, "all", include_str!("modules/simd.wat"), "").succeeded();
    assert_eq!(sandbox.json("backends").at("baseline"), "wasm");
    let wide =
        r#"(module (func (export "main") (i64.mul_wide_u (i64.const 2) (i64.const 3)) drop drop))"#;
    let only = record_module(&Sandbox::new(), "all", wide, "").report();
    assert!(only.caveat("backend_left_out").unwrap().contains("cannot run this module"));
}

#[test]
#[ignore = "needs the wasm32 target"]
fn ab_on_all_back_ends_says_why_one_is_left_out() {
    let repository = crate::repository::Repository::with_library(".");
    repository.set_work(200_000, 7);
    repository.commit();
    let line = "ab --backend all --node /nowhere --one-layout --seconds 0.1 --format json";
    assert!(repository.run(line).report().caveat("backend_left_out").unwrap().contains("v8"));
}
