//! Text from and for people: files as editors and shells save them, durations and shell words.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use unicode_width::UnicodeWidthChar;

pub fn read(path: &Path) -> Result<String> {
    let read = || decode(&std::fs::read(path)?);
    read().with_context(|| format!("cannot read {}", path.display()))
}

/// Reads a text file, or returns an empty string if there is no such file.
pub fn read_if_present(path: &Path) -> Result<String> {
    if path.exists() { read(path) } else { Ok(String::new()) }
}

/// Appends a line to `text`, with the line ending that `text` already uses.
pub fn with_line(text: &str, line: &str) -> String {
    let ending = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let before = if text.is_empty() || text.ends_with('\n') { "" } else { ending };
    format!("{text}{before}{line}{ending}")
}

/// Accepts UTF-8 with or without a byte order mark, and UTF-16 with one.
pub fn decode(bytes: &[u8]) -> Result<String> {
    let (text, encoding, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    ensure!(!is_malformed, "it is not {} text", encoding.name());
    Ok(text.into_owned())
}

pub fn parse_seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration
        .filter(|duration| !duration.is_zero())
        .ok_or("give a number of seconds, such as 0.5 or 3600")
}

/// Quotes `text`, if necessary, as one word of a shell command.
pub fn shell_word(text: &str) -> String {
    let is_plain = text.chars().all(|c| c.is_alphanumeric() || "-_./:=+".contains(c));
    if is_plain && !text.is_empty() {
        text.to_owned()
    } else {
        format!("'{}'", text.replace('\'', "'\\''"))
    }
}

pub fn shell_words(words: &[String]) -> String {
    Vec::from_iter(words.iter().map(|word| shell_word(word))).join(" ")
}

/// Replaces control characters, so that a name from a file cannot drive a terminal or break a line.
pub fn printable(text: &str) -> String {
    // The listed characters reorder text on screen, or are not allowed in XML.
    let is_unsafe = |c: char| {
        c.is_control()
            || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
    };
    text.replace(is_unsafe, "\u{fffd}")
}

/// Returns the leading characters that fit in `room` columns.
pub fn within(characters: impl Iterator<Item = char>, room: usize) -> Vec<char> {
    let mut used = 0;
    let fits = |character: &char| {
        used += character.width().unwrap_or(1);
        used <= room
    };
    characters.take_while(fits).collect()
}
