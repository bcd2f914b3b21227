//! Builds and counts one commit, or takes its counts from the cache.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use indexmap::IndexMap;
use twinprof_analysis::analysis::{Change, WORK};
use twinprof_formats::formats::{self, pprof};
use twinprof_measure::capture::settings::Settings;
use twinprof_measure::instrument::CountRequest;
use twinprof_measure::project::git::Repository;
use twinprof_measure::project::history::Commit;
use twinprof_measure::project::source::Source;
use twinprof_measure::project::toolchain::Toolchain;
use twinprof_measure::project::wasm_opt;
use twinprof_model::profile::{Facts, Metric, Profile};
use twinprof_model::system::digest::Hasher;
use twinprof_model::system::failure::brief;
use twinprof_model::system::files::{self, PendingFile};
use twinprof_model::system::lock::Lock;
use twinprof_model::system::{folders, say, step};

use super::Request;
use crate::workflow::prepare::{CountAllocations, Pattern, Prepared, prepare_on};

pub struct CommitCounter<'a> {
    request: &'a Request<'a>,
    cache: PathBuf,
    _in_use: Lock,
    /// For a suite: the case and its iterations, as the first commit to be measured chose them.
    case: Option<(String, u64)>,
    profiles: HashMap<String, Profile>,
    /// The commits that failed, each with the cause. A failure may pass, so the cache does not keep it.
    pub skipped: IndexMap<String, String>,
    pub builds: usize,
}

pub fn is_of_allocations(metric: &Metric) -> bool {
    [Metric::ALLOC_OBJECTS, Metric::ALLOC_SPACE].contains(metric)
}

impl<'a> CommitCounter<'a> {
    pub fn new(request: &'a Request, repository: &Repository) -> Result<Self> {
        let Request { workload, backend, metric, .. } = request;
        let target = workload.cargo_target();

        let parts = [
            env!("CARGO_PKG_VERSION").to_owned(),
            Toolchain::of(workload.folder())?.version,
            format!(
                "{} {} {}",
                backend.name(),
                metric.as_ref().map_or("work", |metric| &metric.name),
                workload.name
            ),
            serde_json::to_string(&backend.recipe(workload)?)?,
            workload.all_flags(),
            // Counts from before these were taken must not pass for the same.
            format!("{:?}", WORK.map(|metric| metric.name)),
            workload.folder().display().to_string(),
            // A commit that lacks these takes the working tree's.
            target
                .and_then(|target| {
                    std::fs::read_to_string(target.workspace_root.join("Cargo.lock")).ok()
                })
                .unwrap_or_default(),
            workload.outside_inputs_digest(&repository.root).hex(),
            workload.build.wasm_opt.as_ref().and_then(|_| wasm_opt::version()).unwrap_or_default(),
        ];
        let key = Hasher::new().add(parts.join("\0").as_bytes()).hex();
        let store = target
            .map_or_else(folders::cache, |target| Ok(target.target_folder.join("twinprof")))?;
        let cache = store.join("bisect").join(key);
        let _in_use = (std::fs::create_dir_all(&cache).and_then(|()| Lock::in_use(&cache)))
            .with_context(|| format!("cannot write to {}", cache.display()))?;
        let (case, profiles, skipped, builds) = Default::default();
        Ok(Self { request, cache, _in_use, case, profiles, skipped, builds })
    }

    /// Returns the counts of a commit that has been measured.
    pub fn profile(&self, commit: &Commit) -> &Profile {
        &self.profiles[&commit.id]
    }

    pub fn facts(&self, commit: &Commit) -> &Facts {
        self.profile(commit).facts.as_ref().expect("only profiles with facts are kept")
    }

    pub fn for_one_iteration(&self, change: Change) -> Change {
        change.divided_by(self.case.as_ref().map_or(1, |(_, iterations)| *iterations))
    }

    pub fn measure_or_skip(&mut self, commit: &Commit) -> bool {
        if !self.skipped.contains_key(&commit.id)
            && let Err(error) = self.measure(commit)
        {
            say(format_args!("! skipping {:.7}: {}", commit.id, brief(&error)));
            self.skipped.insert(commit.id.clone(), brief(&error));
        }
        !self.skipped.contains_key(&commit.id)
    }

