//! Works under a library frame and 15,000 frames of recursion: too deep for perf.

use std::hint::black_box;

twinprof_shim::workload!(|| specimens::call_back(|| descend(15_000)).to_le_bytes());

#[inline(never)]
fn descend(depth: u32) -> u64 {
    black_box(if depth == 0 { specimens::spin!(100_000_000, 0) } else { descend(depth - 1) })
}
