//! Times a case by the harness's own clock: it finds a number of iterations that takes long enough
//! to measure, and then reports several samples of that many.

use crate::host::now_ns;
use crate::report;
use crate::stopwatch::Stopwatch;

const SAMPLE_NS: u64 = 15_000_000;
const MAX_ITERATIONS: u64 = 1 << 32;
/// It stops at the first of these that it has reached: so many samples, after so much time.
const ENOUGH: [(u32, u64); 3] = [(11, 0), (3, 700_000_000), (1, 2_000_000_000)];

pub fn take_samples(run: &mut dyn FnMut(&mut Stopwatch)) {
    let started = now_ns();
    // The very first call may initialize statics, and would pass for a slow iteration.
    Stopwatch::timed(1, run);
    let mut sample = Stopwatch::timed(1, run);
    // A loop that times itself may have set-up inside it which does not grow with the iterations.
    let fixed_ns = if sample.is_self_timed { sample.loop_ns } else { 0 };
    while sample.measured_ns.max(sample.loop_ns.saturating_sub(fixed_ns)) < SAMPLE_NS / 2
        && sample.iterations < MAX_ITERATIONS
    {
        let factor = (SAMPLE_NS / sample.loop_ns.max(1)).clamp(2, 100);
        sample = Stopwatch::timed(sample.iterations * factor, run);
    }
    if let Some(throughput) = sample.throughput {
        report(format_args!("throughput\t{}\t{}", throughput.unit, throughput.amount));
    }
    let clock_ns = cost_of_the_clock();
    for taken in 1.. {
        let Stopwatch { iterations, measured_ns, loop_ns, batches, .. } = sample;
        let measured_ns = measured_ns.saturating_sub(batches * clock_ns);
        report(format_args!("sample\t{iterations}\t{measured_ns}\t{loop_ns}\t{batches}"));
        if ENOUGH.iter().any(|&(samples, ns)| taken >= samples && now_ns() - started >= ns) {
            break;
        }
        sample = Stopwatch::timed(iterations, run);
    }
}

/// What timing a batch adds to it on wasm, where reading the clock is a call of the host. Natively
/// it is little, and stays in, as it does in criterion's figures.
fn cost_of_the_clock() -> u64 {
    if !cfg!(target_family = "wasm") {
        return 0;
    }
    let mut empty = [0; 101].map(|_| now_ns().abs_diff(now_ns()));
    empty.sort_unstable();
    empty[empty.len() / 2]
}
