//! Builds a source by a recipe, with the user's own profile, lock file and flags.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use twinprof_formats::symbols;
use twinprof_model::profile::{BuildFacts, Namespace, Recipe};
use twinprof_model::system::digest::Hasher;
use twinprof_model::system::failure::{Failure, FailureKind};
use twinprof_model::system::lock::Lock;
use twinprof_model::system::text::shell_words;
use twinprof_model::system::{files, say, text};
use twinprof_platform::{Os, System};

use super::artifact::{Artifact, PrivateCopy};
use super::cargo_configuration::{CargoConfiguration, LOCK_FILE_VARIABLE};
use super::cargo_target::{CargoTarget, Kind};
use super::invocation::Invocation;
use super::runner::Runner;
use super::saved_link::SavedLink;
use super::source::Source;
use super::spec::{DEFAULT_WASM_TARGET, Preopen};
use super::suite::mirror::{Mirror, reconsider_dependencies};
use super::suite::{self, Suite};
use super::tokens::BenchTokens;
use super::toolchain::Toolchain;
use super::{cargo, library, recipe, storage};
use crate::project::suite::Harness;

/// The file beside a library's module that has its relocations, by which `size` follows references.
pub const RELOCATIONS: &str = "relocations";

/// Compiles and links. The steps after linking are the back end's.
pub fn build(source: &Source, recipe: &Recipe) -> Result<Artifact> {
    try_build(source, recipe)?.map_err(BuildFailure::into_error)
}

/// A failed compilation, whose errors have not been shown yet.
pub struct BuildFailure {
    errors: Vec<String>,
    cause: String,
    remedies: Vec<String>,
}

impl BuildFailure {
    /// Shows cargo's errors.
    pub fn into_error(self) -> anyhow::Error {
        self.errors.iter().for_each(say);
        let above = if self.errors.is_empty() { "" } else { "; cargo's errors are above" };
        let remedies: String = self.remedies.iter().map(|remedy| format!(". {remedy}")).collect();
        let failure = Failure::new(FailureKind::Run, format!("{}{above}{remedies}", self.cause));
        failure.with_summary(Some(&self.cause)).into()
    }

    pub fn with_remedy(mut self, remedy: &str) -> Self {
        self.remedies.push(remedy.to_owned());
        self
    }
}

/// Builds, but returns a compiler's failure to a caller that has another recipe or a remedy to add.
pub fn try_build(source: &Source, recipe: &Recipe) -> Result<Result<Artifact, BuildFailure>> {
    let workload = &source.workload;
    if let Some(target) = workload.cargo_target() {
        return compile(source, target, recipe, workload.suite().cloned());
    }
    let module = workload.named_file().context("the workload has nothing to build")?;
    Ok(Ok(Artifact {
        files: PrivateCopy::new(module, &[], None)?.into(),
        facts: BuildFacts {
            workload: workload.name.clone(),
            namespace: Namespace::new(&workload.build.namespace, &[]).modules,
            namespace_given: true,
            // The working tree's revision says nothing of a module that was built elsewhere.
            revision: if source.is_working_tree() { None } else { source.revision() },
            artifact_bytes: module.metadata()?.len(),
            ships: workload.what_ships(),
            ..BuildFacts::default()
        },
        invocation: workload.invocation.clone(),
        workspace_root: None,
        notes: Vec::new(),
        link: None,
    }))
}

/// Where the private copies of a project's builds are.
pub fn artifact_store(target: &CargoTarget) -> PathBuf {
    target.target_folder.join("twinprof/artifacts")
}

/// Returns the folder to build in. Each way of compiling each checkout has its own. cargo tells
/// builds apart by neither the checkout nor a wrapper's flags, and would judge one fresh for the
/// other.
///
/// It does tell profiles apart, so variants share a folder, and with it their build scripts and
/// macros.
fn build_folder(
    target: &CargoTarget,
    recipe: &Recipe,
    is_suite: bool,
    is_variant: bool,
) -> PathBuf {
    let checkout = Hasher::new().add(target.workspace_root.as_os_str().as_encoded_bytes());
    let checkout = if is_suite { checkout.add(b"mirrored") } else { checkout };
    let (store, recipe) = if is_variant {
        (storage::VARIANTS, &Recipe { overrides: Default::default(), ..recipe.clone() })
    } else {
        ("twinprof/build", recipe)
    };
    target.target_folder.join(store).join(
        checkout
            .add(recipe.compilation_id().as_bytes())
            .add(recipe::debug_flags(&Recipe::default()).concat().as_bytes())
            .hex(),
    )
}

