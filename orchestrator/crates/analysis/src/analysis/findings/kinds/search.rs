//! A linear search or removal in std.

use crate::analysis::findings::hot_loops::HotLoop;
use crate::analysis::findings::{Claim, Evidence, Kind};

#[rustfmt::skip]
const SEARCHES: [&str; 5] = ["*::slice_contains", "*Iter as *>::position", "*Iter as *>::find", "*Iter as *>::any", "*Iter as *>::rposition"];
const SHIFTS: [&str; 4] = [
    "alloc::vec::Vec::remove",
    "alloc::vec::Vec::try_remove",
    "alloc::vec::Vec::insert",
    "alloc::vec::Vec::insert_mut",
];
/// No other structure beats a search that is shorter than this.
const LONG: f64 = 16.0;
/// One pass over a slice is a scan, which an index would only make once more.
const REPEATED: u64 = 64;

pub struct Search;

impl Kind for Search {
    fn name(&self) -> &'static str {
        "search"
    }

    fn claims(&self, evidence: &Evidence) -> Vec<Claim> {
        let searched = evidence.time_under(&SEARCHES).into_values().filter_map(|covered| {
            let shared = |found: &&HotLoop| {
                found
                    .covered()
                    .stacks
                    .keys()
                    .filter_map(|stack| covered.stacks.get(stack))
                    .sum::<i64>()
            };
            let longest =
                evidence.loops.iter().filter(|found| shared(found) > 0).max_by_key(shared)?;
            let is_over_bytes = longest.runs_of(|text| {
                text.contains("byte ptr") || text.contains("load8") || text.starts_with("ldrb")
            }) >= longest.turns;
            (longest.turns_an_entry() >= LONG && longest.entries >= REPEATED && !is_over_bytes)
                .then(|| Claim {
                    evidence: format!(
                        "{}, in {}.",
                        longest.shape(),
                        evidence.rate(longest.entries as i64, "searches")
                    ),
                    covered: covered.with(longest.covered().stacks),
                    title: "A slice is searched from its start",
                    change: "Keep the items in a set or a map, or sort them and use \
                         `binary_search`.",
                })
        });
        let shifted = evidence.time_under(&SHIFTS).into_iter().map(|(function, covered)| Claim {
            covered,
            title: "A Vec's items are shifted",
            evidence: evidence.work_under(&SHIFTS, &function, "`remove` and `insert`"),
            change: "Use a `VecDeque` or `retain`, or `swap_remove` if the order \
                         does not matter.",
        });
        searched.chain(shifted).collect()
    }
}
