//! Reads the raw profile that Firefox itself writes, in which a table is rows under a schema.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::Value;
use twinprof_model::profile::{Frame, Function, Profile, names};

use crate::formats::tally::{Amount, Tally, ensure_shallow};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Process {
    meta: super::tables::Meta,
    threads: Vec<Thread>,
    processes: Vec<Process>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Thread {
    name: Option<String>,
    process_name: Option<String>,
    samples: Table,
    markers: Table,
    stack_table: Table,
    frame_table: Table,
    string_table: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Table {
    /// The place of each field in a row. A row may end early.
    schema: HashMap<String, usize>,
    data: Vec<Vec<Value>>,
}

pub struct Sample {
    pub stack: Option<usize>,
    pub time_ms: f64,
    /// The thread's CPU time since its last sample, in the unit that the file states.
    cpu: Option<f64>,
}

/// A frame's function. Only JavaScript and wasm have a URL, and only JavaScript a line.
#[derive(Debug, PartialEq)]
pub struct Location<'a> {
    pub name: &'a str,
    pub url: &'a str,
    pub line: u32,
}

impl Table {
    fn field<'a>(&self, row: &'a [Value], name: &str) -> Option<&'a Value> {
        row.get(*self.schema.get(name)?)
    }

    fn index(&self, row: &[Value], name: &str) -> Option<usize> {
        self.field(row, name)?.as_u64().map(|index| index as usize)
    }
}

impl Process {
    pub fn parse(json: &[u8]) -> Result<Self> {
        serde_json::from_slice(json).context("it is not a whole Gecko profile")
    }

    /// Lists its threads, and those of its child processes.
    pub fn threads(&self) -> Vec<&Thread> {
        self.threads.iter().chain(self.processes.iter().flat_map(Self::threads)).collect()
    }
}

impl Thread {
    pub fn samples(&self) -> impl Iterator<Item = Sample> {
        let table = &self.samples;
        table.data.iter().map(|row| Sample {
            stack: table.index(row, "stack"),
            time_ms: table.field(row, "time").and_then(Value::as_f64).unwrap_or(0.0),
            cpu: table.field(row, "threadCPUDelta").and_then(Value::as_f64),
        })
    }

    /// Returns when a page first called `performance.mark` with this name.
    pub fn time_of_mark(&self, name: &str) -> Option<f64> {
        let table = &self.markers;
        let is_mark =
            |row: &&Vec<Value>| table.field(row, "data").is_some_and(|data| data["name"] == name);
        table.field(table.data.iter().find(is_mark)?, "startTime")?.as_f64()
    }

    /// Lists the function of each frame.
    pub fn locations(&self) -> impl Iterator<Item = Location<'_>> {
        let text =
            |row: &Vec<Value>| self.string_table.get(self.frame_table.index(row, "location")?);
        self.frame_table
            .data
            .iter()
            .map(move |row| Location::parse(text(row).map_or("", String::as_str)))
    }

    /// Lists the indexes of a stack's frames, leaf first.
    pub fn stack(&self, leaf: Option<usize>) -> Result<Vec<usize>> {
        let (table, mut frames, mut next) = (&self.stack_table, Vec::new(), leaf);
        while let Some(stack) = next {
            let row = table.data.get(stack).with_context(|| format!("stack {stack} is missing"))?;
            frames.push(
                table.index(row, "frame").with_context(|| format!("stack {stack} has no frame"))?,
            );
            ensure_shallow(frames.len())?;
            next = table.index(row, "prefix");
            ensure!(next < Some(stack), "stack {stack} comes before its caller");
        }
        Ok(frames)
    }
}

impl<'a> Location<'a> {
    /// Reads `NAME (URL:LINE:COLUMN)[SOURCE]`, `NAME (URL:OFFSET)` for wasm, or a bare name.
    fn parse(text: &'a str) -> Self {
        let number = |digits: &str| digits.parse::<u32>().ok();
        let with_source = text.strip_suffix(']').and_then(|rest| rest.rsplit_once('['));
        let text = with_source
            .filter(|(before, source)| before.contains(':') && number(source).is_some())
            .map_or(text, |(before, _)| before);
        let placed = text.strip_suffix(')').and_then(|rest| rest.rsplit_once(" ("));
        let (name, place) = placed.unwrap_or((names::ANONYMOUS, text));
        let cut = |place: &'a str| {
            place.rsplit_once(':').and_then(|(rest, last)| Some((rest, number(last)?)))
        };
        match cut(place).map(|(rest, _)| (rest, cut(rest))) {
            Some((_, Some((url, line)))) => Self { name, url, line },
            Some((url, None)) if placed.is_some() => Self { name, url, line: 0 },
            _ => Self { name: text, url: "", line: 0 },
        }
    }
}

