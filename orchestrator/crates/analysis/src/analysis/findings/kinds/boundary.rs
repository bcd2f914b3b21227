//! Calls between wasm and JavaScript.

use twinprof_model::profile::Metric;

use crate::analysis::findings::{Claim, Evidence, Kind};

const JAVASCRIPT: [&str; 3] = ["[js*", "[glue*", "[*Wrapper*"];
/// Fewer crossings than this are the work that was asked for, and cannot be batched.
const MANY: i64 = 100;

pub struct Boundary;

impl Kind for Boundary {
    fn name(&self) -> &'static str {
        "boundary"
    }

    fn claims(&self, evidence: &Evidence) -> Vec<Claim> {
        let crossings = evidence.counts_under(&["*"], &Metric::CROSSINGS);
        let claim = |(function, covered): (String, _)| {
            let count = *crossings.get(&function).filter(|count| **count >= MANY)?;
            Some(Claim {
                covered,
                title: "Many calls cross into JavaScript",
                evidence: format!("It makes {}.", evidence.rate(count, "crossings")),
                change: "Cross once with all of the data, or let JavaScript read it \
                         from the module's memory.",
            })
        };
        evidence.time_under(&JAVASCRIPT).into_iter().filter_map(claim).collect()
    }
}