fn compile(
    source: &Source,
    target: &CargoTarget,
    recipe: &Recipe,
    mut suite: Option<Suite>,
) -> Result<Result<Artifact, BuildFailure>> {
    let workload = &source.workload;
    let toolchain = Toolchain::of(target.folder())?;
    let is_variant = workload.build.variation.changes_compiling();
    let folder = build_folder(target, recipe, suite.is_some(), is_variant);
    if is_variant {
        storage::trim_variants(&folder)?;
    }
    // The lock is held until the private copy is made.
    let lock = Lock::exclusive(&folder, &format!("is building in {}", folder.display()))?;
    let revision = source.revision();
    let mirror = suite.as_ref().map(|suite| Mirror::new(suite, target, &folder)).transpose()?;
    let mut command = command(target, recipe, &toolchain, &folder, mirror.as_ref())?;
    // cargo would write a mirror's or a revision's dependencies into a lock file that the user has
    // moved.
    if let Some(users) = CargoConfiguration::of(target.folder()).lock_file() {
        if let Some(mirror) = &mirror {
            command.env(LOCK_FILE_VARIABLE, mirror.lock_file());
        } else if !source.is_working_tree() {
            let copy = folder.join("Cargo.lock");
            files::write_if_changed(&copy, &text::read_if_present(&users)?, 0o644)?;
            command.env(LOCK_FILE_VARIABLE, copy);
        }
    }
    let runner = match target.kind {
        Kind::Cdylib => None,
        _ => Some(Runner::install(&mut command, &recipe.triple, &folder)?),
    };
    let mut outcome =
        cargo::run_hiding(&mut command, if mirror.is_some() { &cargo::LOCKING } else { &[] })?;
    if !outcome.succeeded {
        let is_own = outcome.failed_dependency(&target.package.name).is_none();
        if let Some(suite) = suite.as_mut().filter(|_| is_own || recipe.triple != toolchain.host)
            && reconsider_dependencies(suite, target, is_own.then_some(&outcome.errors))
        {
            drop(lock);
            return compile(source, target, recipe, Some(suite.clone()));
        }
        return Ok(Err(failure(target, recipe, &toolchain, outcome, suite.as_ref())));
    }
    if let Some(mirror) = &mirror {
        mirror.restore(&mut outcome.artifacts);
        mirror.keep_first_lock_file()?;
    }
    outcome.report_warnings();

    let (main, mut libraries) = products(target, &outcome.artifacts)
        .with_context(|| format!("{} is not a program; give it a main function", workload.name))?;
    let annotated = with_merged_names(&main, &outcome.artifacts, &folder)?;
    libraries.extend(
        annotated
            .as_ref()
            .filter(|_| target.kind == Kind::Cdylib)
            .map(|_| folder.join(RELOCATIONS)),
    );
    let files = PrivateCopy::new(
        annotated.as_ref().unwrap_or(&main),
        &libraries,
        Some(&artifact_store(target)),
    )?;
    let mut invocation =
        Invocation { folder: target.folder().to_owned(), ..workload.invocation.clone() };
    if let Some(runner) = runner {
        let launch = runner.launch(&command)?;
        invocation.arguments.extend(launch.arguments);
        invocation.cargo_variables = launch.environment;
        for (_, value) in
            invocation.cargo_variables.iter_mut().filter(|(n, _)| n == Os::LIBRARY_PATH)
        {
            *value = format!("{}:{value}", files.folder().display());
        }
    }
    if let Some(mirror) = &mirror {
        invocation
            .cargo_variables
            .iter_mut()
            .for_each(|(_, value)| *value = mirror.original(value));
    }
    if workload.is_bench() && recipe.triple.starts_with("wasm32-wasi") {
        // The bench reads the project's files by the paths that it would use natively.
        let root = Preopen::from(target.workspace_root.display().to_string());
        let package = Preopen { host: target.folder().to_owned(), guest: ".".to_owned() };
        invocation.preopens.splice(..0, [root, package]);
        if suite.is_none() {
            // A bench with no harness takes its settings from variables, which natively it inherits.
            let tokens = BenchTokens::of_crate(target.target.src_path.as_ref());
            invocation.cargo_variables.extend(tokens.named_variables());
        }
    }
    let facts = BuildFacts {
        workload: workload.name.clone(),
        namespace: library::namespace(&workload.build.namespace, target, &outcome.artifacts),
        namespace_given: !workload.build.namespace.is_empty(),
        crates: library::crate_roots(&outcome.artifacts),
        revision,
        rustc: Some(toolchain.version),
        artifact_bytes: main.metadata()?.len(),
        artifact_digest: Some(files.digest.clone()),
        main_file: Some(workload.script().map_or(target.main_file(), |script| {
            super::path_from(&target.workspace_root, script).display().to_string()
        })),
        recipe: Some(recipe.clone()),
        ships: workload.what_ships().filter(|_| recipe.triple != toolchain.host),
        ..BuildFacts::default()
    };
    Ok(Ok(Artifact {
        files: files.into(),
        facts,
        invocation,
        workspace_root: Some(target.workspace_root.clone()),
        notes: Vec::new(),
        link: SavedLink::find(&folder, &main).map(Into::into),
    }))
}

