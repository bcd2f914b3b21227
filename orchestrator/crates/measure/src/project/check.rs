//! Runs the user's own command that tests whether a source's results are right.

use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use twinprof_model::system::{process, say, step};

use super::source::Source;

const SHOWN_LINES: usize = 30;
/// With these exit codes a shell says that it could not start a command.
const NOT_STARTED: [i32; 2] = [126, 127];

/// Returns whether the check passes, and shows its last lines if it does not. A command that cannot
/// start is an error, since it says nothing of the results.
pub fn passes(command: &str, source: &Source) -> Result<bool> {
    step(format_args!("checking {source}: {command}"));
    let workload = &source.workload;
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("exec 2>&1\n{command}")]).stderr(Stdio::piped());
    super::git::forget_hook_variables(
        shell.current_dir(source.counterpart_of(&workload.project_folder)),
    );
    // A checkout is wiped for each use, and cargo would take its build for the working tree's.
    if let Some(target) = workload.cargo_target().filter(|_| !source.is_working_tree()) {
        shell.env("CARGO_TARGET_DIR", target.target_folder.join("twinprof/build/check"));
    }
    // The settings that are being tried are in no file yet. Tests get them in any profile.
    for (key, value) in
        workload.build.variation.profile.iter().filter(|(key, _)| !key.contains('.'))
    {
        for profile in ["DEV", "TEST", "RELEASE", "BENCH"] {
            let key = key.to_uppercase().replace('-', "_");
            shell.env(format!("CARGO_PROFILE_{profile}_{key}"), value.trim_matches('"'));
        }
    }
    if !workload.build.variation.rustflags.is_empty() {
        // cargo adds this key's flags to those of its configuration, unless RUSTFLAGS replaces both.
        let present = std::env::var("RUSTFLAGS").ok();
        let name = if present.is_some() { "RUSTFLAGS" } else { "CARGO_BUILD_RUSTFLAGS" };
        shell.env(
            name,
            Vec::from_iter(present.iter().chain(&workload.build.variation.rustflags).cloned())
                .join(" "),
        );
    }
    let finished = process::output(&mut shell).context("cannot run sh for the check")?;
    let printed =
        String::from_utf8_lossy(&[finished.stdout, finished.stderr].concat()).into_owned();
    let lines: Vec<&str> = printed.lines().collect();
    let last_lines = lines[lines.len().saturating_sub(SHOWN_LINES)..].join("\n");
    ensure!(
        finished.status.code().is_none_or(|code| !NOT_STARTED.contains(&code)),
        "the check `{command}` cannot start; mend --check, or `check` in twinprof.toml:\n{last_lines}"
    );
    if !finished.status.success() {
        say(last_lines);
    }
    Ok(finished.status.success())
}
