//! The same as `two_parts`, with the smaller function twice as slow.

twinprof_shim::workload!(|| specimens::parts::two(2));
