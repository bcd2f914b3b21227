//! What a budget's native ceilings mean on another machine than the one that they were set on.

use twinprof_analysis::analysis::Standing;
use twinprof_model::profile::{Budget, Caveat, CaveatKind, Metric, NATIVE_PREFIX};
use twinprof_model::system::failure::{Failure, FailureKind};

/// Drops the standings that cannot be compared here. Returns why, if that is all the native ones.
pub fn compare(
    old: &Budget,
    now: &Budget,
    standings: &mut Vec<Standing>,
    caveats: &mut Vec<Caveat>,
) -> Option<Failure> {
    let (then, now) = old.native.as_ref().zip(now.native.as_ref())?;
    if then.triple != now.triple {
        let native =
            standings.iter_mut().filter(|standing| standing.name.starts_with(NATIVE_PREFIX));
        native.for_each(|standing| standing.measured = None);
        let why = format!(
            "its native ceilings are for {}, and this machine is {}",
            then.triple, now.triple
        );
        return Some(Failure::new(FailureKind::BadInput, why));
    }
    // The C library chooses its routines by the processor too.
    if then != now {
        let system = format!("{NATIVE_PREFIX}{}", Metric::SYSTEM_INSTRUCTIONS.name);
        standings.retain(|standing| standing.name != system);
        let statement = format!(
            "The C library or the processor is not the one that the budget was set with, so {system} is not \
             compared. The program's own instructions are."
        );
        caveats.push(CaveatKind::OtherSystem.says(statement));
    }
    if then.features != now.features {
        let statement = format!(
            "The budget was set on a processor with {}, and this one has {}. Code that chooses a path by \
             those may count otherwise.",
            then.features, now.features
        );
        caveats.push(CaveatKind::OtherSystem.says(statement));
    }
    None
}

#[cfg(test)]
mod tests {
    use twinprof_model::profile::CountedSystem;

    use super::*;

    #[test]
    fn another_c_library_leaves_the_programs_own_ceiling_and_another_processor_none() {
        let on = |triple: &str, c_library: &str| {
            let system = CountedSystem {
                triple: triple.into(),
                c_library: c_library.into(),
                features: String::new(),
            };
            Budget { native: Some(system), ..Budget::default() }
        };
        let compared = |now: Budget| {
            let standing = |name: &str| Standing {
                name: name.into(),
                is_function: false,
                ceiling: 1,
                measured: Some(2),
                was: None,
                has_slack: false,
                caveat: None,
            };
            let mut standings =
                ["native_instructions", "native_system_instructions"].map(standing).into();
            let why = compare(&on("x86", "a"), &now, &mut standings, &mut Vec::new());
            (standings.iter().filter(|standing| standing.is_over()).count(), why.is_some())
        };
        assert_eq!(
            [on("x86", "a"), on("x86", "b"), on("arm", "a")].map(compared),
            [(2, false), (1, false), (0, true)]
        );
    }
}
