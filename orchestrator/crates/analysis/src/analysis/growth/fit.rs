//! Tells a power of n from n and n log n.
//!
//! With a cost of a·n + b·n log n, the cost of one item rises by the same amount at each doubling.
//! With a·n + b·n^p, that rise itself grows as n^(p−1), however large a is. That gives p from three
//! sizes. With four sizes, second differences remove a fixed cost too.
//!
//! Slopes are taken on logarithmic axes. A cost is superlinear if any of these holds:
//!
//! - p and the slope over all sizes are both 1.3 or more, and the last step but one has a slope
//!   above 1.1.
//! - p is 1.7 or more in each of the last two steps, the two agree within 0.5, and an item's cost
//!   rose by a tenth. This finds a steep term within a mostly linear cost.
//! - p is 1.7 or more beside a fixed cost, and the last step has a slope of 1.5 or more.
//! - The slope is 1.6 or more in each of the last two steps.
//!
//! Any other cost gets its slope as its exponent, so n log n reads about 1.1.

pub const MIN_SIZES: usize = 3;
/// A cost that plainly outgrows the input has at least this exponent over all the sizes.
const PLAIN: f64 = 1.3;
/// This exponent in each of the last two steps is also superlinear, however uneven the steps are.
const STEEP: f64 = 1.6;
/// A steep term within a mostly linear cost needs this exponent, and must add this much for each
/// item.
const HIDDEN: (f64, f64) = (1.7, 1.1);
/// A steep term beside a fixed cost needs this slope in the last step.
const OFFSET: f64 = 1.5;
/// The greatest exponent with which a cost that is not superlinear, such as n log n, is projected.
const GENTLE: f64 = 1.1;

#[derive(Clone, Copy, Debug)]
pub struct Fit {
    /// The exponent of the fastest-growing term, if the cost is superlinear.
    pub exponent: f64,
    /// The slope of the whole cost over these sizes, on logarithmic axes.
    pub slope: f64,
    pub is_superlinear: bool,
    /// The cost of an item at the largest size, against its least cost.
    pub excess: f64,
    /// The part of the cost at the largest size that grows with `exponent`. The rest is linear.
    steep_part: f64,
}

impl Fit {
    /// Fits the growth of `values`. Returns `None` unless the last [`MIN_SIZES`] are above 0.
    pub fn of(sizes: &[u64], values: &[i64]) -> Option<Self> {
        let first = values.iter().rposition(|value| *value <= 0).map_or(0, |zero| zero + 1);
        let points =
            sizes.iter().zip(values).skip(first).map(|(n, value)| (*n as f64, *value as f64));
        let points = Vec::from_iter(points);
        let [.., _, _, (n1, v1)] = points[..] else { return None };
        let overall = least_squares(&points);
        let excess = v1 / n1 / points.iter().map(|(n, value)| value / n).fold(f64::MAX, f64::min);

        let powers = Vec::from_iter(points.windows(3).map(power).rev().take(2));
        let slopes = Vec::from_iter(points.windows(2).map(slope).rev().take(2));

        let is_plain = overall >= PLAIN && powers[0] >= PLAIN && slopes[1] > GENTLE;
        let is_hidden = powers.len() == 2
            && powers.iter().all(|power| *power >= HIDDEN.0)
            && (powers[0] - powers[1]).abs() < 0.5
            && excess >= HIDDEN.1;
        let is_steep = slopes.iter().all(|slope| *slope >= STEEP);
        let beside_fixed = points.last_chunk().and_then(power_beside_a_fixed_cost);
        let is_offset = beside_fixed.is_some_and(|power| power >= HIDDEN.0) && slopes[0] >= OFFSET;
        let (exponent, steep_part) = if is_plain || is_hidden || is_offset {
            let exponent = beside_fixed.unwrap_or(powers[0]);
            let last_three = &points[points.len() - 3..];
            let pure =
                Vec::from_iter(last_three.iter().map(|&(n, _)| (n, (n / n1).powf(exponent))));
            (exponent, (curvature(last_three) / curvature(&pure) / v1).clamp(0.0, 1.0))
        } else if is_steep {
            (slopes[0].min(slopes[1]), 1.0)
        } else {
            // A cost that sets in at some size is steep only there.
            (overall.min(slopes[0].min(slopes[1]).max(1.0)), 1.0)
        };
        let is_superlinear = is_plain || is_hidden || is_offset || is_steep;
        Some(Self { exponent, slope: overall, is_superlinear, excess, steep_part })
    }

    /// Returns how many times the cost grows if the largest size grows `factor` times.
    pub fn growth_over(self, factor: f64) -> f64 {
        let exponent =
            if self.is_superlinear { self.exponent } else { self.exponent.clamp(0.0, GENTLE) };
        self.steep_part * factor.powf(exponent) + (1.0 - self.steep_part) * factor
    }
}

/// The p of the curve a·n + b·n^p through three points, however large a is. For a·n + b·n log n it
/// is 1, and where the cost of an item does not rise at both steps, 0.
fn power(points: &[(f64, f64)]) -> f64 {
    let [first, middle, last] = [0, 1, 2].map(|index| points[index].1 / points[index].0);
    if first >= middle || middle >= last {
        return 0.0;
    }
    // The ratio of the two rises depends on p alone, and grows with it.
    let [down, up] = [0, 2].map(|index| (points[index].0 / points[1].0).ln());
    let ratio_for = |p: f64| (up * (p - 1.0)).exp_m1() / -(down * (p - 1.0)).exp_m1();
    solve(ratio_for, (last - middle) / (middle - first), [0.0, 9.0])
}

/// The p of the curve c + a·n + b·n^p through four points, if it is from [`PLAIN`] to 4.
fn power_beside_a_fixed_cost(points: &[(f64, f64); 4]) -> Option<f64> {
    let ratio = |points: &[(f64, f64)]| curvature(&points[1..]) / curvature(&points[..3]);
    let ratio_for = |p: f64| ratio(&points.map(|(n, _)| (n, (n / points[0].0).powf(p))));
    let is_in_range = (ratio_for(PLAIN)..ratio_for(4.0)).contains(&ratio(points));
    (is_in_range && curvature(&points[..3]) > 0.0)
        .then(|| solve(ratio_for, ratio(points), [PLAIN, 4.0]))
}

/// The second divided difference of three points, in which a fixed and a linear cost cancel.
fn curvature(points: &[(f64, f64)]) -> f64 {
    let rise = |index: usize| {
        (points[index + 1].1 - points[index].1) / (points[index + 1].0 - points[index].0)
    };
    (rise(1) - rise(0)) / (points[2].0 - points[0].0)
}

/// Finds by bisection where a rising function has this value.
fn solve(function: impl Fn(f64) -> f64, value: f64, [mut low, mut high]: [f64; 2]) -> f64 {
    while high - low > 1e-6 {
        let middle = high.midpoint(low);
        *if function(middle) < value { &mut low } else { &mut high } = middle;
    }
    low
}

/// The slope between two points, on logarithmic axes.
fn slope(step: &[(f64, f64)]) -> f64 {
    (step[1].1 / step[0].1).ln() / (step[1].0 / step[0].0).ln()
}

/// The slope of the line that fits best, on logarithmic axes.
fn least_squares(points: &[(f64, f64)]) -> f64 {
    let centre = points.iter().map(|(n, _)| n.ln()).sum::<f64>() / points.len() as f64;
    let centred = points.iter().map(|(n, value)| (n.ln() - centre, value.ln()));
    centred.clone().map(|(x, y)| x * y).sum::<f64>() / centred.map(|(x, _)| x * x).sum::<f64>()
}
