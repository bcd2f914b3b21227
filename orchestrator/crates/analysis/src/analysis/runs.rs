//! What a typical run of a capture was like, whatever the sampler saw of it.

use twinprof_model::profile::{Facts, ProcessUsage, RunFacts, Selection};

use super::statistics::median;

/// Medians of the measured runs.
pub struct Runs {
    /// The least, the median and the greatest wall time.
    pub wall_ns: [u64; 3],
    /// The warm-up's wall time.
    pub cold_ns: Option<u64>,
    /// The shortest start-up of the process, and whether the wall times include it.
    pub start_up_ns: Option<(u64, bool)>,
    /// Each phase's wall time.
    pub phases: Vec<(String, u64)>,
    pub process: Option<ProcessUsage>,
    pub peak_memory_bytes: u64,
    pub peak_live_bytes: Option<u64>,
    pub pinned_core: Option<usize>,
}

impl Runs {
    /// Summarizes a capture's runs. With a phase selected, the wall times are that phase's.
    pub fn of(facts: &Facts, selection: &Selection) -> Option<Self> {
        let typical = |part: &dyn Fn(&RunFacts) -> Option<u64>| {
            let values = facts.runs.iter().filter_map(part).map(|value| value as f64);
            Some(median(&Vec::from_iter(values))? as u64)
        };
        let in_phase = |run: &RunFacts, phase| Some(run.phases.get::<String>(phase)?.wall_ns);
        let wall_ns = |run: &RunFacts| match &selection.phase {
            Some(phase) => in_phase(run, phase),
            None => Some(run.time.wall_ns),
        };
        let walls = facts.runs.iter().filter_map(wall_ns);
        let phases = facts.runs.first()?.phases.keys().filter(|_| selection.phase.is_none());
        let phases =
            phases.filter_map(|name| Some((name.clone(), typical(&|run| in_phase(run, name))?)));
        let used = |part: fn(ProcessUsage) -> u64| typical(&|run| run.process.map(part));
        let process = || {
            Some(ProcessUsage {
                user_ns: used(|process| process.user_ns)?,
                system_ns: used(|process| process.system_ns)?,
                voluntary_switches: used(|process| process.voluntary_switches)?,
                involuntary_switches: used(|process| process.involuntary_switches)?,
            })
        };
        let start_ups = facts.warm_up.iter().chain(&facts.runs).filter_map(|run| run.start_up_ns);
        Some(Self {
            wall_ns: [walls.clone().min()?, typical(&wall_ns)?, walls.max()?],
            cold_ns: facts.warm_up.as_ref().and_then(wall_ns),
            start_up_ns: (facts.empty_process_ns.map(|floor| (floor, true)))
                .or(start_ups.min().map(|floor| (floor, false))),
            phases: phases.collect(),
            process: process(),
            peak_memory_bytes: typical(&|run| Some(run.peak_memory_bytes))?,
            peak_live_bytes: facts.counting.peak_live_bytes,
            pinned_core: facts.pinned_core,
        })
    }
}
