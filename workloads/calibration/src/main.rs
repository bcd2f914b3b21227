//! Alternates the calibration library's arithmetic and copying, each as a timed phase.

use std::hint::black_box;

use calibration::{bulk_copy, calls_inlined_leaf, looped, straight, tiny};
use twinprof_shim::{phase, setup, size};

const BUFFER_BYTES: usize = 512 << 10;

twinprof_shim::workload!(run);

fn run() -> [u8; 8] {
    let mut buffer = setup(|| vec![1; BUFFER_BYTES]);
    let mut x = black_box(1);
    for _ in 0..setup(|| size(20)) {
        phase("arithmetic", || {
            for _ in 0..8_000 {
                x = calls_inlined_leaf(looped(tiny(straight(x))));
            }
        });
        phase("copy", || {
            for _ in 0..1_000 {
                black_box(bulk_copy(black_box(&mut buffer)));
            }
        });
    }
    x.to_le_bytes()
}
