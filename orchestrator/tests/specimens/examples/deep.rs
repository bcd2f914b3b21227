//! Works under a library frame and 300 frames of recursion, of 100 bytes each.

use std::hint::black_box;

twinprof_shim::workload!(|| specimens::call_back(|| descend(300)).to_le_bytes());

#[inline(never)]
fn descend(depth: u32) -> u64 {
    let mut frame = [0_u8; 100];
    black_box(&mut frame);
    let result = if depth == 0 { specimens::spin!(100_000_000, 0) } else { descend(depth - 1) };
    result ^ u64::from(black_box(&frame)[0])
}
