//! Makes a suite a fixed workload: the same cases, as often, in every build that is compared.

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::{Pattern, brief};
use crate::capture::backend::Loaded;
use crate::capture::cases::{Case, Cases};
use crate::profile::Note;
use crate::project::workload::Workload;
use crate::system::digest::Hasher;
use crate::system::failure::run_failure;
use crate::system::{files, progress, text};

const RUN_NS: f64 = 300e6;
/// For each, where a run has several cases.
const PHASE_NS: f64 = 40e6;
/// A remembered number of iterations is given up once it makes a run this many times too long.
const TOO_LONG: u64 = 30;

pub struct Fixed {
    /// For each build.
    listings: Vec<Cases>,
    work: Vec<(Case, u64)>,
    pub notes: Vec<Note>,
}

/// `None` unless the workload is a suite. Of several cases, one that fails in any of `builds` is
/// left out of all.
pub fn fix(workload: &Workload, builds: &[&Loaded]) -> Result<Option<Fixed>> {
    if workload.suite().is_none() {
        return Ok(None);
    }
    let listings: Vec<_> =
        builds.iter().map(|build| Cases::list(build.changed(|_| {})?)).collect::<Result<_>>()?;
    let first = listings.first().context("nothing was built")?;
    let pattern = Pattern::new(None, workload.spec.case.as_deref());
    let failed = first.failed_groups.iter().map(|(it, why)| format!("{it} fails: {}", brief(why)));
    let mut left_out = Vec::from_iter(failed);
    let chosen = pattern
        .choose(first.all.clone(), |case| &case.name)
        .inspect_err(|_| left_out.iter().for_each(|why| progress(format_args!("! {why}"))))?;
    if chosen.len() == 1 {
        left_out.clear();
    }

    progress(format_args!("{} · choosing the iterations", workload.name));
    let (mut work, wanted_ns) = (Vec::new(), if chosen.len() == 1 { RUN_NS } else { PHASE_NS });
    for case in &chosen {
        let try_out = |cases: &Cases| {
            let backend = cases.loaded.backend.name();
            cases.try_out(case).with_context(|| format!("{} fails on {backend}", case.name))
        };
        let tried = listings.iter().try_for_each(try_out);
        match tried.and_then(|()| iterations(workload, first, case, wanted_ns)) {
            Ok(iterations) => work.push((case.clone(), iterations)),
            Err(error) if chosen.len() == 1 => return Err(error),
            Err(error) => left_out.push(brief(&error)),
        }
    }
    if work.is_empty() {
        let why = String::from_iter(left_out.iter().map(|why| format!("\n  {why}")));
        return Err(run_failure!("{} has no case that runs{why}", workload.name));
    }
    let note = |why| Note::new("case_left_out", format!("Left out of every run: {why}"));
    Ok(Some(Fixed { listings, work, notes: left_out.into_iter().map(note).collect() }))
}

impl Fixed {
    /// `build` is the one that had this `index` in [`fix`], or another of the same source.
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
