//! A block that is reallocated, or a map that is rehashed, again and again.

use twinprof_model::profile::Metric;

use crate::analysis::findings::hot_loops::{TIGHT, is_call};
use crate::analysis::findings::observed::amount;
use crate::analysis::findings::{Claim, Evidence, Kind};

#[rustfmt::skip]
const GROWTH: [&str; 6] = [
    "*::grow_one", "*::grow_amortized", "*::finish_grow", "*::do_reserve_and_handle", "*::reserve_rehash", "*::resize_inner",
];
/// A collection's first block is allocated through the same functions, and is no regrowth.
const AGAIN: [&str; 2] = ["*realloc", "*::reserve_rehash"];

const MANY_ITEMS: f64 = 256.0;

pub struct Regrowth;

impl Kind for Regrowth {
    fn name(&self) -> &'static str {
        "regrowth"
    }

    fn claims(&self, evidence: &Evidence) -> Vec<Claim> {
        let (again, all) =
            (evidence.calls_under(&GROWTH, &AGAIN), evidence.calls_under(&GROWTH, &GROWTH));
        let copied = evidence.counts_under(&GROWTH, &Metric::COPIED_BYTES);
        let claim = |(function, covered): (String, _)| {
            let times = *again
                .get(&function)
                .filter(|times| 3 * **times >= *all.get(&function).unwrap_or(&0))?;
            let copies = copied.get(&function).map_or(String::new(), |bytes| {
                format!(", and copies {}", evidence.rate(*bytes, "bytes"))
            });
            Some(Claim {
                covered,
                title: "A collection regrows",
                evidence: format!("It grows {}{copies}.", evidence.rate(times, "times")),
                change: "Reserve its final size with `with_capacity`, or keep it \
                         between calls.",
            })
        };
        // Such a loop also tests the capacity on each turn, which keeps it from being vectorized.
        let pushing = evidence.loops.iter().filter_map(|found| {
            let is_growth = |text: &str| {
                is_call(text)
                    && GROWTH.iter().any(|name| text.contains(name.trim_start_matches("*::")))
            };
            let times = found.runs_of(is_growth) as f64 / found.entries.max(1) as f64;
            (times >= 2.0 && found.native_length() <= TIGHT && found.turns_an_entry() >= MANY_ITEMS)
                .then(|| Claim {
                    covered: found.covered(),
                    title: "A tight loop pushes onto a collection that regrows",
                    evidence: format!(
                        "{}, and grows it {} times on the way.",
                        found.shape(),
                        amount(times)
                    ),
                    change: "Give it its final length before the loop and fill it in place, \
                         or `extend` it from an iterator of known length.",
                })
        });
        evidence.time_under(&GROWTH).into_iter().filter_map(claim).chain(pushing).collect()
    }
}
