//! How a workload's source is turned into what runs.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::system::digest::Hasher;

/// All that decides a build, besides its source and its compiler.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Recipe {
    pub triple: String,
    /// The cargo profile's name.
    pub profile: String,
    /// What the user's manifest, configuration and environment set in that profile.
    pub profile_settings: BTreeMap<String, String>,
    /// The profile settings that twinprof overrides, besides debug info. The values are TOML.
    pub overrides: BTreeMap<String, String>,
    pub features: BTreeSet<String>,
    /// cargo's `--no-default-features` and `--all-features`, if they are given.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub feature_flags: Vec<String>,
    /// The user's own rustflags, as cargo finds them for `triple`.
    pub rustflags: Vec<String>,
    /// The rustflags that twinprof adds to the user's.
    pub added_rustflags: Vec<String>,
    /// The variables that changed how cargo compiled. Their effects are in the fields above.
    pub variables: BTreeMap<String, String>,
    /// The steps after linking, in order, each as a command without its files.
    pub after_linking: Vec<String>,
}

impl Recipe {
    /// The prefix of the step in `after_linking` that runs wasm-opt.
    pub const WASM_OPT: &str = "wasm-opt ";

    /// Names the folder of what the recipe compiles. The steps after linking share that folder, and
    /// cargo keeps triples and profiles apart by itself.
    pub fn compilation_id(&self) -> String {
        let (triple, profile, after_linking) = Default::default();
        let compiled = Self { triple, profile, after_linking, ..self.clone() };
        Hasher::new().add(serde_json::json!(compiled).to_string().as_bytes()).hex()
    }

    pub fn uses_wasm_opt(&self) -> bool {
        self.after_linking.iter().any(|step| step.starts_with(Self::WASM_OPT))
    }

    pub fn uses_lto(&self) -> bool {
        let by_profile = self.overrides.get("lto").or(self.profile_settings.get("lto"));
        by_profile.is_some_and(|lto| !["false", "off", "n", "no"].contains(&lto.trim_matches('"')))
    }

    /// Each setting that differs, as `name: ours → theirs`.
    pub fn differences(&self, other: &Self) -> Vec<String> {
        let [ours, theirs] = [self, other].map(Self::settings);
        let names = BTreeSet::from_iter(ours.keys().chain(theirs.keys()));
        let difference = |name: &String| {
            let [before, after] =
                [&ours, &theirs].map(|side| side.get(name).map_or("unset", |v| v));
            (before != after).then(|| format!("{name}: {before} → {after}"))
        };
        names.into_iter().filter_map(difference).collect()
    }

    fn settings(&self) -> BTreeMap<String, String> {
        let own = [
            ("target", self.triple.clone()),
            ("profile", self.profile.clone()),
            ("features", Vec::from_iter(self.features.iter().cloned()).join(",")),
            ("feature flags", self.feature_flags.join(" ")),
            ("rustflags", [&self.rustflags[..], &self.added_rustflags].concat().join(" ")),
            ("after linking", self.after_linking.join(", ")),
        ];
        let own = own.into_iter().map(|(name, value)| (name.to_owned(), value));
        let settings = own.chain(self.profile_settings.clone()).chain(self.overrides.clone());
        settings.filter(|(_, value)| !value.is_empty()).collect()
    }
}
