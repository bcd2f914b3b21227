//! Reads a profile and writes it in another format.

use std::io::Write;
use std::path::Path;

use anyhow::{Result, bail};
use flate2::Compression;
use flate2::write::GzEncoder;
use twinprof_analysis::analysis::View;
use twinprof_formats::formats::{firefox, folded, pprof};
use twinprof_measure::project::captures::Capture;
use twinprof_model::system::say;

use super::open::{Part, open};
use super::outputs::write_one;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Target {
    Pprof,
    Firefox,
    Folded,
}

impl Target {
    pub fn for_path(path: &Path) -> Self {
        let name = path.to_string_lossy().to_lowercase();
        match name.trim_end_matches(".gz").rsplit('.').next() {
            Some("json") => Self::Firefox,
            Some("folded" | "collapsed" | "txt" | "-") => Self::Folded,
            _ => Self::Pprof,
        }
    }
}

pub fn convert(
    capture: &Capture,
    part: &Part,
    metric: Option<String>,
    to: Target,
    output: &Path,
) -> Result<()> {
    let view = View { metric, ..View::default() };
    let mut opened = view.having_metric(open(capture, part)?, |stored| &stored.profile)?;
    let [stored] = &mut opened[..] else {
        bail!("{capture} has two back ends; choose one with --backend")
    };
    let metric = view.metric_in(&stored.profile)?.clone();
    stored.profile.set_default_metric(&metric);
    let profile = &stored.profile;
    profile.caveats.iter().for_each(|caveat| say(format_args!("! {caveat}")));

    let write = |mut out: &mut dyn Write| match to {
        Target::Pprof => pprof::write_whole(profile, &mut out),
        Target::Firefox => firefox::write_metric(profile, &metric, &mut out),
        Target::Folded => folded::write(profile, &metric, &mut out),
    };
    write_one(output, &[&stored.path], |out| {
        if to == Target::Pprof || output.extension() != Some("gz".as_ref()) {
            return write(out);
        }
        let mut packed = std::io::BufWriter::new(GzEncoder::new(out, Compression::fast()));
        write(&mut packed)?;
        packed.into_inner().map_err(|error| error.into_error())?.finish()?;
        Ok(())
    })
}
