//! Records a capture: checks, builds, runs, and only then replaces any file.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;

use super::cases;
use super::choice::BackendChoice;
use super::open::Stored;
use super::outputs::ensure_safe;
use twinprof_formats::formats::{firefox, pprof};
use twinprof_measure::capture;
use twinprof_measure::capture::backend::{Loaded, Unsupported};
use twinprof_measure::capture::count::Counting;
use twinprof_measure::capture::settings::Settings;
use twinprof_measure::project::captures::Capture;
use twinprof_measure::project::source::Source;
use twinprof_measure::project::source_digests;
use twinprof_measure::project::workload::Workload;
use twinprof_model::profile::Profile;
use twinprof_model::system::files::{self, PendingFile};

/// How long a run of one case is made.
const CASE_RUN_NS: f64 = 300e6;

pub struct Request {
    pub workload: Workload,
    pub backends: BackendChoice,
    pub capture: Capture,
    pub settings: Settings,
    /// Which exact counts to take, on the back ends that can.
    pub instructions: bool,
    pub allocations: bool,
    pub extra_files: ExtraFiles,
}

/// What is written besides the capture.
#[derive(Default)]
pub struct ExtraFiles {
    pub firefox: Option<PathBuf>,
    pub perf_data: Option<PathBuf>,
    pub perf_text: Option<PathBuf>,
}

pub fn record(request: Request) -> Result<Vec<Stored>> {
    let Request { workload, backends, capture, mut settings, extra_files: extra, .. } = request;
    let paths = Vec::from_iter(backends.names().into_iter().map(|name| capture.path(name)));
    let extra_paths = [&extra.perf_data, &extra.perf_text, &extra.firefox].into_iter().flatten();
    let inputs = [&workload.spec.module, &workload.spec.script].into_iter().flatten();
    let inputs = Vec::from_iter(inputs.map(PathBuf::as_path));
    ensure_safe(paths.iter().chain(extra_paths).map(PathBuf::as_path), &inputs)?;

    // Whatever can fail early does, before the user has waited for a build or a run.
    let pending = |path: Option<&Path>| path.map(PendingFile::create).transpose();
    settings.perf.kept_data = pending(extra.perf_data.as_deref())?;
    settings.perf.kept_text = pending(extra.perf_text.as_deref())?;
    let firefox = pending(extra.firefox.as_deref())?;
    let mut chosen = backends.for_workload(&workload, &settings)?;
    let mut files = HashMap::new();
    for name in chosen.backends.iter().map(|each| each.name()) {
        files.insert(name, PendingFile::create(&capture.path(name))?);
    }

    // Nothing is measured while something builds.
    let (source, began) = (Source::working_tree(workload), SystemTime::now());
    let mut listings = Vec::new();
    let mut builds = chosen.build_each(&source.workload, |backend| {
        let loaded = Loaded::build(backend, &source)?;
        let counting = Counting::new(&loaded, &source, request.instructions, request.allocations)?;
        let counting = Counting { live_bytes: true, ..counting };
        listings.extend(cases::list(&source.workload, &loaded)?.map(|cases| vec![cases]));
        Ok((loaded, counting))
    })?;
    if let Some(fixed) = cases::fix(&source.workload, listings, CASE_RUN_NS)? {
        for (index, (loaded, counting)) in builds.iter_mut().enumerate() {
            *loaded = fixed.apply(index, loaded)?;
            *counting = counting.map(|build| fixed.apply(index, build))?;
        }
    }
    let mut profiles = Vec::new();
    for (loaded, counting) in &builds {
        match capture::record::record(loaded, counting, &settings) {
            Ok(profile) => add_sources(profiles.push_mut(profile), &source.workload, began),
            Err(error)
                if backends == BackendChoice::All
                    && !profiles.is_empty()
                    && error.is::<Unsupported>() =>
            {
                chosen.leave_out(loaded.backend, &error);
            }
            Err(error) => return Err(error),
        }
    }
    let names = chosen.backends.iter().map(|each| each.name());
    let paths = Vec::from_iter(names.clone().map(|name| capture.path(name)));
    let mut files = Vec::from_iter(names.filter_map(|name| files.remove(&name)));
    if let Some(facts) = profiles.last_mut().and_then(|profile| profile.facts.as_mut()) {
        facts.notes.extend(chosen.notes);
    }

    for (file, profile) in files.iter().zip(&profiles) {
        file.write(|out| pprof::write(profile, out))?;
    }
    if let Some(file) = &firefox {
        file.write(|out| firefox::write_runs(&profiles, out))?;
    }
    files.extend([firefox, settings.perf.kept_data, settings.perf.kept_text].into_iter().flatten());
    files::commit(files)?;
    Ok(profiles.into_iter().zip(paths).map(|(profile, path)| Stored { profile, path }).collect())
}

fn add_sources(profile: &mut Profile, workload: &Workload, built_at: SystemTime) {
    // A module that was built elsewhere says nothing of the source as it is now.
    if workload.cargo_target().is_none() {
        return;
    }
    let digests = source_digests::digests(profile, built_at);
    if let Some(facts) = &mut profile.facts {
        facts.sources = digests;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backends::fake;
    use twinprof_formats::formats;
    use twinprof_model::profile::{Metric, MetricKind};

    const COSTS: &str = "instructions = { 'lib::parse' = 30_000, 'lib::print' = 10_000 }\n";

    fn record_to(path: &Path, costs: &str) -> Result<Vec<Stored>> {
        record(Request {
            workload: fake::workload(path.parent().unwrap(), "work", costs),
            backends: BackendChoice::One(fake::NAME),
            capture: Capture::File(path.to_owned()),
            settings: Settings { runs: Some(4), ..Settings::default() },
            instructions: true,
            allocations: false,
            extra_files: ExtraFiles::default(),
        })
    }

    #[test]
    fn a_new_back_end_is_stored_with_an_average_run_and_its_exact_counts() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a.pb.gz");
        record_to(&path, COSTS).unwrap();
        let profile = formats::read(&path).unwrap();
        let facts = profile.facts.as_ref().unwrap();
        assert_eq!((facts.backend, facts.format, facts.runs.len()), (fake::NAME, 2, 4));
        assert_eq!(profile.total(&Metric::CPU), Some(40_000_000));
        assert_eq!(profile.total(&Metric::INSTRUCTIONS), Some(40_000));
        assert!(profile.kind(&Metric::INSTRUCTIONS) == MetricKind::Exact);
    }

    #[test]
    fn a_failed_run_leaves_the_stored_capture_and_no_other_file() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a.pb.gz");
        record_to(&path, COSTS).unwrap();
        let state = || (std::fs::read(&path).unwrap(), folder.path().read_dir().unwrap().count());
        let before = state();
        assert!(record_to(&path, &format!("{COSTS}fails = 'always'")).is_err());
        assert_eq!(state(), before);
    }
}
