//! File formats. Each reads to, or writes from, the model in `profile`.

pub mod firefox;
pub mod perf_data;
pub mod pprof;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use flate2::read::MultiGzDecoder;

use crate::profile::Profile;

const MAX_UNPACKED_BYTES: u64 = 1 << 30;

/// Reads the profile at `path`, gzipped or not. `-` is stdin.
pub fn read(path: &Path) -> Result<Profile> {
    let shown = path.display();
    let stored = match path == Path::new("-") {
        true => read_within_limit(std::io::stdin()),
        false => File::open(path).map_err(Into::into).and_then(read_within_limit),
    };
    let stored = stored.with_context(|| format!("cannot read {shown} (check the path)"))?;
    decode(stored).with_context(|| format!("cannot use {shown} (record it again)"))
}

fn decode(mut bytes: Vec<u8>) -> Result<Profile> {
    if bytes.starts_with(&[0x1f, 0x8b]) {
        bytes = read_within_limit(MultiGzDecoder::new(&bytes[..]))
            .context("the gzip data is corrupt or cut short")?;
    }
    ensure!(!bytes.is_empty(), "the file is empty");
    pprof::read(&bytes)
}

fn read_within_limit(source: impl Read) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let length = source.take(MAX_UNPACKED_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(length as u64 <= MAX_UNPACKED_BYTES, "it holds more than the limit of 1 GiB");
    Ok(bytes)
}
