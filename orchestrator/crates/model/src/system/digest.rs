//! 64-bit FNV-1a, the hash that the shim uses. Unlike std's, it is the same in every release.

use std::io;

#[derive(Clone, Copy, PartialEq)]
pub struct Hasher {
    pub bytes: u64,
    pub hash: u64,
}

impl Default for Hasher {
    fn default() -> Self {
        Self::new()
    }
}

impl Hasher {
    pub fn new() -> Self {
        Self { bytes: 0, hash: 0xcbf2_9ce4_8422_2325 }
    }

    #[expect(clippy::should_implement_trait, reason = "hashing more bytes is no sum")]
    pub fn add(mut self, bytes: &[u8]) -> Self {
        self.bytes += bytes.len() as u64;
        for &byte in bytes {
            self.hash = (self.hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        }
        self
    }

    pub fn hex(self) -> String {
        format!("{:016x}", self.hash)
    }
}

impl io::Write for Hasher {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        *self = self.add(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
