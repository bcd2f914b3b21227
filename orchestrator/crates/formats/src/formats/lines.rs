//! Reads text a line at a time, and keeps count of the lines that make no sense.

use std::io::{BufRead, BufReader, Read};

use anyhow::{Context, Result, ensure};
use twinprof_model::profile::{Caveat, CaveatKind};

pub const MAX_LINE_BYTES: usize = 16 << 20;

pub fn check_length(line: &[u8], number: u64) -> Result<()> {
    ensure!(line.len() <= MAX_LINE_BYTES, "line {number} is longer than the limit of 16 MiB");
    Ok(())
}

/// Gives `read` each line without its trailing space, and whether a newline ended it. `read`
/// says whether it understood the line.
pub fn each_line(
    source: impl Read,
    mut read: impl FnMut(&[u8], bool) -> Result<bool>,
) -> Result<Option<Caveat>> {
    let mut source = BufReader::with_capacity(256 << 10, source);
    let (mut line, mut unread) = (Vec::new(), None);
    for number in 1_u64.. {
        line.clear();
        let length = source.by_ref().take(MAX_LINE_BYTES as u64 + 1).read_until(b'\n', &mut line);
        if length.with_context(|| format!("at line {number}"))? == 0 {
            break;
        }
        check_length(&line, number)?;
        if !read(line.trim_ascii_end(), line.ends_with(b"\n"))
            .with_context(|| format!("at line {number}"))?
        {
            unread.get_or_insert((0, number)).0 += 1;
        }
    }
    Ok(unread.map(|(count, first)| unread_lines(count, first)))
}

pub fn unread_lines(count: u64, first: u64) -> Caveat {
    CaveatKind::UnreadLines.says(match count {
        1 => format!("Line {first} could not be read, and is left out. Check that it is whole."),
        _ => format!(
            "{count} lines could not be read, and are left out; the first is line {first}. Check \
             that the file is whole."
        ),
    })
}
