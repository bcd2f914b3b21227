//! Finds out what works on this machine by trying it, and changes nothing.

use std::path::Path;

use twinprof_measure::project::machine;
use twinprof_measure::project::toolchain::Toolchain;
use twinprof_model::profile::Finding;
use twinprof_model::system::cores::Cores;
use twinprof_platform::{Os, System};

use crate::backends;

pub fn examine() -> Vec<Finding> {
    let backends = backends::ALL.iter().flat_map(|backend| backend.examine());
    toolchain().into_iter().chain(backends).chain(hardware()).collect()
}

fn toolchain() -> Vec<Finding> {
    let toolchain = match Toolchain::of(Path::new(".")) {
        Ok(toolchain) => toolchain,
        Err(_) => {
            return vec![Finding::gap(
                "toolchain",
                "rustc does not run",
                "Install Rust from https://rustup.rs",
            )];
        }
    };
    let target = |(triple, purpose): (&str, &str)| match toolchain.missing_target(triple) {
        None => Finding::fine(triple, "installed"),
        Some(_) => Finding::gap(
            triple,
            "not installed",
            format!("Run `rustup target add {triple}`{purpose}"),
        ),
    };
    let targets = [
        ("wasm32-unknown-unknown", ""),
        ("wasm32-wasip1", ", for workloads that print, read files or tell time"),
        ("wasm32-wasip2", ", for components"),
    ];
    let version =
        Finding::fine("toolchain", format!("{} on {}", toolchain.version, toolchain.host));
    [version].into_iter().chain(targets.map(target)).collect()
}

fn hardware() -> Vec<Finding> {
    let (facts, cores) = (machine::facts(), Cores::of_this_process());
    let cpu = format!("{}, {} cores", facts.cpu.as_deref().unwrap_or("unknown model"), facts.cores);
    let hybrid = match (cores.performance.len(), cores.efficiency.len()) {
        (0, _) => Finding::gap(
            "hybrid cores",
            "unknown, and runs cannot be pinned here",
            "Expect more spread between runs; `twinprof ab` uses sequential pairs",
        ),
        (_, 0) => Finding::fine("hybrid cores", "no"),
        (fast, slow) => Finding::gap(
            "hybrid cores",
            format!("{fast} performance and {slow} efficiency cores"),
            "Record with --pin, so that every run gets a performance core",
        ),
    };
    let counters = if !Os::HAS_LINUX_TOOLS {
        Finding::fine("hardware counters", "not used on this system")
    } else if machine::has_hardware_counters() {
        Finding::fine("hardware counters", "present")
    } else {
        Finding::gap(
            "hardware counters",
            "none that perf can read",
            "twinprof samples by the clock and needs none; for exact counts use wasm's --metric instructions",
        )
    };
    let allocations = (!Os::HAS_LINUX_TOOLS).then(|| {
        Finding::gap("native --alloc", "needs Linux", "Use `twinprof record wasm --alloc`")
    });
    let load = match facts.load {
        Some(load) if load > facts.cores as f64 - 0.5 => Finding::gap(
            "load",
            format!("{load:.2} on {} cores", facts.cores),
            "Record when the machine is quiet, or judge changes with `twinprof ab`",
        ),
        load => {
            Finding::fine("load", load.map_or("unknown".to_owned(), |load| format!("{load:.2}")))
        }
    };
    let paranoid = machine::perf_event_paranoid().map(|level| match level {
        ..=1 => Finding::fine("perf_event_paranoid", level),
        _ => Finding::gap("perf_event_paranoid", level, "perf needs 2 or less; samply, and perf's view of the kernel without root, need 1. An administrator can run `sysctl kernel.perf_event_paranoid=1`"),
    });
    let everywhere = [Finding::fine("cpu", cpu), hybrid, counters, load];
    everywhere.into_iter().chain(paranoid).chain(allocations).collect()
}
