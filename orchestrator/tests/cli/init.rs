//! `init` in users' projects, and the tutorial that follows from it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

use crate::repository::{Repository, files_outside_target};
use crate::support::{Outcome, repository};

const LIBRARY: &str = "pub fn shout(text: &[u8]) -> Vec<u8> {\n    text.to_ascii_uppercase()\n}\n";

/// Runs a line of shell in the repository, with twinprof installed.
fn shell(repository: &Repository, line: &str) -> Outcome {
    let installed = Path::new(env!("CARGO_BIN_EXE_twinprof")).parent().unwrap();
    let mut shell = Command::new("bash");
    shell.args(["-euc", line]).current_dir(repository.path("")).env_remove("CARGO_TARGET_DIR");
    shell.env("PATH", format!("{}:{}", installed.display(), std::env::var("PATH").unwrap()));
    for role in ["AUTHOR", "COMMITTER"] {
        shell
            .env(format!("GIT_{role}_NAME"), "test")
            .env(format!("GIT_{role}_EMAIL"), "test@example.invalid");
    }
    Outcome::of(
        shell
            .env("GIT_CONFIG_GLOBAL", "/dev/null")
            .env("XDG_CACHE_HOME", repository.sandbox.path("cache")),
    )
}

/// Each compiled library, with the time at which it was written.
fn libraries_compiled(repository: &Repository) -> BTreeMap<PathBuf, SystemTime> {
    let entries = walkdir::WalkDir::new(repository.path("target")).into_iter().map(Result::unwrap);
    entries
        .filter(|entry| entry.path().extension().is_some_and(|ending| ending == "rlib"))
        .map(|entry| (entry.path().to_owned(), entry.metadata().unwrap().modified().unwrap()))
        .collect()
}

fn package(more: &str) -> Repository {
    let repository = Repository::new(".");
    repository.sandbox.package("repo", "my-lib", more);
    repository.write("src/lib.rs", LIBRARY);
    repository
}

#[test]
#[ignore = "needs perf, just and the wasm32 target"]
fn two_commands_give_a_summary_that_says_what_to_edit_and_ab_borrows_the_workload() {
    let repository = package("# A comment.\n\n[profile.release]\nlto   = true # Another.\n");
    repository.sandbox.package("repo/fuzz", "fuzz", "");
    repository.write("fuzz/src/lib.rs", "");
    repository.commit();
    let manifest = repository.read("Cargo.toml");

    assert!(repository.run("init").succeeded().contains("Changed Cargo.toml"));
    assert!(repository.read("Cargo.toml").starts_with(&manifest));
    let summary = shell(&repository, "just prof --runs 1").succeeded().replace("\n  ", " ");
    assert!(summary.contains("Call it from `run` in twinprof/workload/src/main.rs"), "{summary}");
    assert!(summary.contains("my-lib · native") && summary.contains("my-lib · wasm"));
    let first = libraries_compiled(&repository);
    shell(&repository, "just prof-wasm again f.json --runs 1").succeeded();
    assert!(!first.is_empty());
    assert_eq!(libraries_compiled(&repository), first);
    shell(&repository, "rm f.json; cargo fmt --all --check; cargo clippy --workspace --all-features -- -Dwarnings; cd fuzz; cargo metadata --no-deps").succeeded();

    let files = files_outside_target(&repository.path(""));
    assert!(files.contains_key(&repository.path("twinprof/shim/Cargo.toml")));
    let checkout = crate::support::repository().to_str().unwrap();
    assert!(files.values().all(|contents| !String::from_utf8_lossy(contents).contains(checkout)));
    assert!(repository.run("init").succeeded().starts_with("Nothing to change"));
    assert_eq!(files_outside_target(&repository.path("")), files);

    repository.edit(
        "twinprof/workload/src/main.rs",
        "output = placeholder(",
        "output = my_lib::shout(",
    );
    let counted = repository.run("record native --alloc --runs 1 --format json").report();
    assert_eq!(counted.total_of("alloc_objects"), 100);
    let trial = repository.run("ab --seconds 1 --format json").report();
    assert!(trial.caveat("borrowed_workload").is_some());
    assert_eq!(trial.comparison("wasm", "cpu").0["identical_code"], true);
}

