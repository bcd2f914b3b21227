//! Time in validating or decoding UTF-8.

use crate::analysis::findings::{Claim, Evidence, Kind};

#[rustfmt::skip]
const UTF8: [&str; 6] = [
    "core::str::validations", "core::str::converts::from_utf8", "core::str::lossy", "core::str::count",
    "core::str::iter::Chars::next", "*::is_char_boundary",
];

pub struct Utf8;

impl Kind for Utf8 {
    fn name(&self) -> &'static str {
        "utf8"
    }

    fn claims(&self, evidence: &Evidence) -> Vec<Claim> {
        let claim = |(function, covered): (String, _)| Claim {
            covered,
            title: "Text is validated or decoded as UTF-8",
            evidence: evidence.work_under(&UTF8, &function, "validating and decoding"),
            change: "Validate the text once and decode it in one pass, not from its \
                         start for each item. Go by bytes where only ASCII matters.",
        };
        evidence.time_under(&UTF8).into_iter().map(claim).collect()
    }
}
