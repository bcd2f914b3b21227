//! Receives the shim's records: version 1 of the protocol in docs/formats.md.
//!
//! Users keep their own copies of the shim, so what is accepted here may grow but never shrink.

use std::io::{self, Read};

use serde::{Deserialize, Serialize};

use super::timeline::{Boundary, Reading, Timeline, TimelineBuilder};
use crate::profile::OutputDigest;

/// Holds `descriptor:launcher's pid` on native, and the descriptor alone under WASI.
pub const CHANNEL_VARIABLE: &str = "TWINPROF_CHANNEL_V1";
/// On wasm, the module and name of the function that the shim imports.
pub const IMPORT: (&str, &str) = ("twinprof_v1", "record");
/// The kind of record from which a run counts.
pub const BEGIN: u32 = 1;

/// Longer payloads, which can only be messages, are cut here.
const MAX_PAYLOAD_BYTES: usize = 16 << 10;

/// Everything that the shim said during one run. Empty for a workload without the shim.
pub struct Transcript {
    pub timeline: TimelineBuilder,
    outcome: Outcome,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Outcome {
    /// The shim began and never sent its completion record.
    pub unfinished: bool,
    pub output: Option<OutputDigest>,
    /// The last panic, or the error that the workload returned.
    pub message: Option<String>,
}

impl Transcript {
    pub fn new(start: Reading) -> Self {
        Self { timeline: TimelineBuilder::new(start), outcome: Outcome::default() }
    }

    pub fn receive(&mut self, kind: u32, payload: &[u8], at: Reading) {
        let text = || String::from_utf8_lossy(&payload[..payload.len().min(MAX_PAYLOAD_BYTES)]);
        let mut boundary = |boundary| self.timeline.cross(at, boundary);
        match kind {
            BEGIN => {
                boundary(Boundary::Begin);
                self.outcome.unfinished = true;
            }
            2 => boundary(Boundary::End),
            3 => boundary(Boundary::SetupBegin),
            4 => boundary(Boundary::SetupEnd),
            5 => boundary(Boundary::PhaseBegin(text().into_owned())),
            6 => boundary(Boundary::PhaseEnd),
            7 => self.outcome.message = Some(text().into_owned()),
            8 => self.outcome.message = Some(format!("Error: {}", text())),
            9 => self.outcome = Outcome { output: digest(payload), ..Outcome::default() },
            // A newer shim may say more.
            _ => {}
        }
    }

    /// Reads the native framing until the pipe closes. A record cut short by a crash is dropped.
    pub fn read(start: Reading, mut pipe: impl Read) -> Self {
        let mut transcript = Self::new(start);
        let mut read_record = || {
            let kind = u32::from_le_bytes(read_array(&mut pipe)?);
            let length = u32::from_le_bytes(read_array(&mut pipe)?);
            let wall_ns = u64::from_le_bytes(read_array(&mut pipe)?);
            let cpu_ns = u64::from_le_bytes(read_array(&mut pipe)?);
            let mut payload = Vec::new();
            if pipe.by_ref().take(length.into()).read_to_end(&mut payload)? < length as usize {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            transcript.receive(kind, &payload, Reading { wall_ns, cpu_ns, fuel: 0 });
            io::Result::Ok(())
        };
        while read_record().is_ok() {}
        transcript
    }

    pub fn finish(self, end: Reading) -> (Timeline, Outcome) {
        (self.timeline.finish(end), self.outcome)
    }
}

fn read_array<const N: usize>(pipe: &mut impl Read) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    pipe.read_exact(&mut bytes).map(|()| bytes)
}

fn digest(payload: &[u8]) -> Option<OutputDigest> {
    let (bytes, rest) = payload.split_first_chunk()?;
    let hash = u64::from_le_bytes(*rest.first_chunk()?);
    Some(Hasher { bytes: u64::from_le_bytes(*bytes), hash }.digest())
}

/// Digests what is written to it, as the shim digests a returned output.
#[derive(Clone, Copy)]
pub struct Hasher {
    bytes: u64,
    hash: u64,
}

impl Hasher {
    pub fn new() -> Self {
        Self { bytes: 0, hash: 0xcbf2_9ce4_8422_2325 }
    }

    pub fn digest(&self) -> OutputDigest {
        OutputDigest { bytes: self.bytes, fnv1a: format!("{:016x}", self.hash) }
    }
}

impl io::Write for Hasher {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.bytes += bytes.len() as u64;
        for &byte in bytes {
            self.hash = (self.hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record(kind: u32, time: u64, payload: &[u8]) -> Vec<u8> {
        let (length, time) = ((payload.len() as u32).to_le_bytes(), time.to_le_bytes());
        [&kind.to_le_bytes()[..], &length, &time, &time, payload].concat()
    }

    #[test]
    fn version_1_records_give_the_time_and_the_output() {
        let digest = [6_u64.to_le_bytes(), 0xabc_u64.to_le_bytes()].concat();
        let stream = [
            record(1, 100, b""),
            record(3, 110, b""),
            record(4, 150, b""),
            record(77, 160, b"from a later shim"),
            record(2, 200, b""),
            record(9, 900, &digest),
        ]
        .concat();
        let finish = |bytes| Transcript::read(Reading::default(), bytes).finish(Reading::default());

        let (timeline, outcome) = finish(&stream[..]);
        assert_eq!(timeline.total().cpu_ns, 60);
        assert!(!outcome.unfinished);
        assert_eq!(
            outcome.output,
            Some(OutputDigest { bytes: 6, fnv1a: "0000000000000abc".into() })
        );

        assert!(finish(&stream[..stream.len() - 1]).1.unfinished);
    }
}
