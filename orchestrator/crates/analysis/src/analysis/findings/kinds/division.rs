//! Divisions by a run-time value in a hot loop, and library calls for wide arithmetic.

use crate::analysis::buckets::WIDE_INTEGERS;
use crate::analysis::findings::hot_loops::{HotLoop, mnemonic};
use crate::analysis::findings::observed::amount;
use crate::analysis::findings::{Claim, Evidence, Kind};

const DIVIDES: [&str; 8] = ["div", "idiv", "udiv", "sdiv", "div_s", "div_u", "rem_s", "rem_u"];
/// A division takes about as long as this many other instructions.
const DIVISION_LENGTH: f64 = 20.0;

pub struct Division;

impl Kind for Division {
    fn name(&self) -> &'static str {
        "division"
    }

    fn claims(&self, evidence: &Evidence) -> Vec<Claim> {
        let in_loops = evidence.loops.iter().filter_map(in_loop);
        let wide =
            evidence.time_under(&WIDE_INTEGERS).into_iter().map(|(function, covered)| Claim {
                covered,
                title: "128-bit arithmetic is done by library calls",
                evidence: evidence.work_under(&WIDE_INTEGERS, &function, "those calls"),
                change: "Keep to 64 bits where the values allow it.",
            });
        in_loops.chain(wide).collect()
    }
}

fn in_loop(found: &HotLoop) -> Option<Claim> {
    // wasm leaves a division by a constant to the engine, which multiplies instead.
    let by_constant = found
        .body
        .windows(2)
        .filter(|pair| pair[0].0.text.contains(".const") && divides_integers(&pair[1].0.text));
    let runs = found.runs_of(divides_integers) - by_constant.map(|pair| pair[1].1).sum::<u64>();
    let each = runs as f64 / found.turns as f64;
    (each * DIVISION_LENGTH >= found.native_length()).then(|| Claim {
        covered: found.covered(),
        title: "A loop divides by a run-time value",
        evidence: format!("{}, with {} of them a division.", found.shape(), amount(each)),
        change: "If the divisor stays the same through the loop, make it a \
                         constant or a power of two, or wrap a counter with a \
                         comparison.",
    })
}

fn divides_integers(text: &str) -> bool {
    DIVIDES.contains(&mnemonic(text).trim_start_matches("i32.").trim_start_matches("i64."))
}
