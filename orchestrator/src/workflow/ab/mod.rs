//! Builds two sources, checks that they do the same job, and times them in pairs.

mod cases;
mod note;
mod sides;
#[cfg(test)]
mod tests;

use std::time::Duration;

use anyhow::Result;

use super::choice::BackendChoice;
use super::timing::{self, CASE_RUN_NS};
pub use cases::ab_cases;
pub use note::{write_note, write_note_on_cases};
use sides::Sides;
use twinprof_analysis::analysis::{
    self, BackendTrial, CONFIDENCE, FunctionChanges, Pair, Trial, View,
};
use twinprof_measure::capture::count::{Counting, count};
use twinprof_measure::capture::notes::short_phases;
use twinprof_measure::capture::pairs::PairedRuns;
use twinprof_measure::capture::record::record;
use twinprof_measure::capture::settings::Settings;
use twinprof_measure::project::budget_file::BudgetFile;
use twinprof_measure::project::source::Source;
use twinprof_measure::project::workload::Workload;
use twinprof_model::profile::{BuildFacts, Caveat, MachineFacts, Metric};
use twinprof_model::system::say;

const SAMPLED_RUNS: u32 = 3;

pub struct Request {
    pub backends: BackendChoice,
    pub time: Duration,
    /// The core that the two sides may share. Without one, they take turns.
    pub core: Option<usize>,
    pub uses_layouts: bool,
    pub output_may_differ: bool,
    pub will_gate: bool,
    pub machine: MachineFacts,
}

impl Request {
    fn limits(&self, allowed: Duration, confidence: f64) -> timing::Limits {
        timing::Limits { core: self.core, uses_layouts: self.uses_layouts, allowed, confidence }
    }
}

/// `workload` is the working tree's. `sources` are the base and then the other.
pub fn ab(request: &Request, workload: &Workload, sources: &[Source; 2]) -> Result<Trial> {
    let machine = request.machine.clone();
    let settings = Settings { runs: Some(SAMPLED_RUNS), machine, ..Settings::default() };
    let mut chosen = request.backends.for_workload(workload, &settings)?;
    let mut all = chosen.build_each(workload, |backend| Sides::build(backend, sources))?;
    let listings = all.iter_mut().filter_map(|sides| sides.cases.take()).map(Vec::from).collect();
    if let Some(fixed) = super::cases::fix(workload, listings, CASE_RUN_NS)? {
        for (index, loaded) in all.iter_mut().flat_map(|sides| &mut sides.loaded).enumerate() {
            *loaded = fixed.apply(index, loaded)?;
        }
        chosen.notes.extend(fixed.notes);
    }
    let mut caveats = Vec::new();
    for caveat in all.iter().flat_map(Sides::caveats) {
        add_once(&mut caveats, caveat);
    }

    // Every warm-up comes before any timing, so that different output is known first.
    let mut warmed = Vec::new();
    for sides in &all {
        let is_identical = sides.are_identical();
        let step = if is_identical { "identical machine code on both sides" } else { "warm-up" };
        sides.loaded[1].announce(step);
        let paired = (!is_identical).then(|| sides.warm_up()).transpose()?;
        let is_known = caveats.iter().any(Caveat::is_different_output);
        caveats.extend(paired.as_ref().filter(|_| !is_known).and_then(different_output));
        warmed.push(paired);
    }
    for caveat in
        caveats.iter().filter(|it| !(request.output_may_differ && it.is_different_output()))
    {
        say(format_args!("! {caveat}"));
    }
    let has_output = warmed.iter().flatten().any(|paired| {
        paired.warm_ups().iter().all(|run| run.output.as_ref().is_some_and(|out| out.bytes > 0))
    });

    let backends = time_each(request, &all, warmed, &mut caveats)?;
    let objections = Vec::from_iter(
        backends
            .iter()
            .filter_map(|each| each.size_objection(workload.size_policy.unwrap_or_default())),
    );
    let [functions, crossings] = functions_behind(&all, &backends, &settings).or_else(|error| {
        if request.will_gate && all.iter().any(|sides| sides.backend.counts_instructions()) {
            return Err(error.context("--fail-on-worse needs the exact counts"));
        }
        let why = format!("{error:#}").replace('\n', " ");
        caveats.push(Caveat::NotCounted { what: "The functions behind the change", why });
        Ok([None, None])
    })?;
    caveats.extend(chosen.notes.into_iter().map(Caveat::Noted));
    let facts = all[0].facts();
    Ok(Trial {
        workload: workload.name.clone(),
        sides: name_sides(sources, facts),
        namespace: facts[1].namespace.clone(),
        machine: settings.machine,
        backends,
        functions,
        crossings,
        output_identical: has_output && !caveats.iter().any(Caveat::is_different_output),
        output_may_differ: request.output_may_differ,
        breaks_size_policy: workload.size_policy.is_some() && !objections.is_empty(),
        has_budget: sources[1].is_working_tree()
            && !sources[1].workload.is_varied()
            && has_budget(workload, facts[1].rustc.as_ref()),
        caveats: [caveats, objections].concat(),
    })
}

