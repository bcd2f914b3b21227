//! `ab` for each case of a project's suites. Exact counts say which cases changed, and those share
//! the time.

use anyhow::{Context, Result};

use super::sides::Sides;
use super::{Request, add_once, timing};
use crate::analysis::{
    self, CONFIDENCE, CaseTrial, CaseTrials, FunctionChanges, Pair, Timed, View,
};
use crate::capture::cases::{Case, Cases};
use crate::capture::count::Counting;
use crate::capture::pairs::PairedRuns;
use crate::capture::settings::Settings;
use crate::profile::{Caveat, Metric, Note};
use crate::project::source::Source;
use crate::system::progress;
use crate::workflow::cases::{Pattern, brief, count_case};

/// Short runs give more pairs, and the number of pairs limits how many cases can get a verdict.
const RUN_NS: f64 = 25e6;

/// One suite on one back end.
struct Listed {
    cases: [Cases; 2],
    is_identical: bool,
}

struct ChosenCase<'a> {
    suite: &'a [Listed],
    case: &'a Case,
    trial: CaseTrial,
}

/// Each of `sources` is one suite: on the base, and then on the other side.
pub fn ab_cases(
    request: &Request,
    sources: &[[Source; 2]],
    pattern: Pattern,
) -> Result<CaseTrials> {
    let (mut suites, mut caveats) = (Vec::new(), Vec::new());
    for sources in sources {
        suites.push(build(request, sources, &mut caveats)?);
    }
    let mut all = Vec::new();
    for (suite, [_, source]) in suites.iter().zip(sources) {
        let other = &suite[0].cases[1];
        all.extend(other.all.iter().map(|case| {
            let (bench, name) = (source.workload.bench_name().to_owned(), case.name.clone());
            let namespace = other.loaded.artifact.facts.namespace.clone();
            ChosenCase {
                suite,
                case,
                trial: CaseTrial { bench, name, namespace, ..Default::default() },
            }
        }));
        caveats.extend(one_sided(&suite[0].cases).map(Caveat::Noted));
    }
    let mut subjects = pattern.choose(all, |subject| &subject.case.name)?;

    let total = subjects.len();
    for (index, subject) in subjects.iter_mut().enumerate() {
        progress(format_args!("counting case {} of {total} · {}", index + 1, subject.case.name));
        subject.count();
    }
    let has_changed = |subject: &ChosenCase| {
        subject.trial.count_change().is_none_or(|(_, verdict)| verdict.is_change())
    };
    // If the code differs and no count does, the change is one that counts cannot see.
    let times_all = !subjects.iter().any(|it| it.trial.counts.is_some() && has_changed(it));
    let mut waiting = Vec::new();
    for (index, subject) in subjects.iter().enumerate() {
        if !subject.trial.is_broken && (times_all || has_changed(subject)) {
            waiting
                .extend(subject.suite.iter().filter(|it| !it.is_identical).map(|it| (index, it)));
        }
    }
    let untimed =
        subjects.iter().filter(|it| it.trial.counts.is_some() && !has_changed(it)).count();
    if untimed > 0 && !times_all {
        let message = format!(
            "{untimed} of the cases have unchanged counts, and were not timed. Counts do not see code \
             that only a native build has; `twinprof ab --bench NAME --case NAME` times any case."
        );
        caveats.push(Caveat::Noted(Note::new("not_timed", message)));
    }

    // Bonferroni's correction: the chance of any false verdict at all stays that of one.
    let confidence = 1.0 - (1.0 - CONFIDENCE) / waiting.len().max(1) as f64;
    let mut time_left = request.time;
    for (done, &(index, listed)) in waiting.iter().enumerate() {
        let (subject, backend) = (&mut subjects[index], listed.cases[0].loaded.backend.name());
        progress(format_args!("timing pairs · {} · {backend}", subject.case.name));
        let (began, allowed) =
            (std::time::Instant::now(), time_left / (waiting.len() - done) as u32);
        let limits = timing::Limits { core: request.core, allowed, confidence };
        match time(listed, subject.case, limits, &mut subject.trial.is_broken) {
            Ok((timed, iterations)) => subject.trial.times.push((backend, timed, iterations)),
            Err(error) => subject.trial.errors.push((backend.to_string(), brief(&error))),
        }
        time_left = time_left.saturating_sub(began.elapsed());
    }
    let revision = |cases: &Cases| cases.loaded.artifact.facts.revision.clone();
    let sides = suites.first().context("there is no suite")?[0].cases.each_ref().map(revision);
    Ok(CaseTrials {
        sides: sides.map(|side| side.map_or("unknown".to_owned(), |it| it.to_string())),
        machine: request.machine.clone(),
        confidence,
        cases: subjects.into_iter().map(|subject| subject.trial).collect(),
        caveats,
    })
}

