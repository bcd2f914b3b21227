//! Tells a file's format by its content.

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::input::Input;
use super::{folded, perf_script};

pub const KNOWN: &str = "twinprof reads pprof, perf.data, perf script text, Firefox and samply \
                         JSON, folded stacks, .cpuprofile, Chrome traces and speedscope";

/// Objects are limited because an empty one is three bytes in the file, and over a hundred in
/// memory.
const MAX_JSON_OBJECTS: usize = 10_000_000;

pub enum Format {
    Pprof,
    PerfData,
    PerfScript,
    Folded,
    /// A Chrome trace is told from other JSON by its start, so that it can be streamed.
    ChromeTrace,
    Json,
}

pub enum JsonFormat {
    Firefox,
    Gecko,
    CpuProfile,
    ChromeTrace,
    Speedscope,
}

pub fn format(input: &mut Input) -> Result<Format> {
    let head = input.head();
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
    } else if opens(b"[", b"{") {
        return Ok(Format::ChromeTrace);
    } else if opens(b"{", b"\"}") {
        let has_events = memchr::memmem::find(text, b"\"traceEvents\":").is_some();
        return Ok(if has_events { Format::ChromeTrace } else { Format::Json });
    }
    ensure!(
        text.contains(&b'\n') || !text.trim_ascii_end().contains(&b'\r'),
        "its lines end in carriage returns alone; convert it with `tr '\\r' '\\n'`"
    );
    input.complete_head()?;
    let count = |is_like: fn(&[u8]) -> bool| input.head_lines().filter(|l| is_like(l)).count();
    let (as_perf, as_folded) = (count(perf_script::is_typical), count(folded::is_stack));
    let filled = count(|line| !line.is_empty() && !folded::is_comment(line));
    match as_perf.max(as_folded) {
        _ if filled == 0 => bail!("it has nothing but comments; record it again"),
        // Half of the lines must match, since in any long text some lines end in a number.
        best if best * 2 < filled => bail!("from line 1, it is no known kind of profile; {KNOWN}"),
        best if best == as_perf => Ok(Format::PerfScript),
        _ => Ok(Format::Folded),
    }
}

pub fn json_format(json: &[u8]) -> Result<JsonFormat> {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Keys {
        meta: Option<serde_json::Value>,
        profiles: Option<IgnoredAny>,
        nodes: Option<IgnoredAny>,
        head: Option<IgnoredAny>,
        string_table: Option<IgnoredAny>,
        #[serde(rename = "traceEvents")]
        trace_events: Option<IgnoredAny>,
    }
    ensure!(
        memchr::memchr_iter(b'{', json).count() <= MAX_JSON_OBJECTS,
        "it has more than the limit of {MAX_JSON_OBJECTS} JSON objects; record less"
    );
    Ok(match serde_json::from_slice(json).context("its JSON is corrupt or cut short")? {
        Keys { trace_events: Some(_), .. } => JsonFormat::ChromeTrace,
        Keys { profiles: Some(_), .. } => JsonFormat::Speedscope,
        Keys { nodes: Some(_), .. } | Keys { head: Some(_), .. } => JsonFormat::CpuProfile,
        Keys { meta: Some(meta), .. }
            if meta["preprocessedProfileVersion"].is_null() && meta["version"].is_u64() =>
        {
            JsonFormat::Gecko
        }
        Keys { meta: Some(_), .. } => JsonFormat::Firefox,
        Keys { string_table: Some(_), .. } => {
            bail!("it holds samply's symbols, not a profile; name the profile beside it")
        }
        _ => bail!("it is JSON, but no known kind of profile; {KNOWN}"),
    })
}