pub fn read(json: &[u8]) -> Result<Profile> {
    let root = Process::parse(json)?;
    let unit_ns = root.meta.nanoseconds_in_cpu_unit();
    let (mut tally, mut default) = (Tally::default(), None);
    for thread in root.threads() {
        let name = Vec::from_iter(
            [&thread.process_name, &thread.name].into_iter().flatten().map(String::as_str),
        );
        let labels = tally.thread(Some(&name.join(": ")));
        let add = |Location { name, url, line }| {
            // A wasm function's name follows that of its module.
            let name = name.split_once(".wasm.").map_or(name, |(_, function)| function);
            let function =
                Function { file: url.to_owned(), start_line: line, ..Function::named(name) };
            let function = tally.builder.function(&function);
            // Without its symbols, an address would hide the function that it is in.
            (!name.starts_with("0x")).then(|| tally.builder.location(&[Frame::new(function, 0)]))
        };
        let locations: Vec<_> = thread.locations().map(add).collect();
        for sample in thread.samples() {
            let frames = thread.stack(sample.stack)?.into_iter().map(|frame| {
                locations.get(frame).copied().with_context(|| format!("frame {frame} is missing"))
            });
            let stack: Vec<_> = frames.filter_map(Result::transpose).collect::<Result<_>>()?;
            let (stack, samples) =
                (tally.sample(&stack, labels)?, tally.metric("samples", "count"));
            tally.add(stack, samples, Amount::whole(1), 1)?;
            default.get_or_insert(samples);
            // The samples include the time that a thread was idle, and CPU time does not.
            if let Some((cpu, unit_ns)) = sample.cpu.filter(|cpu| *cpu > 0.0).zip(unit_ns) {
                let metric = *default.insert(tally.metric("cpu", "nanoseconds"));
                tally.add(stack, metric, Amount::fractional((cpu * unit_ns).round()), 1)?;
            }
        }
    }
    tally.finish(default)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_location_gives_its_function_and_place() {
        let parsed = |text| {
            let Location { name, url, line } = Location::parse(text);
            (name, url, line)
        };
        assert_eq!(
            parsed("caller (http://a:80/b.js:4:101)[10]"),
            ("caller", "http://a:80/b.js", 4)
        );
        assert_eq!(parsed("http://a/b.js:7:1"), (names::ANONYMOUS, "http://a/b.js", 7));
        assert_eq!(parsed("m.f (http://a/m.wasm:117)"), ("m.f", "http://a/m.wasm", 0));
        assert_eq!(parsed("entry (in wasm)"), ("entry (in wasm)", "", 0));
        assert_eq!(parsed("wasm-function[3]"), ("wasm-function[3]", "", 0));
    }

    #[test]
    fn the_threads_of_child_processes_are_read_without_their_bare_addresses() {
        let profile = crate::formats::decode(&br#"{"meta": {"version": 34, "sampleUnits": {"threadCPUDelta": "ns"}}, "threads": [],
            "processes": [{"threads": [{"name": "GeckoMain", "stringTable": ["main", "m.wasm.hot (u:9)", "0x1f"],
            "frameTable": {"schema": {"location": 0}, "data": [[0], [1], [2]]},
            "stackTable": {"schema": {"prefix": 0, "frame": 1}, "data": [[null, 0], [0, 1], [1, 2]]},
            "samples": {"schema": {"stack": 0, "time": 1, "threadCPUDelta": 2}, "data": [[2, 1, 700], [0, 2], [2, 3, 300]]}}]}]}"#[..], None).unwrap();
        let named = |(stack, time)| {
            let names: Vec<_> = profile
                .frames(stack)
                .map(|frame| &*profile.function(frame.function).name)
                .collect();
            (names, time)
        };
        let stacks =
            profile.weighted_stacks(profile.default_metric()).filter(|(_, time)| *time > 0);
        assert_eq!(stacks.map(named).collect::<Vec<_>>(), [(vec!["hot", "main"], 1000)]);
    }
}
