//! Folded stacks: on each line, frames from the root joined by `;`, then a count.

use std::collections::BTreeMap;
use std::io::Write;

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::input::Input;
use super::lines::each_line;
use super::tally::{Amount, Tally};
use crate::profile::{Caveat, LocationId, Metric, Profile};

pub fn is_comment(line: &[u8]) -> bool {
    let Some(rest) = line.strip_prefix(b"#").or(line.strip_prefix(b"//")) else { return false };
    // JavaScript's private methods and Bazel's labels start like comments, but with no space.
    rest.first().is_none_or(|byte| b" \t#/".contains(byte)) || !is_stack(line)
}

pub fn is_stack(line: &[u8]) -> bool {
    split_count(line).is_some()
}

fn split_count(line: &[u8]) -> Option<(&[u8], Amount)> {
    let space = line.iter().rposition(u8::is_ascii_whitespace)?;
    Some((line[..space].trim_ascii(), Amount::parse(&line[space + 1..])?))
}

/// The `;` of an array type, as in `[u8; 32]`, parts nothing.
fn frames(stack: &[u8]) -> impl Iterator<Item = &[u8]> {
    let (mut open_brackets, mut position) = (0_u32, 0);
    let is_separator = move |byte: &u8| {
        position += 1;
        match byte {
            b'[' => open_brackets += 1,
            b']' => open_brackets = open_brackets.saturating_sub(1),
            b';' if open_brackets == 0 || stack.get(position) != Some(&b' ') => {
                open_brackets = 0;
                return true;
            }
            _ => {}
        }
        false
    };
    stack.split(is_separator).filter(|frame| !frame.is_empty())
}

pub fn read(input: Input) -> Result<Profile> {
    // A name may end in a number, so a file has two counts only if every line does.
    let is_differential = Input::head_lines(input.head())
        .filter(|line| !is_comment(line))
        .filter_map(split_count)
        .all(|(rest, _)| is_stack(rest));
    let mut tally = Tally::default();
    let count = tally.metric("count", "count");
    let before = is_differential.then(|| tally.metric("before", "count"));
    let labels = tally.thread(None);
    let mut locations: FxHashMap<Box<[u8]>, LocationId> = FxHashMap::default();
    let mut stack = Vec::new();

    let unread = each_line(input, |line, _| {
        if line.is_empty() || is_comment(line.trim_ascii_start()) {
            return Ok(true);
        }
        let Some((rest, amount)) = split_count(line) else { return Ok(false) };
        let (text, earlier) = match before.map(|_| split_count(rest)) {
            None => (rest, None),
            Some(Some((text, earlier))) => (text, Some(earlier)),
            Some(None) => return Ok(false),
        };
        stack.clear();
        stack.extend(frames(text).map(|name| {
            locations.get(name).copied().unwrap_or_else(|| {
                let location = tally.builder.named_location(&String::from_utf8_lossy(name));
                *locations.entry(name.into()).or_insert(location)
            })
        }));
        stack.reverse();
        let sample = tally.sample(&stack, labels)?;
        for (metric, amount) in [(count, amount)].into_iter().chain(before.zip(earlier)) {
            tally.add(sample, metric, amount, 0)?;
        }
        Ok(true)
    })?;
    let mut profile = tally.finish(Some(count))?;
    profile.caveats.extend(unread.into_iter().chain(before.map(|_| Caveat::TwoCounts)));
    Ok(profile)
}

pub fn write(profile: &Profile, metric: &Metric, out: &mut impl Write) -> Result<()> {
    let names: Vec<String> = profile.functions().iter().map(|f| as_one_frame(&f.name)).collect();
    let mut sums: BTreeMap<String, i64> = BTreeMap::new();
    for (stack, value) in profile.weighted_stacks(metric) {
        let frames = profile.frames(stack).rev().map(|frame| &*names[frame.function.index()]);
        *sums.entry(Vec::from_iter(frames).join(";")).or_default() += value;
    }
    let one = 10_u64.pow(metric.decimals.into());
    for (stack, sum) in sums {
        // An empty frame keeps a name from passing for a comment or for a second count.
        let start = if stack.starts_with(['#', '/', '{']) { ";" } else { "" };
        let end = if stack.is_empty() || is_stack(stack.as_bytes()) { ";" } else { "" };
        let (sign, size) = (if sum < 0 { "-" } else { "" }, sum.unsigned_abs());
        write!(out, "{start}{stack}{end} {sign}{}", size / one)?;
        match metric.decimals.into() {
            0 => writeln!(out)?,
            decimals => writeln!(out, ".{:0decimals$}", size % one)?,
        }
    }
    Ok(())
}

/// The format has no escapes, so a `;` that would part a name becomes `:`, as in other tools.
fn as_one_frame(name: &str) -> String {
    let name = name.trim().replace(char::is_control, " ");
    let parts: Vec<_> = frames(name.as_bytes()).map(String::from_utf8_lossy).collect();
    if parts.is_empty() { crate::profile::names::unknown(None) } else { parts.join(":") }
}
