//! Users' own projects, built their way and left as they were.

use std::fs;
use std::process::Command;

use crate::repository::files_outside_target;
use crate::support::{Outcome, Sandbox, repository};

const LIBRARY: &str = "
    pub fn work() -> u64 { inner(std::hint::black_box(60_000_000)) }
    #[inline(always)]
    fn inner(steps: u64) -> u64 {
        let mut x = 1_u64;
        for _ in 0..steps { x = (x ^ (x >> 29)).wrapping_mul(0x2545_f491_4f6c_dd1d); }
        std::hint::black_box(Box::new(x));
        x
    }";
const CALLER: &str = "fn main() { std::hint::black_box(my_lib::work()); }";

#[test]
#[ignore = "needs perf and the wasm32 target"]
fn a_stripped_lto_crate_profiles_with_full_names_its_own_flags_and_its_files_untouched() {
    let sandbox = Sandbox::new();
    let profile = "[profile.release]\nstrip = true\nlto = true\ndebug = \"line-tables-only\"\n\
        [profile.release.package.my-lib]\ndebug = false\nstrip = true\n";
    sandbox.package("project", "my-lib", profile);
    sandbox
        .write("project/.cargo/config.toml", "[build]\nrustflags = [\"--cfg\", \"users_flag\"]\n");
    let guard = "#[cfg(not(users_flag))] compile_error!(\"the user's flags were dropped\");";
    sandbox.write("project/src/lib.rs", format!("{guard}{LIBRARY}"));
    sandbox.write("project/examples/run.rs", CALLER);
    Outcome::of(
        Command::new("cargo").arg("generate-lockfile").current_dir(sandbox.path("project")),
    )
    .succeeded();
    let files = files_outside_target(&sandbox.path("project"));

    for backend in ["native", "wasm --alloc"] {
        let summary =
            sandbox.json(&format!("record {backend} --runs 1 --manifest-path project/Cargo.toml"));
        assert!(summary.share("my_lib::inner") > 0.7, "{}", summary.0);
    }
    // LTO leaves no function to count allocations in, so that takes a build of its own.
    let allocated = sandbox.json("summary latest --metric alloc_space");
    assert_eq!(allocated.value("my_lib::inner", "charged"), 8);
    assert_eq!(files_outside_target(&sandbox.path("project")), files);
}

#[test]
#[ignore = "needs the wasm32 target"]
fn flags_that_drop_debug_info_are_overruled_and_a_mistyped_namespace_is_said() {
    let sandbox = Sandbox::new();
    sandbox.package(".", "my-lib", "");
    sandbox.write(".cargo/config.toml", "[build]\nrustflags = [\"-Cdebuginfo=0\"]\n");
    sandbox.write("src/lib.rs", LIBRARY);
    sandbox.write("src/main.rs", CALLER);
    let summary = sandbox.json("record wasm --runs 1 --ns my_lib --ns my_lbi");
    assert!(summary.caveat("no_debug_info").is_none(), "{}", summary.0);
    assert!(summary.caveat("namespace_matches_nothing").unwrap().contains("my_lbi"));
}

#[test]
fn binaries_examples_and_benches_are_built_with_the_features_and_profile_asked_for() {
    let sandbox = Sandbox::new();
    let targets = "[features]\nloud = []\n[[bench]]\nname = \"timed\"\nharness = false\n\
        [profile.checked]\ninherits = \"release\"\ndebug-assertions = true\n";
    sandbox.package(".", "app", targets);
    let printing = |dots: usize| {
        let count = format!(
            "{dots} + 10 * cfg!(feature = \"loud\") as usize + 100 * cfg!(debug_assertions) as usize"
        );
        format!("fn main() {{ print!(\"{{}}\", \".\".repeat({count})) }}")
    };
    for (file, dots) in [("src/main.rs", 1), ("examples/shown.rs", 2), ("benches/timed.rs", 3)] {
        sandbox.write(file, printing(dots));
    }
    let printed = |flags| {
        let summary = sandbox.json(&format!("record native --sampler none --runs 1 {flags}"));
        summary.0["runs"][0]["output"]["bytes"].as_u64().unwrap()
    };
    let flags = [
        "",
        "--example shown",
        "--bench timed",
        "-w shown --features loud",
        "--bin app --profile checked",
    ];
    assert_eq!(flags.map(printed), [1, 2, 3, 12, 101]);

    sandbox.write("twinprof.toml", "[workloads.mine]\nbench = \"timed\"\nfeatures = [\"loud\"]\n");
    assert_eq!(["", "-w mine", "--bin app"].map(printed), [13, 13, 1]);
}

