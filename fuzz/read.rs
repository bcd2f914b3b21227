//! Reads any bytes as a profile, and summarizes it if that succeeds.

#![no_main]

use twinprof_analysis::analysis::{self, Pair, View};
use twinprof_formats::formats;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(profile) = formats::decode(bytes, None) else { return };
    let summary = analysis::summarize(&profile, &View::default()).unwrap();
    let charged: i64 = summary.rows.iter().map(|row| row.charged).sum();
    assert_eq!(charged + summary.outside, summary.total);
    let _ = analysis::diff(&[Pair { before: &profile, after: &profile }], &View::default());
});
