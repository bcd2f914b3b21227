//! Finds which package a cargo command fails on.

use std::process::{Command, Stdio};

use anyhow::{Context, Result};

use crate::system::process;

const SHOWN_LINES: usize = 12;

pub struct BuildFailure {
    package: Option<String>,
    pub first_error: String,
}

/// Runs `cargo` out of the user's sight. `None` if it succeeds.
pub fn diagnose(cargo: &mut Command) -> Result<Option<BuildFailure>> {
    let output = process::output(cargo.env("CARGO_TERM_COLOR", "never").stderr(Stdio::piped()))
        .context("cannot run cargo")?;
    let stderr = String::from_utf8_lossy(&output.stderr);
    let starts = ["error: could not compile `", "error: failed to run custom build command for `"];
    let named =
        stderr.lines().find_map(|line| starts.iter().find_map(|start| line.strip_prefix(start)));
    let error = stderr
        .lines()
        .skip_while(|line| !line.starts_with("error"))
        .take_while(|line| !line.is_empty());
    Ok((!output.status.success()).then(|| BuildFailure {
        package: named.and_then(|rest| rest.split(['`', ' ']).next()).map(str::to_owned),
        first_error: Vec::from_iter(error.take(SHOWN_LINES)).join("\n"),
    }))
}

impl BuildFailure {
    /// Goes on with a sentence about `package`, and is empty if the fault is its own.
    pub fn because_of_dependency(&self, package: &str) -> String {
        let other = self.package.as_ref().filter(|failed| *failed != package);
        other.map_or(String::new(), |failed| format!(", because its dependency {failed} does not"))
    }
}
