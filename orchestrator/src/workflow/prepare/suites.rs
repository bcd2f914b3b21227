//! Finds the suites that a command means.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use twinprof_measure::project::cargo_target::CargoTarget;
use twinprof_measure::project::spec::WorkloadSpec;
use twinprof_measure::project::suite::{Suite, why_no_suite};
use twinprof_measure::project::workload::{Workload, manifest_folder};
use twinprof_measure::project::workspace;
use twinprof_model::profile::{Caveat, CaveatKind};

/// A case that hangs should not hold up the others for long.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Suites {
    pub all: Vec<Workload>,
    /// Names the benches that are no suites.
    pub left_out: Option<Caveat>,
}

/// Returns the suite that is named; else those of the package that is named or that `here` is in; else those of
/// the whole workspace.
pub fn find_suites(name: Option<&str>, flags: &WorkloadSpec, here: &Path) -> Result<Suites> {
    let find = |flags| {
        let mut workload = Workload::find(name, flags, here)?;
        if !workload.has_timeout() {
            workload.invocation.timeout = DEFAULT_TIMEOUT;
        }
        ensure!(
            workload.suite().is_some(),
            "{} is no suite of a harness that twinprof knows, or is given arguments of its own; `twinprof record` \
             takes it as one workload",
            workload.name
        );
        Ok(workload)
    };
    if name.is_some() || flags.choices() > 0 {
        return Ok(Suites { all: vec![find(flags.clone())?], left_out: None });
    }

    let manifest = flags.clone().relative_to(here).manifest_path;
    let folder = manifest_folder(manifest.as_deref())?.unwrap_or(here.to_owned());
    let workspace = workspace(&folder)?;
    let mut benches = CargoTarget::benches(&workspace, flags.package.as_deref())?;
    let is_suite = |bench: &CargoTarget| Suite::of(bench).is_some();
    let packages = workspace.packages.iter().filter_map(|package| package.manifest_path.parent());
    let nearest =
        packages.filter(|package| flags.package.is_none() && folder.starts_with(package)).max();
    let is_elsewhere =
        |bench: &mut CargoTarget| nearest.is_some_and(|package| bench.folder() != package);
    let elsewhere = benches.extract_if(.., is_elsewhere).filter(is_suite);
    let elsewhere = BTreeSet::from_iter(
        elsewhere.map(|bench| format!("\n  twinprof benches -p {}", bench.package.name)),
    );
    let (suites, others): (Vec<_>, Vec<_>) = benches.into_iter().partition(is_suite);
    let others = others.iter().map(why_no_suite).collect::<Vec<_>>().join(" ");
    if suites.is_empty() {
        let aside = if others.is_empty() { String::new() } else { format!(" {others}") };
        bail!(
            "there is no suite here for criterion, divan, libtest, bencher or gungraun.{aside} `twinprof init` adds a workload that \
             calls the library{}{}",
            if elsewhere.is_empty() { "" } else { ". Other packages have suites:" },
            String::from_iter(elsewhere)
        );
    }
    let of_bench = |bench: CargoTarget| {
        let (package, bench) = (Some(bench.package.name.to_string()), Some(bench.target.name));
        find(WorkloadSpec { package, bench, ..flags.clone() })
    };
    Ok(Suites {
        all: suites.into_iter().map(of_bench).collect::<Result<_>>()?,
        left_out: (!others.is_empty()).then(|| CaveatKind::UnknownHarness.says(others)),
    })
}
