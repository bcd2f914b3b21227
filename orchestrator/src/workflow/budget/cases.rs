//! Works out which cases of which suites a `budget` command means. Each has a budget of its own.

use anyhow::{Result, ensure};

use super::measure::Meter;
use super::rebuild::{Action, BudgetedWorkload, Wanted, stored_flags};
use crate::workflow::cases::{Pattern, find_suites};
use twinprof_measure::project::budget_file::BudgetFile;
use twinprof_measure::project::workload::Workload;
use twinprof_model::system::step;

/// Each with the name of its budget.
type Budgets = Vec<(String, Result<BudgetedWorkload>)>;

/// `None` unless the command has `--benches`, or its workload is a suite.
pub fn wanted(
    wanted: &Wanted,
    action: &Action,
    file: &BudgetFile,
    meter: &mut Meter,
) -> Result<Option<Budgets>> {
    let (flags, is_set) = (&wanted.flags, matches!(action, Action::Set(_)));
    let names_one = wanted.name.is_some() || flags.bench.is_some() || flags.package.is_some();
    let suites = match &wanted.benches {
        // Even the budgets of a suite that is gone, so that those cannot pass.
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
    let case = suites.iter().flatten().find_map(|suite| suite.spec.case.as_deref());
    let pattern = Pattern::new(wanted.benches.as_deref(), case);
    if let Some(suites) = suites.as_ref().filter(|_| is_set) {
        return new_budgets(wanted, action, suites, pattern, file, meter).map(Some);
    }

    let with_case = |name| Some((name, stored_flags(file.get(name)?, file).ok()?.case?));
    let mut stored = Vec::from_iter(file.names().filter_map(|name| with_case(name.as_str())));
    stored.retain(|(name, case)| {
        suites
            .as_ref()
            .is_none_or(|all| all.iter().any(|suite| suite.with_case(case).name == *name))
    });
    ensure!(
        !stored.is_empty(),
        "no case has a budget; `twinprof budget set --benches` gives each one"
    );
    let chosen = pattern.choose(stored, |(_, case)| case)?.into_iter();
    Ok(Some(
        chosen
            .map(|(name, _)| (name.to_owned(), wanted.as_it_was_set(name, file, action)))
            .collect(),
    ))
}

/// For the cases that have none, so that the command can be repeated once a suite has grown.
fn new_budgets(
    wanted: &Wanted,
    action: &Action,
    suites: &[Workload],
    pattern: Pattern,
    file: &BudgetFile,
    meter: &mut Meter,
) -> Result<Budgets> {
    let (mut cases, mut budgets) = (Vec::new(), Budgets::new());
    for suite in suites {
        match wanted.subject(suite.clone(), file, action).and_then(|it| meter.case_names(&it)) {
            Ok(names) => cases.extend(names.into_iter().map(|name| (suite.with_case(&name), name))),
            Err(error) => budgets.push((suite.name.clone(), Err(error))),
        }
    }
    if cases.is_empty() {
        return Ok(budgets);
    }
    let mut cases = pattern.choose(cases, |(_, name)| name)?;
    cases.retain(|(workload, _)| file.get(&workload.name).is_none());
    ensure!(
        !cases.is_empty(),
        "each of these cases has a budget already. `twinprof budget tighten` lowers them, and \
         `twinprof budget accept --benches --why TEXT` raises them"
    );
    for (mut workload, _) in cases {
        let name = workload.name.clone();
        step(format_args!("{name} · choosing the iterations"));
        let counted =
            wanted.subject(workload.clone(), file, action).and_then(|it| meter.count(&it));
        // They are stored among the budget's flags, so that every check does the same work.
        let budgeted = counted.and_then(|counted| {
            workload.given.iterations = counted.iterations.try_into().ok();
            workload.spec.iterations = workload.given.iterations;
            wanted.subject(workload, file, action)
        });
        budgets.push((name, budgeted));
    }
    Ok(budgets)
}
