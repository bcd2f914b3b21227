//! Makes a suite a fixed workload: the same cases, as often, in every build that is compared.

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::{Pattern, brief, failed_groups};
use twinprof_measure::capture::backend::Loaded;
use twinprof_measure::capture::cases::{Case, Cases};
use twinprof_measure::project::workload::Workload;
use twinprof_model::profile::Note;
use twinprof_model::system::digest::Hasher;
use twinprof_model::system::failure::run_failure;
use twinprof_model::system::{files, say, step, text};

/// For each, where a run has several cases.
const PHASE_NS: f64 = 40e6;
/// A remembered number of iterations is given up once it makes a run this many times too long.
const TOO_LONG: u64 = 30;

pub struct FixedWork {
    /// For each build.
    listings: Vec<Cases>,
    work: Vec<(Case, u64)>,
    pub notes: Vec<Note>,
}

/// `None` unless the workload is a suite.
pub fn list(workload: &Workload, build: &Loaded) -> Result<Option<Cases>> {
    workload.suite().map(|_| Cases::list(build.changed(|_| {})?)).transpose()
}

/// `listings` has, for each back end, the one build or else the base and the other side. `None` if
/// it is empty. Of several cases, one that fails on any back end is left out of all, unless it fails
/// on the other side alone. A run of one case takes about `run_ns`.
pub fn fix(
    workload: &Workload,
    listings: Vec<Vec<Cases>>,
    run_ns: f64,
) -> Result<Option<FixedWork>> {
    let Some(first) = listings.iter().flatten().next() else { return Ok(None) };
    let pattern = Pattern::new(None, workload.spec.case.as_deref());
    let mut left_out = failed_groups(first);
    let chosen = pattern
        .choose(first.all.clone(), |case| &case.name)
        .inspect_err(|_| left_out.iter().for_each(|why| say(format_args!("! {why}"))))?;
    let is_named = chosen.len() == 1 && workload.spec.case.is_some();
    if is_named {
        left_out.clear();
    }

    step(format_args!("{} · choosing the iterations", workload.name));
    let (mut work, wanted_ns) = (Vec::new(), if chosen.len() == 1 { run_ns } else { PHASE_NS });
    for case in &chosen {
        let try_out = |cases: &Cases| {
            let backend = cases.loaded.backend.name();
            cases.try_out(case).with_context(|| format!("{} fails on {backend}", case.name))
        };
        let tried = listings.iter().try_for_each(|sides| try_out(&sides[0]));
        let mut others = listings.iter().flat_map(|sides| &sides[1..]);
        let tried = tried.and_then(|()| {
            others.clone().try_for_each(|it| it.own(case).map(drop)).context(case.name.clone())
        });
        match tried.and_then(|()| iterations(workload, first, case, wanted_ns)) {
            Ok(iterations) => {
                others.try_for_each(try_out).context("after the change")?;
                work.push((case.clone(), iterations));
            }
            Err(error) if is_named => return Err(error),
            Err(error) => left_out.push(brief(&error)),
        }
    }
    if work.is_empty() {
        let why = String::from_iter(left_out.iter().map(|why| format!("\n  {why}")));
        return Err(run_failure!("{} has no case that runs{why}", workload.name));
    }
    let note = |why| Note::new("case_left_out", format!("Left out of every run: {why}"));
    let (listings, notes) =
        (listings.into_iter().flatten().collect(), left_out.into_iter().map(note));
    Ok(Some(FixedWork { listings, work, notes: notes.collect() }))
}

/// For one build alone. Returns it doing that work, or as it was if it is no suite.
pub fn fix_one(
    workload: &Workload,
    build: Loaded,
    run_ns: f64,
) -> Result<(Loaded, Option<FixedWork>)> {
    let listings = Vec::from_iter(list(workload, &build)?.map(|cases| vec![cases]));
    Ok(match fix(workload, listings, run_ns)? {
        Some(work) => (work.apply(0, &build)?, Some(work)),
        None => (build, None),
    })
}

impl FixedWork {
    /// `build` is the one that had this `index` among all those in [`fix`], or another of the same source.
    pub fn apply(&self, index: usize, build: &Loaded) -> Result<Loaded> {
        let work = Vec::from_iter(self.work.iter().map(|(case, iterations)| (case, *iterations)));
        let fixed = self.listings[index].fix(build, &work)?;
        fixed.changed(|artifact| artifact.notes.extend(self.notes.iter().cloned()))
    }
}

/// The number is remembered, so that a capture after an edit does the work of the one before it.
fn iterations(workload: &Workload, cases: &Cases, case: &Case, wanted_ns: f64) -> Result<u64> {
    if let Some(given) = workload.spec.iterations {
        return Ok(given.get());
    }
    let (fitting, file) =
        (cases.time(case)?.iterations_for(wanted_ns), memo(workload, case, wanted_ns)?);
    let remembered = text::read(&file).ok().and_then(|text| text.parse().ok());
    let chosen = remembered.filter(|it| (1..=TOO_LONG * fitting).contains(it)).unwrap_or(fitting);
    files::write_if_changed(&file, &chosen.to_string(), 0o644)?;
    Ok(chosen)
}

fn memo(workload: &Workload, case: &Case, wanted_ns: f64) -> Result<PathBuf> {
    let target = workload.cargo_target().context("it is no cargo target")?;
    let key = format!("{} {} {} {wanted_ns}", target.package.name, target.target.name, case.name);
    Ok(target
        .target_folder
        .join("twinprof/iterations")
        .join(Hasher::new().add(key.as_bytes()).hex()))
}
