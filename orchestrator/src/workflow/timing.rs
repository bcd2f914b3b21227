//! Chooses how to pair two builds' runs, and times them.

use std::time::{Duration, Instant};

use anyhow::{Error, Result, ensure};
use twinprof_analysis::analysis::{
    BY_LAYOUT, MIN_LAYOUTS, OutputCheck, PairOfRuns, PairedChange, Pairing, Series, Timed,
};
use twinprof_measure::capture::backend::{Loaded, Run, Runnable};
use twinprof_measure::capture::cases::CaseTime;
use twinprof_measure::capture::pairs::PairedRuns;
use twinprof_model::profile::{Caveat, CaveatKind, RunFacts};
use twinprof_model::system::failure::{Failure, FailureKind, brief};
use twinprof_model::system::status::Countdown;

/// What the layouts of one side may take up on disk, going by the size of what ships.
const LAYOUT_BYTES: u64 = 100_000_000;
/// How long a run of one case is made. Short runs give more pairs, and so more layouts.
pub const CASE_RUN_NS: f64 = 100e6;

#[derive(Clone, Copy)]
pub struct Options {
    /// The core that the two sides may share. Without one, they take turns.
    pub core: Option<usize>,
    /// What the layouts are drawn from. Without one, only the ordinary builds are timed.
    pub seed: Option<u32>,
    /// The sides time themselves, and report that.
    pub is_clocked: bool,
    pub confidence: f64,
}

#[derive(Clone, Copy, PartialEq)]
struct Method {
    pairing: Pairing,
    uses_layouts: bool,
}

/// One benchmark's pairs on one back end. Each call is given the same two sides, loaded anew or not.
pub struct PairTimer {
    options: Options,
    runs: PairedRuns,
    method: Method,
    series: Series,
    /// By layout. Without layouts, each pair counts as one.
    peak_memory: Vec<Vec<PairOfRuns>>,
    /// Says why the core was not shared, or no layouts were used.
    pub caveats: Vec<Caveat>,
}

fn runnables(sides: [&Loaded; 2]) -> [&dyn Runnable; 2] {
    sides.map(|side| &*side.runnable)
}

impl PairTimer {
    /// Runs each side once. `names` are for saying which one failed.
    pub fn warm_up(sides: [&Loaded; 2], names: [String; 2], options: Options) -> Result<Self> {
        let mut runs = PairedRuns::warm_up(runnables(sides), names)?;
        let [before, after] = runs.warm_ups();
        if before.output != after.output {
            // This shows whether the output varies by itself, before anything else can be blamed.
            runs.start_again(runnables(sides))?;
        }
        let pairing = match options.core {
            _ if options.is_clocked => Pairing::ByOwnClock,
            _ if runs.has_only_wall_time() || runs.has_threads_or_waits() => Pairing::ByWallTime,
            Some(core) => Pairing::SharingCore(core),
            None => Pairing::Sequential,
        };
        let uses_layouts = options.seed.is_some() && sides[0].backend.capabilities().has_layouts;
        let (series, peak_memory, caveats) = Default::default();
        let mut timer = Self {
            options,
            runs,
            method: Method { pairing, uses_layouts },
            series,
            peak_memory,
            caveats,
        };
        if let Err(why) = timer.layout(sides, 0) {
            timer.method.uses_layouts = false;
            timer.caveats.push(one_layout(&format!("{why:#}")));
        }
        Ok(timer)
    }

    pub fn warm_ups(&self) -> [&RunFacts; 2] {
        self.runs.warm_ups()
    }

    pub fn is_output_steady(&self) -> bool {
        self.runs.is_output_steady()
    }

    /// Output that varies between the base's own runs is no output. If the base's repeats, the other
    /// side must give it in every run.
    pub fn output(&self) -> OutputCheck {
        let [before, after] = self.warm_ups().map(|run| run.output.clone().unwrap_or_default());
        let after = self.runs.other_output(1).filter(|_| after == before).cloned().unwrap_or(after);
        if self.runs.other_output(0).is_some() || before.bytes + after.bytes == 0 {
            OutputCheck::NoOutput
        } else if before == after {
            OutputCheck::Same
        } else {
            OutputCheck::Differs([before, after].into())
        }
    }

    pub fn spent(&self) -> Duration {
        self.series.spent()
    }

    pub fn is_done(&self, allowed: Duration) -> bool {
        self.series.is_done(allowed, self.options.confidence)
    }

    /// Returns what the pairs show, once [`Self::run`] has succeeded.
    pub fn timed(&self) -> Option<Timed> {
        Some(Timed {
            pairing: self.method.pairing,
            time: self.series.change(self.options.confidence)?,
            // A page's memory is not measured, and reads 0.
            peak_memory: PairedChange::across(&self.peak_memory, self.options.confidence)
                .filter(|memory| memory.before > 1.0),
            layouts: self.method.uses_layouts.then_some(self.series.layouts()),
            spent: self.spent(),
        })
    }

