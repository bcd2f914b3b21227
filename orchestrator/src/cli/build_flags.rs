//! The flags that choose a workload, and say how to build and run it.

use anyhow::Result;
use twinprof_measure::project::cargo;
use twinprof_measure::project::spec::WorkloadSpec;
use twinprof_measure::project::workload::Workload;
use twinprof_model::system::interrupt;
use twinprof_model::system::text::shell_word;

use crate::workflow::choice;

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "What to build")]
pub struct BuildFlags {
    /// A workload of twinprof.toml, or the name of a package or a target
    #[arg(short, long, group = "choice")]
    pub workload: Option<String>,
    /// Print the compiler's warnings, and not only their number
    #[arg(long)]
    show_warnings: bool,
    #[command(flatten)]
    pub spec: WorkloadSpec,
}

#[derive(clap::Args)]
pub struct BenchesFlag {
    /// Take each case of the criterion and divan suites by itself, or each that matches
    #[arg(long, value_name = "PATTERN", num_args = 0..=1, require_equals = true, default_missing_value = "", conflicts_with = "case")]
    pub benches: Option<String>,
}

/// Returns the `record` command to suggest for a workload, without its flags.
pub fn record_command(workload: &Workload) -> String {
    format!("record {}", choice::word_for(workload))
}

impl BuildFlags {
    /// Each command that builds calls this once.
    pub fn apply(&self) -> Result<()> {
        cargo::show_warnings(self.show_warnings);
        Ok(interrupt::watch()?)
    }

    pub fn with_case(mut self, case: Option<String>) -> Self {
        self.spec.case = case;
        self
    }

    /// Spells the flags, each after a space, to end a command that is suggested next.
    pub fn as_typed(&self) -> Result<String> {
        let here = std::env::current_dir()?;
        let spec = self.spec.clone().relative_to(&here);
        let workload = self.workload.iter().map(|name| format!("-w {}", shell_word(name)));
        let parts = workload.chain([spec.other_flags(&here), spec.work_flags(&here)]);
        Ok(parts.filter(|part| !part.is_empty()).map(|part| format!(" {part}")).collect())
    }

    /// Spells those of a stored `record` command, or nothing if that cannot be read.
    pub fn recorded_in(command: &[String]) -> String {
        let words = ["twinprof"].into_iter().chain(command.iter().map(String::as_str));
        match <super::Cli as clap::Parser>::try_parse_from(words).map(|cli| cli.command) {
            Ok(Some(super::Command::Record(flags))) => flags.build.as_typed().unwrap_or_default(),
            _ => String::new(),
        }
    }

    pub fn workload(self) -> Result<Workload> {
        Workload::find(self.workload.as_deref(), self.spec, &std::env::current_dir()?)
    }
}
