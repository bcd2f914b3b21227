//! `scale`, and the bytes that stay live, on planted truths.

use serde_json::Value;

use crate::repository::Repository;
use crate::support::{Outcome, Sandbox, go_pprof};

fn superlinear(functions: &Value) -> Vec<&str> {
    let named = functions.as_array().unwrap().iter().filter(|it| it["superlinear"] == true);
    let mut names = Vec::from_iter(named.filter_map(|it| it["name"].as_str()?.rsplit("::").next()));
    names.sort_unstable();
    names
}

#[test]
#[ignore = "needs Node 26 and the wasm32 target"]
fn only_the_planted_quadratic_functions_are_named_in_either_engine() {
    let sandbox = Sandbox::new();
    for flags in ["", "--backend v8", "--factors 1,1.7,5,11"] {
        let found = sandbox.json(&format!("scale %grows {flags}"));
        assert_eq!(superlinear(found.at("functions")), ["searches", "shifts"], "{flags}");
        assert_eq!(superlinear(found.at("allocated/functions")), ["regrows"], "{flags}");
        let row =
            |name: &str| found.named("functions", &format!("specimens::growth::{name}")).unwrap();
        let exponent = |name| row(name)["exponent"].as_f64().unwrap();
        assert!((exponent("shifts") - 2.0).abs() < 0.1 && (exponent("linear") - 1.0).abs() < 0.01);
        assert!(row("shifts")["share"].as_f64() < Some(0.02), "{}", row("shifts"));
        let source = include_str!("../specimens/src/growth.rs");
        let line = source.lines().position(|line| line.contains("all.remove(0)")).unwrap() + 1;
        assert!(row("shifts")["line"].as_str().unwrap().ends_with(&format!("growth.rs:{line}")));
    }
    let gated = sandbox.run("scale %grows --fail-above 1.5");
    gated.failed(1, &["--fail-above 1.5 fails"]);
    assert!(gated.stdout.starts_with("QUADRATIC: growth::"), "{}", gated.stdout);
    sandbox.run("scale %grows --fail-above 2.5").succeeded();
}

#[test]
#[ignore = "needs the wasm32 target"]
fn a_workload_without_size_is_told_and_a_size_that_fails_is_left_out() {
    let repository = Repository::with_library(".");
    repository.set_work(10, 7);
    repository.run("scale").failed(2, &["never calls `size`", "twinprof_shim::size(1000)"]);

    let workload =
        "twinprof_shim::workload!(|| vec![mylib::work() as u8; twinprof_shim::size(1 << 20)]);";
    repository.write("examples/run.rs", workload);
    let found = repository.run("scale --max-memory 5 --format json").report();
    assert_eq!(found.list("sizes"), [1 << 20, 2 << 20]);
    assert!(found.at("total/exponent").is_null() && found.caveat("few_sizes").is_some());
    assert!(found.caveat("size_left_out").unwrap().contains("--max-memory"), "{}", found.0);
    repository.run("scale --max-memory 5 --fail-above 3").failed(3, &["fewer than three sizes"]);
}

#[test]
#[ignore = "needs the wasm32-wasip1 target"]
fn a_bench_groups_parameters_are_its_sizes() {
    let repository = Repository::new(".");
    let bench = "[dev-dependencies]\ndivan = \"0.1\"\n[[bench]]\nname = \"b\"\nharness = false\n";
    repository.sandbox.package("repo", "mylib", bench);
    let library =
        "pub fn pairs(n: u32) { for a in 0..n { for b in 0..a { std::hint::black_box(b); } } }";
    repository.write("src/lib.rs", library);
    let suite = "fn main() { divan::main() }
        #[divan::bench(args = [400, 50, 100])] fn pairs(n: u32) { mylib::pairs(n) }
        #[divan::bench] fn other() {}";
    repository.write("benches/b.rs", suite);
    let found = repository.run("scale --bench b --format json").report();
    assert_eq!(found.list("sizes"), [50, 100, 400]);
    assert_eq!(superlinear(found.at("functions")), ["pairs"]);
}

#[test]
#[ignore = "needs Linux, Go's pprof, Node 26 and the wasm32 target"]
fn live_bytes_at_the_end_and_at_the_peak_are_the_planted_ones_everywhere() {
    let sandbox = Sandbox::new();
    sandbox.run("record all %live_bytes --alloc --runs 1 --sampler none").succeeded();
    for backend in ["native", "wasm", "v8"] {
        for (metric, truth) in
            [("inuse_space", [7000, 300, 0]), ("peak_space", [4000, 500, 90_000])]
        {
            let found = sandbox
                .json(&format!("summary --backend {backend} --metric {metric} --phase work"));
            let bytes =
                |name| found.value_or_zero(&format!("specimens::growth::{name}"), "charged");
            assert_eq!(["leaks", "shrinks", "holds"].map(bytes), truth, "{backend} {metric}");

            let file = sandbox.path(&format!("target/twinprof/captures/latest/{backend}.pb.gz"));
            let flags = ["-top", "-unit=B", &format!("-sample_index={metric}")];
            let top = Outcome::of(go_pprof().args(flags).arg(file)).succeeded();
            assert!(top.contains(&format!("of {}B total", truth.iter().sum::<i64>())), "{top}");
        }
    }
}
