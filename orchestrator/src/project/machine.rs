//! The machine that a capture is made on.

use std::fs::read_to_string;
use std::process::Command;

use super::stdout_of;
use crate::profile::MachineFacts;

pub fn facts() -> MachineFacts {
    let sysctl = |name| {
        stdout_of(Command::new("sysctl").args(["-n", name])).filter(|_| cfg!(target_os = "macos"))
    };
    let cpu = read_to_string("/proc/cpuinfo").ok().and_then(|info| {
        let line = info.lines().find(|line| line.starts_with("model name"))?;
        Some(line.split_once(':')?.1.trim().to_owned())
    });
    let load = read_to_string("/proc/loadavg").ok().or_else(|| sysctl("vm.loadavg"));
    MachineFacts {
        cpu: cpu.or_else(|| sysctl("machdep.cpu.brand_string")),
        cores: std::thread::available_parallelism().map_or(0, usize::from),
        load: load.and_then(|load| load.split_whitespace().find_map(|word| word.parse().ok())),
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
