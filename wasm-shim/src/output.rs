//! Reduces whatever a workload returns to a digest or an error message.

use std::fmt::Debug;

/// The output's length, then its 64-bit FNV-1a hash, both little-endian.
pub type Digest = [u8; 16];

/// A workload's return value. `Kind` only keeps the implementations from overlapping.
pub trait Output<Kind> {
    fn digest(self) -> Result<Option<Digest>, String>;
}

pub struct Bytes;
pub struct Nothing;
pub struct Fallible<Kind>(Kind);

impl<T: AsRef<[u8]>> Output<Bytes> for T {
    fn digest(self) -> Result<Option<Digest>, String> {
        let bytes = self.as_ref();
        let hash = bytes.iter().fold(0xcbf2_9ce4_8422_2325_u64, |hash, &byte| {
            (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
        });
        let mut digest = [0; 16];
        digest[..8].copy_from_slice(&(bytes.len() as u64).to_le_bytes());
        digest[8..].copy_from_slice(&hash.to_le_bytes());
        Ok(Some(digest))
    }
}

impl Output<Nothing> for () {
    fn digest(self) -> Result<Option<Digest>, String> {
        Ok(None)
    }
}

impl<Kind, T: Output<Kind>, E: Debug> Output<Fallible<Kind>> for Result<T, E> {
    fn digest(self) -> Result<Option<Digest>, String> {
        self.map_err(|error| format!("{error:?}"))?.digest()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_digest_is_the_length_and_the_published_fnv_1a_value() {
        let digest = "foobar".digest().unwrap().unwrap();
        assert_eq!(digest[..8], 6_u64.to_le_bytes());
        assert_eq!(digest[8..], 0x8594_4171_f739_67e8_u64.to_le_bytes());
    }

    #[test]
    fn a_result_gives_its_value_or_its_error() {
        assert_eq!(Ok::<_, ()>(vec![b'a']).digest(), "a".digest());
        assert_eq!(Ok::<_, String>(()).digest(), Ok(None));
        assert_eq!(Err::<String, _>(7).digest(), Err("7".to_owned()));
    }
}
