//! Reads what `samplingProfilerStackTraces` gives.

use std::path::Path;
use std::rc::Rc;

use anyhow::{Context, Result};
use serde::Deserialize;
use twinprof_model::system::exchange::read_json;

use crate::backends::javascript::ticks::{Frame, Tick};

/// host.mjs stays in this function for a while, around a moment that it knows by its own clock.
const CLOCK_MARK: &str = "twinprofClockMark";

#[derive(Deserialize)]
struct Samples {
    traces: Vec<Trace>,
    sources: Vec<Source>,
}

#[derive(Deserialize)]
struct Trace {
    /// The time in seconds.
    timestamp: f64,
    frames: Vec<SampledFrame>,
}

#[derive(Deserialize)]
struct SampledFrame {
    name: String,
    #[serde(rename = "sourceID")]
    source: u64,
    /// For wasm this ends in the tier and the offset in the body, as in `:OMGMode:0x87`.
    location: String,
    line: u32,
}

#[derive(Deserialize)]
struct Source {
    #[serde(rename = "sourceID")]
    id: u64,
    url: Option<String>,
}

pub fn read(file: &Path) -> Result<Vec<Tick>> {
    let Samples { traces, sources } = read_json(file)?;
    let mut marked =
        traces.iter().filter(|trace| trace.frames.iter().any(|frame| frame.name == CLOCK_MARK));
    let first = marked.next().context("no sample is in the mark")?;
    let mark = (first.timestamp + marked.next_back().unwrap_or(first).timestamp) / 2.0;
    let frame = |SampledFrame { name, source, location, line }: &SampledFrame| {
        let offset = location
            .rsplit_once(":0x")
            .and_then(|(_, digits)| u32::from_str_radix(digits, 16).ok());
        let file =
            sources.iter().find(|known| known.id == *source).and_then(|known| known.url.as_ref());
        Rc::new(Frame::of_wasm(name, offset).unwrap_or_else(|| match file {
            Some(file) => Frame::Js(name.clone(), format!("{file}:{line}:0")),
            None => Frame::Engine(name.clone()),
        }))
    };
    let tick = |trace: &Trace| Tick {
        after_mark_ns: (1e9 * (trace.timestamp - mark)) as i64,
        frames: trace.frames.iter().map(frame).collect(),
    };
    Ok(traces.iter().map(tick).collect())
}
