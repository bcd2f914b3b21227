twinprof_shim::workload!(|| {
    specimens::call_back(|| specimens::with_large_frame(|| specimens::compute(100_000_000)))
        .to_le_bytes()
});
