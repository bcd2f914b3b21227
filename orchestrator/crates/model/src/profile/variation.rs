//! Build settings that are tried on top of the user's own, with no edit to a manifest.

use std::collections::BTreeMap;

use crate::system::closest;

const PROFILE_KEYS: [&str; 7] = [
    "opt-level",
    "lto",
    "codegen-units",
    "panic",
    "overflow-checks",
    "debug-assertions",
    "incremental",
];

#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Variation {
    /// Cargo profile settings by dotted key, such as `package.png.opt-level`. The values are TOML.
    pub profile: BTreeMap<String, String>,
    pub rustflags: Vec<String>,
    pub wasm_opt: Option<String>,
}

impl Variation {
    /// The key by which `--set` gives wasm-opt's flags.
    pub const WASM_OPT: &str = "wasm-opt";

    /// Reads `KEY=VALUE`. cargo would only warn of an unknown key, and build the same code again.
    pub fn parse_setting(text: &str) -> Result<(String, String), String> {
        let (key, value) = text.split_once('=').ok_or("give a key and a value, such as lto=fat")?;
        let (key, value) = (key.trim(), value.trim());
        if key == Self::WASM_OPT {
            return Ok((key.to_owned(), value.to_owned()));
        }
        let in_profile = key.strip_prefix("profile.").and_then(|rest| rest.split_once('.'));
        let key = in_profile.map_or(key, |(_, key)| key);
        let (package, name) = key.rsplit_once('.').unwrap_or(("", key));
        if !PROFILE_KEYS.contains(&name) {
            let hint = closest(name, PROFILE_KEYS).map(|key| format!(" (did you mean {key}?)"));
            let (hint, known) = (hint.unwrap_or_default(), PROFILE_KEYS.join(", "));
            return Err(format!("{name} cannot be set{hint}; these can: {known}, wasm-opt"));
        }
        let key =
            match package.strip_prefix("package.").map(|quoted| quoted.trim_matches(['"', '\''])) {
                Some(package) => Self::key_for(package, name),
                None if package.is_empty() => name.to_owned(),
                None => return Err(format!("for one crate, write package.NAME.{name}")),
            };
        let value = value.parse().unwrap_or(toml::Value::from(value));
        let allowed: &[&str] = match name {
            "opt-level" => &["0", "1", "2", "3", "\"s\"", "\"z\""],
            "lto" => &["true", "false", "\"fat\"", "\"thin\"", "\"off\""],
            "panic" => &["\"unwind\"", "\"abort\""],
            "codegen-units" if value.as_integer() > Some(0) => return Ok((key, value.to_string())),
            "codegen-units" => return Err(format!("{name} is a number, from 1")),
            _ => &["true", "false"],
        };
        if !allowed.contains(&&*value.to_string()) {
            return Err(format!("{name} is one of {}", allowed.join(", ").replace('"', "")));
        }
        Ok((key, value.to_string()))
    }

    pub fn key_for(package: &str, key: &str) -> String {
        format!("package.{}.{key}", toml_edit::Key::new(package))
    }

    pub fn of_profile(settings: &[(&str, &str)]) -> Self {
        let profile = settings.iter().map(|(key, value)| (key.to_string(), value.to_string()));
        Self { profile: profile.collect(), ..Self::default() }
    }

    /// Combines two variations. `more` wins where both have a setting.
    pub fn and(&self, more: &Self) -> Self {
        Self {
            profile: self.profile.clone().into_iter().chain(more.profile.clone()).collect(),
            rustflags: [&self.rustflags[..], &more.rustflags].concat(),
            wasm_opt: more.wasm_opt.clone().or(self.wasm_opt.clone()),
        }
    }

    pub fn changes_compiling(&self) -> bool {
        !self.profile.is_empty() || !self.rustflags.is_empty()
    }

    /// Returns each setting's name, with its value as a person would write it.
    pub fn settings(&self) -> Vec<(String, String)> {
        let profile = self.profile.iter().map(|(key, value)| (key.clone(), value.replace('"', "")));
        let flags = (!self.rustflags.is_empty()).then(|| self.rustflags.join(" "));
        let others = [("rustflags", flags), ("wasm-opt", self.wasm_opt.clone())];
        profile
            .chain(others.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))))
            .collect()
    }
}

impl std::fmt::Display for Variation {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let settings = self.settings().into_iter().map(|(key, value)| match &*key {
            "rustflags" => value,
            "wasm-opt" if value.is_empty() => "no wasm-opt".to_owned(),
            "wasm-opt" => format!("{key} {value}"),
            _ => format!("{key}={value}"),
        });
        f.write_str(&Vec::from_iter(settings).join(", "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_setting_is_read_as_people_write_it() {
        for (text, key, value) in [
            ("opt-level=s", "opt-level", "\"s\""),
            ("opt-level = 3", "opt-level", "3"),
            ("profile.release.lto=\"fat\"", "lto", "\"fat\""),
            ("lto=true", "lto", "true"),
            ("package.*.opt-level=z", "package.\"*\".opt-level", "\"z\""),
            ("package.\"a-b\".opt-level=2", "package.a-b.opt-level", "2"),
        ] {
            assert_eq!(Variation::parse_setting(text), Ok((key.to_owned(), value.to_owned())));
        }
        let error = Variation::parse_setting("opt_level=3").unwrap_err();
        assert!(error.contains("did you mean opt-level?"), "{error}");
        let error = Variation::parse_setting("opt-level=9").unwrap_err();
        assert_eq!(error, "opt-level is one of 0, 1, 2, 3, s, z");
    }
}
