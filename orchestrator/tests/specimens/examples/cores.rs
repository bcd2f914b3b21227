//! Its output is a byte for each core that it may use.

twinprof_shim::workload!(|| std::thread::available_parallelism().map(|cores| vec![0; cores.get()]));
