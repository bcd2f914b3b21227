//! Receives the shim's records: version 1 of the protocol in docs/formats.md.
//!
//! Users keep their own copies of the shim, so what is accepted here may grow but never shrink.

use std::io::{self, Read};

use rustix::process::{Pid, Signal, kill_process};
use serde::{Deserialize, Serialize};

use super::reported::Reported;
use super::timeline::{Boundary, Reading, Timeline, TimelineBuilder};
use crate::profile::OutputDigest;
use crate::system::digest::Hasher;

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
    pub reported: Reported,
    outcome: Outcome,
    hold: Option<Hold>,
}

/// Stops a run where its work begins, so that it can go on together with another.
pub struct Hold {
    /// The number of the timeline's span.
    pub before_span: usize,
    pub process: Pid,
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
    pub fn new(start: Reading, hold: Option<Hold>) -> Self {
        let (reported, outcome) = Default::default();
        Self { timeline: TimelineBuilder::new(start), reported, outcome, hold }
    }

    pub fn hold_if_due(&mut self) {
        if let Some(hold) = self.hold.take_if(|hold| self.timeline.is_in_span(hold.before_span)) {
            let _ = kill_process(hold.process, Signal::STOP);
        }
    }

    pub fn receive(&mut self, kind: u32, payload: &[u8], at: Reading) {
        let text = || String::from_utf8_lossy(&payload[..payload.len().min(MAX_PAYLOAD_BYTES)]);
        let mut boundary = |boundary| self.timeline.cross(at, boundary);
        match kind {
            BEGIN => {
                boundary(Boundary::Begin);
                self.outcome.unfinished = true;
                self.reported = Reported::default();
            }
            2 => boundary(Boundary::End),
            3 => boundary(Boundary::SetupBegin),
            4 => boundary(Boundary::SetupEnd),
            5 => boundary(Boundary::PhaseBegin(text().into_owned())),
            6 => boundary(Boundary::PhaseEnd(text().into_owned())),
            7 => self.outcome.message = Some(text().into_owned()),
            8 => self.outcome.message = Some(format!("Error: {}", text())),
            9 => self.outcome = Outcome { output: digest(payload), ..Outcome::default() },
            10 => self.reported.memory_map = Some(String::from_utf8_lossy(payload).into_owned()),
            11 => self.reported.add_sample(payload),
            // These two are about the stretch that the next boundary will end.
            12 | 13 => match self.timeline.measuring() {
                Some(phase) if kind == 12 => self.reported.add_allocations(payload, phase),
                Some(_) => self.reported.add_peak(payload),
                None => {}
            },
            // A newer shim may say more.
            _ => {}
        }
        self.hold_if_due();
    }

    /// Reads the native framing until the pipe closes. A record cut short by a crash is dropped.
    pub fn read(mut self, mut pipe: impl Read) -> Self {
        let mut read_record = || {
            let kind = u32::from_le_bytes(read_array(&mut pipe)?);
            let length = u32::from_le_bytes(read_array(&mut pipe)?);
            let wall_ns = u64::from_le_bytes(read_array(&mut pipe)?);
            let cpu_ns = u64::from_le_bytes(read_array(&mut pipe)?);
            let mut payload = Vec::new();
            if pipe.by_ref().take(length.into()).read_to_end(&mut payload)? < length as usize {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            self.receive(kind, &payload, Reading { wall_ns, cpu_ns, fuel: 0 });
            io::Result::Ok(())
        };
        while read_record().is_ok() {}
        self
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
    Some(Hasher { bytes: u64::from_le_bytes(*bytes), hash }.into())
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
        let finish = |bytes| {
            Transcript::new(Reading::default(), None).read(bytes).finish(Reading::default())
        };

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
