//! Spells numbers for people. A count is never shown as a time.

use twinprof_model::profile::Metric;

pub fn grouped(number: impl Into<i128>) -> String {
    let number = number.into();
    let digits = number.unsigned_abs().to_string();
    let groups = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy);
    format!("{}{}", if number < 0 { "-" } else { "" }, Vec::from_iter(groups).join(","))
}

pub fn plural(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", grouped(count as i128), if count == 1 { "" } else { "s" })
}

/// Formats a value, as the profile stores it, in the metric's unit.
pub fn amount(value: f64, metric: &Metric) -> String {
    if let Some(nanoseconds) = metric.nanoseconds() {
        return time(metric.real(value) * nanoseconds);
    }
    match metric.unit.name() {
        "count" | "none" | "period" | "" => plain(value, metric),
        unit => format!("{} {unit}", plain(value, metric)),
    }
}

pub fn time(nanoseconds: f64) -> String {
    let (size, name) = time_unit(nanoseconds);
    format!("{} {name}", three_digits(nanoseconds / size))
}

pub fn size(bytes: u64) -> String {
    let units = [(1e9, "GB"), (1e6, "MB"), (1e3, "kB")];
    match units.into_iter().find(|(size, _)| bytes as f64 >= size * 0.9995) {
        Some((size, name)) => format!("{} {name}", three_digits(bytes as f64 / size)),
        None => plural(bytes as usize, "byte"),
    }
}

fn plain(value: f64, metric: &Metric) -> String {
    match metric.decimals.min(3).into() {
        0 => grouped(value.round() as i128),
        decimals => format!("{:.decimals$}", metric.real(value)),
    }
}

pub fn signed(value: f64, metric: &Metric) -> String {
    format!("{}{}", if value > 0.0 { "+" } else { "" }, amount(value, metric))
}

/// A second number beside `main`, in the same unit and without repeating it.
pub fn beside(value: f64, main: f64, metric: &Metric) -> String {
    match metric.nanoseconds().map(|nanoseconds| metric.real(nanoseconds)) {
        Some(nanoseconds) => three_digits(value * nanoseconds / time_unit(main * nanoseconds).0),
        None => plain(value, metric),
    }
}

/// Formats a number for a narrow column: 950, 12.3k, 4.56M.
pub fn compact(value: f64) -> String {
    let scales = [(1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")];
    match scales.into_iter().find(|(size, _)| value >= size * 0.9995) {
        Some((size, suffix)) => three_digits(value / size) + suffix,
        None => format!("{value:.0}"),
    }
}

/// A bar for each value, from `floor` to the greatest.
pub fn sparkline(values: &[f64], floor: f64) -> String {
    const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let range = values.iter().copied().fold(floor, f64::max) - floor;
    let height = |value: &f64| ((value - floor) / range * 7.0).round() as usize;
    values.iter().map(|value| BARS[height(value).min(7)]).collect()
}

/// Formats `part` as a percentage of `whole`, without the percent sign.
pub fn percent(part: f64, whole: i64) -> String {
    if whole == 0 { "-".to_owned() } else { format!("{:.1}", 100.0 * part / whole as f64) }
}

pub fn relative_change(before: i64, after: i64) -> String {
    match before {
        _ if before == after => change(0.0),
        0 => "new".to_owned(),
        _ => change((i128::from(after) - i128::from(before)) as f64 / (before as f64).abs()),
    }
}

pub fn change(fraction: f64) -> String {
    match 100.0 * fraction {
        0.0 => "0%".to_owned(),
        change if change.abs() < 0.01 => format!("{}<0.01%", if change > 0.0 { "+" } else { "-" }),
        change if change.abs() < 2.0 => format!("{change:+.2}%"),
        change => format!("{change:+.1}%"),
    }
}

fn time_unit(nanoseconds: f64) -> (f64, &'static str) {
    let units = [(1e9, "s"), (1e6, "ms"), (1e3, "µs")];
    let fitting = units.into_iter().find(|(size, _)| nanoseconds.abs() >= size * 0.9995);
    fitting.unwrap_or(if nanoseconds == 0.0 { (1e6, "ms") } else { (1.0, "ns") })
}

fn three_digits(value: f64) -> String {
    let decimals = match value.abs() {
        0.0 | 99.95.. => 0,
        9.995.. => 1,
        _ => 2,
    };
    format!("{value:.decimals$}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_three_digits_and_their_kind() {
        assert_eq!(
            [497.2e6, 67.64e6, 999.9e6, -1500.0].map(time),
            ["497 ms", "67.6 ms", "1.00 s", "-1.50 µs"]
        );
        assert_eq!(amount(8_462_718_118.0, &Metric::CALLS), "8,462,718,118");
        assert_eq!(
            amount(25.0, &Metric { decimals: 2, ..Metric::named("w", "seconds") }),
            "250 ms"
        );
        assert_eq!([950.0, 12_345.0, 999_999.0].map(compact), ["950", "12.3k", "1.00M"]);
        assert_eq!(relative_change(1_000_000, 1_000_001), "+<0.01%");
    }
}
