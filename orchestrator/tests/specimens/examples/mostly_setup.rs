//! Spends nine tenths of its time in `setup`, and allocates there too.

twinprof_shim::workload!(|| {
    twinprof_shim::setup(|| {
        specimens::allocate(77);
        specimens::call_back(|| specimens::spin!(180_000_000, 0))
    });
    specimens::allocate(1000);
    specimens::compute(20_000_000).to_le_bytes()
});
