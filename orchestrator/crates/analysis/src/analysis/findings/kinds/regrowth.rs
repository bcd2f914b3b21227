//! A block that is reallocated, or a map that is rehashed, again and again.

use twinprof_model::profile::Metric;

use crate::analysis::findings::{Claim, Evidence, Kind};

#[rustfmt::skip]
const GROWTH: [&str; 6] = [
    "*::grow_one", "*::grow_amortized", "*::finish_grow", "*::do_reserve_and_handle", "*::reserve_rehash", "*::resize_inner",
];
/// A collection's first block is allocated through the same functions, and is no regrowth.
const AGAIN: [&str; 2] = ["*realloc", "*::reserve_rehash"];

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
                change: "Reserve its final size with `with_capacity`, or keep it between calls.",
            })
        };
        evidence.time_under(&GROWTH).into_iter().filter_map(claim).collect()
    }
}
