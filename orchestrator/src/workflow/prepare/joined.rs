//! Makes any workload one benchmark. A suite becomes the same cases, as often, in every build.

use std::path::PathBuf;

use anyhow::{Context, Result};
use twinprof_measure::capture::backend::Loaded;
use twinprof_measure::capture::benchmark::{Benchmark, Job};
use twinprof_measure::capture::cases::Mode;
use twinprof_measure::project::workload::Workload;
use twinprof_model::profile::{BackendName, Caveat, CaveatKind};
use twinprof_model::run_failure;
use twinprof_model::system::digest::Hasher;
use twinprof_model::system::failure::{Failure, brief};
use twinprof_model::system::{files, say, step, text};

use super::{Pattern, Prepared};

/// Where a run has several cases, each takes about this long.
const PHASE_NS: f64 = 40e6;
/// A remembered number of iterations is given up once it makes a run this many times too long.
const TOO_LONG: u64 = 30;

/// What one run does. It is empty for a program.
#[derive(Default)]
pub struct Work {
    cases: Vec<(String, u64)>,
    /// About how long the cases take together.
    pub nanoseconds: f64,

    caveats: Vec<Caveat>,
}

impl Work {
    /// Of several cases, one that fails on any back end is left out of all. A run of one case takes
    /// about `run_ns`.
    pub fn choose(prepared: &Prepared, run_ns: f64) -> Result<Self> {
        let workload = &prepared.workload;
        prepared.ensure_built()?;
        if workload.suite().is_none() {
            return Ok(Self::default());
        }
        let mut work = Self { caveats: prepared.unlisted(), ..Self::default() };
        let chosen = Pattern::new(None, workload.case())
            .choose(prepared.case_names().into_iter().collect(), |name| name)
            .inspect_err(|_| {
                work.caveats.iter().for_each(|caveat| say(format_args!("! {caveat}")))
            })?;
        let is_named = chosen.len() == 1 && workload.case().is_some();
        if is_named {
            work.caveats.clear();
        }
        step(format_args!("{} · choosing the iterations", workload.name));
        let wanted_ns = if chosen.len() == 1 { run_ns } else { PHASE_NS };
        for name in chosen {
            match try_out(prepared, name, wanted_ns) {
                Ok((iterations, nanoseconds)) => {
                    work.cases.push((name.to_owned(), iterations));
                    work.nanoseconds += nanoseconds * iterations as f64;
                }
                Err(error) if is_named => return Err(error),
                Err(error) => {
                    let statement = format!("Left out of every run: {}", brief(&error));
                    work.caveats.push(CaveatKind::CaseLeftOut.says(statement));
                }
            }
        }
        if work.cases.is_empty() {
            let why: String = work.caveats.iter().map(|caveat| format!("\n  {caveat}")).collect();
            return Err(run_failure!("{} has no case that runs{why}", workload.name));
        }
        Ok(work)
    }

    pub fn caveats(&self) -> &[Caveat] {
        &self.caveats
    }

    pub fn case_names(&self) -> impl Iterator<Item = &str> {
        self.cases.iter().map(|(name, _)| &**name)
    }

    /// Leaves out the cases that are not `kept`.
    pub fn retain(&mut self, kept: impl Fn(&str) -> bool) {
        self.cases.retain(|(name, _)| kept(name));
    }

    /// `prepared` is the source that this work was chosen in, or another revision or variant of it.
    pub fn benchmark(
        &self,
        prepared: &Prepared,
        backend: BackendName,
        others: &[&Prepared],
    ) -> Result<Benchmark, Failure> {
        let mut whole = prepared.benchmark(backend, None, others)?;
        if whole.build.cases.is_some() {
            let mut cases = Vec::new();
            for (name, iterations) in &self.cases {
                let case = prepared
                    .benchmark(backend, Some(name), others)
                    .map_err(|why| why.within(name))?;
                cases.extend(case.case().map(|case| (case.clone(), *iterations)));
            }
            whole.job = Job::Joined(cases);
        }
        Ok(whole)
    }

    /// Makes it ready to run, with what its captures should say of the cases that are missing.
    pub fn load(&self, prepared: &Prepared, backend: BackendName) -> Result<Loaded> {
        let loaded = self.benchmark(prepared, backend, &[])?.load(Mode::Fixed, 1)?;
        if self.caveats.is_empty() {
            return Ok(loaded);
        }
        loaded.changed(&|artifact| artifact.notes.extend(self.caveats.iter().cloned()))
    }
}

/// Runs a case on each back end. Returns its iterations, and the time of one on the first back end.
///
/// The number is remembered, so that a capture after an edit does the work of the one before it.
fn try_out(prepared: &Prepared, name: &str, wanted_ns: f64) -> Result<(u64, f64)> {
    let mut first_time = None;
    for backend in prepared.built().map(|build| build.loaded.backend.name()) {
        let run = || {
            let benchmark = prepared.benchmark(backend, Some(name), &[])?;
            benchmark.load(Mode::Fixed, 1)?.run()?;
            if first_time.is_none() { benchmark.time(Mode::Pace) } else { Ok(None) }
        };
        let time = run().with_context(|| format!("{name} fails on {backend}"))?;
        first_time = first_time.or(time);
    }
    let time = first_time.context("it is no case")?;
    if let Some(given) = prepared.workload.iterations() {
        return Ok((given, time.nanoseconds()));
    }
    let (fitting, file) =
        (time.iterations_for(wanted_ns), memo(&prepared.workload, name, wanted_ns)?);
    let remembered = text::read(&file).ok().and_then(|text| text.parse().ok());
    let chosen =
        remembered.filter(|count| (1..=TOO_LONG * fitting).contains(count)).unwrap_or(fitting);
    files::write_if_changed(&file, &chosen.to_string(), 0o644)?;
    Ok((chosen, time.nanoseconds()))
}

fn memo(workload: &Workload, case: &str, wanted_ns: f64) -> Result<PathBuf> {
    let target = workload.cargo_target().context("it is no cargo target")?;
    let key = format!("{} {} {case} {wanted_ns}", target.package.name, target.target.name);
    Ok(target
        .target_folder
        .join("twinprof/iterations")
        .join(Hasher::new().add(key.as_bytes()).hex()))
}
