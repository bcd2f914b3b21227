//! Reads the samples of the page's thread from Chromium's trace.

use std::collections::HashMap;
use std::iter::successors;
use std::rc::Rc;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::Value;

use crate::backends::javascript::browser::{MARK, js_frame};
use crate::backends::javascript::ticks::{Frame, Tick};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Trace {
    trace_events: Vec<Event>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Event {
    name: String,
    pid: i64,
    tid: i64,
    id: Value,
    /// The time in microseconds, which is the unit of all others too.
    ts: f64,
    args: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Chunk {
    cpu_profile: Samples,
    time_deltas: Vec<f64>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Samples {
    nodes: Vec<Node>,
    samples: Vec<u64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Node {
    id: u64,
    parent: Option<u64>,
    call_frame: CallFrame,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct CallFrame {
    function_name: String,
    url: String,
    /// The line, counted from 0.
    line_number: i32,
}

pub fn read(json: &[u8]) -> Result<Vec<Tick>> {
    let mut events = serde_json::from_slice::<Trace>(json)?.trace_events;
    events.sort_by(|a, b| a.ts.total_cmp(&b.ts));
    let mark = events.iter().find(|event| event.name == MARK).context("the trace has no mark")?;
    let of_page =
        |name| events.iter().filter(move |event| event.name == name && event.pid == mark.pid);
    let start = of_page("Profile")
        .find(|event| event.tid == mark.tid)
        .context("the trace has no profile")?;
    let mut time_us = start.args["data"]["startTime"].as_f64().unwrap_or(start.ts);
    let (mut nodes, mut ticks) = (HashMap::new(), Vec::new());
    for event in of_page("ProfileChunk").filter(|event| event.id == start.id) {
        let Chunk { cpu_profile, time_deltas } = Chunk::deserialize(&event.args["data"])?;
        let named = cpu_profile
            .nodes
            .into_iter()
            .map(|node| (node.id, (Rc::new(frame(&node.call_frame)), node.parent)));
        nodes.extend(named);
        for (leaf, delta_us) in cpu_profile.samples.iter().zip(time_deltas) {
            time_us += delta_us;
            let lineage = successors(nodes.get(leaf), |(_, parent)| nodes.get(parent.as_ref()?));
            // V8's root, which has no parent, is no function.
            let frames = lineage.take(nodes.len()).filter(|(_, parent)| parent.is_some());
            let frames = Some(frames.map(|(frame, _)| Rc::clone(frame)).collect());
            ticks.push(Tick { after_mark_ns: (1e3 * (time_us - mark.ts)) as i64, frames });
        }
    }
    Ok(ticks)
}

fn frame(CallFrame { function_name, url, line_number }: &CallFrame) -> Frame {
    match &**function_name {
        "(garbage collector)" => Frame::CollectingGarbage,
        "(idle)" => Frame::Engine("idle".to_owned()),
        "(program)" => Frame::Engine(String::new()),
        name => Frame::of_wasm(name, None)
            .unwrap_or_else(|| js_frame(name, url, (line_number + 1) as u32)),
    }
}
