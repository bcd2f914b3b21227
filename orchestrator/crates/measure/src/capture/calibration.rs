//! The calibration loops: fixed work that is timed after each run, to learn the machine's own
//! speed.
//!
//! On a shared host a core can run at half speed for seconds, or lose most of its cache, while its
//! sibling thread serves someone else. No load figure shows that, and a whole capture can fall
//! inside such a period.

use std::hint::black_box;

use rustix::process::Pid;
use twinprof_platform::{Os, System};

use crate::capture::timeline::Reading;

/// Captures are compared by these loops' times, so their work must never change. Unoptimized, a
/// step takes about a hundred times as long.
const STEPS: u64 = if cfg!(debug_assertions) { 3_000 } else { 300_000 };
const TRIES: usize = 5;
/// The table's 4-byte entries about fill a core's own cache, where losing a part of it shows most.
const TABLE_ENTRIES: u32 = 1 << 18;

/// Each loop's CPU time.
#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
pub struct LoopTimes {
    pub arithmetic_ns: u64,
    pub cache_ns: u64,
}

/// Times the loops on this thread's core.
pub fn here() -> LoopTimes {
    let table =
        Vec::from_iter((0..TABLE_ENTRIES).map(|index| index.wrapping_mul(0x9e37_79b1) >> 14));
    LoopTimes { arithmetic_ns: median_time(compute), cache_ns: median_time(|| chase(&table)) }
}

fn median_time(work: impl Fn()) -> u64 {
    let mut times = [(); TRIES].map(|()| {
        let start = Reading::of_this_thread();
        work();
        Reading::of_this_thread().cpu_ns - start.cpu_ns
    });
    times.sort_unstable();
    times[TRIES / 2]
}

/// Times the loops on the core where `ended`, which is not yet reaped, last ran.
pub fn on_core_of(ended: Pid) -> Option<LoopTimes> {
    let there = std::thread::spawn(move || {
        move_to_core_of(ended);
        here()
    });
    there.join().ok()
}

/// Keeps the core's arithmetic units full, which is what suffers most from a busy sibling.
fn compute() {
    let mut lanes = black_box([1_u64, 2, 3, 4, 5, 6]);
    for step in 0..black_box(STEPS) {
        for (lane, bits) in lanes.iter_mut().zip(5..) {
            *lane = (*lane ^ step).rotate_left(bits).wrapping_add(step);
        }
    }
    black_box(lanes.into_iter().fold(0, u64::wrapping_add));
}

/// Follows a chain of dependent loads, so that the time is the cache's latency.
fn chase(table: &[u32]) {
    let next = |at: u32, step: u32| table[(at.wrapping_add(step) % TABLE_ENTRIES) as usize];
    black_box((0..black_box(STEPS as u32 / 3)).fold(0, next));
}

fn move_to_core_of(process: Pid) -> Option<()> {
    Os::pin_this_thread(Os::ended(process)?.last_core?).ok()
}
