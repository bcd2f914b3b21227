//! Counts the words of a generated text with the tutorial's library.

const SYLLABLES: [&str; 8] = ["ka", "lo", "mir", "en", "Tu", "sha", "o", "vel"];

twinprof_shim::workload!(run);

fn run() -> String {
    let (text, stop_words) = twinprof_shim::setup(|| (text(), stop_words()));
    tutorial::report(&text, &stop_words)
}

fn text() -> String {
    let words = twinprof_shim::size(600_000) as u64;
    let scattered = (0..words).map(|n| n.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 52);
    scattered.map(|number| word(number) + " ").collect()
}

fn stop_words() -> Vec<String> {
    (0..800).map(|number| word(number * 5).to_lowercase()).collect()
}

/// Spells `number` in octal, a syllable for each digit.
fn word(number: u64) -> String {
    let digits = format!("{number:o}");
    digits.bytes().map(|digit| SYLLABLES[usize::from(digit - b'0')]).collect()
}
