//! `ab --benches` on a suite of many cases, and native counts against a callgrind for each case.

use std::process::Command;

use crate::repository::Repository;
use crate::seconds;
use crate::support::{Outcome, Report};

/// Each case does `STEPS` steps, but for the eighth, which natively does `PLANTED` percent more.
const LIBRARY: &str = "use std::hint::black_box;
    const STEPS: u64 = 10_000;
    const PLANTED: u64 = 0;
    const UNUSED: u64 = 0;
    pub fn set_up() { black_box(UNUSED); }
    #[inline(never)] pub fn work(case: u64) -> u64 {
        let more = if cfg!(target_family = \"wasm\") { 0 } else { black_box(PLANTED) * u64::from(case == 7) };
        black_box((0..STEPS + STEPS * more / 100).fold(case, |x, _| (x ^ (x >> 29)).wrapping_mul(0x2545_f491_4f6c_dd1d)));
        case
    }";

fn with_cases(count: usize) -> Repository {
    let repository = Repository::new(".");
    let manifest =
        "[dev-dependencies]\ncriterion = '0.5'\n[[bench]]\nname = 'b'\nharness = false\n";
    repository.sandbox.package("repo", "mylib", manifest);
    repository.write("src/lib.rs", LIBRARY);
    let bench = format!(
        "fn cases(c: &mut criterion::Criterion) {{
            mylib::set_up();
            for case in 0..{count} {{ c.bench_function(&format!(\"{{case}}\"), |b| b.iter(|| mylib::work(std::hint::black_box(case)))); }}
        }}
        criterion::criterion_group!(all, cases); criterion::criterion_main!(all);"
    );
    repository.write("benches/b.rs", &bench);
    repository.commit();
    repository
}

fn verdicts(what: &str, edit: [&str; 2], trials: usize) {
    let trials = crate::trials(trials);
    let repository = with_cases(50);
    repository.edit("src/lib.rs", edit[0], edit[1]);
    let (mut found, mut false_claims) = (0, 0);
    let time = seconds(|| {
        for _ in 0..trials {
            let trial: Report = repository.json("ab --benches");
            let is_planted = |name: &serde_json::Value| edit[0].contains("PLANTED") && name == "7";
            let changed = || {
                trial
                    .list("cases")
                    .iter()
                    .filter(|case| case["verdict"] == "worse" || case["verdict"] == "better")
            };
            found += usize::from(
                changed().any(|case| is_planted(&case["name"]) && case["verdict"] == "worse"),
            );
            false_claims += usize::from(changed().any(|case| !is_planted(&case["name"])));
        }
    });
    crate::table(&[
        "50 cases, native and wasm",
        "runs",
        "find it",
        "claim another change",
        "a run takes",
    ]);
    println!("| {what} | {trials} | {found} | {false_claims} | {:.0} s |", time / trials as f64);
}

pub fn measure_unchanged() {
    verdicts("other code, equal work", ["UNUSED: u64 = 0", "UNUSED: u64 = 1"], 20);
}

pub fn measure_planted() {
    verdicts("10% more in one, natively", ["PLANTED: u64 = 0", "PLANTED: u64 = 10"], 10);
}

/// The peer runs a plain program that does one case's work, under callgrind with its defaults.
pub fn measure_counts() {
    const CASES: usize = 20;
    let repository = with_cases(CASES);
    repository
        .write("examples/one.rs", "fn main() { mylib::work(std::env::args().len() as u64); }");
    let shell = |line: &str| {
        Outcome::of(Command::new("sh").args(["-c", line]).current_dir(repository.path("")))
            .succeeded()
    };
    shell(
        "rustc -O --crate-type lib --crate-name mylib --edition 2021 src/lib.rs --out-dir target && \
        rustc -O --edition 2021 examples/one.rs --extern mylib=target/libmylib.rlib --out-dir target",
    );
    let plain = "valgrind --tool=callgrind --callgrind-out-file=target/out target/one";
    let theirs = seconds(|| (0..CASES).for_each(|_| drop(shell(plain))));
    repository.run("budget set --benches --backend native").succeeded();
    let ours = seconds(|| drop(repository.run("budget check").succeeded()));
    crate::table(&["native counts of 20 cases", "time", "ratio"]);
    println!("| a plain callgrind for each | {theirs:.1} s | 1.00× |");
    println!("| `budget check`, already built | {ours:.1} s | {:.2}× |", ours / theirs);
}

pub fn measure_growth() {
    crate::table(&[
        "cases, natively",
        "`benches --list`",
        "`record`",
        "`budget set`",
        "`budget check`",
    ]);
    for count in [250, 2000] {
        let repository = with_cases(count);
        repository.run("benches --list --backend native").succeeded();
        let lines = [
            "benches --list --backend native",
            "record native --bench b --runs 1 --iterations 10 --no-exact",
            "budget set --benches --backend native",
            "budget check",
        ];
        let times = lines
            .map(|line| format!("{:.1} s", seconds(|| drop(repository.run(line).succeeded()))));
        println!("| {count} | {} |", times.join(" | "));
    }
}
