//! Runs the `twinprof` command as a user would. One binary, because each would link wasmtime.
//!
//! A test that needs more than Rust says so, as `#[ignore = "needs perf and the wasm32 target"]`.
//! scripts/test knows the needs by those words: it runs the test, or says that it was skipped.

mod ab;
mod any_module;
mod as_cargo_does;
mod attribution;
mod benches;
mod blame;
mod browsers;
mod budgets;
mod cargo_projects;
mod components;
mod corpus;
mod dialects;
mod exact;
mod failures;
mod files;
mod foreign;
mod gates;
mod github_job;
mod growth;
mod guide;
mod harnesses;
mod init;
mod layers;
mod native_counts;
mod native_samplers;
mod next;
mod packages;
mod planted;
mod processes;
mod released;
mod reports;
mod repository;
mod resources;
mod sampling;
mod schema;
mod side_by_side;
mod size;
mod suites;
mod support;
mod terminal;
mod tune;
mod v8;
mod views;
mod why;

use support::Outcome;

impl Outcome {
    /// Checks the exit code, and that stderr says each of `phrases`.
    #[track_caller]
    fn failed(&self, code: i32, phrases: &[&str]) {
        assert_eq!(self.code, Some(code), "{}", self.stderr);
        for phrase in phrases {
            assert!(self.stderr.contains(phrase), "no {phrase:?} in:\n{}", self.stderr);
        }
    }

    /// Checks that the verdict starts with `words`, and fails the command.
    #[track_caller]
    fn rejected(&self, words: &str) {
        assert!(
            self.code == Some(1) && self.stdout.starts_with(words),
            "{}{}",
            self.stdout,
            self.stderr
        );
    }
}
