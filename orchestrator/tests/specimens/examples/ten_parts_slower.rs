//! The same as `ten_parts`, with one function twice as slow.

twinprof_shim::workload!(|| specimens::parts::ten(2));
