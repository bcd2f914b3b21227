//! Linear, n log n and quadratic functions side by side.

twinprof_shim::workload!(|| specimens::growth::at_size(twinprof_shim::size(500)));
