//! Follows a module's heap. Its allocator's hooks log events in the counters' memory, and the host
//! empties that log when it is full, and at each boundary.

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;
use serde::{Deserialize, Serialize};
use wasm_encoder::{BlockType, InstructionSink, MemArg};

use super::live::{Block, LiveHeap};

/// The address of the log, past any node. It holds the events' length in bytes, then the events.
pub const HEAP_LOG: u32 = 1 << 29;
/// A call of `find` with this tag, which no function has, asks the host to take the events.
pub const LOG_IS_FULL: u32 = 0;
const FIRST_EVENT: u32 = HEAP_LOG + 4;
const LOG_BYTES: i32 = 256 << 10;
/// An event's words are the hook's node, the freed block, the returned block and its size.
const EVENT_WORDS: usize = 4;

/// What one context's allocations in one phase left live.
#[derive(Serialize, Deserialize)]
pub struct LiveBytes {
    pub phase: Option<String>,
    pub node: u32,
    pub at_end: u64,
    pub at_peak: u64,
}

#[derive(Default)]
pub struct Heap {
    live: LiveHeap,
    phases: IndexSet<Option<String>>,
    /// The allocation sites, each a phase's number and a node.
    sites: IndexSet<(usize, u32), FxBuildHasher>,
    /// Whether the run has ended. Later events are ignored, since the output is freed after the end
    /// and was live at it.
    pub has_ended: bool,
}

/// Emits code that logs an event from the locals in `event`. `at` is a spare local.
pub fn log_event(
    code: &mut InstructionSink,
    event: [u32; EVENT_WORDS],
    at: u32,
    memory: u32,
    find: u32,
) {
    let word = |offset: u32| MemArg { offset: offset.into(), align: 2, memory_index: memory };
    code.i32_const(0).i32_load(word(HEAP_LOG)).local_tee(at).i32_const(LOG_BYTES).i32_ge_u();
    code.if_(BlockType::Empty).i32_const(LOG_IS_FULL as i32).i32_const(0).call(find).drop();
    code.i32_const(0).local_set(at).end();
    for (offset, local) in (FIRST_EVENT..).step_by(4).zip(event) {
        code.local_get(at).local_get(local).i32_store(word(offset));
    }
    code.i32_const(0).local_get(at).i32_const(4 * EVENT_WORDS as i32).i32_add();
    code.i32_store(word(HEAP_LOG));
}

/// Empties the log in the counters' memory.
pub fn take_heap_events(memory: &mut [u8]) -> &[u8] {
    let (length, events) = memory[HEAP_LOG as usize..].split_at_mut(4);
    &events[..u32::from_le_bytes(std::mem::take(&mut length.as_chunks_mut().0[0])) as usize]
}

impl Heap {
    /// Applies logged events. Blocks that `setup` allocates are not followed, but it may free those
    /// that are.
    pub fn add_events(&mut self, events: &[u8], measured_phase: &Option<Option<String>>) {
        if self.has_ended || events.is_empty() {
            return;
        }
        let phase = measured_phase.clone().map(|phase| self.phases.insert_full(phase).0);
        for event in events.as_chunks::<4>().0.as_chunks::<EVENT_WORDS>().0 {
            let [node, freed, block, bytes] = event.map(u32::from_le_bytes);
            let has_failed = block == 0 && bytes > 0;
            if freed != 0 && !has_failed {
                self.live.remove(freed as usize);
            }
            if let Some(phase) = phase.filter(|_| block != 0) {
                let site = self.sites.insert_full((phase, node)).0;
                self.live.add(block as usize, Block { site, bytes: bytes.into() });
            }
        }
    }

    pub fn finish(&self) -> Vec<LiveBytes> {
        let by_site = self.live.by_site().map(|(site, [at_end, at_peak])| {
            let (phase, node) = self.sites[site];
            LiveBytes { phase: self.phases[phase].clone(), node, at_end, at_peak }
        });
        by_site.collect()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn the_end_and_the_peak_are_those_of_a_model_that_copies_every_site_at_every_peak() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let (mut heap, mut blocks) = (Heap::default(), BTreeMap::<u32, (usize, u32)>::new());
            let (mut now, mut at_peak) = ([0; 5], [0; 5]);
            for _ in 0..random.usize(1..100) {
                let (address, node, bytes) =
                    (7 * random.u32(1..20), random.usize(..5), random.u32(1..99_000));
                let event = match blocks.remove(&address) {
                    None => [node as u32, 0, address, bytes],
                    Some(_) if random.bool() => [node as u32, address, address, bytes],
                    Some(_) => [node as u32, address, 0, 0],
                };
                blocks.extend((event[2] != 0).then_some((address, (node, bytes))));
                heap.add_events(event.map(u32::to_le_bytes).as_flattened(), &Some(None));
                now = [0; 5];
                for &(node, bytes) in blocks.values() {
                    now[node] += u64::from(bytes);
                }
                if now.iter().sum::<u64>() > at_peak.iter().sum() {
                    at_peak = now;
                }
            }
            let mut found = [[0; 5]; 2];
            for live in heap.finish() {
                found[0][live.node as usize] = live.at_end;
                found[1][live.node as usize] = live.at_peak;
            }
            assert_eq!(found, [now, at_peak]);
        }
    }
}
