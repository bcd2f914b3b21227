//! Judges pairs of runs, and decides when there are enough of them.

use std::time::Duration;

use anyhow::Result;

use super::Verdict;
use super::statistics::{Estimate, median, signed_rank_interval};
use super::verdict::SAME_WITHIN;

pub const CONFIDENCE: f64 = 0.99;
/// Fewer give no interval worth having, so these are run whatever the time.
const MIN_PAIRS: usize = 3;
const MAX_PAIRS: usize = 1000;
/// The pair counts at which it may stop early. Each check adds to the false alarms, so there are few.
const CHECKPOINTS: [usize; 7] = [12, 20, 32, 50, 100, 200, 400];
/// An interval is tight enough within this margin, or within this part of a clear change.
const TIGHT: f64 = 0.003;
const TIGHT_PART_OF_CHANGE: f64 = 0.2;

/// Changes are fractions: -0.03 is 3% less.
#[derive(Clone, Copy, Debug)]
pub struct PairedChange {
    /// The base's median.
    pub before: f64,
    pub change: f64,
    /// The interval of the change: at 99%, unless several were corrected for their number.
    pub interval: [f64; 2],
    pub pairs: usize,
    /// In how many the second side took less.
    pub won: usize,
    pub verdict: Verdict,
}

impl PairedChange {
    /// `None` for fewer than two pairs.
    pub fn of(pairs: &[[f64; 2]]) -> Option<Self> {
        Self::at(CONFIDENCE, pairs)
    }

    fn at(confidence: f64, pairs: &[[f64; 2]]) -> Option<Self> {
        let ratios = Vec::from_iter(
            pairs.iter().map(|[before, after]| (after.max(1.0) / before.max(1.0)).ln()),
        );
        // Ranks are robust to a disturbed run, but below eight pairs they cannot reach 99%.
        let [low, centre, high] = signed_rank_interval(&ratios, confidence)
            .or_else(|| {
                let estimate = Estimate::of(&ratios)?;
                Some(
                    [-1.0, 0.0, 1.0].map(|side| estimate.mean + side * estimate.margin(confidence)),
                )
            })?
            .map(f64::exp_m1);
        let verdict = match (low, high) {
            _ if -SAME_WITHIN < low && high < SAME_WITHIN => Verdict::Same,
            _ if high < 0.0 => Verdict::Better,
            _ if low > 0.0 => Verdict::Worse,
            _ => Verdict::Unclear,
        };
        Some(Self {
            before: median(&Vec::from_iter(pairs.iter().map(|pair| pair[0])))?,
            change: centre,
            interval: [low, high],
            pairs: pairs.len(),
            won: ratios.iter().filter(|ratio| **ratio < 0.0).count(),
            verdict,
        })
    }

    /// The other side's own median would bring back the drift that pairing takes out.
    pub fn after(&self) -> f64 {
        self.before * (1.0 + self.change)
    }

    /// Stopping as soon as the interval excludes 0 would inflate false alarms, so this uses its width.
    fn is_tight(&self) -> bool {
        let margin = (self.interval[1] - self.interval[0]) / 2.0;
        margin <= TIGHT.max(TIGHT_PART_OF_CHANGE * self.change.abs())
    }
}

pub trait PairSource {
    /// The base's time, then the other side's.
    fn next_pair(&mut self) -> Result<[f64; 2]>;

    fn elapsed(&self) -> Duration;
}

