//! Builds two revisions, checks that they do the same job, and times them in pairs.

mod note;
mod sides;

use std::time::Duration;

use anyhow::Result;

use super::record::executable;
use crate::analysis::{
    self, BackendTrial, FunctionChanges, Pair, PairSource, PairedChange, Pairing, Timed, Trial,
    View, measure_pairs,
};
use crate::capture::Settings;
use crate::capture::contest::{Contest, Side};
use crate::capture::native::{self, KeptFiles, PerfOptions};
use crate::capture::wasm::{self, Counting, Invocation, Program};
use crate::profile::{BackendName, Caveat, CrateRoot, Metric, Profile, RunFacts, names};
use crate::project::budget_file::BudgetFile;
use crate::project::build::Built;
use crate::project::ledger::Ledger;
use crate::project::workload::Workload;
use crate::symbols::stripped;
use crate::system::cores::Cores;
use crate::system::digest::Hasher;
use crate::system::{folders, progress};
pub use note::write_note;
use sides::Sides;

const SAMPLED_RUNS: u32 = 3;

pub struct Request<'a> {
    pub workload: &'a Workload,
    pub base: &'a str,
    /// `None` for the working tree.
    pub other: Option<&'a str>,
    pub backends: Vec<BackendName>,
    pub time: Duration,
    pub sequential: bool,
    pub will_note: bool,
    pub will_gate: bool,
    pub settings: Settings,
}

/// One back end's two builds.
struct Builds {
    backend: BackendName,
    built: [Built; 2],
    /// The artifacts' contents. Only wasm's are run from here.
    programs: [Program; 2],
    stripped: [Hasher; 2],
}

pub fn ab(request: &Request) -> Result<Trial> {
    let Request { workload, settings, .. } = request;
    request.will_note.then(|| Ledger::open(&workload.project_folder)).transpose()?;
    let sides = Sides::check_out(workload, request.base, request.other)?;
    let all = request
        .backends
        .iter()
        .map(|&backend| Builds::new(backend, &sides))
        .collect::<Result<Vec<_>>>()?;
    let mut caveats = sides.caveats();
    caveats.extend(all[0].shared_library());
    let rustc = all[0].built.each_ref().map(|built| built.facts.rustc.clone().unwrap_or_default());
    caveats.extend((rustc[0] != rustc[1]).then(|| {
        let [before, after] = rustc;
        Caveat::DifferentToolchain { before, after }
    }));

    // Every warm-up comes before any timing, so that different output is known first.
    let mut contests = Vec::new();
    for builds in &all {
        let step =
            if builds.are_identical() { "identical machine code on both sides" } else { "warm-up" };
        progress(format_args!("{} · {} · {step}", workload.name, builds.backend));
        let contest =
            (!builds.are_identical()).then(|| builds.warm_up(&sides, settings)).transpose()?;
        caveats.extend(
            contest
                .as_ref()
                .and_then(different_output)
                .filter(|_| !caveats.iter().any(Caveat::is_different_output)),
        );
        contests.push(contest);
    }
    caveats.iter().for_each(|caveat| progress(format_args!("! {caveat}")));
    let has_output = |contest: &Contest| {
        contest
            .warm_ups()
            .iter()
            .all(|run| run.output.as_ref().is_some_and(|output| output.bytes > 0))
    };
    let has_output = contests.iter().flatten().any(has_output);

    let mut backends = Vec::new();
    let mut time_left =
        request.time.saturating_sub(contests.iter().flatten().map(Contest::spent).sum());
    let mut contests_left = contests.iter().flatten().count() as u32;
    for (builds, contest) in all.iter().zip(contests) {
        let mut timed = None;
        if let Some(mut contest) = contest {
            progress(format_args!("{} · {} · timing pairs", workload.name, builds.backend));
            let before = contest.spent();
            timed =
                Some(time(&mut contest, request.sequential, before + time_left / contests_left)?);
            (time_left, contests_left) =
                (time_left.saturating_sub(contest.spent() - before), contests_left - 1);
            let is_steady = |pair: &[RunFacts; 2]| {
                pair.iter().zip(contest.warm_ups()).all(|(run, first)| run.output == first.output)
            };
            if !contest.runs.iter().all(is_steady) {
                caveats.retain(|caveat| !caveat.is_different_output());
                caveats.insert(0, Caveat::OutputDiffersBetweenRuns);
            }
        }
        backends.push(BackendTrial {
            backend: builds.backend,
            size: builds.stripped.map(|artifact| artifact.bytes),
            timed,
        });
    }

    let objections = Vec::from_iter(
        backends.iter().filter_map(|each| workload.size_policy.unwrap_or_default().objection(each)),
    );
    let functions = functions_behind(&all, &backends, &sides, settings).or_else(|error| {
        if request.will_gate && request.backends.contains(&BackendName::WASM) {
            return Err(error.context("--fail-on-worse needs the exact counts"));
        }
        let why = format!("{error:#}").replace('\n', " ");
        caveats.push(Caveat::NotCounted { what: "The functions behind the change", why });
        Ok(None)
    })?;
    Ok(Trial {
        workload: workload.name.clone(),
        sides: all[0].built.each_ref().map(|built| {
            built.facts.revision.as_ref().map_or("unknown".to_owned(), ToString::to_string)
        }),
        namespace: all[0].built[1].facts.namespace.clone(),
        machine: settings.machine.clone(),
        backends,
        functions,
        output_identical: has_output && !caveats.iter().any(Caveat::is_different_output),
        breaks_size_policy: workload.size_policy.is_some() && !objections.is_empty(),
        has_budget: BudgetFile::open(&workload.project_folder)
            .is_ok_and(|file| file.get(&workload.name).is_some()),
        caveats: [caveats, objections].concat(),
    })
}

