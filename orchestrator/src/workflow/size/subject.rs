//! What `size` measures: a workload, or the cdylib that a package ships.

use std::path::Path;

use anyhow::Result;
use twinprof_measure::project::spec::WorkloadSpec;
use twinprof_measure::project::workload::{Workload, WorkloadKind};

pub struct Subject {
    pub measured: Workload,
    /// The workload whose run tells which functions are entered.
    pub runs_it: Option<Workload>,
}

/// Unless a workload is named, the cdylib of the package at hand comes first: a workload's own file
/// also holds its inputs.
pub fn find_subject(
    name: Option<&str>,
    flags: WorkloadSpec,
    wants_library: bool,
    here: &Path,
) -> Result<Subject> {
    let itself = |measured: Workload| {
        let can_run = !matches!(
            measured.kind,
            WorkloadKind::Library(_) | WorkloadKind::Package { script: None, .. }
        );
        Subject { runs_it: can_run.then(|| measured.clone()), measured }
    };
    let workload = Workload::find(name, flags.clone(), here);
    let is_script = workload.as_ref().is_ok_and(|workload| workload.script().is_some());
    let is_named = name.is_some() || flags.choices() > 0 || flags.case.is_some();
    if is_named || is_script && !wants_library {
        return workload.map(itself);
    }
    let is_chosen = flags.package.is_some() || flags.manifest_path.is_some();
    match Workload::find(None, WorkloadSpec { library: true, ..flags }, here) {
        Ok(library)
            if wants_library
                || is_chosen
                || workload.is_err()
                || here.starts_with(library.folder()) =>
        {
            // An example or a bench that merely happens to be the only one may do anything.
            let runs_it = workload.ok().filter(|workload| workload.is_configured);
            Ok(Subject { measured: library, runs_it })
        }
        Err(error) if wants_library => Err(error),
        _ => workload.map(itself),
    }
}
