//! Counts one case exactly, in a process of its own, so that no other case shapes its heap.

use anyhow::Result;

use twinprof_measure::capture::backend::Loaded;
use twinprof_measure::capture::cases::{Case, Cases};
use twinprof_measure::capture::count::{Counting, count};
use twinprof_measure::capture::settings::Settings;
use twinprof_model::profile::{Metric, Profile};

/// A cheap case is averaged over several iterations, which may take turns among inputs, or grow a
/// buffer now and then. The choice rests on a count, so that it is the same on every machine.
const CHEAP_INSTRUCTIONS: i64 = 2_000_000;
const CHEAP_ITERATIONS: u64 = 32;
/// What the stand-ins do to tell twinprof where measuring starts and stops.
const OWN_WORK: [&str; 2] =
    ["twinprof_harness::boundary", "twinprof_harness::clock_watch::interposed::watched_reading"];

pub struct CountedCase {
    /// Of all the iterations.
    pub profile: Profile,
    pub iterations: u64,
}

/// `counting` is for the build of `cases`.
pub fn count_case(
    cases: &Cases,
    counting: &Counting,
    case: &Case,
    iterations: Option<u64>,
) -> Result<CountedCase> {
    let count_so_many = |iterations, counting: &Counting| {
        let fix = |build: &Loaded| Ok(cases.fix(build, &[(case, iterations)])?.quiet());
        let mut profile = count(&fix(&cases.loaded)?, &counting.map(fix)?, &Settings::default())?;
        profile.keep_only(|labels| labels.phase.is_some());
        profile.leave_out(&OWN_WORK);
        anyhow::Ok(CountedCase { profile, iterations })
    };
    let first = count_so_many(iterations.unwrap_or(1), counting)?;
    if iterations.is_none() && first.profile.total(&Metric::INSTRUCTIONS) < Some(CHEAP_INSTRUCTIONS)
    {
        return count_so_many(CHEAP_ITERATIONS, counting);
    }
    Ok(first)
}