/// Takes pairs until the interval is tight, or until another pair would not fit in `allowed`.
pub fn measure_pairs(
    source: &mut impl PairSource,
    allowed: Duration,
    confidence: f64,
) -> Result<PairedChange> {
    let (mut pairs, started) = (Vec::new(), source.elapsed());
    loop {
        pairs.push(source.next_pair()?);
        let each = (source.elapsed() - started) / pairs.len() as u32;
        let is_over = pairs.len() >= MAX_PAIRS
            || pairs.len() >= MIN_PAIRS && source.elapsed() + each > allowed;
        if (is_over || CHECKPOINTS.contains(&pairs.len()))
            && let Some(change) =
                PairedChange::at(confidence, &pairs).filter(|change| is_over || change.is_tight())
        {
            return Ok(change);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TRIALS: u64 = 3000;

    /// A machine whose clock moves only by the runs that it is asked for.
    struct FakeMachine {
        random: u64,
        speed: f64,
        clock: Duration,
        /// As in real paired runs, each side starts one of every two pairs.
        next_first: Option<usize>,
        true_change: f64,
        noise: fn(&mut Self) -> f64,
    }

    impl FakeMachine {
        fn uniform(&mut self) -> f64 {
            self.random = self.random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            let mixed = (self.random ^ self.random >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            ((mixed >> 11) as f64 + 0.5) / (1_u64 << 53) as f64
        }

        fn normal(&mut self) -> f64 {
            (-2.0 * self.uniform().ln()).sqrt() * (std::f64::consts::TAU * self.uniform()).cos()
        }

        fn run(&mut self, work: f64) -> f64 {
            // It drifts by 20% in all, and wanders as it goes.
            self.speed *= (0.003 + 0.002 * self.normal()).exp();
            let seconds = 0.5 * work * self.speed * (self.noise)(self).clamp(-2.0, 2.0).exp();
            self.clock += Duration::from_secs_f64(seconds);
            seconds * 1e9
        }
    }

    impl PairSource for FakeMachine {
        fn next_pair(&mut self) -> Result<[f64; 2]> {
            let (mut times, work) = ([0.0; 2], [1.0, 1.0 + self.true_change]);
            let coin = usize::from(self.uniform() < 0.5);
            let first = self.next_first.take().unwrap_or_else(|| 1 - *self.next_first.insert(coin));
            for side in [first, 1 - first] {
                times[side] = self.run(work[side]);
            }
            Ok(times)
        }

        fn elapsed(&self) -> Duration {
            self.clock
        }
    }

    type Noise = fn(&mut FakeMachine) -> f64;
    const NOISES: [(&str, Noise); 4] = [
        ("quiet, so that it stops early", |machine| 0.001 * machine.normal()),
        ("normal", |machine| 0.01 * machine.normal()),
        ("outliers", |machine| {
            0.005 * machine.normal() + f64::from(machine.uniform() < 0.05) * 0.7
        }),
        ("heavy tails", |machine| 0.004 * machine.normal() / machine.normal()),
    ];

    fn trials(noise: Noise, true_change: f64, seconds: u64) -> Vec<PairedChange> {
        let trial = |random| {
            let mut machine = FakeMachine {
                random,
                speed: 1.0,
                clock: Duration::ZERO,
                next_first: None,
                true_change,
                noise,
            };
            measure_pairs(&mut machine, Duration::from_secs(seconds), CONFIDENCE).unwrap()
        };
        (0..TRIALS).map(trial).collect()
    }

    fn share(trials: &[PairedChange], counts: impl Fn(&PairedChange) -> bool) -> f64 {
        trials.iter().filter(|trial| counts(trial)).count() as f64 / TRIALS as f64
    }

    #[test]
    fn equal_sides_raise_few_false_alarms_and_intervals_cover_the_truth() {
        for ((name, noise), seconds) in
            NOISES.into_iter().flat_map(|noise| [(noise, 5), (noise, 30)])
        {
            let false_alarms =
                share(&trials(noise, 0.0, seconds), |trial| trial.verdict.is_change());
            assert!(false_alarms <= 0.015, "{name}, {seconds} s: {false_alarms}");
            let covers =
                |trial: &PairedChange| trial.interval[0] <= 0.03 && 0.03 <= trial.interval[1];
            let covered = share(&trials(noise, 0.03, seconds), covers);
            // 99%, less three standard errors of this many trials.
            assert!(covered >= 0.9845, "{name}, {seconds} s: {covered}");
        }
    }

    #[test]
    fn a_real_change_is_found_and_a_quiet_machine_stops_early() {
        for (name, noise) in NOISES {
            let found = share(&trials(noise, -0.05, 30), |trial| trial.verdict == Verdict::Better);
            assert!(found > 0.9, "{name}: {found}");
        }
        let quiet = trials(NOISES[0].1, 0.0, 100);
        assert!(share(&quiet, |trial| trial.pairs <= 32 && trial.verdict == Verdict::Same) > 0.95);
    }

    #[test]
    fn few_pairs_get_students_interval() {
        // The mean is 0.03 and its standard error 0.01 / √2. Tables give t = 4.604 for 99% and 4
        // degrees of freedom.
        let change = PairedChange::of(
            &[0.01, 0.02, 0.03, 0.04, 0.05].map(|log: f64| [1e9, 1e9 * log.exp()]),
        )
        .unwrap();
        let margin = 4.604 * 0.01 / 2_f64.sqrt();
        for (found, expected) in change.interval.into_iter().zip([0.03 - margin, 0.03 + margin]) {
            assert!((found.ln_1p() - expected).abs() < 1e-5, "{change:?}");
        }
        assert_eq!(change.verdict, Verdict::Unclear);
    }
}
