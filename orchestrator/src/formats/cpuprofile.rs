//! Reads V8's .cpuprofile, in its flat layout and in the older nested one.

use anyhow::{Context, Result, anyhow, ensure};
use rustc_hash::FxHashMap;
use serde::Deserialize;

use super::tally::{Amount, Tally};
use crate::profile::{Frame, Function, LocationId, Profile, Sample, names};

/// Each frame of the nested layout takes two levels.
const MAX_NESTING: usize = 10_000;
const PARSER_STACK_BYTES: usize = 256 << 20;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct File {
    nodes: Vec<Node>,
    head: Option<NestedNode>,
    samples: Vec<i64>,
    /// In microseconds, as are the timestamps.
    time_deltas: Vec<f64>,
    timestamps: Vec<f64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Node {
    id: i64,
    call_frame: CallFrame,
    hit_count: Option<u32>,
    #[serde(default)]
    children: Vec<i64>,
    parent: Option<i64>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct CallFrame {
    function_name: String,
    url: String,
    /// From 0, and -1 where there is none.
    line_number: i64,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct NestedNode {
    id: Option<i64>,
    function_name: String,
    url: String,
    /// From 1.
    line_number: i64,
    hit_count: Option<u32>,
    children: Vec<NestedNode>,
}

pub fn read(json: &[u8]) -> Result<Profile> {
    let file = parse(json)?;
    let mut tree = Tree::new(&file.nodes)?;
    let samples = tree.tally.metric("samples", "count");
    let deltas = match &file.timestamps[..] {
        [] => file.time_deltas,
        times => [0.0].into_iter().chain(times.windows(2).map(|pair| pair[1] - pair[0])).collect(),
    };
    let is_timed = !deltas.is_empty() && deltas.len() == file.samples.len();
    let wall = is_timed.then(|| tree.tally.metric("wall", "nanoseconds"));

    // Samples may be slightly out of order. No stretch of time counts twice.
    let mut behind_us = 0.0_f64;
    for (index, &id) in file.samples.iter().enumerate() {
        let mut add = || {
            let sample = tree.sample(id)?;
            tree.tally.add(sample, samples, Amount::whole(1), 1)?;
            let Some(wall) = wall else { return Ok(()) };
            let elapsed_us = behind_us + deltas[index];
            behind_us = elapsed_us.min(0.0);
            tree.tally.add(sample, wall, Amount::fractional((elapsed_us.max(0.0) * 1e3).round()), 1)
        };
        add().with_context(|| format!("at sample {}", index + 1))?;
    }
    // Hit counts often disagree with the samples, so they serve only where there are none.
    for node in file.nodes.iter().filter(|_| file.samples.is_empty()) {
        if let Some(hits @ 1..) = node.hit_count {
            let sample = tree.sample(node.id)?;
            tree.tally.add(sample, samples, Amount::whole(hits), hits.into())?;
        }
    }
    tree.tally.finish(Some(samples))
}

/// The result has only the flat layout.
fn parse(json: &[u8]) -> Result<File> {
    ensure!(nesting(json) <= MAX_NESTING, "its JSON nests deeper than the limit of {MAX_NESTING}");
    let parse = || {
        let mut parser = serde_json::Deserializer::from_slice(json);
        parser.disable_recursion_limit();
        let mut file = File::deserialize(&mut parser).context("it is not a whole .cpuprofile")?;
        let mut waiting = Vec::from_iter(file.head.take().map(|head| (head, None)));
        while let Some((
            NestedNode { id, function_name, url, line_number, hit_count, children },
            parent,
        )) = waiting.pop()
        {
            let id = id.unwrap_or(-1 - file.nodes.len() as i64);
            let call_frame =
                CallFrame { function_name, url, line_number: line_number.saturating_sub(1) };
            file.nodes.push(Node { id, call_frame, hit_count, children: Vec::new(), parent });
            waiting.extend(children.into_iter().map(|child| (child, Some(id))));
        }
        Ok(file)
    };
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(PARSER_STACK_BYTES);
        thread.spawn_scoped(scope, parse)?.join().map_err(|_| anyhow!("the parser failed"))?
    })
}

fn nesting(json: &[u8]) -> usize {
    let (mut depth, mut deepest, mut in_string) = (0_usize, 0, false);
    let mut bytes = json.iter();
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => _ = bytes.next(),
            b'"' => in_string = !in_string,
            b'[' | b'{' if !in_string => depth += 1,
            b']' | b'}' if !in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
        deepest = deepest.max(depth);
    }
    deepest
}

#[derive(Default)]
struct Tree {
    tally: Tally,
    /// `None` for V8's root, which is no function.
    locations: FxHashMap<i64, Option<LocationId>>,
    parents: FxHashMap<i64, i64>,
    samples: FxHashMap<i64, Sample>,
}

impl Tree {
    fn new(nodes: &[Node]) -> Result<Self> {
        let mut tree = Self::default();
        for Node {
            id,
            call_frame: CallFrame { function_name, url, line_number },
            children,
            parent,
            ..
        } in nodes
        {
            let name = if function_name.is_empty() { names::ANONYMOUS } else { function_name };
            let builder = &mut tree.tally.builder;
            let (file, start_line) = (
                url.trim_start_matches("file://").to_owned(),
                line_number.saturating_add(1).try_into().unwrap_or(0),
            );
            let function =
                builder.function(&Function { file, start_line, ..Function::named(name) });
            let location =
                (name != "(root)").then(|| builder.location(&[Frame { function, line: 0 }]));
            ensure!(tree.locations.insert(*id, location).is_none(), "there are two nodes {id}");
            tree.parents
                .extend(children.iter().map(|child| (*child, *id)).chain(parent.map(|p| (*id, p))));
        }
        Ok(tree)
    }

    fn sample(&mut self, leaf: i64) -> Result<Sample> {
        if let Some(known) = self.samples.get(&leaf) {
            return Ok(*known);
        }
        let mut stack = Vec::new();
        let lineage = std::iter::successors(Some(leaf), |id| self.parents.get(id).copied());
        for (depth, id) in lineage.enumerate() {
            stack
                .extend(*self.locations.get(&id).with_context(|| format!("node {id} is missing"))?);
            ensure!(
                depth < self.locations.len(),
                "node {id} is its own ancestor: the nodes form a cycle"
            );
        }
        if stack.is_empty() {
            stack.push(self.tally.builder.named_location("(root)"));
        }
        let labels = self.tally.thread(None);
        let sample = self.tally.sample(&stack, labels)?;
        Ok(*self.samples.entry(leaf).or_insert(sample))
    }
}