impl Builds {
    fn new(backend: BackendName, sides: &Sides) -> Result<Self> {
        let built = sides.build(backend)?;
        let load = |built: &Built| {
            anyhow::Ok(Program {
                bytes: std::fs::read(&built.path)?,
                invocation: Invocation::default(),
                path: built.path.clone(),
            })
        };
        let programs = [load(&built[0])?, load(&built[1])?];
        let stripped = programs.each_ref().map(|program| stripped(&program.bytes));
        Ok(Self { backend, built, programs, stripped })
    }

    fn shared_library(&self) -> Option<Caveat> {
        let [base, other] = self.built.each_ref().map(|built| &built.facts);
        let file = |root: &CrateRoot| std::fs::canonicalize(&root.file).ok();
        let downloads = folders::cargo_home().and_then(|home| home.canonicalize().ok());
        let is_shared = |root: &&CrateRoot| {
            other.namespace.iter().any(|module| names::is_within(module, &root.name))
                && file(root).is_some_and(|path| {
                    downloads.as_ref().is_none_or(|home| !path.starts_with(home))
                })
                && base.crates.iter().any(|theirs| file(theirs) == file(root))
        };
        let shared =
            Vec::from_iter(other.crates.iter().filter(is_shared).map(|root| root.name.clone()));
        (!shared.is_empty()).then_some(Caveat::SharedLibrary(shared))
    }

    fn are_identical(&self) -> bool {
        self.stripped[0] == self.stripped[1]
    }

    fn warm_up<'a>(&'a self, sides: &'a Sides, settings: &Settings) -> Result<Contest<'a>> {
        let side = |side: usize| match self.backend {
            BackendName::NATIVE => {
                Side::native(&executable(sides.workload(side), &self.built[side]), settings)
            }
            _ => Side::wasm(&self.programs[side], settings),
        };
        Contest::warm_up([side(0)?, side(1)?], &sides.names)
    }
}

fn different_output(contest: &Contest) -> Option<Caveat> {
    let [before, after] = contest.warm_ups().map(|run| run.output.clone());
    before
        .zip(after)
        .filter(|(before, after)| before != after)
        .map(|(before, after)| Caveat::OutputChanged { before, after })
}

fn time(contest: &mut Contest, sequential: bool, allowed: Duration) -> Result<Timed> {
    struct Source<'s, 'a>(&'s mut Contest<'a>, Pairing);
    impl PairSource for Source<'_, '_> {
        fn next_pair(&mut self) -> Result<[f64; 2]> {
            let (core, by_wall) = match self.1 {
                Pairing::SharingCore(core) => (Some(core), false),
                other => (None, other == Pairing::ByWallTime),
            };
            Ok(self
                .0
                .run_pair(core)?
                .each_ref()
                .map(|run| if by_wall { run.time.wall_ns } else { run.time.cpu_ns } as f64))
        }

        fn elapsed(&self) -> Duration {
            self.0.spent()
        }
    }

    let pairing = match Cores::of_this_process().best() {
        _ if contest.has_threads_or_waits() => Pairing::ByWallTime,
        Some(core) if !sequential => Pairing::SharingCore(core),
        _ => Pairing::Sequential,
    };
    let time = measure_pairs(&mut Source(contest, pairing), allowed)?;
    let memory =
        contest.runs.iter().map(|pair| pair.each_ref().map(|run| run.peak_memory_bytes as f64));
    Ok(Timed { pairing, time, peak_memory: PairedChange::of(&Vec::from_iter(memory)) })
}

/// By exact counts where wasm changed, and else, if the time changed, by sampling.
fn functions_behind(
    all: &[Builds],
    trials: &[BackendTrial],
    sides: &Sides,
    settings: &Settings,
) -> Result<Option<FunctionChanges>> {
    let is_telling = |(builds, trial): &(&Builds, &BackendTrial)| match builds.backend {
        BackendName::WASM => trial.timed.is_some(),
        _ => trial.verdict().is_change(),
    };
    let Some((builds, _)) = all.iter().zip(trials).rfind(is_telling) else { return Ok(None) };
    let profile = |side: usize| -> Result<Profile> {
        let built = &builds.built[side];
        if builds.backend == BackendName::WASM {
            let counting = Counting { instructions: true, allocations: None };
            return wasm::count_only(&builds.programs[side], &built.facts, &counting, settings);
        }
        let kept = KeptFiles::default();
        let sampler = native::choose(None, PerfOptions { stack_bytes: None, kept: &kept })?;
        let settings = Settings { runs: Some(SAMPLED_RUNS), ..settings.clone() };
        native::capture(&executable(sides.workload(side), built), None, sampler, &settings)
    };
    let (before, after) = (profile(0)?, profile(1)?);
    let metric =
        if builds.backend == BackendName::WASM { Metric::INSTRUCTIONS } else { Metric::CPU };
    let view = View { metric: Some(metric.name.into()), ..View::default() };
    Ok(FunctionChanges::of(analysis::diff(&[Pair { before: &before, after: &after }], &view)?))
}
