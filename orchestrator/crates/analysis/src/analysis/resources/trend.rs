//! Tells a leak from a cache that fills, and from a steady program.
//!
//! The readings are cut into ten windows. Each has a floor, a median and a ceiling, so that memory
//! which is taken and given back by turns reads as steady.
//!
//! - A series is flat if its windows stay within the tolerance.
//! - It is a plateau if it changed, and then stayed for three windows and for over twice as long as
//!   any earlier pause.
//! - It grows if it rose three times, never fell much, and is still rising. Unless it is noisy, it
//!   also grows if it rose at each of the last six steps, however little.
//! - Anything else is unclear, such as one late step, or a series of under half a second.

const WINDOWS: usize = 10;
const LEAST_SECONDS: f64 = 0.5;
/// A plateau has been steady for this many windows.
const STEADY_WINDOWS: usize = 3;
/// This many rises in a row at the end are a leak, however small they are.
const UNBROKEN_RISES: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Trend {
    Flat,
    /// It changed, and then stayed.
    Plateau,
    Grows,
    Unclear,
}

/// A change counts only if it is beyond both the amount `least` and the relative `share`.
#[derive(Clone, Copy)]
pub struct Tolerance {
    pub least: f64,
    pub share: f64,
    /// Single values mean little, so each window is judged by its mean.
    pub is_noisy: bool,
}

/// Returns a series' trend, and its change per second.
pub fn judge(seconds: &[f64], values: &[f64], tolerance: Tolerance) -> (Trend, Option<f64>) {
    let start = |window| seconds.len() * window / WINDOWS;
    let windows = Vec::from_iter((0..WINDOWS).map(|window| start(window)..start(window + 1)));
    if seconds.len() < WINDOWS || seconds[seconds.len() - 1] - seconds[0] < LEAST_SECONDS {
        return (Trend::Unclear, None);
    }
    let levels = |quantile: f64| {
        std::array::from_fn(|window| {
            let (range, mut own) =
                (windows[window].clone(), values[windows[window].clone()].to_vec());
            if tolerance.is_noisy {
                return mean_over_time(&seconds[range], &own);
            }
            own.sort_by(f64::total_cmp);
            own[((own.len() - 1) as f64 * quantile).round() as usize]
        })
    };
    // Memory that is taken and given back by turns has a floor and a ceiling, and a median that
    // jumps.
    let [low, middle, high] = [0.1, 0.5, 0.9].map(levels);
    use Trend::{Flat, Grows, Plateau, Unclear};
    let (trend, levels) = match [low, middle, high].map(|levels| of_levels(levels, tolerance)) {
        [_, Grows, Grows] => (Grows, middle),
        [Grows, ..] => (Grows, low),
        [_, _, Grows] => (Unclear, middle),
        [Flat, _, Flat] => (Flat, high),
        [_, steady @ (Flat | Plateau), _] => (steady, middle),
        [Flat | Plateau, _, steady @ (Flat | Plateau)] => (steady, high),
        _ => (Unclear, middle),
    };
    // The first window may hold the start-up.
    let from = if trend == Plateau { WINDOWS - STEADY_WINDOWS } else { 1 };
    let middle_of =
        |window: usize| seconds[windows[window].start].midpoint(seconds[windows[window].end - 1]);
    let between = middle_of(WINDOWS - 1) - middle_of(from);
    (trend, Some((levels[WINDOWS - 1] - levels[from]) / between))
}

/// Weighs each value by the time since the previous one. The first weighs as much as the second.
pub fn mean_over_time(seconds: &[f64], values: &[f64]) -> f64 {
    let weights = seconds.windows(2).map(|pair| pair[1] - pair[0]);
    let weights = [weights.clone().next().unwrap_or(1.0)].into_iter().chain(weights);
    weights.clone().zip(values).map(|(weight, value)| weight * value).sum::<f64>()
        / weights.sum::<f64>()
}

