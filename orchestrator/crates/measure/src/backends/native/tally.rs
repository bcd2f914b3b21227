//! Labels a run's samples, and gives the time that they do not cover rows of its own.

use std::path::Path;

use indexmap::IndexMap;
use twinprof_model::profile::{Labels, names};

use super::sampler::SampledRun;
use crate::capture::samples::SampledRuns;

/// The longest thread name that the kernel allows.
const THREAD_NAME_BYTES: usize = 15;

/// Names a thread for labels. A thread that was given no name inherits the program's.
pub fn thread_label(name: Option<&str>, program: &Path) -> String {
    let program = program.file_name().unwrap_or_default().as_encoded_bytes();
    let is_inherited =
        |name: &str| name.as_bytes() == &program[..program.len().min(THREAD_NAME_BYTES)];
    name.map_or("main", |name| if is_inherited(name) || name == "main" { "unnamed" } else { name })
        .to_owned()
}

/// Adds a run's samples, and returns the time that became `[lost]`.
pub fn add_run(
    sampled: &SampledRun,
    run: u32,
    program: &Path,
    period_ns: u64,
    samples: &mut SampledRuns,
) -> u64 {
    let timeline = &sampled.report.timeline;
    let mut seen_by_phase: IndexMap<Option<&String>, u64> = IndexMap::new();
    for sample in &sampled.samples {
        let Some(span) = timeline.span_at(sample.time_ns) else { continue };
        let thread = Some(thread_label(sample.thread.as_deref(), program));
        samples.add(
            sample.stack,
            Labels { run: Some(run), phase: span.phase.clone(), thread },
            sample.weight_ns,
            1,
        );
        *seen_by_phase.entry(span.phase.as_ref()).or_default() += sample.weight_ns;
    }

    let seen_ns: u64 = seen_by_phase.values().sum();
    let unseen_ns = timeline.total().cpu_ns.saturating_sub(seen_ns);
    let kernel_ns = hidden_kernel_ns(sampled, unseen_ns);
    let (rows, lost_ns) = match seen_ns {
        0 => (vec![(names::NOT_SAMPLED, unseen_ns)], 0),
        // A gap this small comes from rounding the run to whole samples.
        _ if unseen_ns <= 2 * period_ns => (Vec::new(), 0),
        _ => {
            let lost_ns = unseen_ns - kernel_ns;
            (vec![(names::LOST, lost_ns), (names::KERNEL, kernel_ns)], lost_ns)
        }
    };

    // Each phase gets its part, or --phase would inflate the rows that were seen.
    let by_phase = timeline.by_phase().into_iter();
    let lacks = by_phase.map(|(phase, time)| {
        (phase, time.cpu_ns.saturating_sub(*seen_by_phase.get(&phase).unwrap_or(&0)))
    });
    for (name, mut left_ns) in rows {
        let mut lacking_ns: u64 = lacks.clone().map(|(_, lack_ns)| lack_ns).sum();
        for (phase, lack_ns) in lacks.clone().filter(|(_, lack_ns)| *lack_ns > 0) {
            let part_ns =
                (u128::from(left_ns) * u128::from(lack_ns) / u128::from(lacking_ns)) as u64;
            samples.add_unseen(name, run, phase.cloned(), part_ns);
            (left_ns, lacking_ns) = (left_ns - part_ns, lacking_ns - lack_ns);
        }
    }
    lost_ns
}

/// The part of the unseen time that was spent in a kernel which the sampler may not see.
fn hidden_kernel_ns(sampled: &SampledRun, unseen_ns: u64) -> u64 {
    let usage = &sampled.report.usage;
    let not_dropped_ns = unseen_ns.saturating_sub(sampled.dropped_ns);
    if !sampled.kernel_hidden {
        0
    } else if usage.other_threads_cpu_ns > 0 {
        // Threads that end lose time too. The kernel's own estimate, made at its ticks, tells
        // which.
        let beside_threads_ns = not_dropped_ns.saturating_sub(usage.other_threads_cpu_ns);
        not_dropped_ns.min(usage.process.system_ns.max(beside_threads_ns))
    } else {
        not_dropped_ns
    }
}
