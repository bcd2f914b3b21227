//! Which intervals (spans) of a run are measured, and the phase of each.

use indexmap::IndexMap;
use rustix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};
use twinprof_model::profile::Timing;

/// The meters at one moment, or what they advanced by. `wall_ns` is `CLOCK_MONOTONIC`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reading {
    pub wall_ns: u64,
    pub cpu_ns: u64,
    pub fuel: u64,
}

impl Reading {
    /// Reads this thread's clocks. It is safe to call in a signal handler.
    pub fn of_this_thread() -> Self {
        let cpu_ns = nanoseconds(ClockId::ThreadCPUTime);
        Self { wall_ns: monotonic_ns(), cpu_ns, fuel: 0 }
    }

    /// `self`, advanced by as much as the meters did from `start` to `end`.
    fn advanced(self, start: Self, end: Self) -> Self {
        Self {
            wall_ns: self.wall_ns + end.wall_ns.saturating_sub(start.wall_ns),
            cpu_ns: self.cpu_ns + end.cpu_ns.saturating_sub(start.cpu_ns),
            fuel: self.fuel + end.fuel.saturating_sub(start.fuel),
        }
    }

    pub fn timing(self) -> Timing {
        Timing { wall_ns: self.wall_ns, cpu_ns: self.cpu_ns }
    }
}

pub fn monotonic_ns() -> u64 {
    nanoseconds(ClockId::Monotonic)
}

