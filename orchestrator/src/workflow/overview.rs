//! Finds what twinprof can work with in a project. It builds nothing, and changes nothing.

use std::path::Path;

use anyhow::Result;
use cargo_metadata::Package;
use twinprof_analysis::render::Overview;
use twinprof_measure::project::budget_file::BudgetFile;
use twinprof_measure::project::cargo_target::CargoTarget;
use twinprof_measure::project::config::Config;
use twinprof_measure::project::suite::Suite;
use twinprof_measure::project::{captures, workspace};

pub fn overview(here: &Path) -> Result<Overview> {
    let (workspace, config) = (workspace(here)?, Config::find(here)?);
    let packages = workspace.workspace_packages();
    let benches = CargoTarget::benches(&workspace, None)?;
    let suites = benches.iter().filter(|bench| Suite::of(bench).is_some());
    let is_bindgen = |package: &&&Package| {
        package.targets.iter().any(|target| target.is_cdylib())
            && package.dependencies.iter().any(|dependency| dependency.name == "wasm-bindgen")
    };
    let folder = workspace.workspace_root.file_name().unwrap_or_default();
    Ok(Overview {
        project: workspace.root_package().map_or(folder, |package| &package.name).to_owned(),
        workloads: config.workloads.keys().cloned().collect(),
        has_default_workload: config.default.is_some() || config.workloads.len() == 1,
        suites: suites
            .map(|bench| (bench.package.name.to_string(), bench.target.name.clone()))
            .collect(),
        needs_package: packages.len() > 1,
        bindgen_packages: packages
            .iter()
            .filter(is_bindgen)
            .map(|package| package.name.to_string())
            .collect(),
        captures: captures::names(),
        budgets: BudgetFile::open(&config.project_folder(here))?.names().cloned().collect(),
    })
}