    pub fn measure(&mut self, commit: &Commit) -> Result<()> {
        if self.profiles.contains_key(&commit.id) {
            return Ok(());
        }
        let file = self.file(commit);
        let profile = match formats::read(&file) {
            Ok(profile) => profile,
            Err(_) => {
                self.builds += 1;
                step(format_args!("build {} · {:.7} {}", self.builds, commit.id, commit.subject));
                self.count(commit)?
            }
        };
        let facts = profile.facts.as_ref().context("the counts have no facts")?;
        self.case = facts.build.iterations.clone().pop();
        // The first commit of a suite is kept under the name that a later search asks for, too.
        for file in [file, self.file(commit)].into_iter().filter(|file| !file.exists()) {
            let pending = PendingFile::create(&file)?;
            pending.write(|out| pprof::write_whole(&profile, out))?;
            files::commit(vec![pending])?;
        }
        self.profiles.insert(commit.id.clone(), profile);
        Ok(())
    }

    fn file(&self, commit: &Commit) -> PathBuf {
        let case = Hasher::new().add(format!("{:?}", self.case).as_bytes()).hex();
        self.cache.join(format!("{}-{case}.pb.gz", commit.id))
    }

    fn count(&self, commit: &Commit) -> Result<Profile> {
        let (Request { workload, backend, .. }, metric) =
            (self.request, &self.request.main_metric());
        let source =
            Source::at_revision(std::slice::from_ref(workload), &commit.id, "bisect")?.remove(0);
        let allocations = match &self.request.metric {
            None => CountAllocations::WhereCheap,
            Some(metric) if is_of_allocations(metric) => CountAllocations::Everywhere,
            Some(_) => CountAllocations::Nowhere,
        };
        let prepared = prepare_on(&source, *backend, allocations)?;
        let mut profile = if *metric == Metric::SIZE {
            let loaded = &prepared.benchmark(backend.name(), None, &[])?.build.loaded;
            backend
                .read(loaded.artifact.path())?
                .anatomy(Some(loaded.facts(&Settings::default())))?
                .profile
        } else {
            self.run(
                &prepared,
                CountRequest {
                    instructions: !is_of_allocations(metric),
                    ..CountRequest::all_work()
                },
            )?
        };
        let has_metric = profile.total(metric).is_some();
        let facts = profile.facts.as_mut().context("the counts have no facts")?;
        if !has_metric {
            let by_backend = format!("{} does not count them", backend.name());
            bail!(
                "it has no {}: {}",
                metric.name,
                facts.counting.why_no_allocations.take().unwrap_or(by_backend)
            );
        }
        // A library's own program is no separate workload, and every commit would edit it.
        let is_separate = source.workload.script().is_some()
            || source.workload.own_source().is_some_and(|own| {
                let is_library = |name: &String| facts.build.namespace.contains(name);
                !facts.build.crates.iter().any(|root| {
                    is_library(&root.name) && std::path::Path::new(&root.file).starts_with(&own)
                })
            });
        facts.sources.extend(
            is_separate.then(|| ("workload".to_owned(), source.workload.source_digest().hex())),
        );
        facts.notes.extend(source.borrowing());
        Ok(profile)
    }

    fn run(&self, prepared: &Prepared, request: CountRequest) -> Result<Profile> {
        let workload = &prepared.workload;
        let (case, iterations) = match &self.case {
            Some((name, iterations)) => (Some(&**name), Some(*iterations)),
            None if workload.suite().is_none() => (None, None),
            None => {
                let names = prepared.case_names().into_iter().collect();
                let chosen = Pattern::new(None, workload.case()).choose(names, |name| name)?;
                ensure!(
                    chosen.len() == 1,
                    "bisect follows one case, and there are {}; name one with --case. `twinprof benches --list` has them",
                    chosen.len()
                );
                (Some(chosen[0]), workload.iterations())
            }
        };
        let benchmark = prepared.benchmark(self.request.backend.name(), case, &[]);
        let benchmark = benchmark
            .with_context(|| format!("its suite has no case {}", case.unwrap_or_default()))?;
        Ok(benchmark.count(request, iterations)?.profile)
    }
}
