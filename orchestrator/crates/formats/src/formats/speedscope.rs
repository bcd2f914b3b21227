//! Reads speedscope's JSON, adding up its sampled and evented profiles.

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use twinprof_model::profile::{CaveatKind, Frame, Function, LocationId, Profile, Unit};

use super::tally::{Amount, MetricId, Tally};

#[derive(Deserialize)]
struct File {
    shared: Shared,
    profiles: Vec<Part>,
}

#[derive(Deserialize)]
struct Shared {
    frames: Vec<StoredFrame>,
}

#[derive(Deserialize)]
struct StoredFrame {
    name: String,
    file: Option<String>,
    line: Option<f64>,
}

#[derive(Deserialize)]
struct Part {
    #[serde(rename = "type")]
    kind: String,
    name: Option<String>,
    unit: Option<String>,
    /// Each sample's stack as indexes of frames, root first.
    #[serde(default)]
    samples: Vec<Vec<u32>>,
    #[serde(default)]
    weights: Vec<f64>,
    #[serde(default)]
    events: Vec<Event>,
}

#[derive(Deserialize)]
struct Event {
    #[serde(rename = "type")]
    kind: EventKind,
    at: f64,
    frame: u32,
}

#[derive(Deserialize)]
enum EventKind {
    #[serde(rename = "O")]
    Open,
    #[serde(rename = "C")]
    Close,
}

pub fn read(json: &[u8]) -> Result<Profile> {
    let file: File = serde_json::from_slice(json).context("it is not a whole speedscope file")?;
    let mut tally = Tally::default();
    let location = |stored: StoredFrame| {
        let function =
            Function { file: stored.file.unwrap_or_default(), ..Function::named(&stored.name) };
        let function = tally.builder.function(&function);
        tally.builder.location(&[Frame::new(function, stored.line.unwrap_or(0.0) as u32)])
    };
    let locations = file.shared.frames.into_iter().map(location).collect();
    let mut reader = Reader { tally, locations, scale: 1.0 };

    let mut first = None;
    for (number, part) in (1..).zip(&file.profiles) {
        // Times are added up in the first profile's unit. Any other unit gets a metric of its own.
        let [usual, own] = [&file.profiles[0], part]
            .map(|part| Unit::from_name(part.unit.as_deref().unwrap_or("none")));
        let scale = own.nanoseconds().zip(usual.nanoseconds()).map(|(own, usual)| own / usual);
        reader.scale = scale.unwrap_or(1.0);
        let metric = if scale.is_some() || own == usual {
            reader.tally.metric("weight", usual.name())
        } else {
            reader.tally.metric(&format!("weight_{}", own.name()), own.name())
        };
        first.get_or_insert(metric);
        match &*part.kind {
            "sampled" => reader.sampled(part, metric),
            "evented" => reader.evented(part, metric),
            kind => bail!("profile {number} is of the unknown type {kind:?}"),
        }
        .with_context(|| format!("in profile {number}"))?;
    }
    let mut profile = reader.tally.finish(first)?;
    let others = Vec::from_iter(profile.metrics().skip(1).map(|metric| &*metric.name)).join(", ");
    if !others.is_empty() {
        let message = format!(
            "The file's profiles have units that cannot be added up, so `weight` has only those \
             like the first. --metric shows the others: {others}."
        );
        profile.caveats.push(CaveatKind::MixedUnits.says(message));
    }
    Ok(profile)
}

struct Reader {
    tally: Tally,
    locations: Vec<LocationId>,
    /// The factor that converts the current profile's unit to its metric's.
    scale: f64,
}

impl Reader {
    fn stack(&self, root_first: &[u32]) -> Result<Vec<LocationId>> {
        let location = |frame: &u32| {
            self.locations
                .get(*frame as usize)
                .copied()
                .with_context(|| format!("frame {frame} is missing"))
        };
        root_first.iter().rev().map(location).collect()
    }

    fn sampled(&mut self, part: &Part, metric: MetricId) -> Result<()> {
        let (samples, weights) = (part.samples.len(), part.weights.len());
        ensure!(samples == weights, "there are {samples} samples but {weights} weights");
        let labels = self.tally.thread(part.name.as_deref());
        for (number, (frames, &weight)) in (1..).zip(part.samples.iter().zip(&part.weights)) {
            (self.stack(frames).and_then(|stack| self.tally.sample(&stack, labels)))
                .and_then(|sample| {
                    self.tally.add(sample, metric, Amount::fractional(weight * self.scale), 1)
                })
                .with_context(|| format!("at sample {number}"))?;
        }
        Ok(())
    }

    fn evented(&mut self, part: &Part, metric: MetricId) -> Result<()> {
        let labels = self.tally.thread(part.name.as_deref());
        let (mut open, mut since) = (Vec::new(), f64::NEG_INFINITY);
        for (number, event) in (1..).zip(&part.events) {
            ensure!(event.at >= since, "event {number} is earlier than the one before it");
            if !open.is_empty() && event.at > since {
                let amount = Amount::fractional((event.at - since) * self.scale);
                (self.stack(&open).and_then(|stack| self.tally.sample(&stack, labels)))
                    .and_then(|sample| self.tally.add(sample, metric, amount, 0))
                    .with_context(|| format!("at event {number}"))?;
            }
            since = event.at;
            match event.kind {
                EventKind::Open => open.push(event.frame),
                EventKind::Close => ensure!(
                    open.pop() == Some(event.frame),
                    "event {number} closes frame {}, which is not the innermost open one",
                    event.frame
                ),
            }
        }
        ensure!(open.is_empty(), "it ends with {} frames open, so it was cut short", open.len());
        Ok(())
    }
}
