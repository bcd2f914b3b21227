//! Needs `--target wasm32-wasip1`, for its clock.

twinprof_shim::workload!(specimens::causes::all);
