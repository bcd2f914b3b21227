//! Narrows a profile to one phase or one thread.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use twinprof_model::profile::{Caveat, CaveatKind, Labels, Profile, Selection};
use twinprof_model::system::closest;

use super::unplaced::NOTABLE_SHARE;

const LISTED_LABELS: usize = 30;

/// The phases and the threads that there are to choose from.
pub fn labels_of(profile: &Profile) -> [BTreeSet<&str>; 2] {
    let labels = profile.all_labels().iter();
    // A phase may be too short to have a sample.
    let timed =
        profile.facts.iter().flat_map(|facts| &facts.runs).flat_map(|run| run.phases.keys());
    let phases = labels.clone().filter_map(|labels| labels.phase.as_ref()).chain(timed);
    [phases.map(String::as_str).collect(), labels.filter_map(|l| l.thread.as_deref()).collect()]
}

pub fn select(profile: &mut Profile, selection: &Selection) -> Result<()> {
    let Selection { phase, thread } = selection;
    if phase.is_none() && thread.is_none() {
        return Ok(());
    }
    let [phases, threads] = labels_of(profile);
    check("phase", phase, &phases, "Mark some with twinprof_shim::phase")?;
    check("thread", thread, &threads, "Only native samples have them")?;

    profile.keep_only(|labels| phase.is_none() || labels.phase == *phase);
    if thread.is_some() {
        let (amount, whole) =
            (sum(profile, |labels| labels.thread.is_none()), sum(profile, |_| true));
        profile.keep_only(|labels| labels.thread == *thread);
        if amount as f64 > NOTABLE_SHARE * sum(profile, |_| true) as f64 {
            profile.unlabelled = amount;
            profile.caveats.push(CaveatKind::Unlabelled.says(format!(
                "{} of the whole profile, such as [kernel] and [lost], belongs to no known thread \
                 and is left out, so these shares may be too high. Compare them without --thread.",
                Caveat::percent(amount as f64 / whole as f64)
            )));
        }
    }
    profile.selection = selection.clone();
    Ok(())
}

fn check(what: &str, wanted: &Option<String>, known: &BTreeSet<&str>, if_none: &str) -> Result<()> {
    match wanted {
        Some(wanted) if known.is_empty() => {
            bail!("there is no {what} {wanted:?}: this profile has no {what}s. {if_none}")
        }
        Some(wanted) if !known.contains(&**wanted) => {
            let hint = closest(wanted, known.iter().copied());
            let hint = hint.map_or(String::new(), |name| format!(" (did you mean {name:?}?)"));
            let listed =
                Vec::from_iter(known.iter().take(LISTED_LABELS).map(|name| format!("{name:?}")));
            bail!("there is no {what} {wanted:?}{hint}; --{what} can be {}", listed.join(", "))
        }
        _ => Ok(()),
    }
}

fn sum(profile: &Profile, is_counted: impl Fn(&Labels) -> bool) -> i64 {
    let values = profile.values(profile.default_metric()).unwrap_or_default();
    let samples = profile.samples().iter().zip(values);
    let counted = samples.filter(|(sample, _)| is_counted(profile.labels(sample.labels)));
    counted.map(|(_, value)| value).sum()
}