fn nanoseconds(clock: ClockId) -> u64 {
    let time = clock_gettime(clock);
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

pub enum Boundary {
    Begin,
    End,
    SetupBegin,
    SetupEnd,
    PhaseBegin(String),
    /// The end of the named phase. An older shim sends an empty name.
    PhaseEnd(String),
}

/// The measured spans of a run, in order.
#[derive(Default, Serialize, Deserialize)]
pub struct Timeline(Vec<Span>);

#[derive(Serialize, Deserialize)]
pub struct Span {
    start: Reading,
    end: Reading,
    measured_before: Reading,
    /// The innermost phase.
    pub phase: Option<String>,
    /// How many boundaries the run had crossed when the span began.
    pub after_boundaries: usize,
}

impl Span {
    /// How much of the run had been measured by `now`, a moment in this span.
    pub fn measured_until(&self, now: Reading) -> Reading {
        self.measured_before.advanced(self.start, now)
    }
}

/// Makes a timeline from the boundaries, as they come.
pub struct TimelineBuilder {
    timeline: Timeline,
    previous: Reading,
    crossed: usize,
    ended: bool,
    setups: u32,
    phases: Vec<String>,
}

impl TimelineBuilder {
    pub fn new(start: Reading) -> Self {
        let timeline = Timeline::default();
        Self { timeline, previous: start, crossed: 0, ended: false, setups: 0, phases: Vec::new() }
    }

    /// The phase since the last boundary, or `None` if that interval is not measured.
    pub fn measuring(&self) -> Option<Option<String>> {
        (!self.ended && self.setups == 0).then(|| self.phases.last().cloned())
    }

    pub fn is_in_span(&self, number: usize) -> bool {
        self.timeline.0.len() == number && !self.ended && self.setups == 0
    }

    pub fn cross(&mut self, at: Reading, boundary: Boundary) {
        if let Some(phase) = self.measuring() {
            let measured_before = self.timeline.total();
            self.timeline.0.push(Span {
                start: self.previous,
                end: at,
                measured_before,
                phase,
                after_boundaries: self.crossed,
            });
        }
        self.previous = at;
        self.crossed += 1;
        match boundary {
            // Without `workload!` this never comes, and the run counts from its start.
            Boundary::Begin => *self = Self { crossed: self.crossed, ..Self::new(at) },
            Boundary::End => self.ended = true,
            Boundary::SetupBegin => self.setups += 1,
            Boundary::SetupEnd => self.setups = self.setups.saturating_sub(1),
            Boundary::PhaseBegin(name) => self.phases.push(name),
            // Phases on different threads need not end in the order in which they began.
            Boundary::PhaseEnd(name) => {
                let is_ended = |phase: &String| name.is_empty() || *phase == name;
                if let Some(ended) = self.phases.iter().rposition(is_ended) {
                    self.phases.remove(ended);
                }
            }
        }
    }

    pub fn finish(mut self, end: Reading) -> Timeline {
        self.cross(end, Boundary::End);
        self.timeline
    }
}

impl Timeline {
    pub fn total(&self) -> Reading {
        self.0.last().map_or(Reading::default(), |span| span.measured_until(span.end))
    }

    /// Returns the span at a moment, or `None` if that moment is not measured.
    pub fn span_at(&self, wall_ns: u64) -> Option<&Span> {
        let first_not_over = self.0.partition_point(|span| span.end.wall_ns < wall_ns);
        self.0.get(first_not_over).filter(|span| span.start.wall_ns <= wall_ns)
    }

    pub fn spans(&self) -> &[Span] {
        &self.0
    }

    pub fn span_count(&self) -> usize {
        self.0.len()
    }

    pub fn first_moment_ns(&self) -> Option<u64> {
        Some(self.0.first()?.start.wall_ns)
    }

    /// The span at which the main work begins: after the last `setup` in the run's first tenth.
    pub fn span_after_setup(&self) -> usize {
        let is_early = |span: &Span| span.measured_before.cpu_ns <= self.total().cpu_ns / 10;
        let resumes = |pair: &[Span]| pair[0].end != pair[1].start && is_early(&pair[1]);
        self.0.windows(2).rposition(resumes).map_or(0, |previous| previous + 1)
    }

    /// Sums the spans by phase. Time that is in no phase is under `None`.
    pub fn by_phase(&self) -> IndexMap<Option<&String>, Reading> {
        let mut totals: IndexMap<_, Reading> = IndexMap::new();
        for span in &self.0 {
            let total = totals.entry(span.phase.as_ref()).or_default();
            *total = total.advanced(span.start, span.end);
        }
        totals
    }

    pub fn phases(&self) -> IndexMap<String, Timing> {
        let totals = self.by_phase().into_iter();
        totals.filter_map(|(phase, total)| Some((phase?.clone(), total.timing()))).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::Boundary::*;
    use super::*;

    fn timeline(boundaries: Vec<(u64, Boundary)>) -> Timeline {
        let at = |time| Reading { wall_ns: time, cpu_ns: time / 2, fuel: 0 };
        let mut builder = TimelineBuilder::new(at(0));
        boundaries.into_iter().for_each(|(time, boundary)| builder.cross(at(time), boundary));
        builder.finish(at(1000))
    }

    #[test]
    fn without_the_macro_all_but_setup_counts() {
        assert_eq!(timeline(vec![]).total().wall_ns, 1000);
        assert_eq!(timeline(vec![(100, SetupBegin), (400, SetupEnd)]).total().wall_ns, 700);
    }

    #[test]
    fn a_phase_ends_by_its_own_name() {
        let [a, b] = ["a", "b"].map(str::to_owned);
        let boundaries = vec![
            (0, PhaseBegin(a.clone())),
            (100, PhaseBegin(b.clone())),
            (200, PhaseEnd(a)),
            (900, PhaseEnd(b)),
        ];
        assert_eq!(timeline(boundaries).phases()["b"].wall_ns, 800);
    }

    #[test]
    fn nested_setup_is_left_out_of_the_total_and_of_its_phase() {
        let timeline = timeline(vec![
            (100, Begin),
            (200, PhaseBegin("parse".to_owned())),
            (300, SetupBegin),
            (340, SetupBegin),
            (360, SetupEnd),
            (500, SetupEnd),
            (600, PhaseEnd(String::new())),
            (800, End),
        ]);
        assert_eq!(timeline.total().timing(), Timing { wall_ns: 500, cpu_ns: 250 });
        assert_eq!(timeline.phases()["parse"].wall_ns, 200);
        let phase_at = |time| timeline.span_at(time).map(|span| span.phase.as_deref());
        assert_eq!(
            [50, 150, 250, 400, 550, 900].map(phase_at),
            [None, Some(None), Some(Some("parse")), None, Some(Some("parse")), None]
        );
    }
}
