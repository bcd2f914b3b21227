//! Times a case by the harness's own clock: it finds a number of iterations that takes long enough
//! to measure, and then reports several samples of that many.

use crate::host::now_ns;
use crate::report;
use crate::stopwatch::Stopwatch;

const SAMPLE_NS: u64 = 15_000_000;
const ROUGH_SAMPLE_NS: u64 = 4_000_000;
const MAX_ITERATIONS: u64 = 1 << 32;
/// Sampling stops once it has reached both limits of any pair: (samples, nanoseconds).
const ENOUGH: [(u32, u64); 3] = [(11, 0), (3, 700_000_000), (1, 2_000_000_000)];

pub fn take_samples(run: &mut dyn FnMut(&mut Stopwatch), is_rough: bool) {
    let sample_ns = if is_rough { ROUGH_SAMPLE_NS } else { SAMPLE_NS };
    let started = now_ns();
    // The very first call may initialize statics, and would pass for a slow iteration.
    Stopwatch::timed(1, run);
    let mut sample = Stopwatch::timed(1, run);
    // A loop that times itself may have set-up inside it which does not grow with the iterations.
    let fixed_ns = if sample.is_self_timed { sample.loop_ns } else { 0 };
    while sample.measured_ns.max(sample.loop_ns.saturating_sub(fixed_ns)) < sample_ns / 2
        && sample.iterations < MAX_ITERATIONS
    {
        let factor = (sample_ns / sample.loop_ns.max(1)).clamp(2, 100);
        sample = Stopwatch::timed(sample.iterations * factor, run);
    }
    if let Some(throughput) = sample.throughput {
        report(format_args!("throughput\t{}\t{}", throughput.unit, throughput.amount));
    }
    for taken in 1.. {
        report_sample(sample);
        if is_rough
            || ENOUGH.iter().any(|&(samples, ns)| taken >= samples && now_ns() - started >= ns)
        {
            break;
        }
        sample = Stopwatch::timed(sample.iterations, run);
    }
}

pub fn report_sample(
    Stopwatch { iterations, measured_ns, loop_ns, batches, clock_ns, .. }: Stopwatch,
) {
    let measured_ns = measured_ns.saturating_sub(clock_ns);
    report(format_args!("sample\t{iterations}\t{measured_ns}\t{loop_ns}\t{batches}\t{clock_ns}"));
}
