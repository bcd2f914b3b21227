//! Two functions, one of which has a tenth of the time.

twinprof_shim::workload!(|| specimens::parts::two(1));
