//! Tells a file's format by its content.

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::input::Input;
use super::{folded, perf_script};

pub const KNOWN: &str = "twinprof reads pprof, perf.data, perf script text, Firefox and samply \
                         JSON, folded stacks, .cpuprofile and speedscope";

/// One of three bytes takes forty times that once it is read.
const MAX_JSON_OBJECTS: usize = 10_000_000;

pub enum Format {
    Pprof,
    PerfData,
    PerfScript,
    Folded,
    Json,
}

pub enum JsonFormat {
    Firefox,
    CpuProfile,
    Speedscope,
}

pub fn format(head: &[u8]) -> Result<Format> {
    let text = head.trim_ascii_start();
    ensure!(!text.is_empty(), "the file is empty; record it again");
    // pprof has no magic number, but its field tags are bytes that no text has.
    let is_binary = |byte: &u8| matches!(byte, 0..=6 | 8 | 0x0e..=0x1a);
    let opens = |bracket: &[u8], next: &[u8]| {
        let inside = text.strip_prefix(bracket).map(<[u8]>::trim_ascii_start);
        inside.is_some_and(|inside| inside.first().is_none_or(|byte| next.contains(byte)))
    };
    if head.starts_with(b"PERFILE2") || head.starts_with(b"2ELIFREP") {
        return Ok(Format::PerfData);
    } else if head.iter().take(512).any(is_binary) {
        return Ok(Format::Pprof);
    } else if opens(b"{", b"\"}") || opens(b"[", b"{") {
        return Ok(Format::Json);
    }
    ensure!(
        text.contains(&b'\n') || !text.trim_ascii_end().contains(&b'\r'),
        "its lines end in carriage returns alone; convert it with `tr '\\r' '\\n'`"
    );
    let count = |is_like: fn(&[u8]) -> bool| Input::head_lines(head).filter(|l| is_like(l)).count();
    let (as_perf, as_folded) = (count(perf_script::is_typical), count(folded::is_stack));
    let filled = count(|line| !line.is_empty() && !folded::is_comment(line));
    match as_perf.max(as_folded) {
        _ if filled == 0 => bail!("it has nothing but comments; record it again"),
        // In any long text some lines end in a number.
        best if best * 2 < filled => bail!("from line 1, it is no known kind of profile; {KNOWN}"),
        best if best == as_perf => Ok(Format::PerfScript),
        _ => Ok(Format::Folded),
    }
}

pub fn json_format(json: &[u8]) -> Result<JsonFormat> {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Keys {
        meta: Option<IgnoredAny>,
        profiles: Option<IgnoredAny>,
        nodes: Option<IgnoredAny>,
        head: Option<IgnoredAny>,
        string_table: Option<IgnoredAny>,
    }
    ensure!(
        memchr::memchr_iter(b'{', json).count() <= MAX_JSON_OBJECTS,
        "it has more than the limit of {MAX_JSON_OBJECTS} JSON objects; record less"
    );
    let keys = match json.trim_ascii_start().starts_with(b"{") {
        true => serde_json::from_slice(json).context("its JSON is corrupt or cut short")?,
        false => Keys::default(),
    };
    Ok(match keys {
        Keys { profiles: Some(_), .. } => JsonFormat::Speedscope,
        Keys { nodes: Some(_), .. } | Keys { head: Some(_), .. } => JsonFormat::CpuProfile,
        Keys { meta: Some(_), .. } => JsonFormat::Firefox,
        Keys { string_table: Some(_), .. } => {
            bail!("it holds samply's symbols, not a profile; name the profile beside it")
        }
        _ => bail!("it is JSON, but no known kind of profile; {KNOWN}"),
    })
}
