//! Calls one of two identical functions, which the compiler merges.

twinprof_shim::workload!(|| specimens::frameless::first_twin(50_000_000).to_string());
