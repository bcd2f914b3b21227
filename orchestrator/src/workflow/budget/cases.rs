//! Works out which cases of which suites a `budget` command means. Each has a budget of its own.

use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::measure::Meter;
use super::rebuild::{Action, BudgetedWorkload, Wanted, stored_flags};
use crate::project::budget_file::BudgetFile;
use crate::system::progress;
use crate::workflow::cases::{Pattern, find_suites};

pub struct CaseBudgets {
    pub folder: PathBuf,
    /// Each with the name of its budget.
    pub subjects: Subjects,
}

type Subjects = Vec<(String, Result<BudgetedWorkload>)>;

/// Also any one budget that only its own name leads to. `None` if the command is about other
/// workloads, or about every budget.
pub fn wanted(wanted: &Wanted, action: &Action, meter: &mut Meter) -> Result<Option<CaseBudgets>> {
    let (folder, is_set) = (wanted.project_folder()?, matches!(action, Action::Set(_)));
    let file = BudgetFile::open(&folder)?;
    let stored_case = |name: &str| stored_flags(file.get(name)?, &file).ok()?.case;
    if let Some(name) = &wanted.only_in(&file, action) {
        let subjects = vec![(name.clone(), Ok(wanted.as_it_was_set(name, &file, action)?))];
        return Ok(Some(CaseBudgets { folder, subjects }));
    }
    let flags = &wanted.flags;
    let names_one =
        is_set || wanted.name.is_some() || flags.bench.is_some() || flags.case.is_some();
    let suites = match (&wanted.benches, names_one.then(|| wanted.workload())) {
        (Some(_), _) => find_suites(wanted.name.as_deref(), flags, &wanted.here)?.all,
        (None, Some(Ok(workload))) if workload.suite().is_some() => vec![workload],
        _ => return Ok(None),
    };
    let pattern = Pattern::new(wanted.benches.as_deref(), suites[0].spec.case.as_deref());

    let (mut cases, mut subjects) = (Vec::new(), Subjects::new());
    for suite in &suites {
        let names = if is_set {
            let subject = wanted.subject(suite.clone(), &file, action);
            subject.and_then(|subject| meter.case_names(&subject))
        } else {
            let is_of_suite = |name: &&String, case: &String| **name == suite.with_case(case).name;
            Ok(file
                .names()
                .filter_map(|name| stored_case(name).filter(|it| is_of_suite(&name, it)))
                .collect())
        };
        match names {
            Ok(names) => cases.extend(names.into_iter().map(|name| (suite.with_case(&name), name))),
            Err(error) => subjects.push((suite.name.clone(), Err(error))),
        }
    }
    if cases.is_empty() {
        ensure!(
            !subjects.is_empty(),
            "no case has a budget; `twinprof budget set --benches` gives each one"
        );
        return Ok(Some(CaseBudgets { folder, subjects }));
    }
    let mut cases = pattern.choose(cases, |(_, name)| name)?;
    // So that the command can be repeated once a suite has grown.
    let (all, is_new) = (cases.len(), |name: &str| file.get(name).is_none());
    if is_set && cases.iter().any(|(workload, _)| is_new(&workload.name)) {
        cases.retain(|(workload, _)| is_new(&workload.name));
        if cases.len() < all {
            progress(format_args!("{} of the cases have a budget already", all - cases.len()));
        }
    } else {
        ensure!(
            !is_set,
            "each of these cases has a budget already. `twinprof budget tighten` lowers them, and \
             `twinprof budget accept --benches --why TEXT` raises them"
        );
    }
    for (workload, _) in cases {
        let name = workload.name.clone();
        let subject = if is_set {
            wanted.subject(workload, &file, action)
        } else {
            wanted.as_it_was_set(&name, &file, action)
        };
        subjects.push((name, subject));
    }
    Ok(Some(CaseBudgets { folder, subjects }))
}