#[test]
fn the_default_namespace_is_the_library_then_path_dependencies_and_never_the_shim() {
    let sandbox = Sandbox::new();
    sandbox.write("Cargo.toml", "[workspace]\nresolver = \"2\"\nmembers = [\"*-*\"]\n");
    sandbox.package("the-lib", "some-package", "[lib]\nname = \"my_lib\"\n");
    sandbox.write("the-lib/src/lib.rs", LIBRARY);
    sandbox.write("the-lib/examples/own.rs", "fn main() {}");
    let dependencies = "[dependencies]\ntwinprof-shim = SHIM\n";
    sandbox.package(
        "a-user",
        "a-user",
        &format!("{dependencies}some-package.path = \"../the-lib\"\n"),
    );
    sandbox.package("a-loner", "a-loner", dependencies);
    for package in ["a-user", "a-loner"] {
        sandbox.write(&format!("{package}/src/main.rs"), "fn main() {}");
    }

    let namespace = |flags| {
        sandbox.json(&format!("record native --sampler none --runs 1 {flags}")).0["namespace"]
            .to_string()
    };
    assert_eq!(
        ["--example own", "-p a-user", "-p a-loner", "-p a-user --ns x-y::z"].map(namespace),
        [r#"["my_lib"]"#, r#"["my_lib"]"#, r#"["a_loner"]"#, r#"["x_y::z"]"#]
    );
    sandbox
        .run("record native --sampler none")
        .failed(2, &["-p a-user --bin a-user", "-p a-loner"]);
}

#[test]
#[ignore = "needs perf and the wasm32 target"]
fn the_tutorials_edit_shows_in_the_diff_and_a_wrong_edit_is_said_first() {
    let sandbox = Sandbox::new();
    let source =
        |file| fs::read_to_string(repository().join("workloads/tutorial/src").join(file)).unwrap();
    sandbox.package(".", "tutorial", "[dependencies]\ntwinprof-shim = SHIM\n");
    sandbox.write("src/main.rs", source("main.rs"));
    let record = |name: &str, lookup: &str, flags: &str| {
        sandbox.write("src/lib.rs", source("lib.rs").replace("self.sorted.contains(word)", lookup));
        sandbox.run(&format!("record both {name} {flags}")).succeeded();
    };
    record("before", "self.sorted.contains(word)", "");
    record("after", "self.sorted.binary_search(word).is_ok()", "");

    let diff = sandbox.json("diff before after --fail-on-worse");
    assert_eq!(diff.0["comparisons"][0]["metric"], "instructions");
    let lookup = "tutorial::StopWords::contains";
    assert_eq!(diff.comparison("wasm", "instructions").changes()[0], (lookup, "better"));
    for comparison in ["native", "wasm"].map(|backend| diff.comparison(backend, "cpu")) {
        // On a machine whose speed swings, time gets no verdict.
        let [before, after] = ["before", "after"].map(|side| comparison.value(lookup, side));
        assert!(
            after < before / 2 && !comparison.changes().contains(&(lookup, "worse")),
            "{}",
            comparison.0
        );
    }
    assert_eq!(sandbox.run("diff after before --fail-on-worse").code, Some(1));

    record("wrong", "self.sorted.is_empty() && word.is_empty()", "--runs 1");
    let outcome = sandbox.run("diff before wrong --fail-on-worse");
    assert_eq!(outcome.code, Some(1));
    assert!(
        outcome.stdout.starts_with("! The output differs between before and after"),
        "{}",
        outcome.stdout
    );
}
