//! Leaks some blocks, and frees a larger one that `setup` made.

twinprof_shim::workload!(|| {
    let input = twinprof_shim::setup(|| std::hint::black_box(vec![1_u8; 500_000]));
    twinprof_shim::phase("work", specimens::growth::hold_and_leak);
    drop(input);
});
