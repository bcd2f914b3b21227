//! `why`, on cases whose waste is planted.

use serde_json::Value;

use crate::planted::{self, KINDS};
use crate::repository::Repository;
use crate::support::Report;

fn in_its_case<'a>(advice: &'a Report, kind: &str) -> Option<&'a Value> {
    let case = Value::from(kind.replace('-', "_"));
    let is_wanted = |found: &&Value| {
        found["kind"] == kind && found["cases"].as_array().unwrap().contains(&case)
    };
    advice.list("findings").iter().find(is_wanted)
}

#[test]
#[ignore = "needs perf and Valgrind"]
fn each_planted_kind_is_found_at_its_line_and_its_twin_has_none() {
    let repository = planted::repository();
    let why = || repository.run("why --backend native --format json").report();
    let advice = why();
    // Only a privileged perf sees the kernel.
    let is_seen = |kind: &&str| *kind != "page-faults" || rustix::process::geteuid().is_root();
    for kind in KINDS.into_iter().filter(is_seen) {
        let found =
            in_its_case(&advice, kind).unwrap_or_else(|| panic!("no {kind} in {}", advice.0));
        assert!(found["share"].as_f64() > Some(0.1) && found["line"].as_u64() > Some(0), "{found}");
        assert!(found["function"].as_str().unwrap().starts_with("waste::"), "{found}");
    }
    planted::mend(&repository);
    let advice = why();
    for kind in KINDS {
        assert_eq!(in_its_case(&advice, kind), None);
    }
}

#[test]
#[ignore = "needs the wasm32-wasip1 target"]
fn lines_and_the_page_show_a_finding_and_ab_says_that_an_edit_removed_it() {
    let repository = planted::repository();
    repository.run("record wasm --bench kinds --case hashing --runs 2").succeeded();
    let lines = repository.run("lines latest planted::hashing --format json").report();
    assert_eq!(lines.at("findings/0/kind"), "hashing");
    let page = |flags: &str| {
        repository.run(&format!("report -o page.html {flags}")).succeeded();
        std::fs::read_to_string(repository.path("page.html")).unwrap()
    };
    let has = |page: String| ["hashed with SipHash", "seen.insert"].map(|text| page.contains(text));
    assert_eq!([has(page("")), has(page("--no-source"))], [[true, true], [true, false]]);

    repository.run("report ab").failed(2, &["run `twinprof ab` first"]);
    planted::mend(&repository);
    let trial =
        repository.run("ab --bench kinds --case hashing --backend wasm --seconds 1").succeeded();
    assert!(trial.contains("Gone: keys are hashed with SipHash"), "{trial}");

    // The write-up is of that very proof, and outlasts a commit but not an edit.
    repository.commit();
    repository.run("report ab -o pr.md").succeeded();
    let write_up = std::fs::read_to_string(repository.path("pr.md")).unwrap();
    assert!(write_up.starts_with("**FASTER") && write_up.contains("For the commit"), "{write_up}");
    repository.write("notes.md", "Mine.");
    repository.run("report ab -o notes.md").failed(2, &["would be lost"]);
    repository.write("src/twins.rs", "// Edited.");
    repository.run("report ab -o pr.md").failed(2, &["have changed since"]);
}

#[test]
#[ignore = "needs the wasm32-wasip1 target"]
fn a_package_that_only_holds_benchmarks_gets_findings_in_the_library_beside_it() {
    let repository = planted::repository();
    repository.sandbox.package(
        "repo/bench",
        "benches",
        "publish = false\n[workspace]\n[dependencies]\nwaste = { path = \"..\" }\n",
    );
    repository.write("bench/src/lib.rs", "");
    std::fs::rename(repository.path("benches"), repository.path("bench/benches")).unwrap();
    let advice =
        repository.json("why --backend wasm --manifest-path bench/Cargo.toml --benches=hashing");
    assert_eq!(advice.at("findings/0/function"), "waste::planted::hashing");
}

#[test]
#[ignore = "needs the wasm32 target"]
fn with_nothing_to_suggest_the_hottest_lines_are_given() {
    let repository = Repository::with_library(".");
    repository.write("src/lib.rs", "pub fn work() -> u64 {\n(0..std::hint::black_box(9_000_000)).fold(1, |x: u64, n| (x ^ n).wrapping_mul(0x9e37_79b9) ^ (x >> 7))\n}");
    let said = repository.run("why --backend wasm").succeeded();
    assert!(said.contains("Nothing to suggest in mylib") && said.contains("lib.rs:2"), "{said}");
}
