//! The flags that choose a workload, and say how to build and run it.

use anyhow::Result;

use crate::project::cargo;
use crate::project::spec::WorkloadSpec;
use crate::project::workload::Workload;
use crate::system::interrupt;

#[derive(clap::Args)]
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

impl BuildFlags {
    /// Once in each command that builds.
    pub fn apply(&self) -> Result<()> {
        cargo::show_warnings(self.show_warnings);
        Ok(interrupt::watch()?)
    }

    pub fn workload(self) -> Result<Workload> {
        Workload::find(self.workload.as_deref(), self.spec, &std::env::current_dir()?)
    }
}
