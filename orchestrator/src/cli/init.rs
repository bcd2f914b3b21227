//! `twinprof init`.

use std::path::PathBuf;

use anyhow::Result;
use twinprof_measure::project::workload::manifest_folder;
use twinprof_model::system::interrupt;

use crate::workflow::init::{Request, init, update_shim};

/// Add a workload, twinprof.toml and the `just prof*` recipes to a cargo project
#[derive(clap::Args)]
#[command(after_help = "Example: twinprof init -p mylib")]
pub struct Flags {
    /// The package whose library is to be profiled [default: the one in this folder]
    #[arg(short, long)]
    package: Option<String>,
    /// The project's Cargo.toml
    #[arg(long, value_name = "PATH")]
    manifest_path: Option<PathBuf>,
    /// For a library that needs an operating system
    #[arg(long, value_name = "TRIPLE", value_parser = ["wasm32-unknown-unknown", "wasm32-wasip1", "wasm32-wasip2"])]
    target: Option<String>,
    /// For a library that does not compile for wasm
    #[arg(long, conflicts_with = "target")]
    native_only: bool,
    /// Only replace the project's copy of the shim with this version's
    #[arg(long, conflicts_with_all = ["package", "target", "native_only"])]
    update_shim: bool,
}

pub fn run(flags: Flags) -> Result<()> {
    interrupt::watch()?;
    let Flags { package, manifest_path, target, native_only, .. } = flags;
    let folder =
        manifest_folder(manifest_path.as_deref())?.map_or_else(std::env::current_dir, Ok)?;
    let lines = if flags.update_shim {
        update_shim(&folder)?
    } else {
        init(&Request { folder, package, wasm_target: target, native_only })?
    };
    super::print(&(lines.join("\n") + "\n"))
}
