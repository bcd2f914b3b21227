//! Never ends. On native it first writes its process id to the file that `PID_FILE` names.

twinprof_shim::workload!(|| {
    if let Some(path) = std::env::var_os("PID_FILE") {
        std::fs::write(path, format!("{}\n", std::process::id())).unwrap();
    }
    specimens::compute(u64::MAX).to_le_bytes()
});
