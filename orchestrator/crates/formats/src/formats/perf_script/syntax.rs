//! The kinds of line in `perf script` text. Nearly every field is optional.

/// perf pads a period to this width, and no other number as wide.
const PERIOD_WIDTH: usize = 10;

/// The first line of a sample: `comm [pid/]tid [cpu] time: period event: frame`.
#[derive(Default)]
pub struct Header<'a> {
    pub comm: &'a [u8],
    pub has_time: bool,
    pub period: Option<u128>,
    pub event: Option<&'a [u8]>,
    /// The rest of the line: the only frame without call graphs, or a tracepoint's arguments.
    pub rest: &'a [u8],
}

/// A line of a call chain: `address symbol+offset (module)`.
pub struct FrameLine<'a> {
    pub symbol: &'a [u8],
    pub module: Option<&'a [u8]>,
}

pub enum Loss {
    Records(u64),
    Samples(u64),
    Uncounted,
}

/// Parses a record of `--show-lost-events`, or the warning that perf prints about such records.
pub fn loss(line: &[u8]) -> Option<Loss> {
    if line.starts_with(b"\t") {
        return None;
    }
    if line.starts_with(b"Processed ") && memchr::memmem::find(line, b" and lost ").is_some() {
        return Some(Loss::Uncounted);
    }
    let (kind, rest) = word(&line[memchr::memmem::find(line, b"PERF_RECORD_LOST")?..]);
    let last = last_word(rest).1;
    let count = number(last.strip_prefix(b":").unwrap_or(last)).and_then(|n| n.try_into().ok());
    Some(match count {
        Some(count) if kind.starts_with(b"PERF_RECORD_LOST_SAMPLES") => Loss::Samples(count),
        Some(count) => Loss::Records(count),
        None => Loss::Uncounted,
    })
}

/// Splits text into its first word and the rest.
fn word(text: &[u8]) -> (&[u8], &[u8]) {
    let text = text.trim_ascii_start();
    text.split_at(text.iter().position(u8::is_ascii_whitespace).unwrap_or(text.len()))
}

fn last_word(text: &[u8]) -> (&[u8], &[u8]) {
    let text = text.trim_ascii_end();
    text.split_at(text.iter().rposition(u8::is_ascii_whitespace).map_or(0, |space| space + 1))
}

/// Yields each word of a line as (text before, word, text after).
fn words(line: &[u8]) -> impl Iterator<Item = (&[u8], &[u8], &[u8])> {
    let mut rest = line;
    std::iter::from_fn(move || {
        let before = &line[..line.len() - rest.len()];
        let (found, after) = word(rest);
        rest = after;
        (!found.is_empty()).then_some((before, found, after))
    })
}

fn number(word: &[u8]) -> Option<u128> {
    str::from_utf8(word).ok()?.parse().ok()
}

fn is_made_of(word: &[u8], also: &[u8]) -> bool {
    word.iter().any(u8::is_ascii_digit)
        && word.iter().all(|b| b.is_ascii_digit() || also.contains(b))
}

fn is_time(word: &[u8]) -> bool {
    word.strip_suffix(b":").is_some_and(|time| time.contains(&b'.') && is_made_of(time, b"."))
}

fn is_thread(word: &[u8]) -> bool {
    is_made_of(word, b"/-")
}

fn is_cpu(word: &[u8]) -> bool {
    word.starts_with(b"[") && is_made_of(word, b"[]-")
}

fn is_address(word: &[u8]) -> bool {
    let digits = word.strip_prefix(b"0x").unwrap_or(word);
    (1..=16).contains(&digits.len()) && digits.iter().all(u8::is_ascii_hexdigit)
}

fn ends_in_thread_or_cpu(text: &[u8]) -> bool {
    let last = last_word(text).1;
    is_thread(last) || is_cpu(last)
}

