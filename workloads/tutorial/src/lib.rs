//! Counts the words of a text. One function here is slower than it needs to be.

use std::collections::HashMap;
use std::fmt::Write;

/// Lists the words of `text` that are not stop words, most frequent first.
pub fn report(text: &str, stop_words: &[String]) -> String {
    let stop_words = StopWords::new(stop_words);
    let mut counts = HashMap::new();
    for word in words(text) {
        let word = normalize(word);
        if !stop_words.contains(&word) {
            tally(&mut counts, word);
        }
    }
    render(ranked(counts))
}

struct StopWords {
    sorted: Vec<String>,
}

impl StopWords {
    fn new(words: &[String]) -> Self {
        let mut sorted = words.to_vec();
        sorted.sort();
        Self { sorted }
    }

    fn contains(&self, word: &String) -> bool {
        self.sorted.contains(word)
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty())
}

fn normalize(word: &str) -> String {
    word.to_lowercase()
}

fn tally(counts: &mut HashMap<String, u32>, word: String) {
    *counts.entry(word).or_default() += 1;
}

fn ranked(counts: HashMap<String, u32>) -> Vec<(String, u32)> {
    let mut ranked: Vec<_> = counts.into_iter().collect();
    ranked.sort_by(|a, b| b.1.cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
    ranked
}

fn render(ranked: Vec<(String, u32)>) -> String {
    let mut report = String::new();
    for (word, count) in ranked {
        // Writing to a String cannot fail.
        let _ = writeln!(report, "{count:>7} {word}");
    }
    report
}
