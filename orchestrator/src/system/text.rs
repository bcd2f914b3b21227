//! Decodes text files as editors and shells save them.

use std::path::Path;

use anyhow::{Context, Result, ensure};

pub fn read(path: &Path) -> Result<String> {
    let read = || decode(&std::fs::read(path)?);
    read().with_context(|| format!("cannot read {}", path.display()))
}

/// Empty if there is no such file.
pub fn read_if_present(path: &Path) -> Result<String> {
    if path.exists() { read(path) } else { Ok(String::new()) }
}

/// `text` with one more line, ended as its others are.
pub fn with_line(text: &str, line: &str) -> String {
    let ending = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let before = if text.is_empty() || text.ends_with('\n') { "" } else { ending };
    format!("{text}{before}{line}{ending}")
}

/// Accepts UTF-8 with or without a byte order mark, and UTF-16 with one.
pub fn decode(bytes: &[u8]) -> Result<String> {
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        let (pairs, odd) = bytes.as_chunks();
        ensure!(odd.is_empty(), "its UTF-16 is cut short");
        Ok(String::from_utf16(&pairs.iter().copied().map(unit).collect::<Vec<_>>())?)
    };
    match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => {
            Ok(str::from_utf8(rest).context("it is not UTF-8 text")?.to_owned())
        }
    }
}

/// Names come from files, and must not be able to drive a terminal or break a line.
pub fn printable(text: &str) -> String {
    // The others reorder text on screen, or are not allowed in XML.
    let is_unsafe = |c: char| {
        c.is_control()
            || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
    };
    text.replace(is_unsafe, "\u{fffd}")
}
