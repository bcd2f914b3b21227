//! The flags that choose what to build.

use std::path::PathBuf;

use anyhow::Result;

use crate::project::config::WorkloadSpec;
use crate::project::workload::Workload;

#[derive(clap::Args)]
#[command(next_help_heading = "What to build")]
pub struct BuildFlags {
    /// A workload of twinprof.toml, or the name of a package or a target
    #[arg(short, long, group = "choice")]
    workload: Option<String>,
    /// A binary
    #[arg(long, value_name = "NAME", group = "choice")]
    bin: Option<String>,
    /// An example
    #[arg(long, value_name = "NAME", group = "choice")]
    example: Option<String>,
    /// A bench with `harness = false`
    #[arg(long, value_name = "NAME", group = "choice")]
    bench: Option<String>,
    /// The project's Cargo.toml
    #[arg(long, value_name = "PATH")]
    manifest_path: Option<PathBuf>,
    /// The package that holds the workload
    #[arg(short, long)]
    package: Option<String>,
    /// Features to turn on, as for cargo
    #[arg(long)]
    features: Vec<String>,
    /// The cargo profile [default: release, or bench for a bench]
    #[arg(long)]
    profile: Option<String>,
    /// A crate or module that is the library; may be repeated
    #[arg(long, value_name = "NS", value_parser = clap::builder::NonEmptyStringValueParser::new(), value_delimiter = ',')]
    pub ns: Vec<String>,
}

impl BuildFlags {
    pub fn workload(self, wasm_target: Option<String>) -> Result<Workload> {
        let Self { workload, bin, example, bench, manifest_path, package, features, profile, ns } =
            self;
        let spec = WorkloadSpec {
            manifest_path,
            package,
            bin,
            example,
            bench,
            features,
            profile,
            namespace: ns,
            target: wasm_target,
            native_only: false,
        };
        Workload::find(workload.as_deref(), spec)
    }
}
