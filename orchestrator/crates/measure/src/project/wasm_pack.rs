//! Knows whether a package is built with wasm-pack, and which wasm-opt that then runs.

use std::fs;
use std::path::Path;

use serde_json::Value;
use twinprof_model::system::text::{self, shell_words};

use super::cargo_target::{CargoTarget, Kind};

/// The starts and ends of the names of files in which a project says how it is built.
const BUILD_NOTES: [&str; 8] =
    ["readme", "package.json", "makefile", "justfile", ".sh", ".yml", ".yaml", "config.js"];

#[derive(Clone)]
pub struct WasmPack {
    pub wasm_opt: Option<String>,
}

impl WasmPack {
    /// Returns the name under which wasm-pack keeps its settings for a profile of cargo's.
    pub fn profile_for(profile: &str) -> &str {
        if ["dev", "release"].contains(&profile) { profile } else { "custom" }
    }

    /// Returns `None` unless the package has settings for wasm-pack, or its project says to run it.
    pub fn of(target: &CargoTarget, profile: &str) -> Option<Self> {
        let package = &target.package;
        let uses_bindgen =
            package.dependencies.iter().any(|dependency| dependency.name == "wasm-bindgen");
        if target.kind != Kind::Cdylib || !uses_bindgen {
            return None;
        }
        let settings = &package.metadata["wasm-pack"];
        let folders = [
            target.folder(),
            &target.workspace_root,
            &target.workspace_root.join(".github/workflows"),
        ];
        if settings.is_null() && !folders.into_iter().any(mentions_it) {
            return None;
        }
        let profile = Self::profile_for(profile);
        let wasm_opt = match &settings["profile"][profile]["wasm-opt"] {
            Value::Array(flags) => Some(shell_words(
                &flags.iter().filter_map(Value::as_str).map(str::to_owned).collect::<Vec<_>>(),
            )),
            stated => stated.as_bool().unwrap_or(profile != "dev").then(|| "-O".to_owned()),
        };
        Some(Self { wasm_opt: wasm_opt.filter(|flags| !flags.is_empty()) })
    }
}

fn mentions_it(folder: &Path) -> bool {
    fs::read_dir(folder).into_iter().flatten().flatten().any(|entry| {
        let name = entry.file_name().to_string_lossy().to_lowercase();
        BUILD_NOTES.iter().any(|note| name.starts_with(note) || name.ends_with(note))
            && text::read(&entry.path()).is_ok_and(|text| {
                text.contains("wasm-pack build") || text.contains("wasm-pack-plugin")
            })
    })
}
