//! Builds what would ship, and takes it apart.

mod ran;
pub mod shipped;
mod subject;

use std::path::Path;

use anyhow::{Context, Result, ensure};
use shipped::Shipped;
pub use subject::{Subject, find_subject};
use twinprof_analysis::analysis::Sizes;
use twinprof_formats::symbols::Kept;
use twinprof_measure::capture::backend::{Backend, Role};
use twinprof_measure::capture::settings::Settings;
use twinprof_measure::project::artifact::Artifact;
use twinprof_measure::project::recipe::Platform;
use twinprof_measure::project::source::Source;
use twinprof_measure::project::workload::{Workload, WorkloadKind};
use twinprof_model::profile::{Anatomy, Facts, Profile};
use twinprof_model::system::files::{self, PendingFile};

use super::choice::{BackendChoice, one_backend};
use super::outputs::ensure_safe_for_build;

#[derive(Default)]
pub struct Request<'a> {
    pub backends: BackendChoice,
    /// A revision, or the path of a file or a package.
    pub against: Option<&'a str>,
    /// What to find the shortest way to.
    pub why: Option<&'a str>,
    pub physical_only: bool,
    pub output: Option<&'a Path>,
}

/// Measures a file or a package as it is.
pub fn of_path(request: &Request, path: &Path, namespace: &[String]) -> Result<Sizes> {
    let output = request.open_output(&[path])?;
    let shipped = Shipped::given(path, namespace)?;
    let (mut sizes, anatomy) =
        request.sizes(&shipped).with_context(|| format!("cannot use {}", path.display()))?;
    if let Some(base) = request.against {
        sizes.revision = Some(path.display().to_string());
        request.compare_with_path(&mut sizes, &shipped, base)?;
    }
    request.finish(&mut sizes, &anatomy, output)?;
    Ok(sizes)
}

/// Returns the sizes on each back end.
pub fn of_build(request: &Request, Subject { measured, runs_it }: Subject) -> Result<Vec<Sizes>> {
    let has_module = |folder: &str| {
        let mut entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
        entries.any(|entry| entry.path().extension() == Some("wasm".as_ref()))
    };
    let base_path = request
        .against
        .filter(|base| base.contains(['/', '.']) && Path::new(base).exists() || has_module(base));
    let is_module = |path: &Path| path.extension() == Some("wasm".as_ref()) || path.is_dir();
    let needs_module = request.why.is_some()
        || request.output.into_iter().chain(base_path.map(Path::new)).any(is_module);
    let mut chosen = request.backends.for_workload(&measured, &Settings::default())?;
    if needs_module && chosen.backends.len() > 1 {
        chosen.backends = vec![one_backend(None, Role::Counting, &measured)?];
    }
    ensure!(
        request.output.is_none() && base_path.is_none() || chosen.backends.len() == 1,
        "a file is of one back end; add --backend native, or --backend wasm"
    );
    let mut output = request.open_output(measured.named_file().as_slice())?;
    let at_revision =
        |revision| Source::at_revision(std::slice::from_ref(&measured), revision, "base");
    let base = request.against.filter(|_| base_path.is_none()).map(at_revision).transpose()?;
    let is_library = matches!(measured.kind, WorkloadKind::Library(_));
    let source = Source::working_tree(measured);
    let (mut all, mut counted) = (Vec::new(), None);

    // wasm comes first, since a wasm-bindgen package has no native side to speak of.
    let mut backends = chosen.backends.clone();
    backends.sort_by_key(|backend| backend.capabilities().platform != Platform::Host);
    for (left, backend) in backends.into_iter().enumerate().rev() {
        let shipped = match Shipped::build(backend, &source) {
            // A library may well be for one platform. A package whose later steps fail has no size.
            Err(error)
                if is_library
                    && (left > 0 || !all.is_empty())
                    && Shipped::fails_to_link(backend, &source) =>
            {
                chosen.leave_out(backend.name(), &error.into());
                continue;
            }
            shipped => shipped?,
        };
        let (mut sizes, anatomy) = request.sizes(&shipped)?;
        if let Some(base) = base.iter().flatten().next() {
            let before =
                Shipped::build(backend, base).with_context(|| format!("on the side of {base}"))?;
            sizes.set_against(request.sizes(&before)?.0);
            sizes.caveats.extend(base.borrowing());
        } else if let Some(base) = base_path {
            request.compare_with_path(&mut sizes, &shipped, base)?;
        } else if let Some(workload) =
            runs_it.as_ref().filter(|_| shipped.file.is_wasm() && request.why.is_none())
        {
            counted
                .get_or_insert_with(|| ran::Counted::new(workload, &source.workload, backend))
                .mark(&mut sizes);
        }
        request.finish(&mut sizes, &anatomy, output.take())?;
        all.insert(0, sizes);
        if !shipped.file.glue.is_empty() {
            break;
        }
    }
    all[0].caveats.extend(chosen.caveats());
    Ok(all)
}

