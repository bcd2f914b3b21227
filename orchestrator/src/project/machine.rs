//! The machine that a capture is made on.

use std::fs::read_to_string;

use crate::profile::MachineFacts;

pub fn facts() -> MachineFacts {
    let cpu = read_to_string("/proc/cpuinfo").ok().and_then(|info| {
        let line = info.lines().find(|line| line.starts_with("model name"))?;
        Some(line.split_once(':')?.1.trim().to_owned())
    });
    let load = read_to_string("/proc/loadavg").ok();
    MachineFacts {
        cpu,
        cores: std::thread::available_parallelism().map_or(0, usize::from),
        load: load.and_then(|load| load.split_whitespace().next()?.parse().ok()),
    }
}
