//! Copies that the compiler makes to move a large value.

use twinprof_model::profile::Metric;

use crate::analysis::findings::Covered;
use crate::analysis::findings::{Claim, Evidence, Kind};

const COPIES: [&str; 5] = ["memcpy", "memmove", "_*memcpy*", "_*memmove*", "[host memory.copy*"];
/// Through these the code itself asks for a copy.
const EXPLICIT: [&str; 5] =
    ["core::ptr::copy*", "core::intrinsics::copy*", "*::copy_from_slice", "*realloc", "std::io"];

pub struct LargeMove;

impl Kind for LargeMove {
    fn name(&self) -> &'static str {
        "large-move"
    }

    fn claims(&self, evidence: &Evidence) -> Vec<Claim> {
        // Only inlined frames tell a copy that the code asks for from one that the compiler makes.
        let facts = evidence.timed.profile.facts.as_ref();
        if facts.is_none_or(|facts| facts.has_physical_samples || !facts.build.debug_info) {
            return Vec::new();
        }
        let explicit = evidence.time_under(&EXPLICIT);
        let calls = evidence.calls_under(&COPIES, &COPIES);
        let bytes = evidence.counts_under(&["*"], &Metric::COPIED_BYTES);
        let claim = |(function, mut covered): (String, Covered)| {
            covered.stacks.retain(|stack, _| {
                explicit.get(&function).is_none_or(|asked| !asked.stacks.contains_key(stack))
            });
            let counted =
                calls.get(&function).map(|count| evidence.rate(*count, "calls of memcpy"));
            let counted =
                counted.or_else(|| Some(evidence.rate(*bytes.get(&function)?, "bytes of copies")));
            let counted = counted.map_or(String::new(), |counted| format!(" It has {counted}."));
            Claim {
                covered,
                title: "A large value is moved",
                evidence: format!(
                    "The compiler makes these copies, and no code asks for them.{counted}"
                ),
                change: "Pass the value by reference, change it in place, or put it in \
                         a `Box`.",
            }
        };
        evidence.time_under(&COPIES).into_iter().map(claim).collect()
    }
}