/// Measures what another command has built.
pub fn of_artifact(
    backend: &'static dyn Backend,
    artifact: &Artifact,
    workload: &Workload,
) -> Result<Sizes> {
    Ok(Request::default().sizes(&Shipped::of_artifact(backend, artifact, workload)?)?.0)
}

/// The size of the build that a capture ran, for as long as its private copy is kept.
pub fn of_capture(capture: &Profile) -> Option<Profile> {
    let facts = capture.facts.as_ref()?;
    let build = super::open::build_of(facts)?;
    let facts = Facts::of_build(facts.backend, facts.build.clone());
    Some(build.anatomy(Some(facts)).ok()?.profile)
}

impl Request<'_> {
    fn open_output(&self, inputs: &[&Path]) -> Result<Option<PendingFile>> {
        let open =
            |path| ensure_safe_for_build(path, inputs).and_then(|()| PendingFile::create(path));
        self.output.map(open).transpose()
    }

    fn sizes(&self, shipped: &Shipped) -> Result<(Sizes, Anatomy)> {
        let file = &shipped.file;
        // Compressing takes longer than all the rest.
        let (download, anatomy) = std::thread::scope(|scope| {
            let download = scope.spawn(|| file.download());
            let anatomy = shipped.anatomy();
            (download.join().expect("compressing does not panic"), anatomy)
        });
        let (anatomy, download) = (anatomy?, download?);
        let mut sizes = Sizes::new(
            &anatomy,
            shipped.total(&download),
            &shipped.facts.build.namespace,
            self.physical_only,
        );
        sizes.download = shipped.is_fetched.then_some(download);
        Ok((sizes, anatomy))
    }

    /// Compares like with like: the base loses the names that a build's size leaves out, and two
    /// downloads are compared only if both have glue, or neither.
    fn compare_with_path(&self, sizes: &mut Sizes, shipped: &Shipped, base: &str) -> Result<()> {
        let measure = || {
            let mut given = Shipped::given(base.as_ref(), &sizes.namespace)?;
            if shipped.file.kept != Kept::Everything {
                given.file.kept = Kept::Names;
            }
            given.is_fetched &= given.file.glue.is_empty() == shipped.file.glue.is_empty();
            self.sizes(&given)
        };
        let (mut before, _) = measure().with_context(|| format!("cannot compare with {base}"))?;
        before.revision = Some(base.to_owned());
        sizes.set_against(before);
        Ok(())
    }

    fn finish(
        &self,
        sizes: &mut Sizes,
        anatomy: &Anatomy,
        output: Option<PendingFile>,
    ) -> Result<()> {
        self.why.map_or(Ok(()), |wanted| sizes.explain(anatomy, wanted))?;
        let Some(file) = output else { return Ok(()) };
        file.write(|out| Ok(std::io::Write::write_all(out, &anatomy.shipped)?))?;
        files::commit(vec![if anatomy.shipped.starts_with(b"\0asm") {
            file
        } else {
            file.executable()
        }])
    }
}
