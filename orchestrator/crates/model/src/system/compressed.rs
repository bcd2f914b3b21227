//! How many bytes a file takes to download.

use std::io::Write;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::digest::Hasher;
use super::exchange::read_json;
use super::{files, folders};

const BROTLI_QUALITY: u32 = 11;
/// The window size that the `brotli` command uses, and that every browser can read.
const BROTLI_WINDOW_BITS: u32 = 24;

/// A smaller file is compressed in less time than remembering it is worth.
const WORTH_REMEMBERING: usize = 20_000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Compressed {
    #[serde(rename = "bytes")]
    pub raw: u64,
    pub gzip: u64,
    pub brotli: u64,
}

/// What a page fetches. Each file is compressed by itself.
#[derive(Clone, Copy, Default)]
pub struct Download {
    /// The module without names and debug info.
    pub stripped: Compressed,
    /// The module as it is served.
    pub module: Compressed,
    pub glue: Compressed,
}

impl Download {
    pub fn total(&self) -> Compressed {
        [self.module, self.glue].into_iter().sum()
    }

    /// Returns what names and debug info add after brotli. No page needs them.
    pub fn names(&self) -> u64 {
        self.module.brotli.saturating_sub(self.stripped.brotli)
    }
}

impl std::iter::Sum for Compressed {
    fn sum<I: Iterator<Item = Self>>(files: I) -> Self {
        files.fold(Self::default(), |sum, file| Self {
            raw: sum.raw + file.raw,
            gzip: sum.gzip + file.gzip,
            brotli: sum.brotli + file.brotli,
        })
    }
}

impl Compressed {
    /// Compresses at the highest levels, as for a file that is compressed once and served often.
    /// That takes seconds for each megabyte, so the result is kept in the cache.
    pub fn of(bytes: &[u8]) -> Self {
        let name = || format!("{}-{}", Hasher::new().add(bytes).hex(), bytes.len());
        let memo = folders::cache()
            .ok()
            .filter(|_| bytes.len() >= WORTH_REMEMBERING)
            .map(|cache| cache.join("compressed").join(name()));
        if let Some(known) = memo.as_ref().and_then(|memo| read_json(memo).ok()) {
            return known;
        }
        let [mut gzip, mut brotli] = [Hasher::new(); 2];
        let fill = |encoder: &mut dyn Write| encoder.write_all(bytes).expect("a hasher takes all");
        fill(&mut flate2::write::GzEncoder::new(&mut gzip, flate2::Compression::best()));
        fill(&mut brotli::CompressorWriter::new(
            &mut brotli,
            0,
            BROTLI_QUALITY,
            BROTLI_WINDOW_BITS,
        ));
        let sizes = Self { raw: bytes.len() as u64, gzip: gzip.bytes, brotli: brotli.bytes };
        if let Some(memo) = memo {
            // A cache that cannot be written only costs the time again.
            let _ = files::write_if_changed(&memo, &serde_json::json!(sizes).to_string(), 0o644);
        }
        sizes
    }
}
