//! The names that a JIT compiler gives its code in `perf-PID.map`: `START SIZE name` on each line.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

const MAX_BYTES: u64 = 1 << 30;

/// Maps each piece of code's start address to its end and its name. No two pieces overlap.
#[derive(Default)]
pub struct PerfMap(BTreeMap<u64, (u64, String)>);

impl PerfMap {
    pub fn read(path: &Path) -> Option<Self> {
        if !path.is_file() {
            return None;
        }
        Some(Self::parse(BufReader::new(File::open(path).ok()?.take(MAX_BYTES))))
    }

    fn parse(text: impl BufRead) -> Self {
        let mut map = Self::default();
        for line in text.split(b'\n').map_while(Result::ok) {
            if let Some((start, end, name)) = entry(&String::from_utf8_lossy(&line)) {
                map.insert(start, end, name);
            }
        }
        map
    }

    /// The file has no times, so where memory was reused the latest entry stands.
    fn insert(&mut self, start: u64, end: u64, name: &str) {
        while let Some((&earlier, _)) =
            self.0.range(..end).next_back().filter(|(_, (earlier_end, _))| *earlier_end > start)
        {
            self.0.remove(&earlier);
        }
        self.0.insert(start, (end, name.to_owned()));
    }

    pub fn name(&self, address: u64) -> Option<&str> {
        let (_, (end, name)) = self.0.range(..=address).next_back()?;
        (address < *end).then_some(name)
    }
}

fn entry(line: &str) -> Option<(u64, u64, &str)> {
    let hex = |word: &str| u64::from_str_radix(word.trim_start_matches("0x"), 16).ok();
    let (start, rest) = line.trim().split_once(' ')?;
    let (size, name) = rest.trim_start().split_once(' ')?;
    let (start, size) = (hex(start)?, hex(size).filter(|size| *size > 0)?);
    Some((start, start.checked_add(size)?, name.trim_start()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_latest_entry_names_an_address_and_gaps_have_no_name() {
        let map = PerfMap::parse(&b"100 20 old\n0x200 0x10 a b\r\nnonsense\n110 8 new\n"[..]);
        let names = [0x110, 0x118, 0x20f, 0x210].map(|address| map.name(address));
        assert_eq!(names, [Some("new"), None, Some("a b"), None]);
    }
}