/// Extracts the command's name. It may hold spaces and end in a number, so the other fields are
/// taken off its end.
fn comm(mut text: &[u8]) -> &[u8] {
    let (earlier, flags) = last_word(text);
    if ends_in_thread_or_cpu(earlier) && flags.iter().all(|flag| b"KUHGg".contains(flag)) {
        text = earlier;
    }
    for is_field in [is_cpu, is_thread] {
        text =
            Some(last_word(text)).filter(|(_, last)| is_field(last)).map_or(text, |(rest, _)| rest);
    }
    text.trim_ascii()
}

/// Parses a header that has a time or an event, and so cannot be anything else.
pub fn header(line: &[u8]) -> Option<Header<'_>> {
    if let Some((before, _, after)) = words(line).find(|(_, word, _)| is_time(word)) {
        let (first, after_first) = word(after);
        let next = word(after_first).0;
        let is_period = next.is_empty()
            || next.ends_with(b":")
            || after.len() - after_first.len() == PERIOD_WIDTH + 1;
        let period = number(first).filter(|_| is_period);
        let after = if period.is_some() { after_first } else { after };
        let (next, after_next) = word(after);
        let event = next.strip_suffix(b":");
        let rest = if event.is_some() { after_next } else { after };
        return Some(Header { comm: comm(before), has_time: true, period, event, rest });
    }
    let (before, event, rest) = words(line).find(|(before, event, rest)| {
        // perf prints "Warning:" and "Error:" on lines of their own.
        event.ends_with(b":")
            && ![&b"Warning:"[..], b"Error:"].contains(event)
            && (rest.is_empty() || ends_in_thread_or_cpu(before) && is_address(word(rest).0))
    })?;
    let (comm, period) = comm_and_period(before);
    Some(Header { comm, has_time: false, period, event: event.strip_suffix(b":"), rest })
}

/// Without a time between them, a period is told from a thread by its place or its width.
fn comm_and_period(text: &[u8]) -> (&[u8], Option<u128>) {
    let (earlier, last) = last_word(text);
    let width = earlier.len() - earlier.trim_ascii_end().len() + last.len();
    let period = number(last).filter(|_| ends_in_thread_or_cpu(earlier) || width >= PERIOD_WIDTH);
    (comm(if period.is_some() { earlier } else { text }), period)
}

/// Parses a header of only a comm and a thread. Such a line could pass for a frame anywhere but
/// after a blank line.
pub fn bare_header(line: &[u8]) -> Option<Header<'_>> {
    ends_in_thread_or_cpu(line).then(|| {
        let (comm, period) = comm_and_period(line);
        Header { comm, period, ..Header::default() }
    })
}

/// Whether `-F +srcline` printed this line under a frame: `file:line`, or `module[address]`.
pub fn is_source_line(line: &[u8]) -> bool {
    let place = line.strip_suffix(b" (inlined)").unwrap_or(line);
    let before_digits = place.iter().rfind(|byte| !byte.is_ascii_digit());
    line.starts_with(b"  ")
        && !line.starts_with(b"   ")
        && matches!(before_digits, Some(b':' | b']'))
}

pub fn frame(line: &[u8]) -> Option<FrameLine<'_>> {
    let (address, rest) = word(line);
    if !is_address(address) {
        return None;
    }
    let (symbol, module) = split_module(rest).map_or((rest, None), |(s, m)| (s, Some(m)));
    let symbol = symbol.trim_ascii();
    let plus = symbol.iter().rposition(|byte| !byte.is_ascii_hexdigit());
    let without_offset = plus.and_then(|last| symbol[..=last].strip_suffix(b"+0x"));
    Some(FrameLine { symbol: without_offset.unwrap_or(symbol), module })
}

/// Splits `symbol (module)`. Both parts may hold parentheses of their own.
fn split_module(text: &[u8]) -> Option<(&[u8], &[u8])> {
    let inside = text.strip_suffix(b")")?;
    let mut depth = 1;
    let open = memchr::memchr2_iter(b'(', b')', inside).rev().find(|&at| {
        depth += if inside[at] == b')' { 1 } else { -1 };
        depth == 0
    })?;
    let symbol = &inside[..open];
    symbol.last()?.is_ascii_whitespace().then_some((symbol, &inside[open + 1..]))
}
