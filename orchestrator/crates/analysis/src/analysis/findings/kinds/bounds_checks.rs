//! Branches to a bounds or slice panic in a hot loop.

use crate::analysis::findings::hot_loops::HotLoop;
use crate::analysis::findings::observed::amount;
use crate::analysis::findings::{Claim, Evidence, Kind};

const PANICS: [&str; 3] = ["panic_bounds_check", "slice_index_fail", "index_len_fail"];
/// A check is a comparison and a branch. They must be this share of a turn.
const LEAST_PART: f64 = 0.15;

pub struct BoundsChecks;

impl Kind for BoundsChecks {
    fn name(&self) -> &'static str {
        "bounds-checks"
    }

    fn claims(&self, evidence: &Evidence) -> Vec<Claim> {
        let claim = |found: &HotLoop| {
            let checks = found
                .exits
                .iter()
                .filter(|(_, call)| PANICS.iter().any(|panic| call.contains(panic)));
            let each = checks.map(|(runs, _)| runs).sum::<u64>() as f64 / found.turns as f64;
            (2.0 * each >= LEAST_PART * found.native_length() && found.turns_an_entry() >= 4.0)
                .then(|| Claim {
                    covered: found.covered(),
                    title: "A loop checks bounds on each turn",
                    evidence: format!(
                        "{}, with {} of them a branch to a bounds panic.",
                        found.shape(),
                        amount(each)
                    ),
                    change: "Iterate with `zip` or `chunks_exact`, or cut the slices to one \
                         length before the loop.",
                })
        };
        evidence.loops.iter().filter_map(claim).collect()
    }
}
