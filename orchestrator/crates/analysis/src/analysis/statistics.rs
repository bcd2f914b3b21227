//! The tests and estimates that verdicts rest on.

use statrs::distribution::{ContinuousCDF, Normal, StudentsT};
use statrs::function::beta::checked_beta_reg;

pub fn median(values: &[f64]) -> Option<f64> {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    let upper = sorted.get(sorted.len() / 2)?;
    Some(upper.midpoint(sorted[(sorted.len() - 1) / 2]))
}

/// The sample variance. `None` for fewer than two values.
pub fn variance(values: &[f64]) -> Option<f64> {
    Some(Estimate::of(values)?.variance * values.len() as f64)
}

/// The mean of some runs, with its standard error.
#[derive(Clone, Copy)]
pub struct Estimate {
    pub mean: f64,
    /// The square of the standard error.
    variance: f64,
    degrees_of_freedom: f64,
}

impl Estimate {
    /// Estimates the mean of `values`. Returns `None` for fewer than two.
    pub fn of(values: &[f64]) -> Option<Self> {
        let count = values.len() as f64;
        let mean = values.iter().sum::<f64>() / count;
        let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
        let degrees_of_freedom = count - 1.0;
        (count >= 2.0).then(|| Self {
            mean,
            variance: squares / degrees_of_freedom / count,
            degrees_of_freedom,
        })
    }

    pub fn or_if_less_variable(self, other: Self) -> Self {
        if other.variance < self.variance { other } else { self }
    }

    pub fn scaled(self, factor: f64) -> Self {
        Self { mean: self.mean * factor, variance: self.variance * factor * factor, ..self }
    }

    /// `self - other`, with Welch's degrees of freedom.
    pub fn minus(self, other: Self) -> Self {
        let variance = self.variance + other.variance;
        let spread = |side: Self| side.variance.powi(2) / side.degrees_of_freedom;
        let degrees_of_freedom = variance.powi(2) / (spread(self) + spread(other));
        Self { mean: self.mean - other.mean, variance, degrees_of_freedom }
    }

    /// The two-sided chance of a mean this far from 0 if the truth were 0.
    pub fn p_value(self) -> f64 {
        match self.distribution() {
            Some(t) => 2.0 * t.sf(self.mean.abs() / self.variance.sqrt()),
            None => f64::from(self.mean == 0.0),
        }
    }

    /// Half the width of the interval that holds the truth with this `confidence`.
    pub fn margin(self, confidence: f64) -> f64 {
        self.distribution()
            .map_or(0.0, |t| t.inverse_cdf(confidence.midpoint(1.0)) * self.variance.sqrt())
    }

    /// Returns Student's t distribution for the estimate, or `None` if every value was the same.
    fn distribution(self) -> Option<StudentsT> {
        StudentsT::new(0.0, 1.0, self.degrees_of_freedom).ok().filter(|_| self.variance > 0.0)
    }
}

/// Student's t for so many observations, over the normal distribution's z.
pub fn widening(observations: usize, confidence: f64) -> f64 {
    let quantile = confidence.midpoint(1.0);
    let z = statrs::distribution::Normal::standard().inverse_cdf(quantile);
    StudentsT::new(0.0, 1.0, observations as f64 - 1.0).map_or(1.0, |t| t.inverse_cdf(quantile) / z)
}

/// The two-sided chance of two counts this uneven, if `after` was expected to be `ratio` times
/// `before`. It is the exact binomial test, which holds for few samples too.
pub fn count_p_value(before: f64, after: f64, ratio: f64) -> f64 {
    let at_least = |count: f64, others: f64, chance: f64| {
        checked_beta_reg(count, others + 1.0, chance).unwrap_or(1.0)
    };
    let chance = ratio / (1.0 + ratio);
    (2.0 * at_least(after, before, chance).min(at_least(before, after, 1.0 - chance))).min(1.0)
}

/// Which of many tests pass, with at most a `risk` that any passes by chance: Holm's method.
pub fn holm(p_values: &[f64], risk: f64) -> Vec<bool> {
    let mut order: Vec<usize> = (0..p_values.len()).collect();
    order.sort_by(|&a, &b| p_values[a].total_cmp(&p_values[b]));
    let mut passed = vec![false; order.len()];
    let tests_left = (1..=order.len()).rev();
    let passing = order
        .iter()
        .zip(tests_left)
        .take_while(|(test, left)| p_values[**test] <= risk / *left as f64);
    for (&test, _) in passing {
        passed[test] = true;
    }
    passed
}