fn command(
    target: &CargoTarget,
    recipe: &Recipe,
    toolchain: &Toolchain,
    folder: &Path,
    mirror: Option<&Mirror>,
) -> Result<Command> {
    let subcommand = match target.kind {
        Kind::Bin | Kind::Example => "run",
        Kind::Bench => "bench",
        Kind::Cdylib => "build",
    };
    let mut cargo = cargo::compiling(subcommand, target.folder(), folder);
    cargo.args(["--target", &recipe.triple, "--profile", &recipe.profile]);
    // Without `-p`, cargo would unify features with the package's siblings.
    match mirror {
        None => cargo.args(["-p", &target.package.id.repr]),
        Some(mirror) => {
            let package = format!("{}@{}", target.package.name, target.package.version);
            // A build script's `git status` would write the mirror's state to the user's index.
            cargo.env("GIT_OPTIONAL_LOCKS", "0");
            cargo.args(["-p", &package, "--manifest-path"]).arg(mirror.manifest())
        }
    };
    cargo.args(target.cargo_flags());
    cargo.args(recipe.features.iter().flat_map(|feature| ["--features", feature]));
    cargo.args(&recipe.feature_flags);
    cargo.args(recipe::config_arguments(target, recipe).iter().flat_map(|s| ["--config", s]));
    for name in super::build_variables::of_this_process().keys() {
        cargo.env_remove(name);
    }
    cargo.envs(&recipe.variables);

    let (mut lines, remapping) = mirror.map(Mirror::for_rustc).unwrap_or_default();
    // One wrapper serves every target: with another, cargo would ask rustc about itself again.
    let (host, saving) = (&toolchain.host, SavedLink::for_rustc(&target.target.name, folder));
    lines += &format!("case \" $* \" in *\" --target {host} \"*)\n{saving};; esac\n");
    // As cargo's own rustflags do, these leave build scripts and macros alone.
    let added = shell_words(&[&recipe::debug_flags(recipe)[..], &recipe.added_rustflags].concat());
    lines += &format!("case \" $* \" in *\" --target \"*) set -- \"$@\" {added} ;; esac\n");
    lines += "case \" $* \" in *' cdylib '*' --target wasm32-unknown-unknown '*) set -- \"$@\" -Clink-arg=--emit-relocs ;; esac\n";
    let users = CargoConfiguration::of(target.folder()).rustc_wrapper();
    let [users, flags] = [users.as_slice(), &remapping].map(shell_words);
    // A wrapper adds to the user's rustflags, where any source of flags would replace them.
    let wrapper = folder.join("add-rustflags");
    files::write_if_changed(
        &wrapper,
        &format!("#!/bin/sh\n{lines}exec {users} \"$@\" {flags}\n"),
        0o755,
    )?;
    cargo.env("RUSTC_WRAPPER", wrapper);
    Ok(cargo)
}

