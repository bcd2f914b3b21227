//! The commands that several results end with. Each depends on the project's state, so that none is
//! refused. They are spelled without `twinprof`.

use std::path::Path;

use anyhow::Result;
use twinprof_analysis::analysis::{BenchmarkTrial, Gate, Trial, Verdict};
use twinprof_measure::project::budget_file::BudgetFile;
use twinprof_measure::project::git;
use twinprof_measure::project::workload::Workload;
use twinprof_model::profile::Metric;

use super::build_flags::{BuildFlags, benches_flag};
use crate::workflow::budget::stored_keys;
use crate::workflow::choice::BackendChoice;

/// What an `ab` was told to compare.
pub struct Asked<'a> {
    pub workloads: &'a [Workload],
    pub build: &'a BuildFlags,
    pub pattern: Option<&'a str>,
    pub backend: BackendChoice,
    /// The revisions, settings and back ends as they were typed.
    pub sides: &'a str,
    /// The second side is what a budget would count.
    pub is_of_working_tree: bool,
}

/// Returns the step that proves an edit. `flags` are `ab`'s, each after a space.
pub fn prove_an_edit(flags: &str) -> String {
    let has_commit = std::env::current_dir().is_ok_and(|here| git::revision(&here).is_some());
    let when = if has_commit { "an edit" } else { "a first git commit, and then an edit" };
    format!("ab{flags}  # after {when}")
}

/// Returns the step that guards what `flags` choose: a first budget, or a check of those there are.
pub fn guard(project_folder: &Path, is_own: impl Fn(&str) -> bool, flags: &str) -> String {
    let budgets = BudgetFile::open(project_folder);
    if budgets.is_ok_and(|file| file.names().any(|name| is_own(name))) {
        "budget check".to_owned()
    } else {
        format!("budget set{flags}")
    }
}

/// Whether a budget is a workload's own, or that of one of its cases.
pub fn is_budget_of(workload: &Workload, budget: &str) -> bool {
    budget == workload.name
        || workload.suite().is_some() && budget.starts_with(&format!("{} ", workload.bench_name()))
}

/// Returns the step that proves an edit on what a budget was set for, built as it was then.
pub fn prove_as_budgeted(file: &BudgetFile, name: &str, typed: &BuildFlags) -> Option<String> {
    let budget = file.get(name)?;
    let (mut flags, mut keys) = (typed.clone(), stored_keys(budget, file).ok()?);
    if keys.case.as_ref().is_some_and(|case| name.ends_with(&format!(" {case}"))) {
        keys.iterations = None;
        (flags.workload, flags.spec) = (None, keys.without_choice());
        return Some(prove_an_edit(&format!(" --budgeted{}", flags.as_typed().ok()?)));
    }
    let is_meant = |flags: &BuildFlags| {
        let found = flags.clone().workload();
        found.is_ok_and(|found| found.name == name && found.work_flags() == budget.flags)
    };
    if !is_meant(&flags) {
        flags.workload = Some(name.to_owned());
    }
    if !is_meant(&flags) {
        flags.workload.take_if(|_| keys.choices() > 0);
        flags.spec = keys;
    }
    Some(prove_an_edit(&flags.as_typed().ok()?))
}

/// A win is locked in and written up. Anything else is looked into, where it cost most.
pub fn after_a_trial(trial: &Trial, asked: &Asked, is_stored: bool) -> Result<Vec<String>> {
    if trial.check_failed() {
        return Ok(Vec::new());
    }
    let counted = trial.outcomes().filter_map(|(_, on)| on.work()?.total(&Metric::INSTRUCTIONS));
    let has_less_work = counted.into_iter().any(|total| total.verdict == Verdict::Better);
    if trial.gate() != Gate::Passes || !trial.has_verdict(Verdict::Better) && !has_less_work {
        return look_into(trial, asked).map(Vec::from_iter);
    }
    let Asked { workloads, build, pattern, .. } = *asked;
    let is_counted = trial.outcomes().any(|(_, on)| on.work().is_some());
    let gate = if trial.has_budget {
        has_less_work.then(|| "budget tighten".to_owned())
    } else {
        let is_own = |budget: &str| workloads.iter().any(|own| is_budget_of(own, budget));
        let flags = benches_flag(pattern) + &build.as_typed()?;
        (is_counted && asked.is_of_working_tree && workloads[0].package_name().is_none())
            .then(|| guard(&workloads[0].project_folder, is_own, &flags))
    };
    Ok(gate.into_iter().chain(is_stored.then(|| "report ab -o pr.md".to_owned())).collect())
}

/// `why` builds the working tree as it is, so it cannot explain a revision or a setting.
fn look_into(trial: &Trial, asked: &Asked) -> Result<Option<String>> {
    let Asked { build, sides, .. } = *asked;
    let of_case = |one: &BenchmarkTrial| build.of_case(&one.bench, one.case.clone()).as_typed();
    let timed = trial.outcomes().filter_map(|(benchmark, on)| Some((benchmark, on.timed()?.time)));
    let worst = timed
        .filter(|(_, time)| time.verdict == Verdict::Worse)
        .max_by(|(_, a), (_, b)| a.change.total_cmp(&b.change));
    let unclear = trial.outcomes().find(|(_, on)| on.verdict() == Some(Verdict::Unclear));
    let why = format!("why{}", asked.backend.as_flag());
    Ok(match (worst, unclear) {
        (None, Some((one, _))) if trial.is_by_case => {
            Some(format!("ab{sides}{}  # gives it all the time", of_case(one)?))
        }
        _ if !asked.is_of_working_tree => None,
        (Some((worst, _)), _) if trial.is_by_case => Some(why + &of_case(worst)?),
        _ => Some(why + &benches_flag(asked.pattern) + &build.as_typed()?),
    })
}
