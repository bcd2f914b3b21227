//! Chooses how to pair two builds' runs, and times them.

use std::time::Duration;

use anyhow::{Result, ensure};

use crate::analysis::{PairSource, PairedChange, Pairing, Timed, measure_pairs};
use crate::capture::pairs::PairedRuns;
use crate::profile::Note;

#[derive(Clone, Copy)]
pub struct Limits {
    /// The one to share, if one may be.
    pub core: Option<usize>,
    /// What the pairs may have taken in all.
    pub allowed: Duration,
    pub confidence: f64,
}

/// The note says why the core was not shared.
pub fn time(paired: &mut PairedRuns, limits: Limits) -> Result<(Timed, Option<Note>)> {
    let pairing = match limits.core {
        _ if paired.has_threads_or_waits() => Pairing::ByWallTime,
        Some(core) => Pairing::SharingCore(core),
        None => Pairing::Sequential,
    };
    let error = match Pairs(paired, pairing).measure(limits) {
        Err(error) if matches!(pairing, Pairing::SharingCore(_)) => error,
        timed => return Ok((timed?, None)),
    };

    // Each side ran well alone, so they may be in each other's way.
    paired.runs.clear();
    let timed = Pairs(paired, Pairing::Sequential).measure(limits)?;
    let cause = error.root_cause().to_string();
    let message = format!(
        "The two sides cannot run at once ({}), as when both use one file or port. They ran one \
         after the other, as with --sequential, which sees only larger changes.",
        cause.lines().next().unwrap_or_default()
    );
    Ok((timed, paired.is_output_steady().then(|| Note::new("sides_interfere", message))))
}

struct Pairs<'s, 'a>(&'s mut PairedRuns<'a>, Pairing);

impl Pairs<'_, '_> {
    fn measure(&mut self, limits: Limits) -> Result<Timed> {
        let time = measure_pairs(self, limits.allowed, limits.confidence)?;
        let memory =
            self.0.runs.iter().map(|pair| pair.each_ref().map(|run| run.peak_memory_bytes as f64));
        Ok(Timed { pairing: self.1, time, peak_memory: PairedChange::of(&Vec::from_iter(memory)) })
    }
}

impl PairSource for Pairs<'_, '_> {
    fn next_pair(&mut self) -> Result<[f64; 2]> {
        let core = if let Pairing::SharingCore(core) = self.1 { Some(core) } else { None };
        let times = self.0.run_pair(core)?.each_ref().map(|run| run.time);
        ensure!(core.is_none() || self.0.is_output_steady(), "their output changed");
        let by_wall = self.1 == Pairing::ByWallTime;
        Ok(times.map(|time| if by_wall { time.wall_ns } else { time.cpu_ns } as f64))
    }

    fn elapsed(&self) -> Duration {
        self.0.spent()
    }
}
