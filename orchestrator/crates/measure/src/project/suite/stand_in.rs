//! Writes the stand-in for a harness to the cache, as the package that it replaces.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;
use cargo_metadata::semver::{Op, Version};
use toml::Value;
use twinprof_model::system::digest::Hasher;
use twinprof_model::system::{files, folders};

use super::{Harness, Suite, library_name};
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
};

/// The features of any version of either harness that change nothing here. cargo resolves the whole
/// workspace, so another member may ask for one.
const IDLE_FEATURES: &str = "default async async-std async_futures async_smol async_std \
    cargo_bench_support csv csv_output futures html_reports plotters rayon real_blackbox smol tokio \
    help wrap_help dyn_thread_local internal_benches";
pub const WATCH_CLOCK: &str = "watch-clock";

pub struct StandIn {
    /// The folder that holds all of the stand-in's packages.
    pub folder: PathBuf,
    pub package_folder: PathBuf,
}

/// Writes the stand-in to a folder named by its contents, so that two revisions link the same code.
pub fn write(suite: &Suite, target: &CargoTarget, lock_file: &str) -> Result<StandIn> {
    let own = format!("harnesses/{}", suite.harness.name());
    let manifests = [
        (format!("{own}/Cargo.toml"), manifest(suite, target, &version(suite, lock_file))),
        (
            "harnesses/runner/Cargo.toml".to_owned(),
            package("twinprof-harness", "0.0.0")
                + &format!("[features]\ncount-allocations = []\n{WATCH_CLOCK} = []\n"),
        ),
        (
            "harnesses/divan-macros/Cargo.toml".to_owned(),
            package("twinprof-divan-macros", "0.0.0") + "[lib]\nproc-macro = true\n",
        ),
    ];
    let sources =
        manifests.iter().map(|(name, text)| (&**name, &**text)).chain(SOURCES.iter().copied());
    let digest =
        sources.clone().fold(Hasher::new(), |digest, (_, text)| digest.add(text.as_bytes()));
    let folder = folders::cache()?.join("stand-ins").join(digest.hex());
    for (name, text) in sources {
        // The user's rustflags may deny a warning that some later compiler has.
        let start = if name.ends_with("lib.rs") { "#![allow(warnings)] " } else { "" };
        files::write_if_changed(&folder.join(name), &[start, text].concat(), 0o644)?;
    }
    Ok(StandIn { package_folder: folder.join(own), folder })
}

fn package(name: &str, version: &str) -> String {
    format!("[package]\nname = \"{name}\"\nversion = \"{version}\"\nedition = \"2021\"\n")
}

fn manifest(suite: &Suite, target: &CargoTarget, version: &Version) -> String {
    let mut text = package(&suite.dependency.name, &version.to_string());
    text += &format!("[lib]\nname = \"{}\"\n", library_name(&suite.dependency));
    text += "[dependencies]\ntwinprof-harness = { path = \"../runner\" }\n";
    let mut features = Vec::from(
        ["count-allocations", WATCH_CLOCK]
            .map(|feature| (feature, vec![format!("twinprof-harness/{feature}")])),
    );
    match suite.harness {
        Harness::Divan => text += "twinprof-divan-macros = { path = \"../divan-macros\" }\n",
        Harness::Criterion => {
            text += "tokio = { version = \"1\", default-features = false, features = [\"rt\"], \
                     optional = true }\n";
            features.push(("async_tokio", vec!["dep:tokio".to_owned()]));
            features.push(("stable", vec!["async_tokio".to_owned()]));
        }
    }
    let passed_on = target.package.features.values().flatten().filter_map(|enabled| {
        let (key, feature) = enabled.split_once('/')?;
        (key.trim_end_matches('?') == suite.key()).then_some(feature)
    });
    let asked_for = suite.dependency.features.iter().map(String::as_str).chain(passed_on);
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
fn version(suite: &Suite, lock_file: &str) -> Version {
    let wanted = &suite.dependency;
    let locked = lock_file::versions(lock_file, &wanted.name).unwrap_or_default();
    let least = wanted.req.comparators.first().map(|bound| {
        let patch = if bound.op == Op::Exact { bound.patch.unwrap_or(0) } else { 999 };
        Version::new(bound.major, bound.minor.unwrap_or(0), patch)
    });
    let fitting = locked.into_iter().find(|version| wanted.req.matches(version));
    fitting.or(least).unwrap_or(Version::new(0, 0, 0))
}
