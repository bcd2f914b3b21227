//! The machine that a capture is made on.

use std::fs::read_to_string;

use twinprof_model::profile::MachineFacts;
use twinprof_platform::{self as platform, Os, System};

pub fn facts() -> MachineFacts {
    MachineFacts {
        cpu: Os::cpu_model(),
        cores: std::thread::available_parallelism().map_or(0, usize::from),
        load: platform::load_average(),
    }
}

pub fn perf_event_paranoid() -> Option<i32> {
    read_to_string("/proc/sys/kernel/perf_event_paranoid").ok()?.trim().parse().ok()
}

/// Whether the kernel has a driver for the processor's counters, which many virtual machines lack.
pub fn has_hardware_counters() -> bool {
    let sources =
        std::fs::read_dir("/sys/bus/event_source/devices").into_iter().flatten().flatten();
    let mut names = sources.map(|source| source.file_name().to_string_lossy().into_owned());
    names.any(|name| ["cpu", "cpu_core"].contains(&&*name) || name.starts_with("armv"))
}