#[test]
#[ignore = "needs just"]
fn a_workspace_keeps_its_layout_its_recipes_and_its_settings() {
    let repository = Repository::new(".");
    let manifest = "[workspace]\r\nresolver = \"2\"\r\nmembers = [\r\n    \"*\", # all\r\n]\r\nexclude = [\".git\", \"target\"]\r\n";
    repository.write("Cargo.toml", manifest);
    for (name, more) in
        [("core", ""), ("facade", "[dependencies]\nmy-core = { path = \"../core\" }\n")]
    {
        repository.sandbox.package(&format!("repo/{name}"), &format!("my-{name}"), more);
        repository.write(&format!("{name}/src/lib.rs"), LIBRARY);
    }
    repository.write(
        "Justfile",
        "build:\n    @echo mine\n\ntwinprof:\n    @true\n\nprof-ab:\n    @echo also mine",
    );
    repository.write("twinprof.toml", "# Mine.\n");

    let said = repository.run("init --native-only").succeeded();
    for phrase in ["depends on my-facade", "keeps its own prof-ab", "Left twinprof.toml as it is"] {
        assert!(said.contains(phrase), "{said}");
    }
    assert!(
        repository
            .read("Cargo.toml")
            .contains("    \"*\", # all\r\n    \"twinprof/workload\",\r\n]")
    );
    assert_eq!(repository.read("twinprof.toml"), "# Mine.\n");
    assert_eq!(shell(&repository, "just; just prof-ab").succeeded(), "mine\nalso mine\n");
    shell(&repository, "just prof-native --sampler none --runs 1").succeeded();
}

#[test]
fn a_shim_that_is_in_use_is_not_copied() {
    let repository = Repository::with_library(".");
    repository.run("init --native-only").succeeded();
    assert!(!repository.path("twinprof/shim").exists());
    repository.run("record native --sampler none --runs 1").succeeded();
}

#[test]
#[ignore = "needs the wasm32 target"]
fn what_cannot_be_set_up_is_explained_and_left_as_it_was() {
    let refused = |repository: &Repository, code, phrases: &[&str]| {
        let files = files_outside_target(&repository.path(""));
        repository.run("init").failed(code, phrases);
        assert_eq!(files_outside_target(&repository.path("")), files);
    };
    let repository = Repository::new(".");
    refused(&repository, 2, &["not in a cargo project"]);
    repository.sandbox.package("repo", "app", "");
    repository.write("src/main.rs", "fn main() {}");
    refused(&repository, 2, &["app has no library"]);
    refused(&package("[lib]\ncrate-type = [\"cdylib\"]\n"), 2, &["add \"rlib\""]);

    let repository = package("[dependencies]\nsockets = { path = \"sockets\" }\n");
    repository.write("twinprof.toml", "\ndefualt = \"a\"\n");
    repository.sandbox.package("repo/sockets", "sockets", "");
    repository.write("sockets/src/lib.rs", "pub use std::os::unix::net::UnixStream;");
    refused(&repository, 2, &["line 2", "did you mean `default`?"]);
    std::fs::remove_file(repository.path("twinprof.toml")).unwrap();
    refused(&repository, 3, &["its dependency sockets", "--target wasm32-wasip1", "--native-only"]);

    repository.run("init --native-only").succeeded();
    assert_eq!(
        repository.run("record both --sampler none --runs 1 --format json").report().0["backend"],
        "native"
    );
    repository
        .run("record wasm")
        .failed(3, &["its dependency sockets", "wasm32-wasip1", "record native"]);
}

#[test]
fn completions_know_the_commands_but_not_the_hidden_ones() {
    let repository = Repository::new(".");
    let complete = "source <(twinprof completions bash); COMP_WORDS=(twinprof ''); COMP_CWORD=1; _twinprof twinprof '' twinprof; echo ${COMPREPLY[@]}";
    let words = shell(&repository, complete).succeeded();
    assert!(words.contains(" backends ") && !words.contains("__"), "{words}");
}

#[test]
#[ignore = "needs perf, just and the wasm32 target"]
fn the_tutorials_commands_do_what_it_says() {
    let tutorial = std::fs::read_to_string(repository().join("docs/tutorial.md")).unwrap();
    let blocks = tutorial.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    let script = format!("TWINPROF={:?}\n{}", repository(), String::from_iter(blocks));
    // A tenth of the text shows the same, and spares minutes under Valgrind.
    let shrink = "sed -i.old s/600_000/60_000/ twinprof/workload/src/main.rs\n";
    let script = script.replacen("git add", &format!("{shrink}git add"), 1);
    let script = script.replace("just prof-ab", "just prof-ab --seconds 3");
    let folder = Repository::new(".");
    std::fs::remove_dir_all(folder.path(".git")).unwrap();
    let output = shell(&folder, &script).succeeded();
    let mut rest = &output[..];
    for phrase in [
        "Call it from `run`",
        "StopWords::contains",
        "self.sorted.contains(word)",
        "better (varies by",
        "FASTER on",
        "Budget set",
        "Within budget",
        // Counts that vary with hash seeds decide whether this is `ab` or `budget tighten`.
        "Next: twinprof ",
        "binary search",
    ] {
        rest = &rest[rest
            .find(phrase)
            .unwrap_or_else(|| panic!("no {phrase:?} in its place in:\n{output}"))..];
    }
}
