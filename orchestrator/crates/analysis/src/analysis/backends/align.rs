//! Gives the profiles of several back ends the same rows, although their builds merge and inline
//! functions differently.

use std::collections::{BTreeMap, HashMap, HashSet};

use twinprof_model::profile::Metric;
use twinprof_model::profile::names::ALIAS_SEPARATOR;

use crate::analysis::scoped::{Part, ScopedProfile};

/// The bucket of a library function that counts as part of its caller.
const FOLDED: &str = "callee";
/// An inlined function is folded into its caller if its own times differ by this ratio, and the
/// caller's own time cancels this part of the difference.
const UNLIKE_RATIO: f64 = 1.5;
const CANCELLED: f64 = 0.4;

/// Gives the profiles the same rows. Functions that any build merged become one row in all. A
/// function that some profile lacks counts, in the others, as part of its caller.
pub fn align(profiles: &mut [ScopedProfile]) {
    let mut groups = BTreeMap::new();
    for name in profiles.iter().flat_map(ScopedProfile::listed_names) {
        for alias in name.split(ALIAS_SEPARATOR).filter(|alias| *alias != name) {
            groups.insert(alias.to_owned(), name.to_owned());
        }
    }
    for scoped in profiles.iter_mut() {
        scoped.rename(|name| name.split(ALIAS_SEPARATOR).find_map(|a| groups.get(a)).cloned());
    }

    let [baseline, others @ ..] = &*profiles else { return };
    if baseline.namespace.modules.is_empty() {
        return;
    }
    let mut kept = HashSet::<String>::from_iter(baseline.listed_names().map(str::to_owned));
    for other in others {
        let listed = HashSet::<&str>::from_iter(other.listed_names());
        let unreliable = with_shifted_boundary([baseline, other]);
        kept.retain(|name| listed.contains(&**name) && !unreliable.contains(&**name));
    }
    for scoped in profiles {
        scoped.keep_listing_only(&kept, FOLDED);
    }
}

/// Finds the inlined functions whose extra time is largely cancelled by their caller's own code.
/// Two compilers may disagree on where an inlined function ends and its caller begins.
fn with_shifted_boundary<'s>(profiles: [&'s ScopedProfile; 2]) -> HashSet<&'s str> {
    let mut own: HashMap<&str, [i64; 2]> = HashMap::new();
    let mut charged = own.clone();
    let mut inlined: HashMap<[&str; 2], i64> = HashMap::new();
    for (side, scoped) in profiles.into_iter().enumerate() {
        for (stack, value) in scoped.profile.weighted_stacks(&Metric::CPU) {
            let listed = |depth: usize| {
                let frames = scoped.frames(stack).take(depth);
                frames
                    .filter(|(_, role)| role.part == Part::Listed)
                    .map(|(_, role)| scoped.name(role.row))
            };
            if let Some(function) = listed(usize::MAX).next() {
                charged.entry(function).or_default()[side] += value;
            }
            // The leaf's location has the function, and all that it is inlined into.
            let leaf = scoped.profile.stack(stack).first();
            let mut in_leaf =
                listed(leaf.map_or(0, |l| scoped.profile.locations()[l.index()].len()));
            let Some(function) = in_leaf.next() else { continue };
            own.entry(function).or_default()[side] += value;
            if let Some(caller) = in_leaf.next() {
                *inlined.entry([function, caller]).or_default() += value;
            }
        }
    }
    let extra = |[baseline, other]: [i64; 2]| other.saturating_sub(baseline);
    let is_shifted = |([function, caller], value): &([&str; 2], i64)| {
        let [times, callers] = [function, caller].map(|f| own.get(f).copied().unwrap_or_default());
        let (least, most) = (times[0].min(times[1]), times[0].max(times[1]));
        let is_its_main_caller = *value > most / 2;
        // Otherwise folding would hide a real extra, in what it calls.
        let is_most_of_its_extra = extra(times).abs() > extra(charged[function]).abs() / 2;
        is_its_main_caller
            && is_most_of_its_extra
            && most as f64 > UNLIKE_RATIO * least as f64
            && -extra(callers) as f64 / extra(times) as f64 > CANCELLED
    };
    inlined.into_iter().filter(is_shifted).map(|([function, _], _)| function).collect()
}
