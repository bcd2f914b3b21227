//! Panics in the library.

twinprof_shim::workload!(|| specimens::refuse(42).to_le_bytes());
