//! `ab` for each case of a project's suites. Exact counts say which cases changed, and those share
//! the time.

use std::time::Duration;

use anyhow::{Context, Result};

use super::sides::Sides;
use super::{Request, add_once, name_sides};
use crate::workflow::cases::{Pattern, brief, count_case, failed_groups};
use crate::workflow::choice::BrokenByTheChange;
use crate::workflow::timing;
use twinprof_analysis::analysis::{
    self, CONFIDENCE, CaseTrial, CaseTrials, FunctionChanges, Pair, Verdict, View,
};
use twinprof_measure::capture::cases::{Case, Cases};
use twinprof_measure::capture::count::Counting;
use twinprof_measure::capture::notes::short_phases;
use twinprof_measure::capture::pairs::PairedRuns;
use twinprof_measure::capture::settings::Settings;
use twinprof_measure::project::source::Source;
use twinprof_model::profile::{Caveat, Metric, Note};
use twinprof_model::system::status::Countdown;
use twinprof_model::system::step;

/// Short runs give more pairs, and the number of pairs limits how many cases can get a verdict.
const RUN_NS: f64 = 25e6;
/// Another checkout, or an edit anywhere, moves data. That alone may change a count by about this share.
const DATA_MOVED: f64 = 0.001;

/// One suite on one back end.
struct ListedSides {
    cases: [Cases; 2],
    is_identical: bool,
}

struct ChosenCase<'a> {
    suite: &'a [ListedSides],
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
    for both @ [_, other] in sources {
        let bench = other.workload.bench_name();
        match build(request, both, &mut caveats) {
            Ok(suite) => suites.push((bench, suite)),
            Err(error) if sources.len() == 1 || error.is::<BrokenByTheChange>() => {
                return Err(error);
            }
            Err(error) => {
                let message = format!("{bench} was left out: {}", brief(&error));
                caveats.push(Caveat::Noted(Note::new("suite_left_out", message)));
            }
        }
    }
    let mut all = Vec::new();
    for (bench, suite) in &suites {
        let [base, other] = &suite[0].cases;
        let (broken, gone): (Vec<_>, Vec<_>) = (base.all.iter())
            .filter(|case| other.all.iter().all(|it| it.name != case.name))
            .partition(|case| other.own(case).is_ok());
        all.extend(other.all.iter().chain(broken).map(|case| {
            let (bench, name) = (bench.to_string(), case.name.clone());
            let namespace = other.loaded.artifact.facts.namespace.clone();
            ChosenCase {
                suite,
                case,
                trial: CaseTrial { bench, name, namespace, ..Default::default() },
            }
        }));
        let gone = Vec::from_iter(gone.into_iter().map(|case| &*case.name)).join(", ");
        let gone = (!gone.is_empty())
            .then(|| Note::new("one_sided", format!("Only the base has: {gone}.")));
        let failures = failed_groups(other).into_iter().map(|it| Note::new("case_left_out", it));
        caveats.extend(failures.chain(gone).map(Caveat::Noted));
    }
    let mut chosen = pattern.choose(all, |it| &it.case.name)?;

    let (total, countdown) = (chosen.len(), Countdown::new());
    for (index, one) in chosen.iter_mut().enumerate() {
        countdown.advance(index as f64, total as f64);
        step(format_args!("counting case {} of {total} · {}", index + 1, one.case.name));
        one.count();
    }
    let waiting = to_time(&chosen, &mut caveats);
    // Bonferroni's correction: the chance of any false verdict at all stays that of one.
    let confidence = 1.0 - (1.0 - CONFIDENCE) / waiting.len().max(1) as f64;
    let mut time_left = request.time;
    for (done, &(index, listed)) in waiting.iter().enumerate() {
        let (one, backend) = (&mut chosen[index], listed.cases[0].loaded.backend.name());
        countdown.set(time_left);
        step(format_args!("timing pairs · {} · {backend}", one.case.name));
        let allowed = time_left / (waiting.len() - done) as u32;
        match one.time(listed, request.limits(allowed, confidence), &mut caveats) {
            Ok(spent) => time_left = time_left.saturating_sub(spent),
            Err(error) => one.trial.errors.push((backend.to_string(), brief(&error))),
        }
    }
    let first = &suites.first().context("no suite builds on the base")?.1[0];
    Ok(CaseTrials {
        sides: name_sides(&sources[0], first.cases.each_ref().map(|it| &it.loaded.artifact.facts)),
        machine: request.machine.clone(),
        confidence,
        cases: chosen.into_iter().map(|one| one.trial).collect(),
        caveats,
    })
}

