//! Reads any bytes as a profile, and summarizes it if that succeeds.
//!
//! It takes the modules in by path: they are private, and the whole library would bring wasmtime.

#![no_main]
#![allow(dead_code, unused_imports, unused_macros, reason = "only the readers are called")]

#[path = "../orchestrator/src/analysis/mod.rs"]
mod analysis;
#[path = "../orchestrator/src/formats/mod.rs"]
mod formats;
#[path = "../orchestrator/src/profile/mod.rs"]
mod profile;
#[path = "../orchestrator/src/symbols/mod.rs"]
mod symbols;
#[path = "../orchestrator/src/system/mod.rs"]
mod system;

use analysis::{Pair, View};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(profile) = formats::decode(bytes, None) else { return };
    let summary = analysis::summarize(&profile, &View::default()).unwrap();
    let charged: i64 = summary.rows.iter().map(|row| row.charged).sum();
    assert_eq!(charged + summary.outside, summary.total);
    let _ = analysis::diff(&[Pair { before: &profile, after: &profile }], &View::default());
});
