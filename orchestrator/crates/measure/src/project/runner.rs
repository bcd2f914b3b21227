//! Learns from cargo itself what `cargo run` or `cargo bench` would give a program.
//!
//! twinprof stands in as the target's runner, and writes down its arguments and its environment. So
//! `[env]`, build scripts' variables, library paths and whatever a later cargo adds are all there.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use twinprof_model::system::exchange::{read_json, write_json};

pub const SUBCOMMAND: &str = "__runner";
const PROGRAM: &str = "twinprof-runner";
const REPORT_VARIABLE: &str = "TWINPROF_RUNNER_REPORT";

#[derive(Serialize, Deserialize)]
pub struct Launch {
    pub arguments: Vec<String>,
    /// The environment variables that differ from twinprof's own.
    pub environment: Vec<(String, String)>,
}

pub struct Runner {
    folder: PathBuf,
}

impl Runner {
    /// Makes `cargo` start twinprof instead of what it builds. The caller has locked `output`.
    pub fn install(cargo: &mut Command, triple: &str, output: &Path) -> Result<Self> {
        let runner = Self { folder: output.join("runner") };
        let _ = fs::remove_dir_all(&runner.folder);
        fs::create_dir(&runner.folder)?;
        // cargo splits a runner at spaces, so it gets a plain name to find on the PATH.
        std::os::unix::fs::symlink(std::env::current_exe()?, runner.folder.join(PROGRAM))?;
        let inherited = std::env::var_os("PATH").unwrap_or_default();
        let path = std::env::split_paths(&inherited).chain([runner.folder.clone()]);
        cargo.env("PATH", std::env::join_paths(path)?).env(REPORT_VARIABLE, runner.report());
        let triple = triple.to_uppercase().replace(['-', '.'], "_");
        cargo.env(format!("CARGO_TARGET_{triple}_RUNNER"), format!("{PROGRAM} {SUBCOMMAND} --"));
        Ok(runner)
    }

    /// Reads what the runner was given, once `cargo` has ended, without the variables that twinprof
    /// set.
    pub fn launch(self, cargo: &Command) -> Result<Launch> {
        let mut launch: Launch =
            read_json(&self.report()).context("cargo did not start its runner")?;
        let mut before: BTreeMap<OsString, OsString> = std::env::vars_os().collect();
        before.extend(cargo.get_envs().filter_map(|(name, v)| Some((name.into(), v?.into()))));
        let ours = format!(":{}", self.folder.display());
        launch.environment.retain(|(name, value)| {
            // These are the package's even where twinprof, under `cargo run`, has the same.
            name.starts_with("CARGO_PKG_")
                || before.get::<OsString>(&name.into()) != Some(&value.into())
        });
        for (_, value) in launch.environment.iter_mut().filter(|(name, _)| name == "PATH") {
            *value = value.replace(&ours, "");
        }
        Ok(launch)
    }

    fn report(&self) -> PathBuf {
        self.folder.join("launch.json")
    }
}

/// The hidden subcommand. `command` is the program, and then its arguments.
pub fn serve(command: Vec<String>) -> Result<()> {
    let report = std::env::var_os(REPORT_VARIABLE).context("only cargo starts this")?;
    let environment = std::env::vars_os()
        .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    let launch = Launch {
        arguments: command.into_iter().skip(1).collect(),
        environment: environment.collect(),
    };
    write_json(report.as_ref(), &launch)
}
