//! Time in `core::fmt`.

use super::temporary::{ALLOCATES, drops_of};
use crate::analysis::findings::Covered;
use crate::analysis::findings::{Claim, Evidence, Kind};

/// This is not all of `core::fmt`. Its `write_str` and `write_char` only append, as the change advises.
#[rustfmt::skip]
const FORMATTING: [&str; 18] = [
    "core::fmt::write", "alloc::fmt", "*::write_fmt", "std::io::default_write_fmt",
    "core::fmt::rt", "core::fmt::num", "core::fmt::float", "core::fmt::builders",
    "core::fmt::Arguments", "core::fmt::Formatter::pad*", "core::fmt::Formatter::debug_*",
    "core::fmt::Display", "core::fmt::Debug", "core::fmt::Binary", "core::fmt::Octal",
    "core::fmt::Pointer", "core::fmt::Lower*", "core::fmt::Upper*",
];

pub struct Formatting;

impl Kind for Formatting {
    fn name(&self) -> &'static str {
        "formatting"
    }

    fn claims(&self, evidence: &Evidence) -> Vec<Claim> {
        let calls = evidence.calls_under(&FORMATTING, &["core::fmt::write"]);
        let allocations = evidence.calls_under(&FORMATTING, &ALLOCATES);
        let claim = |(function, covered): (String, Covered)| {
            let calls = calls.get(&function).map_or(String::new(), |count| {
                format!(" It formats {}.", evidence.rate(*count, "times"))
            });
            let drops = drops_of(
                allocations.get(&function).copied().unwrap_or(0),
                evidence,
                &[function.clone()].into(),
            );
            Claim {
                covered: covered.with(drops),
                title: "Text goes through `core::fmt`",
                evidence: evidence.work_under(&FORMATTING, &function, "formatting") + &calls,
                change: "Write runs of text with `push_str` or `write_all`, and numbers \
                         with itoa or ryu, into one buffer.",
            }
        };
        evidence.time_under(&FORMATTING).into_iter().map(claim).collect()
    }
}
