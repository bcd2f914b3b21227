//! Ten functions with a tenth of the time each.

twinprof_shim::workload!(|| specimens::parts::ten(1));
