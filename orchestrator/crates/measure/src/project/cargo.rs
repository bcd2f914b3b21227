//! Runs cargo in a folder of ours, shows its progress, and keeps its warnings back.

mod progress;

use std::io::BufReader;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context, Result};
use cargo_metadata::diagnostic::DiagnosticLevel;
use cargo_metadata::{Artifact, Message};
use twinprof_model::system::{process, say};

/// cargo's statuses about the lock file. For a copy, they would read as changes to the user's own.
pub const LOCKING: [&str; 5] = ["Locking", "Adding", "Removing", "Updating", "Downgrading"];

static SHOWS_WARNINGS: AtomicBool = AtomicBool::new(false);

/// Sets whether compiler warnings are printed, for the rest of this process.
pub fn show_warnings(show: bool) {
    SHOWS_WARNINGS.store(show, Relaxed);
}

/// Makes a cargo command that runs in `folder`, so that it finds that project's
/// `.cargo/config.toml`.
pub fn command(folder: &Path) -> Command {
    let mut command = Command::new("cargo");
    super::git::forget_hook_variables(command.current_dir(folder));
    command
}

/// A `subcommand` that compiles, and leaves all that it makes in `output`.
pub fn compiling(subcommand: &str, folder: &Path, output: &Path) -> Command {
    let mut cargo = command(folder);
    cargo.args([subcommand, "--message-format", "json", "--color", "never", "--target-dir"]);
    // `--target-dir` does not move a configured `build.build-dir`, in which cargo would take one
    // checkout's build for another's.
    cargo.arg(output).env("CARGO_BUILD_BUILD_DIR", output);
    cargo
}

#[derive(Default)]
pub struct Outcome {
    pub succeeded: bool,
    pub artifacts: Vec<Artifact>,
    /// The compiler's errors, and then cargo's own.
    pub errors: Vec<String>,
    warnings: Vec<String>,
    failed_package: Option<String>,
}

/// Runs a command from [`compiling`].
pub fn run(cargo: &mut Command) -> Result<Outcome> {
    run_hiding(cargo, &[])
}

pub fn run_hiding(cargo: &mut Command, statuses: &'static [&str]) -> Result<Outcome> {
    progress::ask_for_bar(cargo);
    let (mut child, _guard) = process::start(cargo.stdout(Stdio::piped()).stderr(Stdio::piped()))
        .context("cannot run cargo; install Rust from https://rustup.rs")?;
    let (stdout, stderr) = child.stdout.take().zip(child.stderr.take()).context("no pipes")?;
    let own_messages = std::thread::spawn(move || progress::show(BufReader::new(stderr), statuses));

    let mut outcome = Outcome::default();
    for message in Message::parse_stream(BufReader::new(stdout)).flatten() {
        match message {
            Message::CompilerArtifact(artifact) => outcome.artifacts.push(artifact),
            Message::CompilerMessage(compiler) => {
                let text = compiler.message.rendered.unwrap_or(compiler.message.message);
                match compiler.message.level {
                    DiagnosticLevel::Warning => outcome.warnings.push(text),
                    DiagnosticLevel::Error | DiagnosticLevel::Ice => outcome.errors.push(text),
                    _ => {}
                }
            }
            _ => {}
        }
    }
    outcome.succeeded = child.wait()?.success();
    for message in own_messages.join().unwrap_or_default() {
        if message.starts_with("warning") {
            outcome.warnings.push(message);
        } else {
            outcome.failed_package = outcome.failed_package.or_else(|| package_named_in(&message));
            outcome.errors.push(message);
        }
    }
    Ok(outcome)
}

impl Outcome {
    pub fn report_warnings(&self) {
        match self.warnings.len() {
            _ if SHOWS_WARNINGS.load(Relaxed) => self.warnings.iter().for_each(say),
            0 => {}
            1 => say("1 compiler warning; --show-warnings prints it"),
            count => say(format_args!("{count} compiler warnings; --show-warnings prints them")),
        }
    }

    /// Names the package that failed to build, unless that is `package` itself.
    pub fn failed_dependency(&self, package: &str) -> Option<&str> {
        self.failed_package.as_deref().filter(|failed| *failed != package)
    }

    /// Names the feature that the compiler says a missing item is behind.
    pub fn lacking_feature(&self) -> Option<&str> {
        self.errors.iter().find_map(|error| {
            Some(error.split_once("is gated behind the `")?.1.split_once("` feature")?.0)
        })
    }

    /// Returns a clause that blames a dependency of `package`, or nothing if the fault is its own.
    pub fn because_of_dependency(&self, package: &str) -> String {
        let failed = self.failed_dependency(package);
        failed.map_or(String::new(), |failed| format!(", because its dependency {failed} does not"))
    }
}

/// Reads the failed package's name from cargo's text, since a build script's failure is in no JSON
/// message. The name only serves to word our own error.
fn package_named_in(error: &str) -> Option<String> {
    let starts = ["error: could not compile `", "error: failed to run custom build command for `"];
    let rest = starts.iter().find_map(|start| error.strip_prefix(start))?;
    rest.split(['`', ' ']).next().map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_build_script_names_its_package() {
        let error = "error: failed to run custom build command for `b v1.0.0`\n\nCaused by:";
        assert_eq!(package_named_in(error).as_deref(), Some("b"));
    }
}
