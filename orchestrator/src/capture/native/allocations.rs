//! Counts a native workload's allocations, in a run of its own, through the shim.

use anyhow::{Result, bail};

use super::Executable;
use super::tally::thread_label;
use crate::capture::{Settings, launcher};
use crate::profile::{CountingFacts, Labels, Metric, ProfileBuilder, Sample};
use crate::symbols::{Binaries, Ending, MemoryMap};

/// Counting is slower than the run that the user's time limit was meant for.
const TIMEOUT_FACTOR: u32 = 4;

/// `executable` must be built with frame pointers and the shim's counting.
pub fn count(
    executable: &Executable,
    settings: &Settings,
    builder: &mut ProfileBuilder,
) -> Result<CountingFacts> {
    let mut plan = executable.plan(settings);
    plan.timeout = plan.timeout.saturating_mul(TIMEOUT_FACTOR);
    let report = launcher::run_once(&plan)?;
    let (reported, mut binaries) = (&report.reported, Binaries::default());
    let Some(memory_map) = &reported.memory_map else {
        bail!(
            "native --alloc counts through the shim's allocator, which only its macro installs: \
             rename the workload's `main` to `run`, and add `twinprof_shim::workload!(run);`"
        )
    };
    let map = MemoryMap::parse(memory_map, &mut binaries);

    let metrics = [Metric::ALLOC_OBJECTS, Metric::ALLOC_SPACE];
    metrics.iter().for_each(|metric| _ = builder.declare(metric));
    for ((phase, stack), values) in &reported.allocations {
        let inside_calls = stack.addresses.iter().map(|address| address.saturating_sub(1));
        let frames = map.resolve(&Vec::from_iter(inside_calls));
        let locations = binaries.locations(&frames, Ending::Orderly, builder);
        let thread = Some(thread_label(stack.thread.as_deref(), executable.path));
        let sample = Sample {
            stack: builder.stack(&locations),
            labels: builder.labels(Labels { run: None, phase: phase.clone(), thread }),
        };
        builder.sample(sample, metrics.iter().zip(values.map(|value| value as i64)));
    }
    Ok(CountingFacts {
        time: Some(report.timeline.total().timing()),
        contexts: reported.allocations.len(),
        peak_live_bytes: reported.peak_live_bytes,
        ..CountingFacts::default()
    })
}
