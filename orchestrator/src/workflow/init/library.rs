//! Chooses the library that a new workload depends on, and checks that it can be profiled.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use cargo_metadata::{Metadata, Package, Target};
use twinprof_measure::project::cargo;
use twinprof_measure::project::cargo_target::is_library;
use twinprof_measure::project::library::SHIM_PACKAGE;
use twinprof_measure::project::spec::DEFAULT_WASM_TARGET;
use twinprof_measure::project::toolchain::Toolchain;
use twinprof_model::system::failure::run_failure;
use twinprof_model::system::scratch::Scratch;
use twinprof_model::system::{interrupt, say, step};

use super::Request;

pub struct Library<'a> {
    pub package: &'a Package,
    pub target: &'a Target,
    /// A remark for the user, if the library was a guess.
    pub remark: Option<String>,
}

impl<'a> Library<'a> {
    pub fn choose(workspace: &'a Metadata, request: &Request) -> Result<Self> {
        let members = Vec::from_iter(
            workspace.packages.iter().filter(|package| package.name.as_str() != SHIM_PACKAGE),
        );
        let libraries = Vec::from_iter(
            members.iter().copied().filter(|package| package.targets.iter().any(is_library)),
        );
        let names =
            Vec::from_iter(libraries.iter().map(|package| package.name.as_str())).join(", ");
        let here = request.folder.canonicalize()?;
        let around = members.iter().copied().filter(|package| {
            package.manifest_path.parent().is_some_and(|folder| here.starts_with(folder))
        });
        let current = around.max_by_key(|package| package.manifest_path.as_str().len());

        // Of several, the likeliest is named like the workspace, is published, and builds on the
        // others.
        let likelihood = |package: &&Package| {
            let is_member = |name: &str| libraries.iter().any(|other| other.name.as_str() == name);
            let uses = package
                .dependencies
                .iter()
                .filter(|dependency| is_member(&dependency.name))
                .count();
            (
                workspace.workspace_root.file_name() == Some(&package.name),
                package.publish.is_none(),
                uses,
            )
        };
        let (package, is_guess) =
            match (&request.package, current.filter(|package| libraries.contains(package))) {
                (Some(wanted), _) => {
                    let found = members.iter().find(|package| package.name.as_str() == wanted);
                    (
                    *found.with_context(|| {
                        format!(
                            "there is no package named {wanted}; the libraries here are: {names}"
                        )
                    })?,
                    false,
                )
                }
                (None, Some(current)) => (current, false),
                (None, None) => {
                    let likeliest = libraries
                        .iter()
                        .rev()
                        .copied()
                        .max_by_key(likelihood)
                        .or(current)
                        .or(members.first().copied());
                    (likeliest.context("this workspace has no packages")?, libraries.len() > 1)
                }
            };

        let Some(target) = package.targets.iter().find(|target| is_library(target)) else {
            let name = &package.name;
            ensure!(
                !package.targets.iter().any(|target| target.is_cdylib() || target.is_staticlib()),
                "{name}'s library cannot be linked into a Rust program; add \"rlib\" to its crate-type"
            );
            bail!(
                "{name} has no library for a workload to call. Move the code to profile into \
                 src/lib.rs, or profile a binary as it is with `twinprof record both --bin NAME`"
            )
        };
        let remark = is_guess.then(|| format!("Of the libraries {names}, the workload depends on {}; add others in its Cargo.toml.", package.name));
        Ok(Self { package, target, remark })
    }

    /// Fails if the library does not compile for wasm. Without the target's standard library, it
    /// only warns.
    pub fn ensure_it_compiles_for_wasm(&self, root: &Path, triple: Option<&str>) -> Result<()> {
        let triple = triple.unwrap_or(DEFAULT_WASM_TARGET);
        if let Some(remedy) = Toolchain::of(root)?.missing_target(triple) {
            say(format_args!("! There is {remedy}"));
            return Ok(());
        }
        step(format_args!("checking that {} compiles for {triple}", self.package.name));
        let lock_file = root.join("Cargo.lock");
        let locked = std::fs::read(&lock_file).ok();
        let restore = move || match &locked {
            Some(locked) if std::fs::read(&lock_file).is_ok_and(|now| now == *locked) => {}
            Some(locked) => drop(std::fs::write(&lock_file, locked)),
            None => drop(std::fs::remove_file(&lock_file)),
        };
        let (scratch, _guard) = (Scratch::new()?, interrupt::on_interrupt(restore.clone()));
        let mut check = cargo::compiling("check", root, scratch.path());
        let outcome =
            cargo::run(check.args(["--lib", "--target", triple, "-p", &self.package.id.repr]));
        restore();

        let outcome = outcome?;
        if outcome.succeeded {
            return Ok(());
        }
        let other_target = match triple {
            DEFAULT_WASM_TARGET => {
                "If it needs an operating system, run `twinprof init --target wasm32-wasip1`. "
            }
            _ => "",
        };
        Err(run_failure!(
            "{} does not compile for {triple}{}. Nothing was changed.\n{}\n{other_target}To profile natively only, run `twinprof init --native-only`",
            self.package.name,
            outcome.because_of_dependency(&self.package.name),
            outcome.errors.first().map_or("", |error| error.trim_end()),
        ))
    }
}