fn build(
    request: &Request,
    sources: &[Source; 2],
    caveats: &mut Vec<Caveat>,
) -> Result<Vec<ListedSides>> {
    let mut chosen = request.backends.for_workload(&sources[1].workload, &Settings::default())?;
    let all = chosen.build_each(&sources[1].workload, |backend| {
        let sides = Sides::build(backend, sources)?;
        let (found, is_identical) = (sides.caveats(), sides.are_identical());
        let cases = sides.cases.context("the bench is no suite on the base")?;
        Ok((found, ListedSides { cases, is_identical }))
    })?;
    let (found, listed): (Vec<_>, _) = all.into_iter().unzip();
    for caveat in found.into_iter().flatten().chain(chosen.notes.into_iter().map(Caveat::Noted)) {
        add_once(caveats, caveat);
    }
    Ok(listed)
}

/// Each case to time, by its index, with a back end to time it on.
fn to_time<'a>(
    chosen: &[ChosenCase<'a>],
    caveats: &mut Vec<Caveat>,
) -> Vec<(usize, &'a ListedSides)> {
    let change = |one: &ChosenCase| one.trial.count_change().map(|(by, _)| by.abs());
    // If the code differs and no count does, the change is one that counts cannot see.
    let times_all = chosen.iter().all(|one| change(one) < Some(DATA_MOVED));
    let is_unchanged =
        |one: &ChosenCase| !times_all && change(one).is_some_and(|by| by < DATA_MOVED);
    let untimed = chosen.iter().filter(|one| is_unchanged(one)).count();
    if untimed > 0 {
        let message = format!(
            "For {untimed} of the cases the counts moved by under 0.1%, so those were not timed. Counts do not \
             see code that only a native build has; `twinprof ab --bench NAME --case NAME` times any case."
        );
        caveats.push(Caveat::Noted(Note::new("not_timed", message)));
    }
    let wanted =
        chosen.iter().enumerate().filter(|(_, it)| !it.trial.is_broken && !is_unchanged(it));
    let each = wanted.flat_map(|(index, one)| one.suite.iter().map(move |listed| (index, listed)));
    each.filter(|(_, listed)| !listed.is_identical).collect()
}

impl ChosenCase<'_> {
    fn count(&mut self) {
        let counts = |listed: &&ListedSides| listed.cases[0].loaded.backend.counts_instructions();
        let Some(ListedSides { cases: [base, other], is_identical }) =
            self.suite.iter().find(counts)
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

    /// Returns the time that its runs took.
    fn time(
        &mut self,
        listed: &ListedSides,
        limits: timing::Limits,
        caveats: &mut Vec<Caveat>,
    ) -> Result<Duration> {
        let ([base, other], case) = (&listed.cases, self.case);
        let iterations = base.time(case).context("on the base")?.iterations_for(RUN_NS);
        base.try_out(case)?;
        other.try_out(case).inspect_err(|_| self.trial.is_broken = true)?;
        let fix = |cases: &Cases| cases.fix(&cases.loaded, &[(case, iterations)]);
        let sides = [fix(base)?, fix(other)?];
        let names = ["the base", "the change"].map(str::to_owned);
        let mut paired = PairedRuns::warm_up(sides.each_ref().map(|side| &*side.runnable), names)?;
        let (mut timed, notes) = timing::time(&mut paired, limits)?;
        for note in notes {
            add_once(caveats, Caveat::Noted(note));
        }
        if short_phases(paired.warm_ups()[0], None).is_some() {
            if timed.time.verdict == Verdict::Same {
                timed.time.verdict = Verdict::Unclear;
            }
            let message = format!(
                "{} has short batches, and twinprof's record of each is in its time, so a change \
                 reads smaller than it is. Its counts are not affected.",
                case.name
            );
            add_once(caveats, Caveat::Noted(Note::new("short_phases", message)));
        }
        self.trial.times.push((base.loaded.backend.name(), timed, iterations));
        Ok(paired.spent())
    }
}
