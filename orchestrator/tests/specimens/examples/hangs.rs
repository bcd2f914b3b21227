//! Never ends. On native it first writes its process id to the file that `PID_FILE` names.

twinprof_shim::workload!(|| {
    if specimens::is_warm_up() {
        return;
    }
    if let Ok(file) = std::env::var("PID_FILE") {
        std::fs::write(file, format!("{}\n", std::process::id())).unwrap();
    }
    specimens::compute(u64::MAX);
});
