//! Spends time in a function of each kind.

twinprof_shim::workload!(specimens::named::all);
