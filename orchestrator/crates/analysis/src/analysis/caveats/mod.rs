//! Finds what a profile, or a pair of them, does not know.
//!
//! Many commands print these caveats, so each remedy names the command along with its flag.

mod between;
mod library;
mod runs;
mod samples;

pub use between::{
    between_backends, between_builds, between_sides, different_toolchain, have_same_output,
    one_sided, output_changed,
};
pub use library::{of_buckets, of_namespace};
pub use runs::{not_counted, of_runs};
pub use samples::{of_metric, of_unplaced};
use twinprof_model::profile::{Caveat, Metric};

use super::scoped::ScopedProfile;

/// Gathers the caveats of several profiles that are compared. Each is given with its name.
pub fn of_sides<'s, 'p: 's>(
    sides: impl Iterator<Item = (&'s str, &'s ScopedProfile<'p>)>,
    metrics: &[&Metric],
) -> Vec<Caveat> {
    let mut by_side = Vec::new();
    for (name, scoped) in sides {
        let mut caveats = scoped.profile.facts.as_ref().map_or(Vec::new(), of_runs);
        caveats.extend(of_namespace(scoped));
        for caveat in metrics.iter().flat_map(|metric| of_metric(scoped, metric)) {
            if caveats.iter().all(|known| known.kind != caveat.kind) {
                caveats.push(caveat);
            }
        }
        by_side.push((name, caveats));
    }
    merge(&by_side)
}

/// Says once what holds for every subject, and names the subjects of what holds for only some.
pub fn merge(subjects: &[(&str, Vec<Caveat>)]) -> Vec<Caveat> {
    let mut named = Vec::new();
    for (subject, caveats) in subjects {
        for caveat in caveats {
            let is_shared = subjects.iter().all(|(_, theirs)| theirs.contains(caveat));
            named.push(if is_shared { caveat.clone() } else { caveat.clone().about(subject) });
        }
    }
    Caveat::merged(named)
}
