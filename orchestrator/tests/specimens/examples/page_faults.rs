//! Alternates plain computing with page faults, each as a timed phase.

use twinprof_shim::phase;

twinprof_shim::workload!(|| {
    for _ in 0..5 {
        phase("compute", || specimens::compute(25_000_000));
        phase("fault", || specimens::touch_new_pages(64 << 20));
    }
});
