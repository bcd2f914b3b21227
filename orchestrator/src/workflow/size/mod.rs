//! Builds what would ship, and takes it apart.

mod subject;

use std::path::Path;

use anyhow::{Context, Result, ensure};
pub use subject::{Subject, find_subject};
use twinprof_analysis::analysis::Sizes;
use twinprof_formats::symbols::{Unstripped, awaits_bindgen};
use twinprof_measure::capture::backend::{Backend, Role};
use twinprof_measure::capture::count::count;
use twinprof_measure::capture::settings::Settings;
use twinprof_measure::instrument::CountRequest;
use twinprof_measure::project::recipe::Platform;
use twinprof_measure::project::source::Source;
use twinprof_measure::project::workload::{Workload, WorkloadKind};
use twinprof_model::profile::{Anatomy, BackendName, BuildFacts, CaveatKind, Facts, Profile};
use twinprof_model::system::compressed::Compressed;
use twinprof_model::system::failure::brief;
use twinprof_model::system::files::{self, PendingFile};
use twinprof_model::system::step;

use super::choice::BackendChoice;
use super::outputs::ensure_safe_for_build;
use crate::backends;
use crate::workflow::choice::one_backend;
use crate::workflow::prepare::{CountAllocations, Work, prepare_on};

/// One iteration enters all that a thousand do.
const CASE_RUN_NS: f64 = 1.0;

pub struct Request<'a> {
    pub backends: BackendChoice,
    pub against: Option<&'a str>,
    pub physical_only: bool,
    pub output: Option<&'a Path>,
}

struct Built {
    anatomy: Anatomy,
    is_wasm: bool,
    is_package: bool,
}

pub fn of_file(request: &Request, path: &Path, namespace: &[String]) -> Result<Sizes> {
    let output = request.open_output(&[path])?;
    let file = Unstripped::read(path)?;
    let backend = if file.is_wasm() { BackendName::WASM } else { BackendName::NATIVE };
    let workload = path.file_name().unwrap_or_default().display().to_string();
    let build = BuildFacts { workload, namespace: namespace.to_vec(), ..BuildFacts::default() };
    let anatomy = file.anatomy(Some(Facts::of_build(backend, build)));
    let anatomy = anatomy.with_context(|| format!("cannot use {}", path.display()))?;
    keep(output, &anatomy)?;
    Ok(request.sizes(&anatomy))
}

/// Returns the sizes on each back end.
pub fn of_build(request: &Request, Subject { measured, runs_it }: Subject) -> Result<Vec<Sizes>> {
    let names_module = request.output.is_some_and(|it| it.extension() == Some("wasm".as_ref()));
    let mut chosen = request.backends.for_workload(&measured, &Settings::default())?;
    if names_module && chosen.backends.len() > 1 {
        chosen.backends = vec![one_backend(None, Role::Counting, &measured)?];
    }
    ensure!(
        request.output.is_none() || chosen.backends.len() == 1,
        "-o keeps one file; add --backend native, or --backend wasm"
    );
    let mut output = request.open_output(measured.named_file().as_slice())?;
    let at_revision =
        |revision| Source::at_revision(std::slice::from_ref(&measured), revision, "base");
    let base = request.against.map(at_revision).transpose()?;
    let (is_library, source) =
        (matches!(measured.kind, WorkloadKind::Library(_)), Source::working_tree(measured));

    let (mut all, mut counted) = (Vec::new(), None);
    // wasm comes first, since a wasm-bindgen package has no native side to speak of.
    let mut backends = chosen.backends.clone();
    backends.sort_by_key(|backend| backend.capabilities().platform != Platform::Host);
    for (left, backend) in backends.into_iter().enumerate().rev() {
        let built = match build(backend, &source) {
            Err(error) if is_library && (left > 0 || !all.is_empty()) => {
                chosen.leave_out(backend.name(), &error.into());
                continue;
            }
            built => built?,
        };
        let mut sizes = request.sizes(&built.anatomy);
        if let Some(base) = base.iter().flatten().next() {
            let before = build(backend, base).with_context(|| format!("on the side of {base}"))?;
            sizes.set_against(request.sizes(&before.anatomy));
            sizes.caveats.extend(base.borrowing());
        } else if let Some(workload) = runs_it.as_ref().filter(|_| built.is_wasm) {
            join(&mut sizes, counted.get_or_insert_with(|| count_all(workload, backend)));
        }
        keep(output.take(), &built.anatomy)?;
        all.insert(0, sizes);
        if built.is_package {
            break;
        }
    }
    all[0].caveats.extend(chosen.caveats);
    Ok(all)
}

