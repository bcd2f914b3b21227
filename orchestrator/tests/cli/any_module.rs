//! `--module` and WASI: modules from any language, and what goes wrong with them.

use crate::support::{Outcome, Report, Sandbox};

fn record(wat: &str, flags: &str) -> Outcome {
    let sandbox = Sandbox::new();
    sandbox.write("m.wat", wat);
    sandbox.run(&format!("record wasm --module m.wat --runs 1 --format json {flags}"))
}

/// Runs under every sampler, checks the count against wasmtime's fuel, and returns one summary.
fn works_everywhere(wat: &str) -> Report {
    let [auto, epoch, none, fuel] = ["auto", "epoch", "none", "fuel"]
        .map(|sampler| record(wat, &format!("--sampler {sampler} --hz 5000")).report());
    for summary in [&auto, &epoch, &none, &fuel] {
        assert_eq!(summary.total_of("instructions"), fuel.total_of("fuel"), "{}", summary.0);
        assert_eq!(summary.at("runs/0/output"), fuel.at("runs/0/output"));
    }
    for summary in [&auto, &epoch, &fuel] {
        let seen = summary.value("work", "cumulative") as f64;
        assert!(seen > 0.5 * summary.0["total"].as_f64().unwrap(), "{}", summary.0);
    }
    auto
}

#[test]
fn gc_and_moonbits_printing_work_everywhere() {
    let summary = works_everywhere(include_str!("modules/gc.wat"));
    assert_eq!(summary.0["runs"][0]["output"]["bytes"], "é😀".len());
    assert_eq!(summary.total_of("calls"), 3_000_002);
}

#[test]
fn exceptions_work_everywhere() {
    assert_eq!(works_everywhere(include_str!("modules/exceptions.wat")).total_of("calls"), 800_001);
}

#[test]
fn tail_calls_work_everywhere() {
    let summary = works_everywhere(include_str!("modules/tail_calls.wat"));
    assert_eq!(summary.total_of("calls"), 10_000_002);
    assert!(summary.number("counted_run/contexts") < 10.0);
}

#[test]
fn simd_and_a_start_function_work_everywhere() {
    assert_eq!(works_everywhere(include_str!("modules/simd.wat")).total_of("calls"), 1);
}

#[test]
fn memory64_and_several_memories_work_everywhere() {
    assert_eq!(
        works_everywhere(include_str!("modules/memories.wat")).total_of("copied_bytes"),
        500_000 * 1230
    );
}

#[test]
fn under_wasi_stdout_is_the_output_exit_0_succeeds_and_counts_repeat() {
    assert_eq!(
        works_everywhere(include_str!("modules/wasi.wat")).0["runs"][0]["output"]["bytes"],
        2
    );
    let failing =
        include_str!("modules/wasi.wat").replace("$exit (i32.const 0)", "$exit (i32.const 7)");
    record(&failing, "").failed(3, &["exit code 7", "wasm stack:\n  work"]);
}

#[test]
fn an_export_is_called_with_the_numbers_given() {
    let wat = r#"(module (func $count (export "count") (param $n i32) (param f64) (result i32)
        (loop (br_if 0 (local.tee $n (i32.sub (local.get $n) (i32.const 1))))) (local.get $n)))"#;
    // Five for each round, one to enter and one for the result.
    assert_eq!(record(wat, "--invoke count -- 1000 0.5").report().total_of("instructions"), 5002);
    record(wat, "--invoke count -- 1000").failed(2, &["takes (i32, f64)"]);
    record(wat, "--invoke cuont").failed(2, &["no function cuont", "It exports: count"]);
    record(wat, "").failed(2, &["_start or main", "It exports: count"]);
}

#[test]
fn a_missing_import_blocks_only_when_it_is_called() {
    let wat = r#"(module (import "__wbindgen_placeholder__" "describe" (func $js (result i32)))
        (func (export "main")) (func $caller (export "calls") (if (call $js) (then unreachable))))"#;
    record(wat, "").succeeded();
    let phrases = ["__wbindgen_placeholder__.describe", "wasm-bindgen", "--stub-imports", "caller"];
    record(wat, "--invoke calls").failed(3, &phrases);
    assert!(
        record(wat, "--invoke calls --stub-imports").report().caveat("stubbed_imports").is_some()
    );

    let needs_memory = r#"(module (import "env" "memory" (memory 1)) (func (export "main")))"#;
    assert_eq!(record(needs_memory, "").report().total_of("calls"), 1);
}

#[test]
fn a_module_without_names_gets_numbers_and_a_caveat() {
    let wat = r#"(module (func (export "main") (local i32) (local.set 0 (i32.const 90_000_000))
        (loop (br_if 0 (local.tee 0 (i32.sub (local.get 0) (i32.const 1)))))))"#;
    let summary = record(wat, "").report();
    assert!(summary.share("wasm-function[0]") > 0.5 && summary.caveat("unknown_symbols").is_some());
}

#[test]
fn what_is_no_module_is_refused() {
    record("\0asm\x01\0\0\0\x01", "").failed(2, &["m.wat is not a module that can run"]);
    record("(module (func (result i32)))", "").failed(2, &["m.wat", "type mismatch"]);
    record("hello", "").failed(2, &["neither a wasm module nor valid wat"]);
}

#[test]
fn traps_and_runaway_growth_exit_3_with_the_stack() {
    let main = |body| {
        format!(
            r#"(module (memory 1) (func $inner {body}) (func $outer (export "main") (call $inner)))"#
        )
    };
    let stack = "wasm stack:\n  inner\n";
    record(&main("(drop (i32.load (i32.const -1)))"), "").failed(3, &["out of bounds", stack]);
    record(&main("(call $inner)"), "").failed(3, &["stack exhausted", stack]);
    record(&main("(loop (br 0))"), "--timeout 0.5").failed(3, &["timed out", stack]);
    let growing = main("(loop (drop (memory.grow (i32.const 100))) (br 0))");
    record(&growing, "").failed(3, &["past the limit of 2048 MiB", "--max-memory", stack]);
}

#[test]
#[ignore = "needs the wasm32-wasip1 target"]
fn a_wasip1_workload_reads_files_only_where_allowed_and_counts_alike_every_time() {
    let sandbox = Sandbox::new();
    sandbox.write("data/input.txt", "hello");
    let record = |flags| {
        sandbox.run(&format!(
            "record wasm %uses_system --target wasm32-wasip1 --runs 1 --format json {flags}"
        ))
    };
    record("").failed(3, &["exit code 1", "Error: "]);
    let [first, second] =
        ["--dir data", "--dir data --sampler fuel"].map(|flags| record(flags).report());
    assert_eq!(first.0["runs"][0]["output"]["bytes"], "hello 10000\n".len());
    assert_eq!(first.total_of("instructions"), second.total_of("fuel"));
    // The shim's records got through: reading the file was `setup`.
    let all = sandbox.json("summary latest --all --metric instructions").0.to_string();
    assert!(all.contains("hashbrown") && !all.contains("read_to_string"));
}
