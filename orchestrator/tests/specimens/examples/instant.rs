//! Is too short to sample.

twinprof_shim::workload!(|| "foobar");