/// The Hodges-Lehmann centre of `values` between the ends of its interval, from Wilcoxon's
/// signed-rank test. `None` if there are too few for this `confidence`.
pub fn signed_rank_interval(values: &[f64], confidence: f64) -> Option<[f64; 3]> {
    let outside = critical_rank_sum(values.len(), (1.0 - confidence) / 2.0)?;
    let pairs = values
        .iter()
        .enumerate()
        .flat_map(|(first, a)| values[first..].iter().map(|b| a.midpoint(*b)));
    let mut averages = Vec::from_iter(pairs);
    averages.sort_by(f64::total_cmp);
    Some([averages[outside], median(&averages)?, averages[averages.len() - 1 - outside]])
}

/// The greatest sum of ranks that chance stays at or below with at most this probability.
fn critical_rank_sum(count: usize, probability: f64) -> Option<usize> {
    const EXACT_UP_TO: usize = 100;
    let (n, most) = (count as f64, count * (count + 1) / 2);
    if count > EXACT_UP_TO {
        let deviation = (n * (n + 1.0) * (2.0 * n + 1.0) / 24.0).sqrt();
        return Some(
            (Normal::new(most as f64 / 2.0, deviation).ok()?.inverse_cdf(probability) - 0.5)
                as usize,
        );
    }
    let mut chances = vec![0.0; most / 2 + 1];
    chances[0] = 1.0;
    for rank in 1..=count {
        for sum in (0..chances.len()).rev() {
            chances[sum] = f64::midpoint(
                chances[sum],
                sum.checked_sub(rank).map_or(0.0, |rest| chances[rest]),
            );
        }
    }
    let mut so_far = 0.0;
    let is_within = |chance: &&f64| {
        so_far += **chance;
        so_far <= probability
    };
    chances.iter().take_while(is_within).count().checked_sub(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn welchs_test_agrees_with_r_on_students_sleep_data() {
        // t.test(extra ~ group, data = sleep): p = 0.07939, interval -3.3654832 … 0.2054832.
        let first = Estimate::of(&[0.7, -1.6, -0.2, -1.2, -0.1, 3.4, 3.7, 0.8, 0.0, 2.0]).unwrap();
        let second = Estimate::of(&[1.9, 0.8, 1.1, 0.1, -0.1, 4.4, 5.5, 1.6, 4.6, 3.4]).unwrap();
        let difference = first.minus(second);
        assert!((difference.p_value() - 0.07939).abs() < 1e-5);
        assert!((difference.mean + difference.margin(0.95) - 0.205_483_2).abs() < 1e-4);
    }

    #[test]
    fn the_count_test_is_the_binomial_tail() {
        // Of 1,024 ways to toss ten coins, 11 have nine heads or more.
        assert!((count_p_value(1.0, 9.0, 1.0) - 22.0 / 1024.0).abs() < 1e-9);
        assert!((count_p_value(10.0, 0.0, 1.0) - 2.0 / 1024.0).abs() < 1e-9);
        assert_eq!(count_p_value(10.0, 30.0, 3.0), 1.0);
    }

    #[test]
    fn the_signed_rank_test_agrees_with_the_published_table_and_example() {
        // Critical values for a two-sided test at 1%.
        let critical = [7, 8, 10, 15, 20, 30].map(|count| critical_rank_sum(count, 0.005));
        assert_eq!(critical, [None, Some(0), Some(3), Some(15), Some(37), Some(109)]);
        // Hollander and Wolfe's depression scores, for which R gives 0.46 in 0.010 … 0.786.
        let first = [1.83, 0.50, 1.62, 2.48, 1.68, 1.88, 1.55, 3.06, 1.30];
        #[expect(clippy::approx_constant, reason = "a patient scored 3.14")]
        let second = [0.878, 0.647, 0.598, 2.05, 1.06, 1.29, 1.06, 3.14, 1.29];
        let differences = Vec::from_iter(first.iter().zip(second).map(|(a, b)| a - b));
        let found = signed_rank_interval(&differences, 0.95).unwrap();
        assert_eq!(found.map(|value| (value * 1000.0).round()), [10.0, 460.0, 786.0]);
    }

    #[test]
    fn holm_stops_at_the_first_failure() {
        assert_eq!(holm(&[0.01, 0.04, 0.03, 0.005], 0.05), [true, false, false, true]);
    }

    #[test]
    fn the_median_of_an_even_count_is_between_the_middle_two() {
        assert_eq!(
            [&[3.0, 1.0, 2.0][..], &[4.0, 1.0], &[]].map(median),
            [Some(2.0), Some(2.5), None]
        );
    }
}
