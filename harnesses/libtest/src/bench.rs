//! libtest's `Bencher`, of which the bencher crate has a copy.

pub use std::hint::black_box;

use twinprof_harness::{Stopwatch, Throughput};

#[derive(Clone)]
pub struct Bencher {
    /// The bytes that one iteration processes.
    pub bytes: u64,
    pub(crate) watch: Stopwatch,
}

impl Bencher {
    pub fn iter<T, F: FnMut() -> T>(&mut self, routine: F) {
        self.watch.repeat(routine);
    }
}

/// Defines a benchmark function's one case.
pub(crate) fn define(name: &str, function: &dyn Fn(&mut Bencher)) {
    twinprof_harness::group(name, || {
        twinprof_harness::case(name, &mut |watch| {
            let mut bencher = Bencher { bytes: 0, watch: *watch };
            function(&mut bencher);
            *watch = bencher.watch;
            let amount = bencher.bytes;
            watch.throughput = (amount > 0).then_some(Throughput { unit: "bytes", amount });
        });
    });
}
