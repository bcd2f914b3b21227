//! Counts a native workload's allocations, in a run of its own, through the shim.

use anyhow::{Result, bail};
use twinprof_formats::symbols::{Binaries, Ending, MemoryMap};
use twinprof_model::profile::{CountingFacts, Labels, Metric, ProfileBuilder, Sample};

use super::tally::thread_label;
use crate::capture::launcher::{self, Plan};

/// Counts one run's allocations. The program must be built with frame pointers and the shim's
/// counting.
pub fn count(plan: &Plan, live_bytes: bool, builder: &mut ProfileBuilder) -> Result<CountingFacts> {
    let report = launcher::run_once(plan)?;
    let (reported, mut binaries) = (&report.reported, Binaries::default());
    let Some(memory_map) = &reported.memory_map else {
        bail!(
            "native --alloc counts through the shim's allocator, which only its macro installs: \
             rename the workload's `main` to `run`, and add `twinprof_shim::workload!(run);`"
        )
    };
    let map = MemoryMap::parse(memory_map, &mut binaries);

    let mut metrics = vec![Metric::ALLOC_OBJECTS, Metric::ALLOC_SPACE];
    if live_bytes && reported.has_live_bytes {
        metrics.extend([Metric::INUSE_SPACE, Metric::PEAK_SPACE]);
    }
    metrics.iter().for_each(|metric| _ = builder.declare(metric));
    for ((phase, stack), values) in &reported.allocations {
        let inside_calls = stack.addresses.iter().map(|address| address.saturating_sub(1));
        let frames = map.resolve(&Vec::from_iter(inside_calls));
        let locations = binaries.locations(&frames, Ending::Orderly, builder);
        let thread = Some(thread_label(stack.thread.as_deref(), plan.program.as_ref()));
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
        why_no_live_bytes: (live_bytes && !reported.has_live_bytes)
            .then(|| "this copy of the shim is too old. Run `twinprof init --update-shim`".into()),
        ..CountingFacts::default()
    })
}
