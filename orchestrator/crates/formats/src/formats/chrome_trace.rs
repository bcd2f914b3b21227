//! Streams Chrome's trace events, and keeps only the CPU profiles among them.

use std::fmt;
use std::io::{BufReader, Read};
use std::marker::PhantomData;

use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;
use rustc_hash::FxHashMap;
use serde::de::value::MapAccessDeserializer;
use serde::de::{DeserializeSeed, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use twinprof_model::profile::{CaveatKind, Profile};

use super::cpuprofile::{self, CpuProfile};
use super::detect::KNOWN;

/// The limit on samples, nodes and threads together. Other events take no memory, so they have
/// none.
const MAX_KEPT: usize = 50_000_000;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Event {
    name: Option<String>,
    ph: Option<String>,
    pid: serde_json::Value,
    tid: serde_json::Value,
    id: serde_json::Value,
    ts: serde_json::Value,
    args: IfObject<Arguments>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Arguments {
    name: serde_json::Value,
    data: IfObject<Data>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Data {
    cpu_profile: Option<CpuProfile>,
    time_deltas: Vec<f64>,
}

/// A process id, with the id of a thread or a profile in it.
type Key = (String, String);

#[derive(Default)]
struct Trace {
    profiles: IndexMap<Key, Chunks>,
    thread_names: FxHashMap<Key, String>,
    kept: usize,
    has_events: bool,
    is_array: bool,
    is_inside_event: bool,
}

#[derive(Default)]
struct Chunks {
    /// The profiled thread. Only the `Profile` event names it, since the chunks come from the
    /// profiler's own thread.
    thread: Option<Key>,
    by_time: Vec<(f64, CpuProfile)>,
}

pub fn read(source: impl Read) -> Result<Profile> {
    let mut trace = Trace::default();
    let mut parser = serde_json::Deserializer::from_reader(BufReader::new(source));
    let parsed = parser.deserialize_any(&mut trace).and_then(|()| parser.end());
    // The format lets the array stay open, so that a program that dies still leaves a trace.
    let is_left_open =
        trace.is_array && !trace.is_inside_event && parsed.as_ref().is_err_and(|e| e.is_eof());
    if !is_left_open {
        parsed.context("it is not a whole trace")?;
    }
    ensure!(trace.has_events, "it is JSON, but no known kind of profile; {KNOWN}");
    ensure!(
        trace.profiles.values().flat_map(|p| &p.by_time).any(|(_, chunk)| !chunk.nodes.is_empty()),
        "it is a Chrome trace without a CPU profile. Record it in the Performance panel with \
         JavaScript samples on, or trace the category disabled-by-default-v8.cpu_profiler"
    );

    let (mut threads, mut periods, mut overlap) = (Vec::new(), Vec::new(), false);
    for mut chunks in trace.profiles.into_values() {
        chunks.by_time.sort_by(|a, b| a.0.total_cmp(&b.0));
        let [start, end] = [chunks.by_time.first(), chunks.by_time.last()]
            .map(|chunk| chunk.map(|(time, _)| *time));
        if chunks.thread.is_some() {
            // Two profilers at once on one thread would count its time twice.
            if periods
                .iter()
                .any(|(of, from, to)| *of == chunks.thread && *from < end && start < *to)
            {
                overlap = true;
                continue;
            }
            periods.push((chunks.thread.clone(), start, end));
        }
        let mut whole = CpuProfile::default();
        for (_, chunk) in chunks.by_time {
            whole.nodes.extend(chunk.nodes);
            whole.samples.extend(chunk.samples);
            whole.time_deltas.extend(chunk.time_deltas);
        }
        let name = chunks.thread.and_then(|thread| trace.thread_names.get(&thread).cloned());
        threads.push((name, whole));
    }
    let mut profile = cpuprofile::add_up(&threads)?;
    if overlap {
        let message = "Two profiles of one thread overlap in this trace, and only the first is read. \
                       Record with one profiler at a time.";
        profile.caveats.push(CaveatKind::OverlappingProfiles.says(message));
    }
    if is_left_open {
        let message = "The trace's array is never closed, so its end may be missing. If the \
                       program ended normally, copy the file again.";
        profile.caveats.push(CaveatKind::UnclosedTrace.says(message));
    }
    Ok(profile)
}

impl Trace {
    fn add(&mut self, Event { name, ph, pid, tid, id, ts, args }: Event) {
        self.has_events |= ph.is_some();
        let Arguments { name: thread_name, data: IfObject(data) } = args.0;
        let in_process = |id: &serde_json::Value| (pid.to_string(), id.to_string());
        let chunks = match name.as_deref() {
            Some("thread_name") => {
                if let Some(thread_name) = thread_name.as_str() {
                    self.thread_names.insert(in_process(&tid), thread_name.to_owned());
                    self.kept += 1;
                }
                return;
            }
            // Older Chrome and Puppeteer save a whole profile in one event.
            Some("CpuProfile") if data.cpu_profile.is_some() => {
                let unique = (String::new(), self.profiles.len().to_string());
                self.profiles.entry(unique).or_default()
            }
            Some("Profile") => self.profiles.entry(in_process(&id)).or_default(),
            // Any other event with a profile is a `ProfileChunk`.
            _ if data.cpu_profile.is_some() => self.profiles.entry(in_process(&id)).or_default(),
            _ => return,
        };
        if let Some("Profile" | "CpuProfile") = name.as_deref() {
            chunks.thread = Some(in_process(&tid));
        }
        let mut chunk = data.cpu_profile.unwrap_or_default();
        // Some writers put the time deltas both beside the profile and inside it.
        if !data.time_deltas.is_empty() {
            chunk.time_deltas = data.time_deltas;
        }
        self.kept += 1 + chunk.nodes.len() + chunk.samples.len();
        chunks.by_time.push((ts.as_f64().unwrap_or(0.0), chunk));
    }
}

/// Reads the array of events, or the object that holds it.
impl<'de> Visitor<'de> for &mut Trace {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an array of trace events")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut events: A) -> Result<(), A::Error> {
        self.is_array = true;
        while events.next_element_seed(OneEvent(self))?.is_some() {
            if self.kept > MAX_KEPT {
                return Err(A::Error::custom(format!(
                    "it has more than the limit of {MAX_KEPT} samples and nodes; record less"
                )));
            }
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<(), A::Error> {
        while let Some(key) = fields.next_key::<String>()? {
            if key == "traceEvents" {
                let events = fields.next_value_seed(&mut *self);
                self.is_array = false;
                events?;
            } else {
                fields.next_value::<IgnoredAny>()?;
            }
        }
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for &mut Trace {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<(), D::Error> {
        parser.deserialize_seq(self)
    }
}

struct OneEvent<'a>(&'a mut Trace);

impl<'de> DeserializeSeed<'de> for OneEvent<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<(), D::Error> {
        self.0.is_inside_event = true;
        self.0.add(Event::deserialize(parser)?);
        self.0.is_inside_event = false;
        Ok(())
    }
}

/// Reads an object as `T`, and any other value as `T`'s default, since other events put what they
/// like in their arguments.
#[derive(Default)]
struct IfObject<T>(T);

impl<'de, T: Deserialize<'de> + Default> Deserialize<'de> for IfObject<T> {
    fn deserialize<D: Deserializer<'de>>(parser: D) -> Result<Self, D::Error> {
        parser.deserialize_any(ObjectVisitor(PhantomData)).map(Self)
    }
}

struct ObjectVisitor<T>(PhantomData<T>);

macro_rules! ignore_scalars {
    ($($method:ident($($scalar:ty)?)),*) => {$(
        fn $method<E>(self $(, _: $scalar)?) -> Result<T, E> {
            Ok(T::default())
        }
    )*};
}

impl<'de, T: Deserialize<'de> + Default> Visitor<'de> for ObjectVisitor<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("any value")
    }

    fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<T, A::Error> {
        T::deserialize(MapAccessDeserializer::new(fields))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<T, A::Error> {
        IgnoredAny.visit_seq(items).map(|_| T::default())
    }

    ignore_scalars!(
        visit_unit(),
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64),
        visit_str(&str)
    );
}