fn name_sides(sources: &[Source; 2], facts: [&BuildFacts; 2]) -> [String; 2] {
    [0, 1].map(|side| {
        let revision = facts[side].revision.as_ref().map(ToString::to_string);
        let is_varied = sources.iter().any(|source| source.workload.is_varied());
        let revision = revision.unwrap_or(if is_varied { "yours" } else { "unknown" }.to_owned());
        let workload = &sources[side].workload;
        if workload.is_varied() {
            format!("{revision} with {}", workload.variation)
        } else {
            revision
        }
    })
}

/// Each back end gets an equal part of the time that is left.
fn time_each(
    request: &Request,
    all: &[Sides],
    warmed: Vec<Option<PairedRuns>>,
    caveats: &mut Vec<Caveat>,
) -> Result<Vec<BackendTrial>> {
    let on_warm_ups = warmed.iter().flatten().map(PairedRuns::spent).sum();
    let mut time_left = request.time.saturating_sub(on_warm_ups);
    let mut backends_left = warmed.iter().flatten().count() as u32;
    let mut trials = Vec::new();
    for (sides, paired) in all.iter().zip(warmed) {
        let size = sides.shipped.map(|shipped| shipped.bytes);
        let trial = trials.push_mut(BackendTrial { backend: sides.name(), size, timed: None });
        let Some(mut paired) = paired else { continue };
        let (before, share) = (paired.spent(), time_left / backends_left);
        sides.loaded[1]
            .announce(format_args!("timing pairs, for up to {:.0} s", share.as_secs_f64()));
        let allowed = before + share;
        let (timed, notes) = timing::time(&mut paired, request.limits(allowed, CONFIDENCE))?;
        trial.timed = Some(timed);
        time_left = time_left.saturating_sub(paired.spent() - before);
        backends_left -= 1;

        for note in notes.into_iter().chain(short_phases(paired.warm_ups()[1], None)) {
            add_once(caveats, Caveat::Noted(note));
        }
        if !paired.is_output_steady() {
            caveats.retain(|caveat| !caveat.is_different_output());
            caveats.insert(0, Caveat::OutputDiffersBetweenRuns);
        }
    }
    Ok(trials)
}

fn add_once(caveats: &mut Vec<Caveat>, caveat: Caveat) {
    if !caveats.contains(&caveat) {
        caveats.push(caveat);
    }
}

fn different_output(paired: &PairedRuns) -> Option<Caveat> {
    let [before, after] = paired.warm_ups().map(|run| run.output.clone());
    before
        .zip(after)
        .filter(|(before, after)| before != after)
        .map(|(before, after)| Caveat::OutputChanged { before, after })
}

/// One that `budget tighten` would compare with this very build.
fn has_budget(workload: &Workload, rustc: Option<&String>) -> bool {
    let Ok(file) = BudgetFile::open(&workload.project_folder) else { return false };
    file.get(&workload.name).is_some_and(|budget| {
        rustc.is_none_or(|rustc| *rustc == budget.rustc) && budget.flags == workload.work_flags()
    })
}

/// By exact counts where counted code changed, and else, if the time changed, by sampling. Then
/// by crossings, if there are any.
fn functions_behind(
    all: &[Sides],
    trials: &[BackendTrial],
    settings: &Settings,
) -> Result<[Option<FunctionChanges>; 2]> {
    let each = || all.iter().zip(trials);
    let counted =
        each().find(|(sides, trial)| sides.backend.counts_instructions() && trial.timed.is_some());
    let sampled = || each().find(|(_, trial)| trial.verdict().is_change());
    let Some((sides, _)) = counted.or_else(sampled) else { return Ok([None, None]) };

    let counting = Counting { instructions: counted.is_some(), ..Counting::default() };
    let measure = if counting.instructions { count } else { record };
    let before = measure(&sides.loaded[0], &counting, settings)?;
    let after = measure(&sides.loaded[1], &counting, settings)?;
    let metric = if counting.instructions { Metric::INSTRUCTIONS } else { Metric::CPU };
    let changes = |metric: &Metric| {
        let view = View { metric: Some(metric.name.to_string()), ..View::default() };
        analysis::diff(&[Pair { before: &before, after: &after }], &view).map(FunctionChanges::of)
    };
    let has_crossings = [&before, &after].iter().any(|it| it.total(&Metric::CROSSINGS) > Some(0));
    Ok([changes(&metric)?, if has_crossings { changes(&Metric::CROSSINGS)? } else { None }])
}
