//! Reads a Firefox or samply profile: whole, or as the timed samples of one process.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use twinprof_model::profile::{Profile, ProfileBuilder, Sample, StackId};

use super::stacks::{Names, Stacks};
use super::tables::{File, Samples, Thread};
use crate::formats::tally::{Amount, MetricId, Tally};

pub fn read(json: &[u8], path: Option<&Path>) -> Result<Profile> {
    let file = File::parse(json)?;
    let tables = Vec::from_iter(file.threads.iter().map(|thread| file.tables(thread)));
    let names = Names::find(&tables, path)?;
    let mut tally = Tally::default();
    let (mut weights, mut cpu) = (None, None);
    let mut converted: Option<Stacks> = None;

    for (number, (thread, tables)) in (1..).zip(file.threads.iter().zip(tables)) {
        converted.take_if(|stacks| !stacks.tables.are_those_of(&tables));
        let stacks = converted.get_or_insert_with(|| Stacks::new(tables, &names, false));
        let samples = &thread.samples;
        let weight = weight_metric(&file, samples, &mut tally);
        weights.get_or_insert(weight);
        let labels = tally.thread(thread.name.as_deref());
        let mut add = |row| {
            let sample = Sample {
                stack: stacks.convert(samples.stack.index(row), &mut tally.builder)?,
                labels,
            };
            let count = samples.twinprof_count.number(row).map_or(1, |count| (count as u32).into());
            tally.add(
                sample,
                weight,
                Amount::fractional(samples.weight.number(row).unwrap_or(1.0)),
                count,
            )?;
            // Weights include the time that a thread was idle, and CPU deltas do not.
            if let Some(delta) = samples.cpu.number(row).filter(|delta| *delta != 0.0) {
                let (metric, used) = match file.meta.nanoseconds_in_cpu_unit() {
                    Some(unit_ns) => {
                        (tally.metric("cpu", "nanoseconds"), (delta * unit_ns).round())
                    }
                    None => (tally.metric("cycles", "count"), delta),
                };
                tally.add(sample, *cpu.insert(metric), Amount::fractional(used), count)?;
            }
            anyhow::Ok(())
        };
        for row in 0..rows(samples).with_context(|| format!("in thread {number}"))? {
            add(row).with_context(|| format!("at sample {} of thread {number}", row + 1))?;
        }
    }
    let mut profile = tally.finish(cpu.or(weights))?;
    profile.caveats.extend(names.caveat());
    Ok(profile)
}

fn rows(samples: &Samples) -> Result<usize> {
    let rows = samples.stack.len();
    let is_whole =
        [&samples.weight, &samples.cpu].iter().all(|c| !c.is_present() || c.len() == rows);
    ensure!(is_whole, "the columns of its samples differ in length");
    Ok(rows)
}

fn weight_metric(file: &File, samples: &Samples, tally: &mut Tally) -> MetricId {
    match (&file.meta.twinprof_weight, samples.weight_type.as_deref()) {
        (Some((name, unit)), _) => tally.metric(name, unit),
        (None, Some("tracing-ms")) => tally.metric("wall", "milliseconds"),
        (None, Some("bytes")) => tally.metric("bytes", "bytes"),
        (None, _) => tally.metric("samples", "count"),
    }
}

/// What samply saw of one process while it was on a core. Times are on the file's own clock.
#[derive(Default)]
pub struct Process {
    pub samples: Vec<TimedSample>,
    pub ended_ns: Option<u64>,
}

pub struct TimedSample {
    pub time_ns: u64,
    pub cpu_ns: u64,
    /// The thread's name, or `None` for the main thread.
    pub thread: Option<String>,
    pub stack: StackId,
}

pub fn read_process(json: &[u8], pid: u32, builder: &mut ProfileBuilder) -> Result<Process> {
    let file = File::parse(json)?;
    // After an exec, samply goes on under `pid.1`.
    let is_ours = |thread: &&Thread| {
        let stated = thread.pid.as_str().map_or_else(|| thread.pid.to_string(), str::to_owned);
        stated.split('.').next() == Some(&pid.to_string())
    };
    let threads: Vec<&Thread> = file.threads.iter().filter(is_ours).collect();
    let tables = Vec::from_iter(threads.iter().map(|thread| file.tables(thread)));
    let names = Names::find(&tables, None)?;
    let each_ns = file.meta.nanoseconds_in_cpu_unit().context("it has no CPU times")?;

    let mut process = Process::default();
    for (thread, tables) in threads.into_iter().zip(tables) {
        let (samples, mut stacks) = (&thread.samples, Stacks::new(tables, &names, true));
        let name =
            thread.name.clone().or(thread.process_name.clone()).filter(|_| !thread.is_main_thread);
        let mut time_ms = 0.0;
        for row in 0..rows(samples)? {
            time_ms = samples
                .time
                .number(row)
                .unwrap_or(time_ms + samples.time_deltas.number(row).unwrap_or(0.0));
            if let cpu_ns @ 1.. = (samples.cpu.number(row).unwrap_or(0.0) * each_ns) as u64 {
                let stack = stacks.convert(samples.stack.index(row), builder)?;
                process.samples.push(TimedSample {
                    time_ns: (time_ms * 1e6) as u64,
                    cpu_ns,
                    thread: name.clone(),
                    stack,
                });
            }
        }
        process.ended_ns =
            process.ended_ns.max(thread.process_shutdown_time.map(|ms| (ms * 1e6) as u64));
    }
    Ok(process)
}
