//! The calibration loop: fixed work that is timed after each run, to learn the machine's own speed.
//!
//! On a shared host a core can run at half speed for seconds, while its sibling thread serves
//! someone else. No load figure shows that, and a whole capture can fall inside such a period.

use std::hint::black_box;

use rustix::process::Pid;

use crate::capture::timeline::Reading;
use crate::system::cores::pin_this_thread;
use crate::system::proc;

/// Captures are compared by this work's time, so it must never change. Unoptimized, a step takes
/// about a hundred times as long.
const STEPS: u64 = if cfg!(debug_assertions) { 3_000 } else { 300_000 };
const TRIES: usize = 5;

/// The work's CPU time on this thread's core.
pub fn here() -> u64 {
    let mut times = [(); TRIES].map(|()| {
        let start = Reading::of_this_thread();
        work();
        Reading::of_this_thread().cpu_ns - start.cpu_ns
    });
    times.sort_unstable();
    times[TRIES / 2]
}

/// The same on the core where `ended`, which is not yet reaped, last ran.
pub fn on_core_of(ended: Pid) -> Option<u64> {
    let there = std::thread::spawn(move || {
        move_to_core_of(ended);
        here()
    });
    there.join().ok()
}

/// Keeps the core's arithmetic units full, which is what suffers most from a busy sibling.
fn work() {
    let mut lanes = black_box([1_u64, 2, 3, 4, 5, 6]);
    for step in 0..black_box(STEPS) {
        for (lane, bits) in lanes.iter_mut().zip(5..) {
            *lane = (*lane ^ step).rotate_left(bits).wrapping_add(step);
        }
    }
    black_box(lanes.into_iter().fold(0, u64::wrapping_add));
}

fn move_to_core_of(process: Pid) -> Option<()> {
    pin_this_thread(proc::ended(process)?.last_core?).ok()
}
