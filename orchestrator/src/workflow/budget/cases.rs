//! Works out which cases of which suites a `budget` command means. Each has a budget of its own.

use anyhow::{Result, ensure};
use twinprof_measure::project::budget_file::BudgetFile;
use twinprof_measure::project::workload::Workload;
use twinprof_model::profile::{Caveat, CaveatKind};
use twinprof_model::system::say;

use super::counting::Counter;
use super::rebuild::{Action, Subjects, Wanted, stored_keys};
use crate::workflow::prepare::{Pattern, find_suites};

/// Returns `None` unless the command has `--benches`, or its workload is a suite.
pub fn wanted(
    wanted: &Wanted,
    action: &Action,
    file: &BudgetFile,
    counter: &mut Counter,
) -> Result<Option<Subjects>> {
    let (flags, is_set) = (&wanted.flags, matches!(action, Action::Set(_)));
    let names_one = wanted.name.is_some() || flags.bench.is_some() || flags.package.is_some();
    let suites = match &wanted.benches {
        // This takes in the budgets of a suite that is gone, so that those cannot pass.
        Some(_) if !is_set && !names_one => None,
        Some(_) => Some(find_suites(wanted.name.as_deref(), flags, &wanted.here)?.all),
        None if !is_set
            && flags.bench.is_none()
            && wanted.name.is_none()
            && flags.case.is_none() =>
        {
            return Ok(None);
        }
        None => match wanted.workload() {
            Ok(workload) if workload.suite().is_some() => Some(vec![workload]),
            _ => return Ok(None),
        },
    };
    let pattern =
        Pattern::new(wanted.benches.as_deref(), suites.iter().flatten().find_map(Workload::case));
    if let Some(suites) = suites.as_ref().filter(|_| is_set) {
        return new_budgets(wanted, action, suites, pattern, file, counter).map(Some);
    }
    let with_case = |name| Some((name, stored_keys(file.get(name)?, file).ok()?.case?));
    let mut stored: Vec<_> = file.names().filter_map(|name| with_case(name.as_str())).collect();
    if let Some(suites) = &suites {
        stored.retain(|(name, case)| {
            suites.iter().any(|suite| format!("{} {case}", suite.bench_name()) == *name)
        });
    }
    ensure!(
        !stored.is_empty(),
        "no case has a budget; `twinprof budget set --benches` gives each one"
    );
    let chosen = pattern.choose(stored, |(_, case)| case)?;
    Ok(Some(wanted.as_they_were_set(chosen.into_iter().map(|(name, _)| name), file, action)))
}

/// Takes the cases that lack a budget or a part of one, so that `set` can be repeated once a suite has grown.
fn new_budgets(
    wanted: &Wanted,
    action: &Action,
    suites: &[Workload],
    pattern: Pattern,
    file: &BudgetFile,
    counter: &mut Counter,
) -> Result<Subjects> {
    let (mut cases, mut subjects) = (Vec::new(), Subjects::new());
    for suite in suites {
        let mut list = || {
            let subject = wanted.subject(suite.clone(), file, action)?;
            let prepared = counter.prepared(&subject)?;
            prepared.ensure_built()?;
            prepared.unlisted().iter().for_each(|why| say(format_args!("! {why}")));
            let names = prepared.case_names();
            ensure!(!names.is_empty(), "it has no case that can be listed");
            names.into_iter().map(|name| subject.with_case(name, None)).collect::<Result<Vec<_>>>()
        };
        match list() {
            Ok(listed) => cases.extend(listed),
            Err(error) => subjects.push((suite.name.clone(), Err(error.into()))),
        }
    }
    if cases.is_empty() {
        return Ok(subjects);
    }
    let chosen = pattern.choose(cases, |subject| subject.workload.case().unwrap_or_default())?;
    let (new, mut known): (Vec<_>, Vec<_>) =
        chosen.into_iter().partition(|subject| file.get(&subject.workload.name).is_none());
    known.retain(|subject| {
        file.get(&subject.workload.name).is_some_and(|old| subject.would_extend(old))
    });
    ensure!(
        new.len() + known.len() > 0,
        "each of these cases has a budget already. `twinprof budget tighten` lowers them, and \
         `twinprof budget accept --benches --why TEXT` raises them"
    );
    subjects.extend(wanted.as_they_were_set(
        known.iter().map(|subject| &*subject.workload.name),
        file,
        action,
    ));
    subjects.extend(new.into_iter().map(|subject| (subject.workload.name.clone(), Ok(subject))));
    Ok(subjects)
}

/// Names the cases and the suites that have no budget, where other cases have one.
pub fn without_budget(wanted: &Wanted, file: &BudgetFile, counter: &Counter) -> Option<Caveat> {
    const NAMED: usize = 5;
    let built: Vec<_> = counter.suites().collect();
    let is_narrowed = wanted.name.is_some() || wanted.flags.case.is_some();
    let pattern = Pattern::new(wanted.benches.as_deref(), None);
    let mut names = Vec::new();
    for suite in built.iter().filter(|_| !is_narrowed) {
        let cases = pattern
            .choose(suite.case_names().into_iter().collect(), |name| name)
            .unwrap_or_default();
        names.extend(
            cases.into_iter().map(|case| format!("{} {case}", suite.workload.bench_name())),
        );
    }
    names.retain(|name| file.get(name).is_none() && wanted.share.has(name));
    if !built.is_empty()
        && !is_narrowed
        && wanted.share.partition.is_none()
        && wanted.flags.choices() == 0
        && matches!(pattern, Pattern::All)
    {
        let suites = find_suites(None, &wanted.flags, &wanted.here)
            .map(|found| found.all)
            .unwrap_or_default();
        let target = |workload: &Workload| Some(workload.cargo_target()?.target.src_path.clone());
        let is_new =
            |suite: &&Workload| built.iter().all(|known| target(&known.workload) != target(suite));
        names.extend(suites.iter().filter(is_new).map(|suite| format!("all of {}", suite.name)));
    }
    let more = names
        .len()
        .checked_sub(NAMED)
        .filter(|more| *more > 0)
        .map(|more| format!(" and {more} more"));
    names.truncate(NAMED);
    (!names.is_empty()).then(|| {
        CaveatKind::NoBudget
            .says(format!(
                "These have no budget, and were not checked: {}{}.",
                names.join(", "),
                more.unwrap_or_default()
            ))
            .with_remedy("`twinprof budget set --benches` gives each one.")
    })
}
