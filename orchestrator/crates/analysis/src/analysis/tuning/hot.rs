//! The crates that a profile's time is in.

use std::collections::BTreeMap;

use twinprof_model::profile::{CrateRoot, Home, Metric, Namespace, Profile};

const HOT_SHARE: f64 = 0.05;

/// Returns the hot crates, or none if all are hot. Time in std counts for the crate that called it,
/// which compiles its generics.
pub fn hot_crates(profile: &Profile) -> Vec<&CrateRoot> {
    let crates = profile.facts.as_ref().map_or(&[][..], |facts| &facts.build.crates);
    let (namespace, mut times) = (Namespace::new(&[], crates), BTreeMap::<_, i64>::new());
    for (stack, time) in profile.weighted_stacks(&Metric::CPU) {
        let functions = profile.frames(stack).map(|frame| profile.function(frame.function));
        let mut homes =
            functions.filter_map(|function| namespace.home(&function.name, &function.file));
        if let Some(Home::Crate(name)) = homes.find(|home| *home != Home::Std) {
            *times.entry(name).or_default() += time;
        }
    }
    let least = HOT_SHARE * profile.total(&Metric::CPU).unwrap_or(0) as f64;
    let is_hot =
        |root: &&CrateRoot| times.get(&*root.name).is_some_and(|time| *time as f64 >= least);
    Some(Vec::from_iter(crates.iter().filter(is_hot)))
        .filter(|hot| hot.len() < crates.len())
        .unwrap_or_default()
}
