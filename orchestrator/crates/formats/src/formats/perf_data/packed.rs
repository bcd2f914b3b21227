//! Tries unpacking the records of `perf record -z`, since the crate that reads them sets no limit.

use anyhow::{Result, anyhow};
use zstd_safe::{DCtx, InBuffer, OutBuffer};

use crate::formats::input::check_packing;

/// All of a file's compressed records are one zstd stream.
pub struct Packed {
    stream: DCtx<'static>,
    discarded: Vec<u8>,
    file_bytes: u64,
    unpacked_bytes: u64,
}

impl Packed {
    pub fn new(file_bytes: u64) -> Self {
        let discarded = vec![0; DCtx::out_size()];
        Self { stream: DCtx::create(), discarded, file_bytes, unpacked_bytes: 0 }
    }

    pub fn check(&mut self, record: &[u8]) -> Result<()> {
        let mut input = InBuffer::around(record);
        loop {
            let mut output = OutBuffer::around(&mut self.discarded[..]);
            self.stream.decompress_stream(&mut output, &mut input).map_err(|code| {
                let why = zstd_safe::get_error_name(code);
                anyhow!("the zstd data is corrupt ({why}); copy or record it again")
            })?;
            self.unpacked_bytes += output.pos() as u64;
            check_packing(self.unpacked_bytes, self.file_bytes, "perf inject")?;
            if input.pos() == record.len() && output.pos() < output.capacity() {
                return Ok(());
            }
        }
    }
}
