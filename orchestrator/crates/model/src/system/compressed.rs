//! How many bytes a file takes to download.

use std::io::Write;

use super::digest::Hasher;

const BROTLI_QUALITY: u32 = 11;
/// The window size that the `brotli` command uses, and that every browser can read.
const BROTLI_WINDOW_BITS: u32 = 24;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Compressed {
    pub raw: u64,
    pub gzip: u64,
    pub brotli: u64,
}

impl Compressed {
    /// Compresses at the highest levels, as for a file that is compressed once and served often.
    pub fn of(bytes: &[u8]) -> Self {
        let [mut gzip, mut brotli] = [Hasher::new(); 2];
        let fill = |encoder: &mut dyn Write| encoder.write_all(bytes).expect("a hasher takes all");
        fill(&mut flate2::write::GzEncoder::new(&mut gzip, flate2::Compression::best()));
        fill(&mut brotli::CompressorWriter::new(
            &mut brotli,
            0,
            BROTLI_QUALITY,
            BROTLI_WINDOW_BITS,
        ));
        Self { raw: bytes.len() as u64, gzip: gzip.bytes, brotli: brotli.bytes }
    }
}
