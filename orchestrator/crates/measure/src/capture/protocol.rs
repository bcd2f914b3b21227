//! Receives the shim's records: version 1 of the protocol in docs/formats.md.
//!
//! Users keep their own copies of the shim, so what is accepted here may grow but never shrink.

use std::io::{self, Read};

use rustix::process::{Pid, Signal, kill_process};
use serde::{Deserialize, Serialize};
use twinprof_model::profile::OutputDigest;
use twinprof_model::system::digest::Hasher;

use super::reported::Reported;
use super::timeline::{Boundary, Reading, Timeline, TimelineBuilder};

/// The variable that holds `descriptor:launcher's pid` natively, and only the descriptor under
/// WASI.
pub const CHANNEL_VARIABLE: &str = "TWINPROF_CHANNEL_V1";
/// For a component or a native program, which get no answers: what the shim's `size` multiplies by, as the bits of an
/// `f64` in hexadecimal.
pub const SIZE_VARIABLE: &str = "TWINPROF_SIZE_V1";
/// Under WASI, the descriptor to which the shim sends.
pub const WASI_SOCKET: u32 = 0x7477_696e;
/// On wasm, the module and name of the function that the shim imports.
pub const IMPORT: (&str, &str) = ("twinprof_v1", "record");

/// The kinds of record. `wasm-shim/src/channel.rs` has the same numbers.
#[derive(Clone, Copy, PartialEq)]
pub enum Record {
    Begin = 1,
    End = 2,
    SetupBegin = 3,
    SetupEnd = 4,
    PhaseBegin = 5,
    PhaseEnd = 6,
    Panic = 7,
    Error = 8,
    Done = 9,
    MemoryMap = 10,
    Sample = 11,
    Allocations = 12,
    PeakLiveBytes = 13,
    Report = 14,
    Size = 15,
    LiveBytes = 16,
}

impl Record {
    /// Decodes a kind of record. Returns `None` for one that only a newer shim sends.
    pub fn from_number(number: u32) -> Option<Self> {
        use Record::*;
        let boundaries = [Begin, End, SetupBegin, SetupEnd, PhaseBegin, PhaseEnd];
        let of_stacks = [MemoryMap, Sample, Allocations, PeakLiveBytes, LiveBytes];
        let others = [Panic, Error, Done, Report, Size];
        boundaries
            .into_iter()
            .chain(of_stacks)
            .chain(others)
            .find(|record| *record as u32 == number)
    }
}

/// A component's shim sends a record in pieces, each as the number of pages for a `memory.grow`.
#[derive(Debug, PartialEq)]
pub enum Grown {
    /// The payload's next bytes, and how many of the three are used.
    Bytes([u8; 3], usize),
    /// The end of a record, with the record's kind.
    End(u32),
}

impl Grown {
    pub fn of(pages: u32) -> Option<Self> {
        match pages.to_le_bytes() {
            [.., 0x80] => Some(Self::End(pages & 0xff_ffff)),
            [bytes @ .., tag @ 0x81..=0x83] => Some(Self::Bytes(bytes, usize::from(tag & 3))),
            _ => None,
        }
    }
}

/// Longer payloads, which can only be messages, are cut here.
const MAX_PAYLOAD_BYTES: usize = 16 << 10;
/// The shim and the preloaded sampler read the clock under different locks.
const CLOCK_SLACK_NS: u64 = 100_000;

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
    /// A forked child sent records too, which the first release's shim allows.
    pub has_two_senders: bool,
    /// The lines in which a suite answers its plan.
    pub reports: Vec<String>,
    /// The argument of the first call of `size`.
    pub usual_size: Option<u64>,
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

    pub fn receive(&mut self, record: Record, payload: &[u8], at: Reading) {
        let text = || String::from_utf8_lossy(&payload[..payload.len().min(MAX_PAYLOAD_BYTES)]);
        let measured_phase = self.timeline.measuring();
        let mut boundary = |boundary| self.timeline.cross(at, boundary);
        match record {
            Record::Begin => {
                boundary(Boundary::Begin);
                self.outcome.unfinished = true;
                self.reported = Reported::default();
            }
            Record::End => boundary(Boundary::End),
            Record::SetupBegin => boundary(Boundary::SetupBegin),
            Record::SetupEnd => boundary(Boundary::SetupEnd),
            Record::PhaseBegin => boundary(Boundary::PhaseBegin(text().into_owned())),
            Record::PhaseEnd => boundary(Boundary::PhaseEnd(text().into_owned())),
            Record::Panic => self.outcome.message = Some(text().into_owned()),
            Record::Error => self.outcome.message = Some(format!("Error: {}", text())),
            Record::Done => {
                (self.outcome.unfinished, self.outcome.message) = (false, None);
                self.outcome.output = digest(payload);
            }
            Record::MemoryMap => {
                self.reported.memory_map = Some(String::from_utf8_lossy(payload).into_owned());
            }
            Record::Report => self.outcome.reports.push(text().into_owned()),
            Record::Sample => self.reported.add_sample(payload),
            Record::Size => self.outcome.usual_size = self.outcome.usual_size.or(number(payload)),
            Record::LiveBytes => self.reported.add_live_bytes(payload),
            // These two are about the interval that the next boundary will end.
            Record::Allocations => self.reported.add_allocations(payload, measured_phase),
            Record::PeakLiveBytes if measured_phase.is_none() => {}
            Record::PeakLiveBytes => self.reported.add_peak(payload),
        }
        self.hold_if_due();
    }

    /// Reads the native framing until the pipe closes. A record cut short by a crash is dropped.
    pub fn read(mut self, mut pipe: impl Read) -> Self {
        let mut latest_cpu_ns = 0;
        let mut read_record = || {
            let kind = u32::from_le_bytes(read_array(&mut pipe)?);
            let length = u32::from_le_bytes(read_array(&mut pipe)?);
            let wall_ns = u64::from_le_bytes(read_array(&mut pipe)?);
            let cpu_ns = u64::from_le_bytes(read_array(&mut pipe)?);
            let mut payload = Vec::new();
            if pipe.by_ref().take(length.into()).read_to_end(&mut payload)? < length as usize {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            // A child's CPU clock starts again from 0, and one process's never runs backwards.
            self.outcome.has_two_senders |= cpu_ns + CLOCK_SLACK_NS < latest_cpu_ns;
            latest_cpu_ns = cpu_ns;
            if let Some(record) = Record::from_number(kind) {
                self.receive(record, &payload, Reading { wall_ns, cpu_ns, fuel: 0 });
            }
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

pub fn number(payload: &[u8]) -> Option<u64> {
    payload.first_chunk().copied().map(u64::from_le_bytes)
}

/// What the shim's `size` returns. host/records.mjs rounds alike.
pub fn scaled_size(usual: u64, factor: f64) -> u64 {
    if factor == 1.0 { usual } else { (usual as f64 * factor).round() as u64 }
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
    fn a_cpu_clock_that_runs_backwards_shows_a_second_sender() {
        let has_two_senders = |times: [u64; 3]| {
            let stream =
                [record(1, times[0], b""), record(5, times[1], b"a"), record(9, times[2], b"")];
            let transcript = Transcript::new(Reading::default(), None).read(&stream.concat()[..]);
            transcript.finish(Reading::default()).1.has_two_senders
        };
        assert!(!has_two_senders([1_000_000, 2_000_000, 3_000_000]));
        assert!(has_two_senders([1_000_000, 10_000, 3_000_000]));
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
