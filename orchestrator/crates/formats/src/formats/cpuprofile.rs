//! Reads V8's .cpuprofile, in its flat layout and in the older nested one.

use anyhow::{Context, Result, anyhow, ensure};
use rustc_hash::FxHashMap;
use serde::Deserialize;
use twinprof_model::profile::{
    CaveatKind, Frame, Function, LabelsId, LocationId, Profile, Sample, names,
};

use super::tally::{Amount, MetricId, Tally};

const ROOT: &str = "(root)";
/// Where V8 puts the samples of a thread that waits for work.
const IDLE: &str = "(idle)";

/// The limit on the depth of the JSON. Each frame of the nested layout takes two levels.
const MAX_NESTING: usize = 10_000;
const PARSER_STACK_BYTES: usize = 256 << 20;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CpuProfile {
    pub nodes: Vec<Node>,
    head: Option<NestedNode>,
    pub samples: Vec<i64>,
    /// The time before each sample, in microseconds. The timestamps have the same unit.
    pub time_deltas: Vec<f64>,
    timestamps: Vec<f64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Node {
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
    /// The line, counted from 0. An unknown line is -1 or, in a trace, left out.
    line_number: Option<i64>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct NestedNode {
    id: Option<i64>,
    function_name: String,
    url: String,
    /// The line, counted from 1.
    line_number: i64,
    hit_count: Option<u32>,
    children: Vec<NestedNode>,
}

impl CpuProfile {
    /// The microseconds before each sample, if the profile has them all.
    fn intervals(&self) -> Option<Vec<f64>> {
        let deltas = match &self.timestamps[..] {
            [] => self.time_deltas.clone(),
            times => [0.0].into_iter().chain(times.windows(2).map(|t| t[1] - t[0])).collect(),
        };
        (deltas.len() == self.samples.len() && !self.has_only_hit_counts()).then_some(deltas)
    }

    /// Hit counts often disagree with the samples, so they serve only where there are none.
    fn has_only_hit_counts(&self) -> bool {
        self.samples.is_empty() && self.nodes.iter().any(|node| node.hit_count > Some(0))
    }

    fn idle_nodes(&self) -> impl Iterator<Item = &Node> {
        self.nodes.iter().filter(|node| node.call_frame.function_name == IDLE)
    }

    fn was_idle(&self) -> bool {
        let has_only_hit_counts = self.has_only_hit_counts();
        self.idle_nodes().any(|node| {
            if has_only_hit_counts {
                node.hit_count > Some(0)
            } else {
                self.samples.contains(&node.id)
            }
        })
    }
}

struct Metrics {
    samples: MetricId,
    wall: Option<MetricId>,
    /// The metric that leaves out `(idle)`. It is a time if there is `wall`, and a count otherwise.
    busy: MetricId,
}

pub fn read(json: &[u8]) -> Result<Profile> {
    add_up(&[(None, parse(json)?)])
}

/// Merges CPU profiles, each paired with its thread's name, into one profile.
pub fn add_up(threads: &[(Option<String>, CpuProfile)]) -> Result<Profile> {
    let is_timed = threads.iter().all(|(_, profile)| profile.intervals().is_some());
    let was_idle = threads.iter().any(|(_, profile)| profile.was_idle());
    let (busy_name, busy_unit) = if is_timed { ("cpu", "nanoseconds") } else { ("busy", "count") };
    let mut tally = Tally::default();
    // Views list the metrics in this order.
    let samples = tally.metric("samples", "count");
    if was_idle {
        tally.metric(busy_name, busy_unit);
    }
    let wall = is_timed.then(|| tally.metric("wall", "nanoseconds"));
    let metrics = Metrics { samples, wall, busy: tally.metric(busy_name, busy_unit) };

    for (number, (name, profile)) in (1..).zip(threads) {
        let labels = tally.thread(name.as_deref());
        let added = Tree::new(&profile.nodes, labels, &mut tally)
            .and_then(|mut tree| tree.add_samples(profile, &metrics));
        match threads {
            [_] => added?,
            _ => added.with_context(|| format!("in CPU profile {number}"))?,
        }
    }
    let idle_share =
        1.0 - tally.observations(metrics.busy) as f64 / tally.observations(samples) as f64;
    let mut profile = tally.finish(Some(if was_idle { metrics.busy } else { samples }))?;
    if was_idle && idle_share >= 0.01 {
        let message = format!(
            "V8 was idle in {:.1}% of the samples, which --metric {busy_name} leaves out. --metric \
             samples has them as {IDLE}.",
            idle_share * 100.0
        );
        profile.caveats.push(CaveatKind::Idle.says(message));
    }
    Ok(profile)
}

/// Parses a .cpuprofile in either layout, and returns it in the flat one.
fn parse(json: &[u8]) -> Result<CpuProfile> {
    ensure!(nesting(json) <= MAX_NESTING, "its JSON nests deeper than the limit of {MAX_NESTING}");
    let parse = || {
        let mut parser = serde_json::Deserializer::from_slice(json);
        parser.disable_recursion_limit();
        let mut file =
            CpuProfile::deserialize(&mut parser).context("it is not a whole .cpuprofile")?;
        let mut waiting = Vec::from_iter(file.head.take().map(|head| (head, None)));
        while let Some((
            NestedNode { id, function_name, url, line_number, hit_count, children },
            parent,
        )) = waiting.pop()
        {
            let id = id.unwrap_or(-1 - file.nodes.len() as i64);
            let call_frame =
                CallFrame { function_name, url, line_number: Some(line_number.saturating_sub(1)) };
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

struct Tree<'a> {
    tally: &'a mut Tally,
    labels: LabelsId,
    /// Each node's location, by node id. V8's root is no function, and has `None`.
    locations: FxHashMap<i64, Option<LocationId>>,
    parents: FxHashMap<i64, i64>,
    samples: FxHashMap<i64, Sample>,
}

impl<'a> Tree<'a> {
    fn new(nodes: &[Node], labels: LabelsId, tally: &'a mut Tally) -> Result<Self> {
        let (mut locations, mut parents) = (FxHashMap::default(), FxHashMap::default());
        for Node { id, call_frame, children, parent, .. } in nodes {
            let CallFrame { function_name, url, line_number } = call_frame;
            let name = if function_name.is_empty() { names::ANONYMOUS } else { function_name };
            let file = url.trim_start_matches("file://").to_owned();
            let start_line = line_number.unwrap_or(-1).saturating_add(1).try_into().unwrap_or(0);
            let function =
                tally.builder.function(&Function { file, start_line, ..Function::named(name) });
            let location =
                (name != ROOT).then(|| tally.builder.location(&[Frame::new(function, 0)]));
            ensure!(locations.insert(*id, location).is_none(), "there are two nodes {id}");
            parents.extend(children.iter().map(|child| (*child, *id)));
            parents.extend(parent.map(|parent| (*id, parent)));
        }
        Ok(Self { tally, labels, locations, parents, samples: FxHashMap::default() })
    }

    fn add_samples(&mut self, profile: &CpuProfile, metrics: &Metrics) -> Result<()> {
        let idle: rustc_hash::FxHashSet<i64> = profile.idle_nodes().map(|node| node.id).collect();
        let mut add = |id: i64, count: u32, nanoseconds: f64| {
            let sample = self.sample(id)?;
            let mut amount = Amount::whole(count);
            self.tally.add(sample, metrics.samples, amount, count.into())?;
            if let Some(wall) = metrics.wall {
                amount = Amount::fractional(nanoseconds);
                self.tally.add(sample, wall, amount, count.into())?;
            }
            if !idle.contains(&id) {
                self.tally.add(sample, metrics.busy, amount, count.into())?;
            }
            anyhow::Ok(())
        };
        if profile.has_only_hit_counts() {
            for node in &profile.nodes {
                if let Some(hits @ 1..) = node.hit_count {
                    add(node.id, hits, 0.0)?;
                }
            }
        }
        // Samples may be slightly out of order. A step back is taken off the intervals after it.
        let (intervals, mut behind_us) = (profile.intervals().unwrap_or_default(), 0.0_f64);
        for (index, &id) in profile.samples.iter().enumerate() {
            let elapsed_us = behind_us + intervals.get(index).unwrap_or(&0.0);
            behind_us = elapsed_us.min(0.0);
            add(id, 1, (elapsed_us.max(0.0) * 1e3).round())
                .with_context(|| format!("at sample {}", index + 1))?;
        }
        Ok(())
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
            stack.push(self.tally.builder.named_location(ROOT));
        }
        let sample = self.tally.sample(&stack, self.labels)?;
        Ok(*self.samples.entry(leaf).or_insert(sample))
    }
}
