//! Writes the Firefox Profiler's format: a process for each profile, a track for each run.

use std::collections::HashMap;
use std::io::Write;
use std::time::SystemTime;

use anyhow::Result;
use fxprof_processed_profile as fx;

use crate::profile::{Metric, Profile};

/// Samples are laid end to end in the profile's order, so the timeline shows CPU time.
pub fn write(profiles: &[&Profile], out: &mut impl Write) -> Result<()> {
    let hz = profiles.iter().find_map(|profile| Some(profile.facts.as_ref()?.hz)).unwrap_or(1000);
    let interval_ns = 1_000_000_000 / u64::from(hz.max(1));
    let interval = fx::SamplingInterval::from_nanos(interval_ns);
    let mut file = fx::Profile::new("twinprof", SystemTime::now().into(), interval);
    file.set_symbolicated(true);
    for (process_id, profile) in (1..).zip(profiles) {
        add_process(&mut file, profile, process_id, interval_ns);
    }
    Ok(serde_json::to_writer(out, &file)?)
}

fn add_process(file: &mut fx::Profile, profile: &Profile, process_id: u32, interval_ns: u64) {
    let at = fx::Timestamp::from_nanos_since_reference;
    let name = match &profile.facts {
        Some(facts) => format!("{} ({})", facts.build.workload, facts.backend),
        None => "profile".to_owned(),
    };
    let process = file.add_process(&name, process_id, at(0));
    let category = file.add_category("Code", fx::CategoryColor::Blue);
    let names: Vec<_> = profile.functions().iter().map(|f| file.intern_string(&f.name)).collect();
    let (counts, cpu) = (profile.values(&Metric::SAMPLES), profile.values(&Metric::CPU));
    let runs = profile.runs().len().max(1) as u64;

    let mut tracks = HashMap::new();
    for (index, sample) in profile.samples().iter().enumerate() {
        // `cpu` is stored divided by the number of runs.
        let cpu_ns = cpu.map(|cpu| cpu[index].max(0) as u64 * runs);
        // Time that the sampler could not see weighs as the samples that it would have taken.
        let count = match counts.map_or(1, |counts| counts[index]) {
            0 => (cpu_ns.unwrap_or(0) / interval_ns) as i64,
            count => count,
        };
        if count == 0 {
            continue;
        }
        let labels = profile.labels(sample.labels);
        let thread_id = process_id * 1000 + tracks.len() as u32;
        let (thread, clock) = tracks.entry((labels.run, &labels.thread)).or_insert_with(|| {
            let thread = file.add_thread(process, thread_id, at(0), false);
            let run = labels.run.map(|run| format!("run {run}"));
            let parts: Vec<&str> = run.iter().chain(&labels.thread).map(String::as_str).collect();
            file.set_thread_name(thread, &parts.join(": "));
            (thread, 0)
        });
        let frames = profile.frames(sample.stack).rev().map(|frame| fx::FrameInfo {
            frame: fx::Frame::Label(names[frame.function.index()]),
            category_pair: category.into(),
            flags: fx::FrameFlags::empty(),
        });
        let stack = file.intern_stack_frames(*thread, frames);
        *clock += cpu_ns.unwrap_or(interval_ns);
        let cpu_delta = fx::CpuDelta::from_nanos(cpu_ns.unwrap_or(0));
        file.add_sample(
            *thread,
            at(*clock),
            stack,
            cpu_delta,
            count.try_into().unwrap_or(i32::MAX),
        );
    }
}
