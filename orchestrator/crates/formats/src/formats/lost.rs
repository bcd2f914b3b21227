//! Counts the samples that perf lost, which it reports in two overlapping ways.

#[derive(Default)]
pub struct Lost {
    /// The sum of `PERF_RECORD_LOST`, which the kernel writes once a full buffer has room again.
    pub records: u64,
    /// The sum of `PERF_RECORD_LOST_SAMPLES`, in which perf 6.1 and later totals all losses as it
    /// ends.
    pub samples: u64,
}

impl Lost {
    pub fn count(&self) -> u64 {
        self.records.max(self.samples)
    }
}
