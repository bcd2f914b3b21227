//! `backends`, `callers` and `lines`.

use crate::repository::Repository;
use crate::support::{Report, Sandbox};

#[test]
#[ignore = "needs perf and the wasm32 target"]
fn a_wide_multiply_comes_first_and_its_helper_is_named() {
    let sandbox = Sandbox::new();
    let recorded = sandbox.run("record both %wide_multiply --runs 3").succeeded();
    assert!(recorded.contains("128-bit arithmetic"), "{recorded}");
    let compared = sandbox.json("backends latest");
    let first = &compared.0["functions"][0];
    assert_eq!(first["name"], "specimens::multiply_wide", "{}", compared.0);
    let helpers =
        first["where"].as_array().unwrap().iter().filter_map(|part| part["helper"].as_str());
    assert!(helpers.into_iter().any(|helper| helper.ends_with("__multi3")), "{first}");
    for backend in ["native", "wasm"] {
        assert_eq!(
            compared.number(&format!("total/{backend}")),
            sandbox.json(&format!("summary latest --backend {backend}")).number("total")
        );
    }

    let [native, wasm] =
        ["native", "wasm"].map(|side| format!("target/twinprof/captures/latest/{side}.pb.gz"));
    assert_eq!(sandbox.json(&format!("backends {wasm} {native}")).0, compared.0);
    sandbox.run(&format!("backends {native} {native}")).failed(2, &["both profiles are native"]);
    sandbox.run("record wasm other %two_parts --runs 1 --no-exact").succeeded();
    sandbox
        .run("backends latest other")
        .failed(2, &["different workloads (wide_multiply and two_parts)"]);
    sandbox.run("backends other").failed(2, &["needs two back ends"]);
}

/// The other causes make a function slower by less, and on some processors not at all.
#[test]
#[ignore = "needs perf and the wasm32-wasip1 target"]
fn planted_causes_are_named_and_their_twins_get_none() {
    let sandbox = Sandbox::new();
    sandbox.run("record both %causes --target wasm32-wasip1 --no-exact --runs 8").succeeded();
    let compared = sandbox.json("backends latest --top 0");
    let cause = |name: &str| {
        let row = compared.slowest_within(&format!("specimens::causes::{name}"));
        row["cause"].as_str().filter(|cause| *cause != "unknown")
    };
    assert_eq!(cause("simd"), Some("simd_off"), "{}", compared.0);
    for (name, planted) in [("wide", "wide_integers"), ("float", "float_library")] {
        // A busy machine can leave a ratio of five unproved, which gets no cause.
        let is_proved =
            compared.slowest_within(&format!("specimens::causes::{name}"))["within_noise"] == false;
        assert_eq!(cause(name), is_proved.then_some(planted), "{}", compared.0);
    }
    for twin in ["simd", "wide", "float", "copies", "allocator", "indirect", "crossings"] {
        assert_eq!(cause(&format!("no_{twin}")), None, "{twin}: {}", compared.0);
    }
}

const LIBRARY: &str = "use std::hint::black_box;
#[inline(never)]
pub fn work() -> u64 {
    for _ in 0..black_box(30) { few(); }
    for _ in 0..black_box(70) { many(); }
    7
}
#[inline(never)]
fn few() { black_box(Box::new(1_u8)); }
#[inline(never)]
fn many() {
    let mut sum = 0_u64;
    for n in 0..black_box(1000_u64) { sum ^= black_box(n); }
    black_box(Box::new(sum));
}
";

fn recorded() -> Repository {
    let repository = Repository::with_library(".");
    repository.write("src/lib.rs", LIBRARY);
    repository.run("record wasm --alloc --runs 1").succeeded();
    repository
}

#[test]
#[ignore = "needs the wasm32 target"]
fn a_bucket_or_a_runtime_frame_is_traced_to_the_librarys_functions_and_lines() {
    let repository = recorded();
    let callers = |name: &str| {
        let found = repository
            .run(&format!("callers latest {name} --metric alloc_objects --format json"))
            .report();
        let row = |row: &serde_json::Value| {
            (
                row["name"].as_str().unwrap().to_owned(),
                row["line"].as_u64().unwrap(),
                row["value"].as_u64().unwrap(),
            )
        };
        Vec::from_iter(found.list("callers").iter().map(row))
    };
    for name in ["allocation", "Box::new"] {
        assert_eq!(
            callers(name),
            [("mylib::many".to_owned(), 14, 70), ("mylib::few".to_owned(), 9, 30)]
        );
    }
    assert_eq!(callers("mylib::fe"), [("mylib::work".to_owned(), 4, 30)]);
    repository
        .run("callers latest mylib --metric calls")
        .failed(2, &["3 functions match", "\n  mylib::few"]);
    repository.run("callers latest mayn --metric calls").failed(2, &["did you mean many?"]);
}

fn hottest(report: &Report) -> &serde_json::Value {
    let lines = report.0["files"][0]["lines"].as_array().unwrap();
    lines.iter().max_by_key(|line| line["values"][1].as_u64().unwrap()).unwrap()
}

#[test]
#[ignore = "needs the wasm32 target"]
fn source_is_shown_with_its_costs_until_it_changes_or_goes() {
    let repository = recorded();
    let lines = || repository.run("lines latest mylib::many --format json").report();
    let shown = lines();
    assert_eq!(
        (&hottest(&shown)["line"], hottest(&shown)["text"].as_str()),
        (&13.into(), LIBRARY.lines().nth(12))
    );
    let summary = repository.run("summary latest --metric instructions --format json").report();
    assert_eq!(shown.0["columns"][1]["value"], summary.value("mylib::many", "cumulative"));

    repository.write("src/lib.rs", &format!("// Every line has moved.\n{LIBRARY}"));
    let changed = lines();
    assert!(changed.caveat("source_changed").is_some() && hottest(&changed)["text"].is_null());
    assert!(!repository.run("lines latest mylib::many").succeeded().contains("black_box"));
    std::fs::remove_file(repository.path("src/lib.rs")).unwrap();
    assert!(lines().caveat("source_missing").is_some());
}

#[test]
fn a_profile_from_elsewhere_cannot_print_files_outside_the_workspace() {
    let repository = Repository::with_library(".");
    repository.sandbox.write("private.rs", "PRIVATE");
    repository.write(".env", "PRIVATE");
    std::os::unix::fs::symlink(
        repository.sandbox.path("private.rs"),
        repository.path("src/link.rs"),
    )
    .unwrap();
    let lines = |file: &str| {
        let profile = serde_json::json!({
            "shared": {"frames": [{"name": "f", "file": file, "line": 1}]},
            "profiles": [{"type": "sampled", "samples": [[0]], "weights": [1]}],
        });
        repository.write("p.json", &profile.to_string());
        repository.run("lines p.json f --format json").report()
    };
    for file in [
        repository.sandbox.path("private.rs").to_str().unwrap(),
        "../private.rs",
        "src/link.rs",
        ".env",
    ] {
        let found = lines(file);
        assert!(
            found.caveat("source_not_allowed").is_some()
                && !found.0.to_string().contains("PRIVATE"),
            "{file}"
        );
    }
    let own = lines("src/lib.rs");
    assert!(own.caveat("source_unverified").is_some() && own.0.to_string().contains("black_box"));
}
