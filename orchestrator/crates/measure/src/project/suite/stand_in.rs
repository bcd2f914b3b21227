//! Writes the stand-in for a harness to the cache, as the package that it replaces.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;
use cargo_metadata::semver::{Op, Version};
use toml::Value;
use twinprof_model::system::digest::Hasher;
use twinprof_model::system::{files, folders};

use super::{Harness, Suite, UsedHarness};
use crate::project::cargo_target::CargoTarget;
use crate::project::lock_file;

macro_rules! sources {
    ($($embedded:literal in $folder:literal: $($file:literal)*;)*) => {
        [$($((
            concat!($folder, "/src/", $file, ".rs"),
            include_str!(concat!("../../../embedded/", $embedded, "/", $file, ".rs")),
        ),)*)*]
    };
}

const SOURCES: &[(&str, &str)] = &sources! {
    "shim" in "wasm-shim": "allocations" "channel" "live" "stacks" "thread";
    "harness" in "harnesses/runner": "lib" "clock_watch" "host" "output" "plan" "stopwatch" "timing";
    "criterion" in "harnesses/criterion":
        "lib" "async_executor" "bencher" "group" "legacy" "measurement" "settings";
    "divan" in "harnesses/divan": "lib" "arguments" "bencher" "counter" "registry";
    "divan-macros" in "harnesses/divan-macros": "lib" "syntax";
    "libtest" in "harnesses/libtest": "lib" "bench";
    "bencher" in "harnesses/bencher": "lib";
    "gungraun" in "harnesses/gungraun": "lib";
    "gungraun-macros" in "harnesses/gungraun-macros": "lib";
};

/// The features of any version of any harness that change nothing here. cargo resolves the whole
/// workspace, so another member may ask for one.
const IDLE_FEATURES: &str = "default async async-std async_futures async_smol async_std \
    cargo_bench_support csv csv_output futures html_reports plotters rayon real_blackbox smol tokio \
    help wrap_help dyn_thread_local internal_benches benchmark client_requests client_requests_defs";
pub const WATCH_CLOCK: &str = "watch-clock";

pub struct StandIn {
    /// The folder that holds all of the stand-in's packages.
    pub folder: PathBuf,
    /// The package that replaces each of the suite's harnesses, in their order.
    pub package_folders: Vec<PathBuf>,
}

/// Writes the stand-ins to a folder named by its contents, so that two revisions link the same code.
pub fn write(suite: &Suite, target: &CargoTarget, lock_file: &str) -> Result<StandIn> {
    let mut manifests = Vec::new();
    for used in &suite.harnesses {
        let version = version(used, lock_file);
        manifests.push((
            format!("harnesses/{}-{version}", used.package),
            manifest(used, target, &version),
        ));
    }
    let default = Value::from(Vec::from_iter(suite.keeps_outputs.then_some("outputs")));
    let features = format!(
        "[features]\ndefault = {default}\noutputs = []\ncount-allocations = []\n{WATCH_CLOCK} = []\n"
    );
    manifests
        .push(("harnesses/runner".to_owned(), package("twinprof-harness", "0.0.0") + &features));
    for name in ["divan-macros", "gungraun-macros"] {
        let manifest = package(&format!("twinprof-{name}"), "0.0.0") + "[lib]\nproc-macro = true\n";
        manifests.push((format!("harnesses/{name}"), manifest));
    }
    let texts =
        manifests.iter().map(|(_, text)| &**text).chain(SOURCES.iter().map(|(_, text)| *text));
    let digest = texts.fold(Hasher::new(), |digest, text| digest.add(text.as_bytes()));
    let folder = folders::cache()?.join("stand-ins").join(digest.hex());
    for (package, text) in &manifests {
        files::write_if_changed(&folder.join(package).join("Cargo.toml"), text, 0o644)?;
    }
    for (name, text) in SOURCES {
        files::write_if_changed(&folder.join(name), text, 0o644)?;
    }
    let package_folders = manifests[..suite.harnesses.len()]
        .iter()
        .map(|(package, _)| folder.join(package))
        .collect();
    Ok(StandIn { package_folders, folder })
}

fn package(name: &str, version: &str) -> String {
    format!("[package]\nname = \"{name}\"\nversion = \"{version}\"\nedition = \"2021\"\n")
}

fn manifest(used: &UsedHarness, target: &CargoTarget, version: &Version) -> String {
    let mut text = package(&used.package, &version.to_string());
    text += &format!(
        "[lib]\nname = \"{}\"\npath = \"../{}/src/lib.rs\"\n",
        used.library_name(),
        used.harness.name()
    );
    text += "[dependencies]\ntwinprof-harness = { path = \"../runner\" }\n";
    let mut features = Vec::from(
        ["count-allocations", WATCH_CLOCK]
            .map(|feature| (feature, vec![format!("twinprof-harness/{feature}")])),
    );
    match used.harness {
        Harness::Libtest | Harness::Bencher => {}
        Harness::Divan | Harness::Gungraun => {
            text += &format!(
                "twinprof-{0}-macros = {{ path = \"../{0}-macros\" }}\n",
                used.harness.name()
            );
        }
        Harness::Criterion => {
            text += "tokio = { version = \"1\", default-features = false, features = [\"rt\"], \
                     optional = true }\n";
            features.push(("async_tokio", vec!["dep:tokio".to_owned()]));
            features.push(("stable", vec!["async_tokio".to_owned()]));
        }
    }
    let passed_on = target.package.features.values().flatten().filter_map(|enabled| {
        let (key, feature) = enabled.split_once('/')?;
        (key.trim_end_matches('?') == used.key()).then_some(feature)
    });
    let asked_for = used.features.iter().map(String::as_str).chain(passed_on);
    let mut idle = BTreeSet::from_iter(IDLE_FEATURES.split_whitespace().chain(asked_for));
    idle.retain(|name| features.iter().all(|(own, _)| own != name));
    text += "[features]\n";
    for (name, enables) in
        features.into_iter().chain(idle.into_iter().map(|feature| (feature, Vec::new())))
    {
        text += &format!("{} = {}\n", Value::from(name), Value::from(enables));
    }
    text
}

/// Picks a version that fits the user's requirement, so that a crate that extends the harness, as
/// pprof does, gets the stand-in too.
fn version(wanted: &UsedHarness, lock_file: &str) -> Version {
    let locked = lock_file::versions(lock_file, &wanted.package).unwrap_or_default();
    let least = wanted.requirement.comparators.first().map(|bound| {
        let patch = if bound.op == Op::Exact { bound.patch.unwrap_or(0) } else { 999 };
        Version::new(bound.major, bound.minor.unwrap_or(0), patch)
    });
    let fitting = locked.into_iter().find(|version| wanted.requirement.matches(version));
    fitting.or(least).unwrap_or(Version::new(0, 0, 0))
}
