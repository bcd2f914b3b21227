//! File formats. Each reads to, or writes from, the model in `profile`.

mod chrome_trace;
mod cpuprofile;
mod detect;
pub mod firefox;
pub mod folded;
mod input;
mod lines;
mod lost;
pub mod perf_data;
mod perf_script;
pub mod pprof;
mod speedscope;
mod tally;
#[cfg(test)]
mod tests;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use detect::{Format, JsonFormat};
use input::Input;
use twinprof_model::profile::Profile;

/// Reads the profile at `path`, whatever its format. `-` is stdin.
pub fn read(path: &Path) -> Result<Profile> {
    if path == Path::new("-") {
        return decode(std::io::stdin(), None).context("cannot use standard input");
    }
    let shown = path.display();
    ensure!(!path.is_dir(), "{shown} is a folder; name a profile in it");
    let file = File::open(path).with_context(|| format!("cannot read {shown} (check the path)"))?;
    decode(file, Some(path)).with_context(|| format!("cannot use {shown}"))
}

/// Reads a profile of any format from `source`. Files that belong with it are looked for beside
/// `path`.
pub fn decode(source: impl Read, path: Option<&Path>) -> Result<Profile> {
    let mut input = Input::open(source)?;
    match detect::format(&mut input)? {
        Format::Pprof => pprof::read(input),
        Format::PerfData => {
            let is_as_stored = !input.was_packed() && path.is_some_and(Path::is_file);
            perf_data::read_profile(input, path, is_as_stored)
        }
        Format::PerfScript => perf_script::read(input),
        Format::Folded => folded::read(input),
        Format::ChromeTrace => chrome_trace::read(input),
        Format::Json => {
            let json = input.into_bytes()?;
            match detect::json_format(&json)? {
                JsonFormat::Firefox => firefox::read(&json, path),
                JsonFormat::Gecko => firefox::gecko::read(&json),
                JsonFormat::CpuProfile => cpuprofile::read(&json),
                JsonFormat::ChromeTrace => chrome_trace::read(&json[..]),
                JsonFormat::Speedscope => speedscope::read(&json),
            }
        }
    }
}
