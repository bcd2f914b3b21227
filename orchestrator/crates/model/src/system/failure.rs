//! An error with its kind, which decides the exit code, and a summary that fits on a line.

use std::fmt;

/// A summary keeps this many lines of a message that has no better one.
const SUMMARY_LINES: usize = 3;

/// An error that can be cloned, unlike `anyhow::Error`, so that one failed build can be reported
/// for each of its cases.
#[derive(Clone, Debug, PartialEq)]
pub struct Failure {
    pub kind: FailureKind,
    message: String,
    summary: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FailureKind {
    /// The user's flags, files or machine do not allow what was asked.
    BadInput,
    /// A build, a workload or a profiler failed.
    Run,
    TimedOut,
}

/// Makes the error for a build, a workload or a profiler that failed.
#[macro_export]
macro_rules! run_failure {
    ($($message:tt)*) => {{
        use $crate::system::failure::{Failure, FailureKind};
        anyhow::Error::new(Failure::new(FailureKind::Run, format!($($message)*)))
    }};
}
pub use run_failure;

impl Failure {
    pub fn new(kind: FailureKind, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { kind, summary: on_one_line(&message), message }
    }

    /// Keeps what an error says, with the context that it gathered.
    pub fn of(error: &anyhow::Error) -> Self {
        let summaries = error.chain().map(|cause| match cause.downcast_ref::<Self>() {
            Some(failure) => failure.summary.clone(),
            None => on_one_line(&cause.to_string()),
        });
        Self {
            kind: error.downcast_ref::<Self>().map_or(FailureKind::BadInput, |inner| inner.kind),
            message: format!("{error:#}"),
            summary: summaries.collect::<Vec<_>>().join(": "),
        }
    }

    /// Replaces the default summary, the message's first lines, if `summary` is given.
    pub fn with_summary(self, summary: Option<&str>) -> Self {
        Self { summary: summary.map_or(self.summary, on_one_line), ..self }
    }

    /// Prefixes the failure with where it happened, such as "on the base".
    pub fn within(&self, context: impl fmt::Display) -> Self {
        Self {
            kind: self.kind,
            message: format!("{context}: {}", self.message),
            summary: format!("{context}: {}", self.summary),
        }
    }

    /// Returns the cause alone, for a table or a caveat.
    pub fn summary(&self) -> &str {
        &self.summary
    }
}

/// Returns the cause of an error on one line.
pub fn brief(error: &anyhow::Error) -> String {
    Failure::of(error).summary
}

fn on_one_line(text: &str) -> String {
    let lines = text.lines().map(|line| line.trim().trim_end_matches(':'));
    lines.filter(|line| !line.is_empty()).take(SUMMARY_LINES).collect::<Vec<_>>().join(": ")
}

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        Self::of(&error)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Failure {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn context_is_kept_in_the_message_and_in_the_summary_and_leaves_the_kind() {
        let panic = Failure::new(FailureKind::Run, "it failed\nthread 7 panicked\nstack");
        let error = anyhow::Error::new(panic.with_summary(Some("panicked at a.rs:1:\noh")));
        let failure = Failure::of(&error.context("on the base"));
        assert_eq!(failure.summary(), "on the base: panicked at a.rs:1: oh");
        assert_eq!(failure.to_string(), "on the base: it failed\nthread 7 panicked\nstack");
        assert_eq!(failure.kind, FailureKind::Run);
        assert_eq!(Failure::of(&anyhow::anyhow!("no such file")).kind, FailureKind::BadInput);
    }
}