/// Returns the workload's own file, and then its dynamically linked Rust libraries and its dSYM.
fn products(
    target: &CargoTarget,
    artifacts: &[cargo_metadata::Artifact],
) -> Option<(PathBuf, Vec<PathBuf>)> {
    let own = artifacts.iter().find(|artifact| {
        // A library that is benchmarked may be built as a library too.
        let is_product = artifact.executable.is_some() || target.kind == Kind::Cdylib;
        artifact.package_id == target.package.id && artifact.target == target.target && is_product
    })?;
    let kinds = [Some("wasm"), Some(std::env::consts::DLL_EXTENSION)];
    let module = || own.filenames.iter().find(|file| kinds.contains(&file.extension()));
    let main = own.executable.as_ref().or_else(module)?;
    let libraries = artifacts.iter().filter(|artifact| artifact.target.is_dylib());
    let libraries = (libraries.flat_map(|artifact| &artifact.filenames))
        .filter(|file| file.extension() == Some(std::env::consts::DLL_EXTENSION));
    let dsym = own.filenames.iter().filter(|file| file.extension() == Some("dSYM"));
    Some((main.into(), libraries.chain(dsym).map(PathBuf::from).collect()))
}

/// Copies a wasm module, with every name of its merged functions and with its relocations in a file
/// of their own. Returns `None` if that changes nothing.
fn with_merged_names(
    main: &Path,
    artifacts: &[cargo_metadata::Artifact],
    folder: &Path,
) -> Result<Option<PathBuf>> {
    if main.extension() != Some("wasm".as_ref()) {
        return Ok(None);
    }
    let linked = std::fs::read(main)?;
    let libraries = Vec::from_iter(artifacts.iter().flat_map(|artifact| &artifact.filenames));
    let (plain, relocations) = if symbols::is_component(&linked) {
        (linked.clone(), Vec::new())
    } else {
        symbols::split_relocations(&linked)?
    };
    std::fs::write(folder.join(RELOCATIONS), relocations)?;
    let module = symbols::replace_own_modules(&plain, |_, module| {
        let mut annotated = module.to_vec();
        symbols::append_aliases(&mut annotated, &libraries);
        Ok(annotated)
    })?;
    if module == linked {
        return Ok(None);
    }
    let copy = folder.join(main.file_name().unwrap_or_default());
    std::fs::write(&copy, module).with_context(|| format!("cannot write {}", copy.display()))?;
    Ok(Some(copy))
}

fn failure(
    target: &CargoTarget,
    recipe: &Recipe,
    toolchain: &Toolchain,
    outcome: cargo::Outcome,
    suite: Option<&Suite>,
) -> BuildFailure {
    let triple = &recipe.triple;
    if let Some(summary) = toolchain.missing_target(triple) {
        return BuildFailure { errors: Vec::new(), cause: summary, remedies: Vec::new() };
    }
    let is_stand_in =
        |name: &str| Harness::of_package(name).is_some() || name.starts_with("twinprof-");
    let dependency = match outcome.failed_dependency(&target.package.name) {
        Some(name) if suite.is_some() && is_stand_in(name) => {
            ", because twinprof's stand-in for its harness does not. That is no fault of your code"
                .to_owned()
        }
        _ => outcome.because_of_dependency(&target.package.name),
    };
    let is_own = outcome.failed_dependency(&target.package.name).is_none();
    let first_error = outcome.errors.first().and_then(|error| error.lines().next());
    // A suite that is left out shows only its cause, so the cause must not blame the user's code.
    let blame = suite.filter(|_| *triple == toolchain.host && is_own).map_or(String::new(), |suite| {
        let harness = suite.harnesses[0].harness.name();
        format!(". If `cargo bench` builds it, the fault is with twinprof's stand-in for {harness}, and not with your code")
    });
    let lacking =
        outcome.lacking_feature().filter(|name| target.package.features.contains_key(*name));
    let blame = lacking.map_or(blame, |name| format!(". Give --features {name}"));
    let has_remedy = lacking.is_some();
    let cause = format!(
        "{} does not build for {triple}{dependency}{}{blame}",
        target.target.name,
        first_error.map_or(String::new(), |line| format!(" ({line})"))
    );
    let mut failure = BuildFailure { errors: outcome.errors, cause, remedies: Vec::new() };
    if *triple != toolchain.host && target.kind != Kind::Cdylib && !has_remedy {
        if triple == DEFAULT_WASM_TARGET {
            let remedy = match toolchain.missing_target(suite::WASM_TARGET) {
                Some(_) if suite.is_some() => "run `rustup target add wasm32-wasip1`",
                _ => "try --target wasm32-wasip1",
            };
            failure = failure
                .with_remedy(&format!("If they come of a missing operating system, {remedy}"));
        }
        if suite.is_none() {
            failure = failure.with_remedy(
                "To profile natively only, run `twinprof record native`, or set `native-only = true` \
                 for the workload in twinprof.toml",
            );
        }
    }
    failure
}
