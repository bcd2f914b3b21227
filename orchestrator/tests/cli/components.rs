//! Components get what core modules get.

use crate::repository::Repository;
use crate::support::{Outcome, Sandbox};

const WASIP2: &str = "--target wasm32-wasip2";
const TWO_MODULES: &str = include_str!("modules/two_modules.wat");

fn record(wat: &str, flags: &str) -> Outcome {
    let sandbox = Sandbox::new();
    sandbox.write("c.wat", wat);
    sandbox.run(&format!("record {flags} --module c.wat --runs 1 --format json"))
}

#[test]
#[ignore = "needs the wasm32 target and the wasm32-wasip2 target"]
fn time_counts_phases_and_output_are_those_known_by_construction() {
    let sandbox = Sandbox::new();
    let summary = sandbox.json(&format!("record wasm @calibration --runs 3 {WASIP2}"));
    assert!(summary.misplaced_share() < 0.12, "{}", summary.0);
    assert_eq!(summary.value("calibration::straight", "calls"), 20 * 8_000);
    let copied = sandbox.json("summary latest --metric copied_bytes --phase copy");
    assert_eq!(copied.value("calibration::bulk_copy", "charged"), 20 * 1_000 * (256 << 10));

    let module = sandbox.json("record wasm module @calibration --runs 1");
    assert_eq!(summary.at("runs/0/output"), module.at("runs/0/output"));
    let [ours, theirs] =
        ["latest", "module"].map(|it| sandbox.json(&format!("summary {it} --metric instructions")));
    for function in ["straight", "looped", "inlined_leaf"].map(|it| format!("calibration::{it}")) {
        assert_eq!(ours.value(&function, "charged"), theirs.value(&function, "charged"));
    }
}

#[test]
#[ignore = "needs the wasm32-wasip2 target"]
fn allocations_sizes_panics_and_seeds_work_as_in_a_module() {
    let sandbox = Sandbox::new();
    let summary = sandbox.json(&format!("record wasm %mostly_setup --alloc --runs 1 {WASIP2}"));
    assert_eq!(["alloc_objects", "alloc_space"].map(|it| summary.total_of(it)), [1001, 101_000]);
    sandbox
        .run(&format!("record wasm %panics {WASIP2}"))
        .failed(3, &["panicked at", "wasm stack:"]);
    sandbox.run(&format!("scale %grows --fail-above 1.5 {WASIP2}")).failed(1, &[]);

    sandbox.package(".", "seeded", "");
    let set = "std::collections::HashSet::<u32>::from_iter(0..10_000)";
    sandbox.write("src/main.rs", format!("fn main() {{ println!(\"{{}}\", {set}.len()) }}"));
    let record = format!("record wasm --runs 1 {WASIP2}");
    let [first, second] = [(); 2].map(|()| sandbox.json(&record));
    assert_eq!(first.at("runs/0/output/bytes"), "10000\n".len());
    assert_eq!(first.total_of("instructions"), second.total_of("instructions"));
}

#[test]
#[ignore = "needs wasm-opt and the wasm32-wasip2 target"]
fn size_ab_and_budget_see_a_change_to_a_component() {
    let repository = Repository::with_library(".");
    let library = |rounds: u32| {
        format!(
            "#[inline(never)] pub fn work() -> u64 {{ (0..{rounds}).for_each(|it| {{ std::hint::black_box(it); }}); 7 }}"
        )
    };
    repository.write("src/lib.rs", &library(1_000_000));
    let run = |line: &str| repository.run(&format!("{line} {WASIP2}"));
    let size = run("size --backend wasm -o kept.wasm --format json").report();
    let sum = |list| size.list(list).iter().map(|it| it["bytes"].as_u64().unwrap()).sum::<u64>();
    let kept = repository.path("kept.wasm").metadata().unwrap().len();
    assert_eq!([sum("sections"), sum("crates")], [kept; 2]);
    assert_eq!(size.named("functions", "mylib::work").unwrap()["ran"], true);
    repository.run("record wasm --module kept.wasm --runs 1").succeeded();
    assert!(
        run("size --backend wasm --wasm-opt -Oz --format json").report().number("bytes")
            < kept as f64
    );

    run("budget set").succeeded();
    repository.commit();
    repository.write("src/lib.rs", &library(2_000_000));
    repository.run("budget check").failed(1, &[]);
    assert!(run("ab --backend wasm --seconds 2").stdout.starts_with("SLOWER on wasm"));
}

#[test]
fn the_functions_of_two_core_modules_stay_apart() {
    let sandbox = Sandbox::new();
    sandbox.write("c.wat", TWO_MODULES);
    for sampler in ["timer", "epoch"] {
        let time =
            sandbox.json(&format!("record wasm --module c.wat --runs 1 --sampler {sampler}"));
        let [first, second] =
            ["first", "second"].map(|it| time.value(&format!("work [module {it}]"), "self"));
        assert!(first > second && second > 0, "{}", time.0);
        assert!(time.value("run [module second]", "cumulative") >= first + second);
    }
    // Five for each round, and one to enter.
    let work = sandbox.json("summary latest --metric instructions");
    assert_eq!(work.value("work [module first]", "self"), 1_500_000_001);
    assert_eq!(work.value("work [module second]", "self"), 500_000_001);
}

#[test]
fn many_short_calls_between_components_show_the_adapter() {
    let calls = "(local $n i32) (local.set $n (i32.const 5_000_000))
        (loop (call $theirs (i32.const 1)) (br_if 0 (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))";
    let wat = TWO_MODULES.replace("(call $theirs (i32.const 300_000_000))", "");
    let summary =
        record(&wat.replace("(call $work (i32.const 100_000_000))", calls), "wasm").report();
    assert!(summary.value("[adapter]", "self") > 0, "{}", summary.0);
}

#[test]
fn a_component_that_cannot_run_is_told_why() {
    record("(component)", "wasm").failed(2, &["nothing to run", "exports nothing", "wasi:cli/run"]);
    let import = r#"(component (import "acme:db/store@1.0.0" (instance (export "get" (func))))"#;
    let importing = TWO_MODULES.replacen("(component\n", import, 1);
    record(&importing, "wasm").failed(2, &["imports acme:db/store@1.0.0", "wasi:cli/command"]);
    record(&TWO_MODULES.replace("(i32.const 0)", "(i32.const 1)"), "wasm")
        .failed(3, &["exit code 1"]);
    record(TWO_MODULES, "v8").failed(2, &["v8 runs no components", "back end wasm"]);
    record(TWO_MODULES, "wasm --sampler fuel")
        .failed(2, &["core modules only", "--metric instructions"]);
    record(TWO_MODULES, "wasm --invoke run").failed(2, &["--invoke", "wasi:cli/run"]);
    record(TWO_MODULES, "wasm --stub-imports").failed(2, &["--stub-imports is for a core module"]);
}
