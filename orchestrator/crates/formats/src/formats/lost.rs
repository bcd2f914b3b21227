//! Counts the samples that perf lost, which it reports in two overlapping ways.

#[derive(Default)]
pub struct Lost {
    /// From `PERF_RECORD_LOST`, which the kernel writes once a full buffer has room again.
    pub records: u64,
    /// From `PERF_RECORD_LOST_SAMPLES`. As it ends, perf 6.1 and later sums up all losses in these.
    pub samples: u64,
}

impl Lost {
    pub fn count(&self) -> u64 {
        self.records.max(self.samples)
    }
}
