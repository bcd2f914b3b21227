//! Chooses how to pair two builds' runs, and times them.

use std::time::{Duration, Instant};

use anyhow::{Error, Result, ensure};

use twinprof_analysis::analysis::{
    BY_LAYOUT, MIN_LAYOUTS, PairOfRuns, PairSource, PairedChange, Pairing, Timed, measure_pairs,
};
use twinprof_measure::capture::pairs::PairedRuns;
use twinprof_model::profile::Note;
use twinprof_model::system::status::Countdown;

/// What the layouts of one side may take up in the cache, going by the size of what ships.
const LAYOUT_BYTES: u64 = 100_000_000;
/// How long a run of one case is made. Short runs give more pairs, and so more layouts.
pub const CASE_RUN_NS: f64 = 100e6;

#[derive(Clone, Copy)]
pub struct Limits {
    /// The one to share, if one may be.
    pub core: Option<usize>,
    pub uses_layouts: bool,
    /// What the pairs may have taken in all.
    pub allowed: Duration,
    pub confidence: f64,
}

#[derive(Clone, Copy, PartialEq)]
struct Method {
    pairing: Pairing,
    uses_layouts: bool,
}

/// The notes say why the core was not shared, or no layouts were used.
pub fn time(paired: &mut PairedRuns, limits: Limits) -> Result<(Timed, Vec<Note>)> {
    let (pairing, in_turn) = match limits.core {
        _ if paired.has_threads_or_waits() => (Pairing::ByWallTime, Pairing::ByWallTime),
        Some(core) => (Pairing::SharingCore(core), Pairing::Sequential),
        None => (Pairing::Sequential, Pairing::Sequential),
    };
    let made = if limits.uses_layouts { paired.make_layout(0) } else { Ok(false) };
    let mut notes = Vec::from_iter(made.as_ref().err().map(|why| one_layout(&format!("{why:#}"))));
    let best = Method { pairing, uses_layouts: made.unwrap_or(false) };
    let mut error = match Pairs::measure(paired, best, limits) {
        Ok(timed) => return Ok((timed, notes)),
        Err(error) => error,
    };

    // Each side ran well alone, so they may be in each other's way, or depend on their addresses.
    let mut tried = vec![best];
    for (pairing, uses_layouts) in
        [(in_turn, best.uses_layouts), (pairing, false), (in_turn, false)]
    {
        let method = Method { pairing, uses_layouts };
        if tried.contains(&method) {
            continue;
        }
        tried.push(method);
        paired.start_again()?;
        match Pairs::measure(paired, method, limits) {
            Ok(timed) => {
                if pairing != best.pairing && paired.is_output_steady() {
                    notes.push(sides_interfere(&error));
                }
                if uses_layouts != best.uses_layouts {
                    notes.push(one_layout(&format!("another one failed ({})", cause(&error))));
                }
                return Ok((timed, notes));
            }
            Err(later) => error = later,
        }
    }
    Err(error)
}

fn cause(error: &Error) -> String {
    error.root_cause().to_string().lines().next().unwrap_or_default().to_owned()
}

fn sides_interfere(error: &Error) -> Note {
    let message = format!(
        "The two sides cannot run at once ({}), as when both use one file or port. They ran one \
         after the other, as with --sequential, which sees only larger changes.",
        cause(error)
    );
    Note::new("sides_interfere", message)
}

fn one_layout(why: &str) -> Note {
    let message = format!(
        "A change of up to about {:.0}% may be luck in where the linker put the code. Each side was timed \
         in only one layout: {why}.",
        100.0 * BY_LAYOUT
    );
    Note::new("one_layout", message)
}

struct Pairs<'s, 'a> {
    paired: &'s mut PairedRuns<'a>,
    method: Method,
    checks_output: bool,
    most_layouts: usize,
    countdown: Countdown,
    /// What the pairs had taken before these, and may have taken after them.
    time: [Duration; 2],
    /// By layout. Without layouts, each pair counts as one.
    peak_memory: Vec<Vec<PairOfRuns>>,
}

impl<'s, 'a> Pairs<'s, 'a> {
    fn measure(paired: &'s mut PairedRuns<'a>, method: Method, limits: Limits) -> Result<Timed> {
        let Method { pairing, uses_layouts } = method;
        let is_plain = !uses_layouts && !matches!(pairing, Pairing::SharingCore(_));
        let (checks_output, before) = (!is_plain && paired.is_output_steady(), paired.spent());
        let fitting = (LAYOUT_BYTES / paired.shipped_bytes()?.max(1)) as usize;
        let most_layouts = if uses_layouts { fitting.max(MIN_LAYOUTS) } else { usize::MAX };
        let (countdown, time) =
            (Countdown::of(limits.allowed.saturating_sub(before)), [before, limits.allowed]);
        let mut pairs = Self {
            paired,
            method,
            checks_output,
            most_layouts,
            countdown,
            time,
            peak_memory: Vec::new(),
        };
        Ok(Timed {
            pairing,
            time: measure_pairs(&mut pairs, limits.allowed, limits.confidence)?,
            peak_memory: PairedChange::across(&pairs.peak_memory, limits.confidence),
            layouts: uses_layouts.then_some(pairs.peak_memory.len()),
            spent: pairs.paired.spent() - before,
        })
    }
}

impl PairSource for Pairs<'_, '_> {
    fn add_layout(&mut self) -> Result<Option<Duration>> {
        let (number, started) = (self.peak_memory.len(), Instant::now());
        if number == self.most_layouts {
            return Ok(None);
        }
        self.peak_memory.push(Vec::new());
        if !self.method.uses_layouts {
            return Ok(Some(Duration::ZERO));
        }
        self.paired.make_layout(number)?;
        Ok(Some(started.elapsed()))
    }

    fn next_pair(&mut self, layout: usize) -> Result<PairOfRuns> {
        let Method { pairing, uses_layouts } = self.method;
        let core = if let Pairing::SharingCore(core) = pairing { Some(core) } else { None };
        let runs = self.paired.run_pair(core, uses_layouts.then_some(layout))?.each_ref();
        self.peak_memory[layout].push(runs.map(|run| run.peak_memory_bytes as f64));
        let times = runs.map(|run| run.time);
        let [done, whole] =
            [self.paired.spent(), self.time[1]].map(|it| it.saturating_sub(self.time[0]));
        self.countdown.advance(done.as_secs_f64(), whole.as_secs_f64());
        ensure!(!self.checks_output || self.paired.is_output_steady(), "the output changed");
        let by_wall = pairing == Pairing::ByWallTime;
        Ok(times.map(|time| if by_wall { time.wall_ns } else { time.cpu_ns } as f64))
    }

    fn elapsed(&self) -> Duration {
        self.paired.spent()
    }
}
