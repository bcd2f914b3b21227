//! Never ends. With `PID_FILE`, it waits for a child outside its process group, whose id it
//! writes there.

twinprof_shim::workload!(|| {
    if specimens::is_warm_up() {
        return;
    }
    #[cfg(unix)]
    if let Ok(file) = std::env::var("PID_FILE") {
        use std::os::unix::process::CommandExt;
        let mut child =
            std::process::Command::new("sleep").arg("600").process_group(0).spawn().unwrap();
        std::fs::write(file, format!("{}\n", child.id())).unwrap();
        child.wait().unwrap();
    }
    specimens::compute(u64::MAX);
});