fn of_levels(levels: [f64; WINDOWS], Tolerance { least, share, is_noisy }: Tolerance) -> Trend {
    let range = |part: &[f64]| {
        part.iter().copied().fold(f64::MIN, f64::max)
            - part.iter().copied().fold(f64::MAX, f64::min)
    };
    let slack = least.max(share * levels[WINDOWS - 1]);
    let steps = Vec::from_iter(levels.windows(2).map(|pair| pair[1] - pair[0]));
    if !is_noisy && steps.iter().rev().take(UNBROKEN_RISES).all(|step| *step > 0.0) {
        return Trend::Grows;
    }
    if range(&levels) <= slack {
        return Trend::Flat;
    }

    let rises = Vec::from_iter((0..steps.len()).filter(|step| steps[*step] > slack / 2.0));
    let longest_gap = rises.windows(2).map(|pair| pair[1] - pair[0]).max().unwrap_or(0);
    let steady = (1..=WINDOWS).take_while(|last| range(&levels[WINDOWS - last..]) <= slack).count();
    // A slow leak, or a vector that doubles, pauses too: for as long as before, or twice that.
    if steady >= STEADY_WINDOWS && steady > 2 * longest_gap {
        return Trend::Plateau;
    }
    let has_fallen = steps.iter().any(|step| -step > slack.max(0.15 * range(&levels)));
    let is_still_rising = rises.last().is_some_and(|last| steps.len() - last <= longest_gap + 1);
    let has_risen_late = levels[WINDOWS - 1] - levels[WINDOWS / 2 - 1] > slack;
    if rises.len() >= 3 && is_still_rising && has_risen_late && !has_fallen {
        Trend::Grows
    } else {
        Trend::Unclear
    }
}

#[cfg(test)]
mod tests {
    use super::Trend::*;
    use super::*;

    const MEMORY: Tolerance = Tolerance { least: 100e3, share: 0.005, is_noisy: false };
    const COUNT: Tolerance = Tolerance { least: 0.5, share: 0.0, is_noisy: false };

    fn over_five_seconds(tolerance: Tolerance, value: fn(f64) -> f64) -> (Trend, Option<f64>) {
        let seconds = Vec::from_iter((1..500).map(|tick| f64::from(tick) / 100.0));
        judge(&seconds, &Vec::from_iter(seconds.iter().map(|second| value(*second))), tolerance)
    }

    #[test]
    fn each_shape_gets_its_trend() {
        type Shape = (&'static str, Tolerance, fn(f64) -> f64, Trend);
        let shapes: [Shape; 13] = [
            ("steady", MEMORY, |_| 5e6, Flat),
            ("steady after a short start", MEMORY, |t| 50e6 * (t / 0.1).min(1.0), Flat),
            ("taken and given back", MEMORY, |t| 5e6 + 50e6 * (t * 7.3).fract().round(), Flat),
            ("a leak", MEMORY, |t| 5e6 + 1e6 * t, Grows),
            ("a slow leak in a large process", MEMORY, |t| 1e9 + 20e3 * t, Grows),
            ("a leak under churn", MEMORY, |t| 1e6 * t + 50e6 * (t * 7.3).fract().round(), Grows),
            (
                "a leak that is freed at the end",
                MEMORY,
                |t| if t < 4.9 { 1e6 * t } else { 0.0 },
                Grows,
            ),
            ("a cache that fills early", MEMORY, |t| 9e6 * t.min(0.6), Plateau),
            ("a cache that fills late", MEMORY, |t| 9e6 * t.min(3.2), Plateau),
            ("one late step", MEMORY, |t| if t < 4.2 { 5e6 } else { 9e6 }, Unclear),
            ("one descriptor a second", COUNT, f64::floor, Grows),
            ("a pool of threads", COUNT, |t| (8.0 * t).floor().min(8.0), Plateau),
            ("a file that is open now and then", COUNT, |t| 4.0 + (t * 31.0).fract().round(), Flat),
        ];
        for (name, tolerance, value, trend) in shapes {
            assert_eq!(over_five_seconds(tolerance, value).0, trend, "{name}");
        }
        assert_ne!(over_five_seconds(MEMORY, |t| 1e6 * (t / 0.37).log2().ceil().exp2()).0, Plateau);
    }

    #[test]
    fn a_gap_in_the_readings_changes_neither_trend_nor_rate() {
        let seconds = Vec::from_iter((1..100).chain(250..500).map(|tick| f64::from(tick) / 100.0));
        let values = Vec::from_iter(seconds.iter().map(|second| 1e6 * second));
        let (trend, rate) = judge(&seconds, &values, MEMORY);
        assert!(trend == Grows && (rate.unwrap() / 1e6 - 1.0).abs() < 0.01, "{trend:?} {rate:?}");
    }

    #[test]
    fn a_leaks_rate_is_its_slope_and_a_short_run_has_none() {
        let rate = over_five_seconds(MEMORY, |t| 5e6 + 1e6 * t).1.unwrap();
        assert!((rate / 1e6 - 1.0).abs() < 0.01, "{rate}");
        assert_eq!(judge(&[0.0, 0.1], &[1.0, 9e9], MEMORY), (Unclear, None));
    }
}