/// The size of the build that a capture ran, for as long as its private copy is kept.
pub fn of_capture(capture: &Profile) -> Option<Profile> {
    let facts = capture.facts.as_ref()?;
    let build = super::open::build_of(facts)?;
    let facts = Facts::of_build(facts.backend, facts.build.clone());
    Some(build.anatomy(Some(facts)).ok()?.profile)
}

fn build(backend: &'static dyn Backend, source: &Source) -> Result<Built> {
    let workload = &source.workload;
    step(format_args!("{} · {} · building {source}", workload.name, backend.name()));
    let build_by = |builder: &dyn Backend| {
        let artifact = builder.build(source, &builder.recipe(workload)?)?;
        anyhow::Ok((builder.read(artifact.path())?, artifact))
    };
    let (mut file, mut artifact) = build_by(backend)?;
    let is_package =
        matches!(workload.kind, WorkloadKind::Library(_)) && awaits_bindgen(&file.bytes);
    if is_package {
        (file, artifact) = build_by(backends::for_packages()?)?;
    }
    let mut anatomy =
        file.anatomy(Some(Facts::of_build(backend.name(), artifact.facts.clone())))?;
    artifact.restore_paths(&mut anatomy.profile);
    Ok(Built { anatomy, is_wasm: file.is_wasm(), is_package })
}

/// Counts the workload without wasm-opt, whose output does not say which functions were inlined.
fn count_all(workload: &Workload, preferred: &'static dyn Backend) -> Result<Profile> {
    let name = preferred.accepts(workload).is_ok().then(|| preferred.name());
    let mut source = Source::working_tree(workload.clone());
    source.workload.build.wasm_opt = None;
    let backend = one_backend(name, Role::Counting, workload)?;
    let prepared = prepare_on(&source, backend, CountAllocations::Nowhere)?;
    let loaded = Work::choose(&prepared, CASE_RUN_NS)?.load(&prepared, backend.name())?;
    count(&loaded, CountRequest { instructions: true, with_setup: true, ..CountRequest::default() })
}

fn join(sizes: &mut Sizes, counted: &Result<Profile>) {
    let is_related = |profile: &Profile| {
        let theirs = profile.facts.iter().flat_map(|it| &it.build.crates);
        let mut theirs = theirs.map(|it| &it.name).peekable();
        theirs.peek().is_none()
            || theirs.any(|name| sizes.namespace.iter().any(|it| it.starts_with(name)))
    };
    match counted {
        Ok(profile) if is_related(profile) => sizes.join(profile),
        Ok(_) => {}
        Err(error) => {
            let message = format!("Which functions run is unknown: {}", brief(error));
            sizes.caveats.push(CaveatKind::NotCounted.says(message));
        }
    }
}

fn keep(output: Option<PendingFile>, anatomy: &Anatomy) -> Result<()> {
    let Some(file) = output else { return Ok(()) };
    file.write(|out| Ok(std::io::Write::write_all(out, &anatomy.shipped)?))?;
    files::commit(vec![if anatomy.shipped.starts_with(b"\0asm") {
        file
    } else {
        file.executable()
    }])
}

impl Request<'_> {
    fn open_output(&self, inputs: &[&Path]) -> Result<Option<PendingFile>> {
        let open =
            |path| ensure_safe_for_build(path, inputs).and_then(|()| PendingFile::create(path));
        self.output.map(open).transpose()
    }

    fn sizes(&self, anatomy: &Anatomy) -> Sizes {
        let namespace = anatomy.profile.facts.as_ref().map_or(&[][..], |it| &it.build.namespace);
        Sizes::new(anatomy, Compressed::of(&anatomy.shipped), namespace, self.physical_only)
    }
}