fn build(
    request: &Request,
    sources: &[Source; 2],
    caveats: &mut Vec<Caveat>,
) -> Result<Vec<Listed>> {
    let mut chosen = request.backends.for_workload(&sources[1].workload, &Settings::default())?;
    let all = chosen.build_each(&sources[1].workload, |backend| {
        let sides = Sides::build(backend, sources)?;
        let (found, is_identical) = (sides.caveats(), sides.are_identical());
        let [base, other] = sides.loaded.map(Cases::list);
        Ok((found, Listed { cases: [base?, other?], is_identical }))
    })?;
    let (found, listed): (Vec<_>, _) = all.into_iter().unzip();
    for caveat in found.into_iter().flatten().chain(chosen.notes.into_iter().map(Caveat::Noted)) {
        add_once(caveats, caveat);
    }
    Ok(listed)
}

/// The cases of the base that the other side lacks have no row.
fn one_sided([base, other]: &[Cases; 2]) -> Option<Note> {
    let gone = base.all.iter().filter(|case| other.all.iter().all(|it| it.name != case.name));
    let gone = Vec::from_iter(gone.map(|case| &*case.name)).join(", ");
    let failures =
        other.failed_groups.iter().map(|(it, why)| format!(" {it} fails: {}", brief(why)));
    let message = format!("Only the base has these cases: {gone}.{}", String::from_iter(failures));
    (!gone.is_empty()).then(|| Note::new("one_sided", message))
}

impl ChosenCase<'_> {
    fn count(&mut self) {
        let counts = |listed: &&Listed| listed.cases[0].loaded.backend.counts_instructions();
        let Some(Listed { cases: [base, other], is_identical }) = self.suite.iter().find(counts)
        else {
            return;
        };
        let counting = Counting { instructions: true, ..Counting::default() };
        let mut compare = || {
            let before = count_case(base, &counting, self.case, None).context("on the base")?;
            let again = || count_case(other, &counting, self.case, Some(before.iterations));
            let after = if *is_identical { None } else { Some(again()) };
            let after = after.transpose().inspect_err(|_| self.trial.is_broken = true)?;
            let pair =
                Pair { before: &before.profile, after: &after.as_ref().unwrap_or(&before).profile };
            let view = View { metric: Some(Metric::INSTRUCTIONS.name.into()), ..View::default() };
            anyhow::Ok(
                FunctionChanges::of(analysis::diff(&[pair], &view)?).zip(Some(before.iterations)),
            )
        };
        match compare() {
            Ok(counts) => self.trial.counts = counts,
            Err(error) => self.trial.errors.push(("instructions".to_owned(), brief(&error))),
        }
    }
}

/// With the number of iterations in each run.
fn time(
    listed: &Listed,
    case: &Case,
    limits: timing::Limits,
    is_broken: &mut bool,
) -> Result<(Timed, u64)> {
    let [base, other] = &listed.cases;
    let iterations = base.time(case).context("on the base")?.iterations_for(RUN_NS);
    base.try_out(case)?;
    other.try_out(case).inspect_err(|_| *is_broken = true)?;
    let fix = |cases: &Cases| cases.fix(&cases.loaded, &[(case, iterations)]);
    let sides = [fix(base)?, fix(other)?];
    let names = ["the base", "the change"].map(str::to_owned);
    let mut paired = PairedRuns::warm_up(sides.each_ref().map(|side| &*side.runnable), names)?;
    Ok((timing::time(&mut paired, limits)?.0, iterations))
}
