//! criterion and divan suites, unedited, under each command.

use serde_json::Value;

use crate::repository::{Repository, files_outside_target};
use crate::suites::with_suites;
use crate::support::{Outcome, Report};

#[track_caller]
fn case(table: &Report, name: &str) -> Report {
    Report(table.named("cases", name).unwrap_or_else(|| panic!("no {name} in {}", table.0)).clone())
}

fn names(table: &Report) -> Vec<&str> {
    table.list("cases").iter().map(|case| case["name"].as_str().unwrap()).collect()
}

#[test]
#[ignore = "needs the wasm32-wasip1 target"]
fn each_loop_counts_what_its_harness_would_time_and_the_tree_is_untouched() {
    let repository = with_suites("twinprof-shim = SHIM");
    let before = files_outside_target(&repository.path(""));
    let [criterion, divan] = ["by_criterion", "by_divan"]
        .map(|bench| repository.json(&format!("benches --bench {bench} --backend wasm")));
    assert!(files_outside_target(&repository.path("")) == before);

    // The truth is wasmtime's own fuel, for a workload that no harness is part of.
    let plain = Repository::new("");
    plain.sandbox.package("repo", "mylib", "[dependencies]\ntwinprof-shim = SHIM\n");
    plain.write("src/lib.rs", &repository.read("lib/src/lib.rs"));
    plain.write(
        "src/main.rs",
        "twinprof_shim::workload!(|| mylib::spin(1000 * mylib::STEPS).to_le_bytes());",
    );
    let work =
        plain.json("record wasm --sampler fuel --no-exact --runs 1").number("total") / 1000.0;

    let of_criterion = [
        ("plain", 1),
        ("left out/large drop", 1),
        ("left out/by value", 1),
        ("left out/by reference", 1),
        ("left out/custom", 1),
        ("counted/output", 11),
        ("counted/input", 11),
        ("sizes/spin/1", 1),
        ("sizes/spin/3", 3),
        ("plain #2", 1),
    ];
    let of_divan = [
        ("by_divan/plain", 1),
        ("by_divan/arguments/3", 3),
        ("by_divan/constants/3", 3),
        ("by_divan/generic/Vec<u8>/2/a", 2),
        ("by_divan/generic/BTreeSet<(u8, u8)>/2/a", 2),
        ("by_divan/left out/output", 1),
        ("by_divan/left out/values", 1),
        ("by_divan/left out/references/t=1", 1),
    ];
    for (table, truths) in [(&criterion, &of_criterion[..]), (&divan, &of_divan)] {
        for &(name, times) in truths {
            let found = case(table, name);
            let ratio = found.number("instructions") / (f64::from(times) * work);
            assert!((0.99..1.01).contains(&ratio), "{ratio} for {}", found.0);
            assert_eq!(found.at("top_function"), "mylib::spin");
            assert_eq!(found.at("allocations"), 0);
        }
    }
    assert_eq!(case(&criterion, "sizes/boxes").at("allocations"), 7);
    assert_eq!(case(&divan, "by_divan/allocating").at("allocations"), 7);
    assert_eq!(case(&criterion, "sizes/spin/3").at("throughput/items"), 6000);
    let threaded = case(&divan, "by_divan/left out/references/t=2");
    assert!(threaded.at("errors/wasm").to_string().contains("`threads` option"));
    assert_eq!([names(&criterion).len(), names(&divan).len()], [11, 12]);
}

#[test]
#[ignore = "needs the wasm32-wasip1 target"]
fn a_case_that_fails_gets_a_null_and_its_reason_and_the_others_run() {
    let repository = with_suites("");
    let table = repository.json("benches --bench failing --backend both --timeout 5");
    assert_eq!(names(&table), ["panics", "hangs", "spawns", "made up", "fine"]);
    assert!(table.caveat("case_left_out").unwrap().contains("no data"));
    let failures = [
        ("panics", "native", "a wrong sum"),
        ("panics", "wasm", "a wrong sum"),
        ("hangs", "native", "timed out"),
        ("spawns", "wasm", "thread"),
    ];
    for (name, backend, reason) in failures {
        let found = case(&table, name);
        assert_eq!(found.at(&format!("ns/{backend}")), &Value::Null);
        assert!(found.at(&format!("errors/{backend}")).to_string().contains(reason), "{}", found.0);
    }
    assert!(case(&table, "spawns").number("ns/native") > 0.0);
    let made_up = case(&table, "made up");
    assert_eq!((made_up.number("ns/native"), made_up.at("instructions")), (5000.0, &Value::Null));
    assert!(made_up.at("errors/instructions").to_string().contains("iter_custom"));
    assert_eq!(case(&table, "fine").at("errors"), &serde_json::json!({}));

    repository.run("benches fien --bench failing --list").failed(2, &["The nearest:\n  fine"]);
    repository.run("record native --bench failing --case panics").failed(3, &["a wrong sum"]);
    let some =
        repository.json("record both --bench failing --case fine|spawns --runs 1 --sampler none");
    assert!(some.at("caveats").to_string().contains("spawns fails on wasm"), "{}", some.0);
    Repository::with_library("").run("benches").failed(2, &["twinprof init"]);
}

