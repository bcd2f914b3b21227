//! Runs cargo in a folder of ours, shows its progress, and keeps its warnings back.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::{Context, Result};
use cargo_metadata::diagnostic::DiagnosticLevel;
use cargo_metadata::{Artifact, Message};

use crate::system::{process, say, step};

/// cargo right-aligns the verb of a status line in this many columns.
const STATUS_WIDTH: usize = 12;
/// These statuses speak of twinprof's own arrangements.
const HIDDEN_STATUSES: [&str; 2] = ["Finished", "Running"];

/// These would read as changes to the user's lock file where they are to a copy.
pub const LOCKING: [&str; 5] = ["Locking", "Adding", "Removing", "Updating", "Downgrading"];

static SHOWS_WARNINGS: AtomicBool = AtomicBool::new(false);

/// For the rest of this process.
pub fn show_warnings(show: bool) {
    SHOWS_WARNINGS.store(show, Relaxed);
}

/// cargo, to run in `folder`: from anywhere else it would miss that project's `.cargo/config.toml`.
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
    /// The compiler's, and then cargo's own.
    pub errors: Vec<String>,
    warnings: Vec<String>,
    failed_package: Option<String>,
}

/// Runs a command from [`compiling`].
pub fn run(cargo: &mut Command) -> Result<Outcome> {
    run_hiding(cargo, &[])
}

pub fn run_hiding(cargo: &mut Command, statuses: &'static [&str]) -> Result<Outcome> {
    let (mut child, _guard) = process::start(cargo.stdout(Stdio::piped()).stderr(Stdio::piped()))
        .context("cannot run cargo; install Rust from https://rustup.rs")?;
    let (stdout, stderr) = child.stdout.take().zip(child.stderr.take()).context("no pipes")?;
    let own_messages = std::thread::spawn(move || show_progress(BufReader::new(stderr), statuses));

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

    /// Goes on with a sentence about `package`, and is empty if the fault is its own.
    pub fn because_of_dependency(&self, package: &str) -> String {
        let other = self.failed_package.as_ref().filter(|failed| *failed != package);
        other.map_or(String::new(), |failed| format!(", because its dependency {failed} does not"))
    }
}

/// Passes on the status lines as they come, and returns cargo's other messages.
fn show_progress(stderr: impl BufRead, hidden: &[&str]) -> Vec<String> {
    let mut messages: Vec<String> = Vec::new();
    for line in stderr.split(b'\n').map_while(Result::ok) {
        let line = String::from_utf8_lossy(&line);
        let starts_message = line.starts_with("warning") || line.starts_with("error");
        match (status(&line), messages.last_mut()) {
            (Some(verb), _) if HIDDEN_STATUSES.contains(&verb) || hidden.contains(&verb) => {}
            (Some(_), _) => step(&line),
            (None, Some(message)) if !starts_message => message.extend(["\n", &line]),
            (None, _) => messages.push(line.into_owned()),
        }
    }
    messages
}

fn status(line: &str) -> Option<&str> {
    let (padded, rest) = line.split_at_checked(STATUS_WIDTH)?;
    let verb = padded.trim_start();
    let is_verb = verb.starts_with(char::is_uppercase) && verb.chars().all(char::is_alphabetic);
    (is_verb && rest.starts_with(' ')).then_some(verb)
}

/// A build script's failure is in no JSON message. The name only serves to word our own error.
fn package_named_in(error: &str) -> Option<String> {
    let starts = ["error: could not compile `", "error: failed to run custom build command for `"];
    let rest = starts.iter().find_map(|start| error.strip_prefix(start))?;
    rest.split(['`', ' ']).next().map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cargos_own_messages_are_told_from_its_status_lines() {
        let stderr = "warning: a@1.0.0: unused\n  in a.c\n     Running `x`\n\
            error: failed to run custom build command for `b v1.0.0`\n\nCaused by:\n  it failed\n";
        let messages = show_progress(stderr.as_bytes(), &[]);
        assert_eq!(messages[0], "warning: a@1.0.0: unused\n  in a.c");
        assert!(messages.len() == 2 && messages[1].ends_with("it failed"));
        assert_eq!(package_named_in(&messages[1]).as_deref(), Some("b"));
    }
}
