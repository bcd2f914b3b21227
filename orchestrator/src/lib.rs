//! Profiles one workload natively and on wasm, in terms of a library's own functions.
//!
//! The interface is the `twinprof` command. Data moves one way through the modules: build,
//! capture, `Profile`, pprof file, analysis, rendering.

#![cfg(unix)]

mod backends;
mod cli;
mod workflow;

/// Runs the `twinprof` command with this process's arguments.
///
/// Recording starts the current executable again with hidden subcommands, so call this from
/// `main` and from nowhere else.
pub fn main() -> std::process::ExitCode {
    cli::main()
}
