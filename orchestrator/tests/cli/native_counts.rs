//! Exact native counts, against a loop of known length and against plain callgrind.

use std::process::Command;

use serde_json::Value;

use crate::repository::Repository;
use crate::suites::with_cases;
use crate::support::{Outcome, Report};

const EXACT: &str = "record native --exact --sampler none --runs 1";

/// Each turn of its loop is three instructions.
const KNOWN_LOOP: &str = r#"#[inline(never)]
pub fn turns(count: u64) {
    #[cfg(target_arch = "x86_64")]
    unsafe { std::arch::asm!("2:", "nop", "dec {0}", "jnz 2b", inout(reg) count => _) };
    #[cfg(target_arch = "aarch64")]
    unsafe { std::arch::asm!("2:", "nop", "subs {0}, {0}, 1", "b.ne 2b", inout(reg) count => _) };
}
#[inline(always)]
pub fn inlined(count: u64) { turns(std::hint::black_box(count)); std::hint::black_box(()); }"#;

#[test]
#[ignore = "needs Valgrind"]
fn a_known_loop_is_counted_by_phase_and_caller_without_its_setup_in_any_environment() {
    let repository = Repository::with_library(".");
    repository.write("src/lib.rs", KNOWN_LOOP);
    let workload = r#"use twinprof_shim::*; use std::hint::black_box;
        workload!(|| {
            setup(|| mylib::turns(black_box(700_000)));
            phase("first", || mylib::inlined(1_000_000));
            phase("second", || mylib::turns(black_box(2_000_000)));
        });"#;
    repository.write("examples/run.rs", workload);
    let count = |padding: usize| {
        let mut command = repository.command(&format!("{EXACT} --format json"));
        Outcome::of(command.env("PADDING", "x".repeat(padding))).report()
    };
    let first = count(0);
    let total = first.total_of("instructions");
    assert!((9_000_000..9_009_000).contains(&total), "{total}");
    assert_eq!(count(5000).total_of("instructions"), total);
    assert!(first.total_of("branch_misses") < 1000 && first.total_of("cache_misses") < 1000);

    let by_caller = repository.json("summary --metric instructions");
    assert!((3_000_000..3_000_020).contains(&by_caller.value("mylib::inlined", "cumulative")));
    let second = repository.json("summary --metric instructions --phase second");
    assert!((6_000_000..6_000_010).contains(&second.value("mylib::turns", "self")));
    assert_eq!(repository.json("summary --metric calls").value("mylib::turns", "self"), 2);

    let code = repository.json("lines latest turns --asm --phase first");
    assert_eq!(code.at("machine_code/0/loops/0/turns"), 1_000_000);
    assert_eq!(code.list("machine_code/0/loops/0/addresses").len(), 3);
}

#[test]
#[ignore = "needs Valgrind"]
fn a_program_without_the_shim_has_plain_callgrinds_total() {
    let repository = Repository::with_library(".");
    repository.set_work(3_000_000, 7);
    repository.write("examples/run.rs", "fn main() { mylib::work(); }");
    let ours = repository.json(EXACT).total_of("instructions") as f64;

    let line = "cargo build --release --example run --target-dir target && \
        valgrind --tool=callgrind --callgrind-out-file=target/out target/release/examples/run";
    Outcome::of(Command::new("sh").args(["-c", line]).current_dir(repository.path(""))).succeeded();
    let file = repository.read("target/out");
    let theirs: f64 =
        file.lines().find_map(|line| line.strip_prefix("totals: ")).unwrap().parse().unwrap();
    // The loader's work differs a little, since it reads the environment.
    assert!((ours / theirs - 1.0).abs() < 0.005, "{ours} against {theirs}");
}

#[test]
#[ignore = "needs Valgrind and the wasm32-wasip1 target"]
fn a_budget_fails_on_native_work_alone_and_never_passes_without_valgrind() {
    let library = "#[inline(never)] pub fn on_host() -> u64 {
        spin(if cfg!(target_family = \"wasm\") { 2000 } else { 2001 }); 1 }";
    let repository = with_cases(library, r#"c.bench_function("case", |b| b.iter(on_host));"#);
    repository.run("budget set --benches").succeeded();
    repository.run("budget check").succeeded();

    repository.sandbox.stand_in("valgrind", "exit 127");
    let path =
        format!("{}:{}", repository.sandbox.path("bin").display(), std::env::var("PATH").unwrap());
    let without = |line: &str| Outcome::of(repository.command(line).env("PATH", &path));
    without("budget check").failed(2, &["not checked", "Install valgrind"]);
    let table = without("benches --backend native --format json").report();
    assert!(
        table.number("cases/0/ns/native") > 0.0
            && table.at("cases/0/native_instructions").is_null()
    );

    repository.edit("src/lib.rs", "2001", "2200");
    let check = repository.run("budget check --format json");
    assert_eq!(check.code, Some(1), "{}", check.stderr);
    let check = Report(serde_json::from_str(&check.stdout).unwrap());
    let over: Vec<_> = check
        .list("ceilings")
        .iter()
        .filter(|row| row["over"] == true)
        .map(|row| &row["name"])
        .collect();
    assert_eq!(over, ["native_instructions"]);
    assert_eq!(check.at("grown/0/name"), "mylib::spin");
}

#[test]
#[ignore = "needs Valgrind and the wasm32 target"]
fn machine_code_has_each_loops_turns_and_its_vector_instructions_on_both_back_ends() {
    let repository = Repository::with_library(".");
    let library = "use std::hint::black_box;
        #[inline(never)] fn add(values: &[u32]) -> u32 { values.iter().fold(0, |sum, value| sum.wrapping_add(*value)) }
        #[inline(never)] fn chain(mut x: u64) -> u64 {
            while x & 0xffff_ffff < 50_000 { x = black_box(x) + 1; }
            x
        }
        pub fn work() -> u64 { chain(black_box(0)) + u64::from(add(black_box(&[1; 4096]))) }";
    repository.write("src/lib.rs", library);
    repository.run("record both --exact --runs 1 --sampler none").succeeded();
    let copies = |function: &str| {
        repository.json(&format!("lines latest {function} --asm")).list("machine_code").to_vec()
    };
    let has_vector = |code: &Value| {
        code["instructions"].as_array().unwrap().iter().any(|each| each["vector"] == true)
    };

    let chain = copies("chain");
    assert_eq!(chain.iter().map(|code| &code["backend"]).collect::<Vec<_>>(), ["native", "wasm"]);
    for code in &chain {
        assert!(code["loops"][0]["turns"] == 50_000 && !has_vector(code), "{code}");
        assert!(
            code["instructions"].as_array().unwrap().iter().all(|each| each["line"].is_u64()),
            "{code}"
        );
    }
    assert_eq!(copies("add").iter().map(has_vector).collect::<Vec<_>>(), [true, false]);
    let text = repository.run("lines latest chain --asm").succeeded();
    assert!(text.contains("loop: 50") && text.contains("i64.add"), "{text}");
}
