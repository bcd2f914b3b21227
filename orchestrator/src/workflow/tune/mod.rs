//! Finds the best build settings for a workload, and writes them down if asked to.

mod search;
mod workbench;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use search::Progress;
use twinprof_analysis::analysis::{Goal, Options, Search, Tuning};
use twinprof_measure::capture::backend::Role;
use twinprof_measure::capture::settings::Settings;
use twinprof_measure::project::cargo_target::{Kind, is_library};
use twinprof_measure::project::source::Source;
use twinprof_measure::project::spec::WorkloadSpec;
use twinprof_measure::project::workload::Workload;
use twinprof_measure::project::{check, path_from, settings_edit, wasm_opt};
use twinprof_model::profile::{Caveat, CaveatKind, Recipe, Variation};
use twinprof_model::system::digest::Hasher;
use twinprof_model::system::exchange::read_json;
use twinprof_model::system::{files, text};
use workbench::Builds;

use crate::workflow::choice::{BackendChoice, Chosen, one_backend};

pub struct Request {
    pub workload: Workload,
    /// The first of them is searched on, and the others may refuse its choice.
    pub backends: Option<BackendChoice>,
    pub goal: Goal,
    pub time: Duration,
    /// The core that two runs may share.
    pub core: Option<usize>,
    pub check: Option<String>,
    pub output_may_differ: bool,
    pub apply: bool,
}

pub fn tune(request: &Request) -> Result<Tuning> {
    let (Request { workload, goal, output_may_differ, .. }, began) = (request, Instant::now());
    let target = workload.cargo_target().context(
        "tune builds from source, and a module has none; try `twinprof ab --module FILE --set wasm-opt=-O3`",
    )?;
    let chosen = match request.backends {
        Some(choice) => choice.for_workload(workload, &Settings::default())?,
        None => Chosen {
            backends: vec![one_backend(None, Role::Tuning, workload)?],
            ..Chosen::default()
        },
    };
    let (left_out, backends) = (chosen.caveats(), chosen.backends);
    let backend = backends[0];
    let recipe = backend.recipe(workload)?;
    // The user's own build could not repeat it.
    let is_component = recipe.triple.ends_with("wasip2");
    let library = shipped_library(workload, &recipe);
    let has_rlib = |workload: &Workload| {
        workload
            .cargo_target()
            .is_some_and(|shipped| shipped.target.is_cdylib() && is_library(&shipped.target))
    };
    let options = Options {
        recipe,
        ignores_lto: has_rlib(library.as_ref().unwrap_or(workload)),
        has_wasm_opt: !is_component && wasm_opt::version().is_some(),
        has_avx2: twinprof_platform::processor::has_avx2(),
    };
    let shipped = library.clone().unwrap_or_else(|| workload.clone());
    let mut builds = Builds::new(request, library, &backends, began)?;
    builds.caveats.extend(left_out);
    let check = request.check.as_ref().or(workload.check.as_ref());
    let is_checked = builds.has_output || check.is_some();
    ensure!(
        is_checked || *output_may_differ || !request.apply,
        "{} has no output that repeats, so nothing would notice a setting that changes its results. Give \
         --check a command that tests them, or add --output-may-differ to write the settings unchecked",
        workload.name
    );
    let names: Vec<_> = backends.iter().map(|backend| backend.name().0).collect();
    let key = format!("{} {goal:?} {output_may_differ} {}", names.join(" "), builds.base_id());
    let memo: PathBuf =
        target.target_folder.join("twinprof/tuned").join(Hasher::new().add(key.as_bytes()).hex());
    // The user has seen a finished search's choice, and another search might end in another.
    let earlier =
        read_json::<Progress>(&memo).ok().filter(|earlier| request.apply || !earlier.is_finished);
    let mut search = Search {
        base: builds.base_size,
        output_may_differ: *output_may_differ,
        ..Search::default()
    };
    let progress = search::run(
        &mut search,
        &mut builds,
        *goal,
        &options,
        earlier.unwrap_or_default(),
        request.time,
    );
    files::write_if_changed(&memo, &serde_json::to_string(&progress)?, 0o644)?;
    let choice = search.choice.map(|index| &search.variants[index].variation);

    let mut notes = Caveat::merged(builds.caveats);
    if !is_checked {
        notes.push(CaveatKind::NoOutput
            .says("The workload has no output that repeats, so a variant that computes something else would not be noticed.")
            .with_remedy("Give --check a command that tests the results."));
    }
    if options.recipe.triple.starts_with("wasm") && !options.has_wasm_opt {
        let why = if is_component { "it cannot read a component" } else { "install binaryen" };
        notes.push(CaveatKind::NotTried.says(format!("wasm-opt was not tried: {why}.")));
    }
    if options.ignores_lto {
        let statement =
            "LTO was not tried: cargo gives none to a library that is both a cdylib and an rlib.";
        notes.push(
            CaveatKind::NotTried.says(statement).with_remedy(
                "To have it, ship a cdylib package of its own that wraps the library.",
            ),
        );
    }
    let mut lines = Vec::new();
    let mut passes_check = true;
    if let Some(choice) = choice {
        let edits = settings_edit::edits(workload, &shipped, &options.recipe, choice)?;
        let here = std::env::current_dir()?;
        for edit in &edits {
            lines.push((path_from(&here, &edit.path).display().to_string(), edit.lines()?));
        }
        if let Some(flags) = choice
            .wasm_opt
            .as_ref()
            .filter(|_| !workload.is_configured && !shipped.build.follows_wasm_pack)
        {
            let message = format!(
                "--apply cannot keep `wasm-opt {flags}`, since twinprof.toml has no table for this workload. \
                 Add it to your build, and give twinprof --wasm-opt={}.",
                text::shell_word(flags)
            );
            notes.push(CaveatKind::NotApplied.says(message));
        }
        if let Some(command) = check {
            passes_check = check::passes(command, &Source::working_tree(workload.varied(choice)))?;
        }
        if request.apply && passes_check {
            settings_edit::apply(&edits)?;
            notes.extend(overruled(choice, &backend.recipe(workload)?));
        }
    }
    Ok(Tuning {
        workload: workload.name.clone(),
        backend: backend.name(),
        ships: builds.ships,
        goal: *goal,
        is_applied: request.apply && passes_check && !lines.is_empty(),
        is_checked,
        fails_check: !passes_check,
        search,
        spent: began.elapsed(),
        lines,
        caveats: notes,
    })
}

