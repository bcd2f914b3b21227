//! The one answer to what ships, for `size`, `tune` and `budget`.

use std::fs;
use std::path::Path;

use anyhow::Result;
use twinprof_formats::symbols::{self, Kept, Unstripped, awaits_bindgen};
use twinprof_measure::capture::backend::Backend;
use twinprof_measure::project::artifact::Artifact;
use twinprof_measure::project::source::Source;
use twinprof_measure::project::spec::WorkloadSpec;
use twinprof_measure::project::workload::{Workload, WorkloadKind};
use twinprof_measure::project::{build, recipe};
use twinprof_model::profile::{Anatomy, BackendName, BuildFacts, Facts};
use twinprof_model::system::compressed::{Compressed, Download};
use twinprof_model::system::step;

use crate::backends;

pub struct Shipped {
    pub file: Unstripped,
    pub facts: Facts,
    /// Whether a page fetches it, as it does a library's module and not a workload's.
    pub is_fetched: bool,
    workspace_root: Option<std::path::PathBuf>,
}

impl Shipped {
    pub fn given(path: &Path, namespace: &[String]) -> Result<Self> {
        if path.is_dir() {
            let flags = WorkloadSpec {
                pkg: vec![path.to_owned()],
                namespace: namespace.to_vec(),
                ..WorkloadSpec::default()
            };
            let package = Workload::find(None, flags, &std::env::current_dir()?)?;
            return Self::build(backends::for_packages()?, &Source::working_tree(package));
        }
        let file = Unstripped { kept: Kept::Everything, ..Unstripped::read(path)? };
        let backend = if file.is_wasm() { BackendName::WASM } else { BackendName::NATIVE };
        let workload = path.file_name().unwrap_or_default().display().to_string();
        let build = BuildFacts { workload, namespace: namespace.to_vec(), ..BuildFacts::default() };
        Ok(Self {
            is_fetched: file.is_wasm(),
            file,
            facts: Facts::of_build(backend, build),
            workspace_root: None,
        })
    }

    pub fn build(backend: &'static dyn Backend, source: &Source) -> Result<Self> {
        let workload = &source.workload;
        step(format_args!("{} · {} · building {source}", workload.name, backend.name()));
        let (mut builder, mut linked) = (backend, None);
        if matches!(workload.kind, WorkloadKind::Library(_) | WorkloadKind::Script { .. }) {
            let artifact = build::build(source, &backend.recipe(workload)?)?;
            let module = artifact.read()?;
            if awaits_bindgen(&module) {
                builder = backends::for_packages()?;
            }
            let relocations = fs::read(artifact.path().with_file_name(build::RELOCATIONS));
            linked = relocations.ok().map(|relocations| [module, relocations].concat());
        }
        let artifact = builder.build(source, &builder.recipe(workload)?)?;
        let mut shipped = Self::of_artifact(builder, &artifact, workload)?;
        shipped.file.linked = linked;
        shipped.facts.backend = backend.name();
        Ok(shipped)
    }

    pub fn fails_to_link(backend: &dyn Backend, source: &Source) -> bool {
        let linked =
            backend.recipe(&source.workload).and_then(|recipe| build::try_build(source, &recipe));
        !linked.is_ok_and(|linked| linked.is_ok())
    }

    pub fn of_artifact(
        backend: &dyn Backend,
        artifact: &Artifact,
        workload: &Workload,
    ) -> Result<Self> {
        let mut file = backend.read(artifact.path())?;
        let is_fetched = file.is_wasm()
            && (!file.glue.is_empty() || matches!(workload.kind, WorkloadKind::Library(_)));
        if is_fetched && file.kept == Kept::Nothing && recipe::ships_names(workload) {
            file.kept = Kept::Names;
        }
        let facts = Facts::of_build(backend.name(), artifact.facts.clone());
        Ok(Self { file, facts, is_fetched, workspace_root: artifact.workspace_root.clone() })
    }

    pub fn anatomy(&self) -> Result<Anatomy> {
        let mut anatomy = self.file.anatomy(Some(self.facts.clone()))?;
        if let Some((root, recipe)) =
            self.workspace_root.as_ref().zip(self.facts.build.recipe.as_ref())
        {
            symbols::restore_paths(&mut anatomy.profile, &recipe.rustflags, root);
        }
        Ok(anatomy)
    }

    /// Returns the size of the file alone: as it was given, or else without its names.
    pub fn total(&self, download: &Download) -> Compressed {
        if self.file.kept == Kept::Everything { download.module } else { download.stripped }
    }
}
