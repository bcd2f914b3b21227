//! Builds a workload with the user's own profile, lock file and flags, in a target folder of ours.

use std::io::BufReader;
use std::path::PathBuf;
use std::process::Stdio;

use anyhow::{Context, Result};
use cargo_metadata::{Artifact, Message};
use rustix::process::{Pid, Signal, kill_process};

use super::overrides::ProfileSettings;
use super::toolchain::Toolchain;
use super::workload::Workload;
use super::{git, library};
use crate::profile::BuildFacts;
use crate::system::failure::run_failure;
use crate::system::interrupt;

const DEFAULT_WASM_TARGET: &str = "wasm32-unknown-unknown";

#[derive(Clone, Copy, PartialEq)]
pub enum Flavor {
    Native,
    Wasm,
    /// LTO removes the functions through which allocations are counted.
    WasmWithoutLto,
}

pub struct Built {
    pub path: PathBuf,
    pub facts: BuildFacts,
    pub may_use_lto: bool,
}

pub fn build(workload: &Workload, flavor: Flavor) -> Result<Built> {
    let toolchain = Toolchain::of(workload.folder())?;
    // Named even for native, since the user's configuration may make wasm the default.
    let triple = match flavor {
        Flavor::Native => &toolchain.host,
        _ => workload.wasm_target.as_deref().unwrap_or(DEFAULT_WASM_TARGET),
    };
    let settings = ProfileSettings::of(workload);
    let artifacts = run_cargo(workload, flavor, triple, &settings)?.ok_or_else(|| {
        if let Some(remedy) = toolchain.missing_target(triple) {
            return run_failure!("{remedy}");
        }
        let hint = match triple {
            DEFAULT_WASM_TARGET => {
                ". If they come of a missing operating system, try --target wasm32-wasip1"
            }
            _ => "",
        };
        run_failure!(
            "{} does not build for {triple}; cargo's errors are above{hint}",
            workload.name
        )
    })?;

    let is_ours = |artifact: &&Artifact| {
        artifact.package_id == workload.package.id
            && artifact.target.src_path == workload.target.src_path
    };
    let executable =
        artifacts.iter().filter(is_ours).find_map(|artifact| artifact.executable.clone());
    let path: PathBuf = executable
        .with_context(|| format!("{} is not a program; give it a main function", workload.name))?
        .into();
    let facts = BuildFacts {
        workload: workload.name.clone(),
        namespace: library::namespace(workload, &artifacts),
        namespace_given: !workload.namespace.is_empty(),
        crates: library::crate_roots(&artifacts),
        revision: git::revision(workload.folder()),
        rustc: Some(toolchain.version),
        artifact_bytes: std::fs::metadata(&path)?.len(),
        debug_info: false,
    };
    Ok(Built { path, facts, may_use_lto: settings.may_use_lto })
}

/// `None` if the build fails.
fn run_cargo(
    workload: &Workload,
    flavor: Flavor,
    triple: &str,
    settings: &ProfileSettings,
) -> Result<Option<Vec<Artifact>>> {
    let without_lto = flavor == Flavor::WasmWithoutLto;
    let folder = if without_lto { "twinprof/build-without-lto" } else { "twinprof/build" };
    let mut cargo = super::cargo(workload.folder());
    cargo.args(["build", "--message-format", "json-render-diagnostics", "--target", triple]);
    // Without `-p`, cargo would unify features with the package's siblings.
    cargo.args(["-p", &workload.package.id.repr, workload.kind.flag(), &workload.target.name]);
    cargo
        .args(["--profile", &workload.profile, "--target-dir"])
        .arg(workload.target_folder.join(folder));
    cargo.args(workload.features.iter().flat_map(|features| ["--features", features]));
    cargo.args(settings.overrides(without_lto).iter().flat_map(|setting| ["--config", setting]));

    let (mut child, _guard) = interrupt::start(|| {
        let child = cargo.stdin(Stdio::null()).stdout(Stdio::piped()).spawn()?;
        let pid = Pid::from_child(&child);
        Ok((child, move || _ = kill_process(pid, Signal::INT)))
    })
    .context("cannot run cargo")?;
    let messages = Message::parse_stream(BufReader::new(child.stdout.take().context("no stdout")?));
    let artifacts = messages.map_while(Result::ok).filter_map(|message| match message {
        Message::CompilerArtifact(artifact) => Some(artifact),
        _ => None,
    });
    let artifacts = artifacts.collect();
    Ok(child.wait()?.success().then_some(artifacts))
}
