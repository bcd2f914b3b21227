//! Writes the Firefox Profiler's format: a process for each profile, a track for each run and
//! thread. Samples are laid end to end in the profile's order.

use std::io::Write;
use std::time::SystemTime;

use anyhow::Result;
use fxprof_processed_profile as fx;
use indexmap::IndexMap;
use serde_json::{Value, json};
use twinprof_model::profile::{Metric, Profile, Unit};

/// Writes fresh captures. Each run's track is as long as that run's CPU time.
pub fn write_runs(profiles: &[Profile], out: &mut impl Write) -> Result<()> {
    let mut writer = Writer::new(profiles.first());
    for profile in profiles {
        // `cpu` is stored divided by the number of runs.
        writer.add_process(profile, profile.default_metric(), profile.runs().len().max(1) as i64);
    }
    write(&writer.finish()?, out)
}

/// Writes one metric of a profile, and keeps its total unchanged.
pub fn write_metric(profile: &Profile, metric: &Metric, out: &mut impl Write) -> Result<()> {
    let mut writer = Writer::new(Some(profile));
    writer.weighs_by_samples = *metric == Metric::CPU;
    writer.add_process(profile, metric, 1);
    let mut file = writer.finish()?;
    if *metric != Metric::CPU {
        file["meta"]["twinprofWeight"] = json!([metric.name, metric.unit.name()]);
    }
    write(&file, out)
}

fn write(file: &Value, out: &mut impl Write) -> Result<()> {
    Ok(serde_json::to_writer(out, file).map_err(std::io::Error::from)?)
}

struct Writer {
    file: fx::Profile,
    interval_ns: u64,
    weighs_by_samples: bool,
    /// The tracks of all processes. A thread's id is its position here, counted from 1.
    tracks: Vec<Track>,
}

/// One thread's columns. They replace those of `fxprof_processed_profile`, which holds weights in
/// 32 bits and CPU time in microseconds.
struct Track {
    handle: fx::ThreadHandle,
    clock_ns: u64,
    weights: Vec<Value>,
    weight_type: &'static str,
    cpu_ns: Vec<i64>,
    /// How many samples each row stands for; 0 where that is unknown.
    counts: Vec<i64>,
}

impl Writer {
    fn new(first: Option<&Profile>) -> Self {
        let hz = first.and_then(|profile| Some(profile.facts.as_ref()?.hz)).unwrap_or(1000);
        let interval_ns = 1_000_000_000 / u64::from(hz.clamp(1, 1_000_000));
        let interval = fx::SamplingInterval::from_nanos(interval_ns);
        let mut file = fx::Profile::new("twinprof", SystemTime::now().into(), interval);
        file.set_symbolicated(true);
        Self { file, interval_ns, weighs_by_samples: true, tracks: Vec::new() }
    }

    fn add_process(&mut self, profile: &Profile, metric: &Metric, runs: i64) {
        let Self { file, tracks, interval_ns, weighs_by_samples } = self;
        let at = fx::Timestamp::from_nanos_since_reference;
        let name = match &profile.facts {
            Some(facts) => format!("{} ({})", facts.build.workload, facts.backend),
            None => "profile".to_owned(),
        };
        let process = file.add_process(&name, tracks.len() as u32 + 1, at(0));
        let category = file.add_category("Code", fx::CategoryColor::Blue);
        let names: Vec<_> =
            profile.functions().iter().map(|f| file.intern_string(&f.name)).collect();
        let (values, counts) = (profile.values(metric).unwrap_or_default(), profile.counts(metric));

        let mut places = IndexMap::new();
        for (index, (sample, &value)) in profile.samples().iter().zip(values).enumerate() {
            let cpu_ns = if *metric == Metric::CPU { value.saturating_mul(runs) } else { 0 };
            let count = counts.map_or(0, |counts| counts[index]);
            let weight: Value = match count {
                _ if value == 0 && (count == 0 || !*weighs_by_samples) => continue,
                _ if !*weighs_by_samples && metric.decimals > 0 => metric.real(value as f64).into(),
                _ if !*weighs_by_samples => value.into(),
                // Time that the sampler could not see weighs as the samples that it would have
                // taken.
                0 => (cpu_ns / *interval_ns as i64).into(),
                _ => count.into(),
            };
            let labels = profile.labels(sample.labels);
            let place = *places.entry((labels.run, &labels.thread)).or_insert_with(|| {
                let handle = file.add_thread(process, tracks.len() as u32 + 1, at(0), false);
                let run = labels.run.map(|run| format!("run {run}"));
                let parts: Vec<&str> =
                    run.iter().chain(&labels.thread).map(String::as_str).collect();
                file.set_thread_name(handle, &parts.join(": "));
                let weight_type = if metric.unit == Unit::Bytes { "bytes" } else { "samples" };
                tracks.push(Track {
                    handle,
                    clock_ns: 0,
                    weights: Vec::new(),
                    weight_type,
                    cpu_ns: Vec::new(),
                    counts: Vec::new(),
                });
                tracks.len() - 1
            });
            let track = &mut tracks[place];
            let frames = profile.frames(sample.stack).rev().map(|frame| fx::FrameInfo {
                frame: fx::Frame::Label(names[frame.function.index()]),
                category_pair: category.into(),
                flags: fx::FrameFlags::empty(),
            });
            let stack = file.intern_stack_frames(track.handle, frames);
            track.clock_ns += if cpu_ns > 0 { cpu_ns as u64 } else { *interval_ns };
            file.add_sample(track.handle, at(track.clock_ns), stack, fx::CpuDelta::ZERO, 1);
            track.weights.push(weight);
            track.cpu_ns.push(cpu_ns);
            track.counts.push(count);
        }
    }

    fn finish(self) -> Result<Value> {
        let mut file = serde_json::to_value(&self.file)?;
        file["meta"]["sampleUnits"]["threadCPUDelta"] = "ns".into();
        for thread in file["threads"].as_array_mut().into_iter().flatten() {
            let id: usize = thread["tid"].as_str().unwrap_or_default().parse()?;
            let (track, samples) = (&self.tracks[id - 1], &mut thread["samples"]);
            samples["weight"] = json!(track.weights);
            samples["weightType"] = track.weight_type.into();
            samples["twinprofCount"] = json!(track.counts);
            samples["threadCPUDelta"] = json!(track.cpu_ns);
        }
        Ok(file)
    }
}
