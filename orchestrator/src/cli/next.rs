//! The commands that several results end with. Each depends on the project's state, so that none is
//! refused. They are spelled without `twinprof`.

use std::path::Path;

use twinprof_measure::project::budget_file::BudgetFile;
use twinprof_measure::project::git;
use twinprof_measure::project::workload::Workload;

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
