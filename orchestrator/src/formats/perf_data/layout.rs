//! Checks that a perf.data file holds what its header promises. The crate that parses it trusts
//! those sizes, and would allocate whatever they say.

use std::fs::File;
use std::os::unix::fs::FileExt;

use anyhow::{Result, bail, ensure};

const HEADER_BYTES: usize = 104;
const PIPE_HEADER_BYTES: u64 = 16;
/// The bit among the features of a file that `perf record -z` wrote.
const COMPRESSED: u64 = 1 << 27;
const TRACING_DATA: u32 = 66;
const AUXTRACE: u32 = 71;

pub enum Layout {
    File,
    /// Written to a pipe: nothing but records.
    Pipe,
}

pub fn check(file: &File) -> Result<Layout> {
    let length = file.metadata()?.len();
    let word = |offset: u64| {
        let mut bytes = [0; 8];
        match file.read_exact_at(&mut bytes, offset) {
            Ok(()) => Ok(u64::from_le_bytes(bytes)),
            Err(_) => bail!("it is cut short at byte {length}; copy or record it again"),
        }
    };
    let section_end = |at: u64| {
        let end = word(at)?.saturating_add(word(at + 8)?);
        ensure!(
            end <= length,
            "it is cut short at byte {length}, before a section ends at {end}; copy or record it again"
        );
        Ok(end)
    };
    ensure!(
        word(0)?.to_le_bytes() == *b"PERFILE2",
        "it is big-endian; convert it with perf script"
    );
    if word(8)? == PIPE_HEADER_BYTES {
        let mut offset = PIPE_HEADER_BYTES;
        while offset < length {
            let header = word(offset)?;
            // These two kinds are followed by data that their own size leaves out.
            let trailing = match header as u32 {
                TRACING_DATA => word(offset + 4)? >> 32,
                AUXTRACE => word(offset + 8)?,
                _ => 0,
            };
            ensure!(header >> 48 >= 8, "the record at byte {offset} is corrupt; record it again");
            offset = (offset + (header >> 48)).saturating_add(trailing);
        }
        ensure!(offset == length, "it is cut short at byte {length}; copy or record it again");
        return Ok(Layout::Pipe);
    }
    ensure!(
        word(8)? == HEADER_BYTES as u64,
        "its header has an unknown size, {}; convert it with perf script",
        word(8)?
    );
    ensure!((1..=length).contains(&word(16)?), "the size of its events, at byte 16, is corrupt");
    let [_, data_end, _] = [section_end(24)?, section_end(40)?, section_end(56)?];
    ensure!(word(48)? > 0, "perf did not finish writing it; record it again");
    ensure!(
        word(72)? & COMPRESSED == 0,
        "it is compressed; record without -z, or convert it with perf script"
    );
    let features: u32 =
        [word(72)?, word(80)?, word(88)?, word(96)?].map(u64::count_ones).iter().sum();
    (0..u64::from(features))
        .try_for_each(|feature| section_end(data_end + 16 * feature).map(drop))?;
    Ok(Layout::File)
}
