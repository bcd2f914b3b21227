//! Samples with `samply record`.

use std::io::ErrorKind;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use twinprof_formats::formats::firefox;
use twinprof_model::profile::ProfileBuilder;
use twinprof_model::system::failure::run_failure;
use twinprof_model::system::process::{self, QUICK_PROBE};
use twinprof_model::system::scratch::Scratch;
use twinprof_platform::{Os, System};

use super::sampler::{NativeSample, NativeSampler, Refusal, SampledRun};
use crate::capture::launcher::{self, Plan, RunReport};

/// How far outside a process's timed start and end a profiler may still see it.
const CLOCK_SLACK_NS: u64 = 50_000_000;

pub struct Samply;

impl Samply {
    pub fn probe() -> Result<Self, Refusal> {
        let attempt = || {
            let scratch = Scratch::new().map_err(std::io::Error::other)?;
            let file = scratch.file("probe.json");
            let mut command = record_command(99, &file);
            let output = process::probe(
                command.arg(std::env::current_exe()?).arg("--version"),
                QUICK_PROBE,
            )?;
            std::io::Result::Ok((output.status.success() && file.exists(), output.stderr))
        };
        let remedy = Os::SAMPLY_REMEDY;
        match attempt() {
            Ok((true, _)) => Ok(Self),
            Ok((false, stderr)) => {
                Err(Refusal::new(Refusal::first_words(&String::from_utf8_lossy(&stderr)), remedy))
            }
            Err(error) if error.kind() == ErrorKind::NotFound => {
                Err(Refusal::new("it is not installed", "Run `cargo install --locked samply`"))
            }
            Err(error) => Err(Refusal::new(error, remedy)),
        }
    }
}

impl NativeSampler for Samply {
    fn record(
        &mut self,
        plan: &Plan,
        hz: u32,
        builder: &mut ProfileBuilder,
    ) -> Result<Vec<SampledRun>> {
        let scratch = Scratch::new()?;
        let file = scratch.file("profile.json");
        // samply exits with 0 whatever the workload did; the launcher knows better.
        let reports = launcher::launch(plan, Some(record_command(hz, &file)))?;
        let sampled = reports.into_iter().map(|report| {
            let samples = samples(&file, &report, builder).map_err(|error| {
                scratch.blame_if_full(run_failure!("cannot read what samply recorded: {error:#}"))
            })?;
            Ok(SampledRun::new(report, samples))
        });
        sampled.collect()
    }
}

fn samples(
    file: &Path,
    report: &RunReport,
    builder: &mut ProfileBuilder,
) -> Result<Vec<NativeSample>> {
    let process = firefox::read_process(
        &std::fs::read(file).context("it wrote no file")?,
        report.pid,
        builder,
    )?;
    let Some(last_ns) = process.samples.iter().map(|sample| sample.time_ns).max() else {
        ensure!(
            process.ended_ns.is_some() || report.usage.cpu_ns < CLOCK_SLACK_NS,
            "it did not follow the workload's process"
        );
        return Ok(Vec::new());
    };
    // On Linux its clock is the shim's. Elsewhere it starts at 0, and the exit ties the two.
    let (started_ns, ended_ns) = (report.started_ns, report.ended_ns);
    let is_our_clock = (started_ns..ended_ns + CLOCK_SLACK_NS).contains(&last_ns);
    let offset_ns =
        if is_our_clock { 0 } else { ended_ns.wrapping_sub(process.ended_ns.unwrap_or(last_ns)) };
    let samples = process.samples.into_iter().map(|sample| NativeSample {
        time_ns: sample.time_ns.wrapping_add(offset_ns),
        weight_ns: sample.cpu_ns,
        thread: sample.thread,
        stack: sample.stack,
    });
    Ok(samples.collect())
}

fn record_command(hz: u32, file: &Path) -> Command {
    let mut command = Command::new("samply");
    command
        .args(["record", "--save-only", "--rate", &hz.to_string(), "--output"])
        .arg(file)
        .arg("--");
    command
}
