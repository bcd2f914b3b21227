//! On native, gives another output in every run.

twinprof_shim::workload!(|| std::process::id().to_string());
