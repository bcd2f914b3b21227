//! Gives another output on wasm32 than on a 64-bit machine.

twinprof_shim::workload!(|| usize::BITS.to_string());
