//! A 128-bit multiply, which wasm lacks, beside an ordinary loop.

twinprof_shim::workload!(|| {
    let (narrow, wide) = (specimens::compute(60_000_000), specimens::multiply_wide(40_000_000));
    (narrow ^ wide).to_le_bytes()
});
