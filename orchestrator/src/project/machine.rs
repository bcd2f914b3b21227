//! The machine that a capture is made on.

use std::fs::read_to_string;
use std::process::Command;

use crate::profile::MachineFacts;
use crate::system::{proc, process};

pub fn facts() -> MachineFacts {
    let load_on_macos = || sysctl("vm.loadavg")?.split_whitespace().find_map(|w| w.parse().ok());
    MachineFacts {
        cpu: proc::cpu_model().or_else(|| sysctl("machdep.cpu.brand_string")),
        cores: std::thread::available_parallelism().map_or(0, usize::from),
        load: proc::load_average().or_else(load_on_macos),
    }
}

fn sysctl(name: &str) -> Option<String> {
    if cfg!(target_os = "macos") {
        process::answer(Command::new("sysctl").args(["-n", name]))
    } else {
        None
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