#[test]
#[ignore = "needs the wasm32-wasip1 target"]
fn the_users_build_is_kept_and_only_a_dependency_that_is_used_can_stop_wasm() {
    let repository = with_suites("desktop = { path = \"../../desktop\" }\n[features]\nmore = []");
    repository.sandbox.package("desktop", "desktop", "");
    let only_native = "#[cfg(target_family = \"wasm\")] compile_error!(\"no wasm\"); pub fn f() {}";
    repository.sandbox.write("desktop/src/lib.rs", only_native);
    repository.write(".cargo/config.toml", "[build]\nrustflags = [\"--cfg\", \"by_config\"]\n");
    repository
        .write("lib/build.rs", "fn main() { println!(\"cargo:rustc-env=BY_SCRIPT=script\"); }");
    repository.write("lib/src/main.rs", "use std::os::unix; fn main() {}");
    let profile = "[profile.bench]\ndebug-assertions = true\n";
    repository.write("Cargo.toml", &(repository.read("Cargo.toml") + profile));
    let suite = |body: &str| {
        let source = format!(
            "fn cases(c: &mut criterion::Criterion) {{
                let seen = [cfg!(by_config), cfg!(feature = \"more\"), cfg!(debug_assertions)];
                c.bench_function(&format!(\"{{}} {{seen:?}}\", env!(\"BY_SCRIPT\")), |b| b.iter(|| {{ {body} mylib::work() }}));
            }}
            criterion::criterion_group!(all, cases);
            criterion::criterion_main!(all);"
        );
        repository.write("lib/benches/failing.rs", &source);
        let table = repository.json("benches --bench failing --features more --backend both");
        case(&table, "script [true, true, true]")
    };
    assert!(suite("").number("ns/wasm") > 0.0);
    let stopped = suite("desktop::f();");
    assert!(stopped.number("ns/native") > 0.0);
    assert!(stopped.at("errors/wasm").to_string().contains("dependency desktop"), "{}", stopped.0);
}

#[test]
#[ignore = "needs Node 26, the wasm32 target and the wasm32-wasip1 target"]
fn both_engines_run_a_suite_for_either_target_and_count_alike() {
    let repository = with_suites("");
    for target in ["wasm32-wasip1", "wasm32-unknown-unknown"] {
        let [wasmtime, v8] = ["wasm", "v8"].map(|backend| {
            let line =
                format!("benches plain --bench by_divan --backend {backend} --target {target}");
            let found = case(&repository.json(&line), "by_divan/plain");
            assert!(found.number(&format!("ns/{backend}")) > 500.0, "{}", found.0);
            found.number("instructions")
        });
        assert_eq!(wasmtime, v8);
    }
}

#[test]
#[ignore = "needs perf and the wasm32-wasip1 target"]
fn a_case_is_a_workload_whose_captures_can_be_compared() {
    let repository = with_suites("");
    let record =
        |more: &str| repository.json(&format!("record {more} --bench by_criterion --runs 1"));
    // Its set-up takes ten times as long as its work.
    let native = record("native --case by.value --iterations 20000");
    let set_up = native.value_or_zero("mylib::Costly::make", "cumulative");
    assert!(native.value("mylib::spin", "cumulative") > 3 * set_up, "{}", native.0);
    assert_eq!(
        record("native --case boxes --alloc --iterations 100").total_of("alloc_objects"),
        700
    );

    let all = record("wasm --iterations 10");
    assert_eq!(all.at("runs/0/phases").as_object().unwrap().len(), 11);

    record("wasm before --case spin/1");
    repository.edit("lib/src/lib.rs", "STEPS: u64 = 2000", "STEPS: u64 = 6000");
    record("wasm after --case spin/1");
    let counts = repository.json("diff before after").comparison("wasm", "instructions");
    let ratio = counts.number("total/after") / counts.number("total/before");
    assert!((2.95..3.05).contains(&ratio) && counts.at("total/verdict") == "worse", "{}", counts.0);
    record("wasm after --case spin/1 --iterations 7");
    let unlike = repository.json("diff before after");
    assert_eq!(unlike.comparison("wasm", "instructions").at("total/verdict"), "unclear");
    assert!(unlike.caveat("different_workload").unwrap().contains("--iterations"));
}

#[test]
#[ignore = "needs the wasm32-wasip1 target"]
fn ab_names_the_case_that_changed_and_its_budget_alone_is_exceeded() {
    let repository = with_suites("");
    let only = "--bench by_criterion --benches=sizes/";
    repository.run(&format!("budget set {only}")).succeeded();
    repository.commit();
    assert_eq!(repository.json("budget check").list("workloads").len(), 3);
    repository.edit("lib/src/lib.rs", "0..count {", "0..5 * count {");

    let ab = repository.run(&format!("ab {only} --seconds 6 --fail-on-worse --format json"));
    ab.failed(1, &["--fail-on-worse fails: sizes/boxes"]);
    let trials = Report(serde_json::from_str(&ab.stdout).unwrap());
    let (changed, unchanged) = (case(&trials, "sizes/boxes"), case(&trials, "sizes/spin/3"));
    assert_eq!(changed.comparison("wasm", "instructions").at("total/verdict"), "worse");
    assert_eq!(changed.at("verdict"), "worse");
    assert_eq!(unchanged.comparison("wasm", "instructions").at("total/verdict"), "same");
    assert!(unchanged.comparison("native", "cpu").number("total/pairs") >= 3.0);
    // Three cases on two back ends share the hundredth.
    assert!((trials.number("confidence") - (1.0 - 0.01 / 6.0)).abs() < 1e-4);

    let check = repository.run("budget check");
    assert_eq!(check.code, Some(1), "{}", check.stderr);
    assert!(
        check.stdout.starts_with("OVER BUDGET: by_criterion sizes/boxes. 2 of 3"),
        "{}",
        check.stdout
    );
    let advice = check.stdout.lines().find_map(|line| line.split_once("  twinprof ")).unwrap();
    Outcome::of(repository.command("").args(shlex::split(advice.1).unwrap())).succeeded();
    repository.run("budget check --benches").succeeded();

    repository.edit("lib/benches/by_criterion.rs", "[1, 3]", "[10, 3]");
    repository.run("budget check").failed(2, &["sizes/spin/1 was not checked", "no such case"]);
    repository.edit("lib/benches/by_criterion.rs", "[10, 3] {", "[1, 3] { assert!(times > 1);");
    let broken = repository.run("ab --bench by_criterion --benches=spin/3 --fail-on-worse");
    broken.failed(1, &["sizes/spin/3 fails"]);
}

#[test]
fn criterion_0_3_runs_under_an_alias_with_the_users_patch_and_lock_file() {
    let repository = Repository::new("");
    let manifest = "[dependencies]\nitoa = \"1\"\n\
        [dev-dependencies]\ncriterion = { package = \"codspeed-criterion-compat\", version = \"2\" }\n\
        [patch.crates-io]\nitoa = { path = \"../itoa\" }\n[[bench]]\nname = \"old\"\nharness = false\n";
    repository.sandbox.package("repo", "mylib", manifest);
    repository
        .sandbox
        .write("itoa/Cargo.toml", "[package]\nname = \"itoa\"\nversion = \"1.0.0\"\n");
    repository.sandbox.write("itoa/src/lib.rs", "pub const NAME: &str = \"patched\";");
    repository.write("src/lib.rs", "");
    repository.write("Cargo.lock", "version = 3\n");
    let suite = r#"#[macro_use] extern crate criterion;
        use criterion::{Benchmark, Criterion, Fun, ParameterizedBenchmark, async_executor::FuturesExecutor};
        fn cases(c: &mut Criterion) {
            std::fs::write("scratch", "").unwrap();
            c.bench(itoa::NAME, Benchmark::new("a", |b| b.iter(|| 1)).with_function("b", |b| b.iter(|| 2)));
            c.bench("p", ParameterizedBenchmark::new("f", |b, n| b.iter(|| *n), vec![1, 2]));
            c.bench_function_over_inputs("over", |b, n| b.iter(|| *n), &["x", "y"]);
            c.bench_functions("funs", vec![Fun::new("f", |b, n| b.iter(|| *n))], 5);
            c.bench_function("async", |b| b.to_async(FuturesExecutor).iter(|| async { 1 }));
            std::fs::remove_file("scratch").unwrap();
        }
        criterion_group!(all, cases);
        criterion_main!(all);"#;
    repository.write("benches/old.rs", suite);
    let before = files_outside_target(&repository.path(""));
    let expected =
        ["patched/a", "patched/b", "p/f/1", "p/f/2", "over/\"x\"", "over/\"y\"", "funs/f", "async"];
    assert_eq!(names(&repository.json("benches --list")), expected);
    repository.json("record native --bench old --case async --sampler none --runs 1");
    assert!(files_outside_target(&repository.path("")) == before);
}
