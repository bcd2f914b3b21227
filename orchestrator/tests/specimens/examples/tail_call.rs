//! Spends its time in a copy that the library reaches by a tail call.

use std::hint::black_box;

twinprof_shim::workload!(|| {
    let (from, mut to) = (Box::new([1; 1 << 16]), Box::new([2; 1 << 16]));
    let mut copy = || {
        specimens::copy_as_last_act(black_box(&from), black_box(&mut to));
        black_box(0);
    };
    // Through `dyn`, so that the callee's address is not hoisted into a register.
    let copy: &mut dyn FnMut() = black_box(&mut copy);
    (0..50_000).for_each(|_| copy());
});
