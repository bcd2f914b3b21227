//! The kernel's time for memory that is touched for the first time.

use twinprof_model::profile::names;

use crate::analysis::findings::Covered;
use crate::analysis::findings::{Claim, Evidence, Kind};

/// The kernel has other work, such as reading files, which is asked for through these.
const SYSTEM_CALLS: [&str; 10] = [
    "std::fs",
    "std::io",
    "std::net",
    "std::sys",
    "std::thread",
    "rustix",
    "getrandom",
    "*syscall*",
    "*read",
    "*write",
];

pub struct PageFaults;

impl Kind for PageFaults {
    fn name(&self) -> &'static str {
        "page-faults"
    }

    fn claims(&self, evidence: &Evidence) -> Vec<Claim> {
        let asked_for = evidence.time_under(&SYSTEM_CALLS);
        let claim = |(function, mut covered): (String, Covered)| {
            covered.stacks.retain(|stack, _| {
                asked_for.get(&function).is_none_or(|calls| !calls.stacks.contains_key(stack))
            });
            Claim {
                covered,
                title: "The kernel hands out fresh memory",
                evidence: "The samples are in the kernel, below code that does no input \
                         or output."
                    .to_owned(),
                change: "Keep the large buffer between calls, so that its pages are \
                         mapped only once.",
            }
        };
        evidence.time_under(&[names::KERNEL]).into_iter().map(claim).collect()
    }
}
