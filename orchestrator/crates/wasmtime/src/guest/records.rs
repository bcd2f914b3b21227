//! Receives the shim's records.
//!
//! A component's core modules can import nothing of ours. So the shim and the counters speak by
//! asking `memory.grow` for more pages than any memory has, which the limiter sees and refuses.

use twinprof_measure::capture::protocol::{Grown, Record};
use twinprof_measure::capture::timeline::Reading;
use twinprof_measure::instrument::MAILBOX_SIGNAL;

use super::state::Host;

const PAGE_BYTES: usize = 1 << 16;

impl Host {
    pub fn receive(&mut self, record: Record, payload: &[u8], fuel: u64) {
        match record {
            Record::Begin => self.restart_counting(),
            Record::Size => {}
            _ => self.settle_counts(),
        }
        if let Some(counters) = &mut self.counters {
            counters.heap.has_ended |= record == Record::End;
        }
        self.transcript.receive(record, payload, Reading { fuel, ..Reading::of_this_thread() });
    }

    /// Handles a memory's growth if it is a message, and returns whether it was. Sizes are in
    /// bytes.
    pub fn hears(&mut self, current: usize, desired: usize) -> bool {
        let pages = u32::try_from(desired.saturating_sub(current) / PAGE_BYTES).unwrap_or(0);
        let Some(inbox) = &mut self.inbox else { return false };
        if pages == MAILBOX_SIGNAL {
            return self.answer_mailbox().is_some();
        }
        match Grown::of(pages) {
            Some(Grown::Bytes(bytes, length)) => inbox.extend(&bytes[..length]),
            Some(Grown::End(kind)) => {
                let payload = std::mem::take(inbox);
                if let Some(record) = Record::from_number(kind) {
                    self.receive(record, &payload, 0);
                }
            }
            None => return false,
        }
        true
    }
}
