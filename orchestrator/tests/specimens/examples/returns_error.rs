//! Returns an error.

twinprof_shim::workload!(|| "forty".parse::<u8>().map(|number| [number]));
