//! Spends one phase in a copy behind two tail calls, and one in the vDSO's clock.

use std::hint::black_box;

use specimens::frameless;

twinprof_shim::workload!(|| {
    let (from, mut to) = (vec![1; 1 << 16], vec![2; 1 << 16]);
    twinprof_shim::phase("copy", || {
        // In a loop, the callee's address is loaded into a register.
        for _ in 0..black_box(60_000) {
            frameless::forward(black_box(&mut to), black_box(&from));
        }
    });
    #[cfg(not(target_family = "wasm"))]
    twinprof_shim::phase("clock", || frameless::read_clock(4_000_000));
});
