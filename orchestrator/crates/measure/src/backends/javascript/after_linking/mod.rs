//! The steps after linking: wasm-bindgen, and then wasm-opt.
//!
//! They make two modules: the one that ships, and one with debug info for the profile. The second
//! does not go through wasm-opt, which keeps DWARF's lines but loses or garbles its inlined
//! functions.

mod bindgen;
mod debug_info;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};
use twinprof_model::profile::Recipe;
use twinprof_model::system::digest::Hasher;
use twinprof_model::system::failure::run_failure;
use twinprof_model::system::lock::Lock;
use twinprof_model::system::scratch::Scratch;
use twinprof_model::system::{process, step};

use super::js_names::GLUE_FILE;
use crate::backends::wasm_build;
use crate::project::artifact::{Artifact, PrivateCopy, keep_recently_used};
use crate::project::build::artifact_store;
use crate::project::cargo_target::CargoTarget;
use crate::project::wasm_opt;

pub const BINDGEN: &str = "wasm-bindgen";
/// The folders beside an artifact's module. Each has its own glue, if there is any.
pub const SHIPPED: &str = "shipped";
pub const PROFILED: &str = "profiled";
/// The module with debug info, in [`PROFILED`].
pub const MODULE: &str = "module.wasm";
/// The steps take seconds on a large package, so this many of their latest results are kept.
const KEPT_RESULTS: usize = 4;

#[derive(Default)]
struct Steps {
    bindgen: Option<PathBuf>,
    wasm_opt: Option<String>,
}

pub fn apply(linked: Artifact, recipe: &Recipe, target: Option<&CargoTarget>) -> Result<Artifact> {
    if recipe.after_linking.is_empty() {
        return Ok(linked);
    }
    let (mut steps, mut key) = (Steps::default(), Hasher::new());
    for step in &recipe.after_linking {
        let version = match (step.strip_prefix(Recipe::WASM_OPT), target) {
            (Some(flags), _) => {
                steps.wasm_opt = Some(flags.to_owned());
                wasm_opt::version().unwrap_or_default()
            }
            (None, Some(target)) if step == BINDGEN => {
                let version = bindgen::locked_version(target)?;
                steps.bindgen = Some(bindgen::find_or_build(&version, target)?);
                version
            }
            (None, _) => bail!("there is no step `{step}` after linking"),
        };
        key = key.add(step.as_bytes()).add(version.as_bytes());
    }
    key = key.add(linked.files.digest.as_bytes()).add(env!("CARGO_PKG_VERSION").as_bytes());

    let scratch = Scratch::new()?;
    let results =
        target.map_or(scratch.file("results"), |t| t.target_folder.join("twinprof/linked"));
    let _lock = Lock::exclusive(&results, "is running the steps after linking")?;
    let folder = results.join(key.hex());
    let shipped = folder.join(linked.path().file_name().unwrap_or_default()).with_extension("wasm");
    if !shipped.exists() {
        step(format_args!("{} · {}", linked.facts.workload, recipe.after_linking.join(" · ")));
        let _ = fs::remove_dir_all(&folder);
        steps.run(&linked, &folder, &shipped)?;
    }
    keep_recently_used(&folder, KEPT_RESULTS);

    let others = [SHIPPED, PROFILED].map(|name| folder.join(name));
    let files = PrivateCopy::new(&shipped, &others, target.map(artifact_store).as_deref())?;
    let mut artifact = Artifact { files: files.into(), ..linked };
    artifact.facts.artifact_bytes = artifact.path().metadata()?.len();
    artifact.facts.artifact_digest = Some(artifact.files.digest.clone());
    Ok(artifact)
}

impl Steps {
    /// Runs the steps. `shipped` is written last, so its presence shows that the rest is complete.
    fn run(&self, linked: &Artifact, folder: &Path, shipped: &Path) -> Result<()> {
        let [for_shipping, for_profiling] = [SHIPPED, PROFILED].map(|name| folder.join(name));
        fs::create_dir_all(&for_shipping)?;
        fs::create_dir_all(&for_profiling)?;
        let [module, profiled] = [&for_shipping, &for_profiling].map(|folder| folder.join(MODULE));
        if let Some(tool) = &self.bindgen {
            generate_bindings(tool, &[], linked.path(), &for_shipping)?;
            generate_bindings(
                tool,
                &["--keep-debug", "--no-demangle"],
                linked.path(),
                &for_profiling,
            )?;
            fs::write(&profiled, debug_info::mend(&fs::read(&profiled)?)?)?;
        } else {
            fs::write(&module, wasm_build::read_module(linked.path())?)?;
            fs::copy(&module, &profiled)?;
        }
        if let Some(flags) = &self.wasm_opt {
            wasm_opt::optimize(&module, &module, flags)?;
            if let Some(library) = linked.facts.namespace.first().filter(|_| self.bindgen.is_some())
            {
                fs::write(&module, debug_info::name_exports(&fs::read(&module)?, library)?)?;
            }
        }
        Ok(fs::rename(module, shipped)?)
    }
}

/// Runs wasm-bindgen for the web target, whose glue is a plain ES module in every version and whose
/// wasm is the same as any other target's.
fn generate_bindings(tool: &Path, flags: &[&str], linked: &Path, folder: &Path) -> Result<()> {
    let mut command = Command::new(tool);
    command.args(["--target", "web", "--no-typescript"]).args(flags);
    command.arg("--out-dir").arg(folder).arg(linked).stderr(Stdio::piped());
    let output =
        process::output(&mut command).with_context(|| format!("cannot run {}", tool.display()))?;
    if !output.status.success() {
        let stderr = String::from_utf8_lossy(&output.stderr);
        return Err(run_failure!("{BINDGEN} failed ({}):\n{}", output.status, stderr.trim()));
    }
    let stem = linked.file_stem().unwrap_or_default().display();
    fs::rename(folder.join(format!("{stem}_bg.wasm")), folder.join(MODULE))?;
    fs::rename(folder.join(format!("{stem}.js")), folder.join(GLUE_FILE))?;
    // This makes Node load the snippets, which end in `.js`, as ES modules.
    Ok(fs::write(folder.join("package.json"), r#"{"type": "module"}"#)?)
}
