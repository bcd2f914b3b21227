//! Records a capture: checks, builds, runs, and only then replaces any file.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::SystemTime;

use anyhow::Result;
use twinprof_formats::formats::{firefox, pprof};
use twinprof_measure::capture;
use twinprof_measure::capture::backend::Unsupported;
use twinprof_measure::capture::settings::Settings;
use twinprof_measure::instrument::CountRequest;
use twinprof_measure::project::captures::Capture;
use twinprof_measure::project::engine_options::{EngineOption, OptionValue};
use twinprof_measure::project::source::Source;
use twinprof_measure::project::source_digests;
use twinprof_measure::project::workload::Workload;
use twinprof_model::profile::Profile;
use twinprof_model::system::files::{self, PendingFile};

use super::choice::BackendChoice;
use super::open::Stored;
use super::outputs::ensure_safe;
use super::prepare::{CountAllocations, Work, prepare};

/// How long a run of one case is made.
const CASE_RUN_NS: f64 = 300e6;

pub struct Request {
    pub workload: Workload,
    pub backends: BackendChoice,
    pub capture: Capture,
    pub settings: Settings,
    /// Whether to count instructions. Left open, they are counted wherever that is quick.
    pub exact: Option<bool>,
    pub allocations: bool,
    /// Where to write a file for the Firefox Profiler too.
    pub firefox: Option<PathBuf>,
}

pub fn record(request: Request) -> Result<Vec<Stored>> {
    let Request { workload, backends, capture, mut settings, .. } = request;
    let is_file =
        |(option, _): &(&EngineOption, &str)| matches!(option.value, OptionValue::OutputFile);
    let kept: Vec<_> = settings
        .options
        .given()
        .filter(is_file)
        .map(|(option, path)| (option.name, PathBuf::from(path)))
        .collect();
    let paths: Vec<_> = backends.names().into_iter().map(|name| capture.path(name)).collect();
    let outputs = paths.iter().chain(kept.iter().map(|(_, path)| path)).chain(&request.firefox);
    ensure_safe(outputs.map(PathBuf::as_path), workload.named_file().as_slice())?;

    // Whatever can fail early does, before the user has waited for a build or a run.
    for (option, path) in kept {
        settings.kept_files.insert(option, PendingFile::create(&path)?);
    }
    let firefox = request.firefox.as_deref().map(PendingFile::create).transpose()?;
    let mut chosen = backends.for_workload(&workload, &settings)?;
    let mut files = HashMap::new();
    for name in chosen.backends.iter().map(|backend| backend.name()) {
        files.insert(name, PendingFile::create(&capture.path(name))?);
    }

    let (source, began) = (Source::working_tree(workload), SystemTime::now());
    let allocations =
        if request.allocations { CountAllocations::Everywhere } else { CountAllocations::Nowhere };
    let prepared = std::thread::scope(|scope| {
        for backend in &chosen.backends {
            scope.spawn(|| backend.anticipate_recording(&settings));
        }
        prepare(&source, &chosen.backends, allocations)
    })?;
    let work = Work::choose(&prepared, CASE_RUN_NS)?;
    let mut profiles = Vec::new();
    for (&name, build) in &prepared.builds {
        if let Err(why) = build {
            chosen.leave_out(name, why);
            continue;
        }
        let loaded = work.load(&prepared, name)?;
        let capabilities = loaded.backend.capabilities();
        // A program's length is not known before it has run.
        let is_quick = !capabilities.counts_slowly()
            || source.workload.suite().is_some()
                && capabilities.counts_by_default(work.nanoseconds);
        let instructions = request.exact.unwrap_or(is_quick && capabilities.counts());
        let counting = CountRequest {
            instructions,
            allocations: request.allocations,
            live_bytes: true,
            fills: true,
            simulates: true,
            by_address: true,
            ..CountRequest::default()
        };
        match capture::record::record(&loaded, counting, &settings) {
            Ok(profile) => add_sources(profiles.push_mut(profile), &source.workload, began),
            Err(error)
                if backends.may_leave_out()
                    && !profiles.is_empty()
                    && error.is::<Unsupported>() =>
            {
                chosen.leave_out(name, &error.into());
            }
            Err(error) => return Err(error),
        }
    }

    let names = chosen.backends.iter().map(|each| each.name());
    let paths = Vec::from_iter(names.clone().map(|name| capture.path(name)));
    let mut files = Vec::from_iter(names.filter_map(|name| files.remove(&name)));
    if let Some(facts) = profiles.last_mut().and_then(|profile| profile.facts.as_mut()) {
        facts.notes.extend(chosen.caveats());
    }

    for (file, profile) in files.iter().zip(&profiles) {
        file.write(|out| pprof::write(profile, out))?;
    }
    if let Some(file) = &firefox {
        file.write(|out| firefox::write_runs(&profiles, out))?;
    }
    files.extend(firefox.into_iter().chain(settings.kept_files.into_values()));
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
    use std::path::Path;

    use twinprof_formats::formats;
    use twinprof_model::profile::{Metric, MetricKind};

    use super::*;
    use crate::backends::fake;

    const COSTS: &str = "instructions = { 'lib::parse' = 30_000, 'lib::print' = 10_000 }\n";

    fn record_to(path: &Path, costs: &str) -> Result<Vec<Stored>> {
        record(Request {
            workload: fake::workload(path.parent().unwrap(), "work", costs),
            backends: BackendChoice::One(fake::NAME),
            capture: Capture::File(path.to_owned()),
            settings: Settings { runs: Some(4), ..Settings::default() },
            exact: None,
            allocations: false,
            firefox: None,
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