/// Returns the cdylib that ships the workload's library, if the workload itself is not what ships.
fn shipped_library(workload: &Workload, recipe: &Recipe) -> Option<Workload> {
    let runs = workload
        .cargo_target()
        .filter(|_| workload.script().is_none() && recipe.triple.starts_with("wasm"))?;
    let by_path = runs.package.dependencies.iter().filter(|dependency| dependency.path.is_some());
    // A binary is what its package ships, whatever else that offers to C.
    let own = (runs.kind != Kind::Bin).then(|| runs.package.name.to_string());
    let mut packages = own.into_iter().chain(by_path.map(|dependency| dependency.name.clone()));
    packages.find_map(|package| {
        let (given, is_own) = (&workload.given, package == runs.package.name.as_str());
        let flags = WorkloadSpec {
            library: true,
            package: Some(package),
            wasm_opt: workload.build.wasm_opt.clone().or(given.wasm_opt.clone()),
            profile: Some(workload.build.profile.clone()).filter(|profile| profile != "bench"),
            features: workload.build.features.iter().filter(|_| is_own).cloned().collect(),
            no_default_features: is_own && given.no_default_features,
            all_features: is_own && given.all_features,
            ..WorkloadSpec::default()
        };
        Workload::find(None, flags, runs.folder()).ok()
    })
}

/// `now` is the recipe after the files were edited.
fn overruled(Variation { profile, rustflags, .. }: &Variation, now: &Recipe) -> Option<Caveat> {
    let has = |key: &str, value: &str| {
        now.profile_settings
            .get(&key.replace('"', ""))
            .is_some_and(|own| own == value.trim_matches('"'))
    };
    let keys = profile.iter().filter(|(key, value)| !has(key, value)).map(|(key, _)| key);
    let flags = rustflags
        .iter()
        .filter(|flag| !now.rustflags.contains(flag) && !now.added_rustflags.contains(flag));
    let lost = Vec::from_iter(keys.chain(flags).map(String::as_str)).join(", ");
    let message = format!(
        "Written, but not in effect: {lost}. RUSTFLAGS, a CARGO_PROFILE variable, cargo's \
         configuration or the bench profile overrules it; set it there."
    );
    (!lost.is_empty()).then(|| CaveatKind::Overruled.says(message))
}