    /// Takes pairs until the interval is tight, or until all of them have taken `allowed`.
    pub fn run(&mut self, sides: [&Loaded; 2], allowed: Duration) -> Result<()> {
        let Err(first_error) = self.take_pairs(sides, allowed) else { return Ok(()) };
        // Each side ran well alone, so they may be in each other's way, or depend on their addresses.
        let best = self.method;
        let in_turn = if let Pairing::SharingCore(_) = best.pairing {
            Pairing::Sequential
        } else {
            best.pairing
        };
        let (mut tried, mut error) = (vec![best], first_error);
        for (pairing, uses_layouts) in
            [(in_turn, best.uses_layouts), (best.pairing, false), (in_turn, false)]
        {
            let method = Method { pairing, uses_layouts };
            if tried.contains(&method) {
                continue;
            }
            tried.push(method);
            self.runs.start_again(runnables(sides))?;
            self.method = method;
            (self.series, self.peak_memory) = Default::default();
            match self.take_pairs(sides, allowed) {
                Ok(()) => {
                    if pairing != best.pairing && self.is_output_steady() {
                        self.caveats.push(sides_interfere(&error));
                    }
                    if uses_layouts != best.uses_layouts {
                        self.caveats
                            .push(one_layout(&format!("another one failed ({})", brief(&error))));
                    }
                    return Ok(());
                }
                Err(later) => error = later,
            }
        }
        Err(error)
    }

    /// Both sides get one seed. Where an edit leaves the list of functions as it is, they then have
    /// the same order, which takes some of the spread out of their ratio.
    fn layout(
        &self,
        [base, other]: [&Loaded; 2],
        number: usize,
    ) -> Result<Option<[Box<dyn Runnable>; 2]>> {
        let Some(seed) = self.options.seed.filter(|_| self.method.uses_layouts) else {
            return Ok(None);
        };
        let mut random = fastrand::Rng::with_seed(u64::from(seed) << 32 | number as u64);
        let seed = random.u32(1..i32::MAX as u32);
        Ok(base.runnable.in_layout(seed)?.zip(other.runnable.in_layout(seed)?).map(Into::into))
    }

    fn take_pairs(&mut self, sides: [&Loaded; 2], allowed: Duration) -> Result<()> {
        let Method { pairing, uses_layouts } = self.method;
        let core = if let Pairing::SharingCore(core) = pairing { Some(core) } else { None };
        let checks_output = (uses_layouts || core.is_some()) && self.is_output_steady();
        let bytes = sides[0].runnable.shipped()?.bytes;
        let most_layouts = if uses_layouts {
            MIN_LAYOUTS.max((LAYOUT_BYTES / bytes.max(1)) as usize)
        } else {
            usize::MAX
        };
        let countdown = Countdown::new();
        while !self.is_done(allowed) {
            countdown.set(allowed.saturating_sub(self.spent()));
            let is_new = self.series.layouts() < most_layouts && self.series.wants_layout(allowed);
            let number = if is_new { self.series.layouts() } else { self.series.next_layout() };
            let started = Instant::now();
            let layout = self.layout(sides, number)?;
            if is_new {
                self.series.add_layout(if uses_layouts {
                    started.elapsed()
                } else {
                    Duration::ZERO
                });
                self.peak_memory.push(Vec::new());
            }
            let started = Instant::now();
            let running = layout
                .as_ref()
                .map_or(runnables(sides), |layout| layout.each_ref().map(|side| &**side));
            let pair = self.runs.run_pair(running, core)?;
            ensure!(!checks_output || self.is_output_steady(), "the output changed");
            self.peak_memory[number]
                .push(pair.each_ref().map(|run| run.facts.peak_memory_bytes as f64));
            self.series
                .add_pair(pair.each_ref().map(|run| time_of(run, pairing)), started.elapsed());
        }
        Ok(())
    }
}

fn time_of(run: &Run, pairing: Pairing) -> f64 {
    let nanoseconds = match pairing {
        Pairing::ByOwnClock => {
            CaseTime::of(&run.reports).samples.iter().map(|sample| sample.measured_ns).sum()
        }
        Pairing::ByWallTime => run.facts.time.wall_ns,
        Pairing::SharingCore(_) | Pairing::Sequential => run.facts.time.cpu_ns,
    };
    nanoseconds as f64
}

fn sides_interfere(error: &Error) -> Caveat {
    let failure = Failure::of(error);
    let cause = if failure.kind == FailureKind::TimedOut {
        "The two sides are too slow to share a core within --timeout.".to_owned()
    } else {
        format!(
            "The two sides cannot run at once ({}), as when both use one file or port.",
            failure.summary()
        )
    };
    let effect =
        "They ran one after the other, as with --sequential, which sees only larger changes.";
    CaveatKind::SidesInterfere.says(format!("{cause} {effect}"))
}

fn one_layout(why: &str) -> Caveat {
    let message = format!(
        "A change of up to about {:.0}% may be luck in where the linker put the code. Each side was timed \
         in only one layout: {why}.",
        100.0 * BY_LAYOUT
    );
    CaveatKind::OneLayout.says(message)
}
