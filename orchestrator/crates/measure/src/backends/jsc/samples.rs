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
        frames: Some(trace.frames.iter().map(frame).collect()),
    };
    Ok(with_dropped(traces.iter().map(tick).collect()))
}

/// Fills the gaps between ticks. The sampler drops a sample that falls in the engine's own code
/// below wasm, such as a bulk copy, and that time must not go to the functions that were seen.
fn with_dropped(mut ticks: Vec<Tick>) -> Vec<Tick> {
    let gaps: Vec<(i64, i64)> = ticks
        .windows(2)
        .map(|pair| (pair[0].after_mark_ns, pair[1].after_mark_ns - pair[0].after_mark_ns))
        .collect();
    let mut lengths: Vec<i64> = gaps.iter().map(|(_, length)| *length).collect();
    lengths.sort_unstable();
    // The sampler varies its interval by a fifth, so a gap of one is under twice the shortest.
    let Some(&short) = lengths.get(lengths.len() / 20) else { return ticks };
    let usual = lengths[lengths.partition_point(|length| *length < 2 * short) / 2].max(1);
    for (start, length) in gaps {
        let steps = (length + usual / 3) / usual;
        ticks.extend(
            (1..steps)
                .map(|step| Tick { after_mark_ns: start + length * step / steps, frames: None }),
        );
    }
    ticks
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gap_counts_as_the_samples_that_it_has_room_for() {
        let times = [0, 90, 200, 310, 400, 900, 1020, 1220];
        let ticks = times.map(|after_mark_ns| Tick { after_mark_ns, frames: Some(Vec::new()) });
        let dropped = with_dropped(ticks.into()).into_iter().filter(|tick| tick.frames.is_none());
        assert_eq!(
            dropped.map(|tick| tick.after_mark_ns).collect::<Vec<_>>(),
            [525, 650, 775, 1120]
        );
    }
}
