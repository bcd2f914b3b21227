//! On native, waits for most of its time.

twinprof_shim::workload!(|| std::thread::sleep(std::time::Duration::from_millis(300)));
