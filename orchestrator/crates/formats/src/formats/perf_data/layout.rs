//! Checks that a perf.data file holds what its headers promise. The crate that parses it trusts
//! those sizes, and would allocate whatever they say.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use anyhow::{Context, Result, bail, ensure};

use super::packed::Packed;

const HEADER_BYTES: u64 = 104;
const PIPE_HEADER_BYTES: u64 = 16;
const SECTION_BYTES: u64 = 16;
/// The header bit of the feature that describes the events.
const EVENT_DESCRIPTIONS: u64 = 12;
/// Kinds of record.
const TRACING_DATA: u32 = 66;
const AUXTRACE: u32 = 71;
const FEATURE: u32 = 80;
const COMPRESSED: u32 = 81;
const COMPRESSED_AND_PADDED: u32 = 83;

pub enum Layout {
    File,
    /// The layout that perf writes to a pipe, which has nothing but records.
    Pipe,
}

pub fn check(file: &File) -> Result<Layout> {
    let bytes = Bytes { file, length: file.metadata()?.len() };
    ensure!(
        bytes.word(0)?.to_le_bytes() == *b"PERFILE2",
        "it is big-endian; convert it with perf script"
    );
    match bytes.word(8)? {
        PIPE_HEADER_BYTES => {
            bytes.check_records(PIPE_HEADER_BYTES..bytes.length).map(|()| Layout::Pipe)
        }
        HEADER_BYTES => bytes.check_sections().map(|()| Layout::File),
        size => bail!("its header has an unknown size, {size}; convert it with perf script"),
    }
}

struct Bytes<'a> {
    file: &'a File,
    length: u64,
}

impl Bytes<'_> {
    fn reaches(&self, end: u64) -> Result<u64> {
        ensure!(
            end <= self.length,
            "it is cut short at byte {}, or corrupt; copy or record it again",
            self.length
        );
        Ok(end)
    }

    fn word(&self, offset: u64) -> Result<u64> {
        let mut bytes = [0; 8];
        self.reaches(offset.saturating_add(8))?;
        self.file.read_exact_at(&mut bytes, offset)?;
        Ok(u64::from_le_bytes(bytes))
    }

    fn halves(&self, offset: u64) -> Result<[u64; 2]> {
        self.word(offset).map(|word| [word & u64::from(u32::MAX), word >> 32])
    }

    /// The end of the section whose offset and size are at `at`.
    fn section_end(&self, at: u64) -> Result<u64> {
        self.reaches(self.word(at)?.saturating_add(self.word(at + 8)?))
    }

    fn check_sections(&self) -> Result<()> {
        let (event_bytes, events_end, data_end) =
            (self.word(16)?, self.section_end(24)?, self.section_end(40)?);
        ensure!(
            (SECTION_BYTES + 1..=self.length).contains(&event_bytes),
            "the size of its events, at byte 16, is corrupt"
        );
        ensure!(self.word(48)? > 0, "perf did not finish writing it; record it again");
        ensure!(
            self.word(64)? == 0,
            "it is from a perf before 3.12, or corrupt; convert it with perf script"
        );
        // Each event ends in the section of its ids.
        let ends = (self.word(24)?..=events_end).step_by(event_bytes as usize).skip(1);
        ends.into_iter().try_for_each(|end| self.section_end(end - SECTION_BYTES).map(drop))?;

        let bits = [self.word(72)?, self.word(80)?, self.word(88)?, self.word(96)?];
        let features = (0..256).filter(|bit| bits[*bit as usize / 64] >> (bit % 64) & 1 == 1);
        for (at, feature) in (data_end..).step_by(SECTION_BYTES as usize).zip(features) {
            self.section_end(at)?;
            self.check_feature(feature, self.word(at)?)?;
        }
        self.check_records(self.word(40)?..data_end)
    }

    fn check_records(&self, records: Range<u64>) -> Result<()> {
        let (mut offset, mut packed) = (records.start, Packed::new(self.length));
        while offset < records.end {
            let header = self.word(offset)?;
            ensure!(header >> 48 >= 8, "the record at byte {offset} is corrupt; record it again");
            let (body, end) = (offset + 8, self.reaches(offset + (header >> 48))?);
            let mut unpack = |start, length: u64| {
                let mut bytes = vec![0; length.min(end.saturating_sub(start)) as usize];
                self.file.read_exact_at(&mut bytes, start)?;
                packed.check(&bytes).with_context(|| format!("in the record at byte {offset}"))
            };
            // Two kinds of record are followed by data that their own size leaves out.
            let trailing = match header as u32 {
                TRACING_DATA => self.halves(offset + 4)?[1],
                AUXTRACE => self.word(body)?,
                FEATURE => self.check_feature(self.halves(body)?[0], body + 8).map(|()| 0)?,
                COMPRESSED => unpack(body, u64::MAX).map(|()| 0)?,
                COMPRESSED_AND_PADDED => unpack(body + 8, self.word(body)?).map(|()| 0)?,
                _ => 0,
            };
            offset = self.reaches(end.saturating_add(trailing))?;
        }
        Ok(())
    }

    fn check_feature(&self, feature: u64, start: u64) -> Result<()> {
        if feature == EVENT_DESCRIPTIONS {
            let ([events, attribute_bytes], mut offset) = (self.halves(start)?, start + 8);
            for _ in 0..events {
                let [ids, name_bytes] = self.halves(offset + attribute_bytes)?;
                offset = self.reaches(offset + attribute_bytes + 8 + name_bytes + 8 * ids)?;
            }
        }
        Ok(())
    }
}
