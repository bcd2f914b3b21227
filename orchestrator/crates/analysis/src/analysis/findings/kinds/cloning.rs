//! Allocation and copying under `Clone`, `to_owned` or `to_vec`.

use super::temporary::{ALLOCATES, drops_of};
use crate::analysis::findings::Covered;
use crate::analysis::findings::{Claim, Evidence, Kind};

const CLONES: [&str; 4] =
    ["core::clone::Clone", "alloc::borrow::ToOwned", "*::to_vec", "*::to_vec_in"];

pub struct Cloning;

impl Kind for Cloning {
    fn name(&self) -> &'static str {
        "clone"
    }

    fn claims(&self, evidence: &Evidence) -> Vec<Claim> {
        let allocations = evidence.calls_under(&CLONES, &ALLOCATES);
        let claim = |(function, covered): (String, Covered)| {
            let count = *allocations.get(&function)?;
            // A copy that is not made is not dropped either.
            let drops = drops_of(count, evidence, &evidence.with_callers(&function, &covered));
            Some(Claim {
                covered: covered.with(drops),
                title: "A value is cloned",
                evidence: format!("The copies take {}.", evidence.rate(count, "allocations")),
                change: "Borrow or move the value, or share it with `Rc` or `Cow` if \
                         the copy is seldom changed.",
            })
        };
        evidence.time_under(&CLONES).into_iter().filter_map(claim).collect()
    }
}
