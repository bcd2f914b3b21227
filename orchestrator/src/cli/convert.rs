//! `twinprof convert`.

use std::path::PathBuf;

use anyhow::Result;
use twinprof_measure::project::captures::Capture;
use twinprof_model::system::interrupt;

use super::view_flags::PartFlags;
use crate::workflow::convert::{Target, convert};

/// Write a profile in another format
#[derive(clap::Args)]
#[command(after_help = "Example: twinprof convert perf.data -o profile.pb.gz")]
pub struct Flags {
    /// A name, or a profile's path
    #[arg(value_name = "IN")]
    capture: Capture,
    /// The file to write; `-` is stdout
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// The format [default: by OUT's extension, else pprof]
    #[arg(long, value_enum)]
    to: Option<Target>,
    /// The metric to write, or for pprof, which holds them all, to show first
    #[arg(long)]
    metric: Option<String>,
    #[command(flatten)]
    part: PartFlags,
}

pub fn run(flags: Flags) -> Result<()> {
    interrupt::watch()?;
    let to = flags.to.unwrap_or_else(|| Target::for_path(&flags.output));
    convert(&flags.capture, &flags.part.part(), flags.metric, to, &flags.output)
}
