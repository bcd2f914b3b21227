//! How a workload is built and run. Flags and twinprof.toml fill the same struct, so that every
//! setting works in both and under every command.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::builder::NonEmptyStringValueParser;
use clap::{Args, FromArgMatches};
use indexmap::IndexMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Value};
use twinprof_model::system::text::{parse_seconds, shell_words};

use crate::project::engine_options::EngineOptions;

/// What the user says of a workload, before it is checked and what is left out is worked out.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Args)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[command(next_help_heading = "What to build", about = None, long_about = None)]
pub struct WorkloadSpec {
    /// A binary
    #[arg(long, value_name = "NAME", group = "choice")]
    pub bin: Option<String>,
    /// An example
    #[arg(long, value_name = "NAME", group = "choice")]
    pub example: Option<String>,
    /// A suite of benchmarks, or a bench with `harness = false` and a `main` of its own
    #[arg(long, value_name = "NAME", group = "choice")]
    pub bench: Option<String>,
    /// One case of the suite, or else those that match [default: all, each as a phase]
    #[arg(long, value_name = "PATTERN", allow_hyphen_values = true)]
    pub case: Option<String>,
    /// A .wasm or .wat file, in place of a build
    #[arg(long, value_name = "FILE", group = "choice", conflicts_with_all = ["manifest_path", "package", "features", "profile", "target"])]
    pub module: Option<PathBuf>,
    /// A script that calls the package's wasm-bindgen exports, for a JavaScript engine
    #[arg(long, value_name = "FILE.mjs", group = "choice")]
    pub script: Option<PathBuf>,
    /// A package that wasm-pack or npm gave, in place of a build; `ab` and `size` compare two
    #[arg(long, value_name = "DIR")]
    #[serde(with = "one_folder")]
    pub pkg: Vec<PathBuf>,
    /// The project's Cargo.toml
    #[arg(long, value_name = "PATH")]
    pub manifest_path: Option<PathBuf>,
    /// The package that holds the workload
    #[arg(short, long)]
    pub package: Option<String>,
    /// Features to turn on, as for cargo
    #[arg(long)]
    pub features: Vec<String>,
    /// Leave out the package's default features
    #[arg(long)]
    #[serde(rename = "default-features", with = "negated")]
    pub no_default_features: bool,
    /// Turn on all of the package's features
    #[arg(long)]
    pub all_features: bool,
    /// The cargo profile [default: release, or bench for a bench]
    #[arg(long)]
    pub profile: Option<String>,
    /// wasm32-unknown-unknown (the default); wasm32-wasip1 (a suite's) to print, read files or tell time; or
    /// wasm32-wasip2 for a component
    #[arg(long, value_name = "TRIPLE")]
    pub target: Option<String>,
    /// The flags of the wasm-opt that the module ships with, such as -O3, or none [default: wasm-pack's, if the package is set up for that]
    #[arg(long, value_name = "FLAGS", allow_hyphen_values = true)]
    pub wasm_opt: Option<String>,
    /// A crate or module that is the library; may be repeated
    #[arg(long = "ns", value_name = "NS", value_parser = NonEmptyStringValueParser::new(), value_delimiter = ',')]
    pub namespace: Vec<String>,
    /// Commands that would use several back ends use only the native one.
    #[arg(skip)]
    pub native_only: bool,
    /// The command by which `ab` and `tune` check results. They have the flag for it.
    #[arg(skip)]
    pub check: Option<String>,
    /// The pattern of `--benches`, as `--save` keeps it. Commands that go by case have the flag for it.
    #[arg(skip)]
    pub benches: Option<String>,
    /// The package's cdylib, with nothing to run it.
    #[arg(skip)]
    #[serde(rename = "lib")]
    pub library: bool,

    /// End a run that takes longer than this [default: 600, and 60 for `benches` and --benches]
    #[arg(long, value_name = "SECS", value_parser = parse_seconds, help_heading = HOW_TO_RUN)]
    #[serde(with = "seconds")]
    pub timeout: Option<Duration>,
    /// How often to run each case of a suite [default: chosen once, and remembered]
    #[arg(long, value_name = "N", help_heading = HOW_TO_RUN)]
    pub iterations: Option<std::num::NonZeroU64>,
    /// Measure a script's first call: loading the glue, compiling, instantiating and one cold run
    #[arg(long, help_heading = HOW_TO_RUN)]
    pub cold: bool,
    /// Set a variable for the workload; may be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = parse_variable, help_heading = HOW_TO_RUN)]
    #[serde(with = "variables")]
    pub env: Vec<(String, String)>,
    /// The export to call [default: _start, or main]
    #[arg(long, value_name = "EXPORT", help_heading = HOW_TO_RUN)]
    pub invoke: Option<String>,
    /// Let the module use a folder; HOST::GUEST gives it another name there
    #[arg(long, value_name = "DIR", help_heading = HOW_TO_RUN)]
    pub dir: Vec<Preopen>,
    /// Make imports that twinprof lacks return zeros
    #[arg(long, help_heading = HOW_TO_RUN)]
    pub stub_imports: bool,
    /// End a run when one of its wasm memories grows past this [default: 2048]
    #[arg(long, value_name = "MIB", help_heading = HOW_TO_RUN)]
    pub max_memory: Option<std::num::NonZeroU32>,
    #[command(flatten)]
    #[serde(skip)]
    pub engines: EngineOptions,
    /// The workload's arguments, or the parameters of its export
    #[arg(last = true, value_name = "ARGS", help_heading = HOW_TO_RUN)]
    pub args: Vec<String>,
}

const CHOICES: &[&str] = &["bin", "example", "bench", "module", "script"];
/// No key of the first list goes with one of the second, for the reason that follows.
#[rustfmt::skip]
const CONTRADICTIONS: [(&[&str], &[&str], &str); 8] = [
    (CHOICES, CHOICES, "each names a workload"),
    (&["module"], &["package", "features", "default-features", "all-features", "profile", "target"],
        "a module is not built by cargo"),
    (&["script"], &["args", "invoke", "dir", "stub-imports"],
        "a script makes its own calls, and can read files and the variables of `env`"),
    (&["native-only"], &["module", "script"], "a module or a script has no native side"),
    (&["case", "iterations"], &["bin", "example", "module", "script"], "only a suite has cases"),
    (&["pkg"], &["bin", "example", "bench", "module", "case", "package", "features", "default-features", "all-features", "profile", "target", "native-only"],
        "a package that is given is not built by cargo"),
    (&["cold"], &["bin", "example", "bench", "module", "case"], "only a script has a first call"),
    (&["invoke"], &["case"], "a suite runs its cases from its own entry"),
];

pub const DEFAULT_WASM_TARGET: &str = "wasm32-unknown-unknown";
const HOW_TO_RUN: &str = "How to run it";

/// A folder that WASI may use, and the name that the module knows it by.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub struct Preopen {
    pub host: PathBuf,
    pub guest: String,
}

impl From<String> for Preopen {
    fn from(text: String) -> Self {
        let (host, guest) = text.split_once("::").unwrap_or((&text, &text));
        Self { host: host.into(), guest: guest.to_owned() }
    }
}

impl From<Preopen> for String {
    fn from(Preopen { host, guest }: Preopen) -> Self {
        if host == Path::new(&guest) { guest } else { format!("{}::{guest}", host.display()) }
    }
}

impl WorkloadSpec {
    /// Reads flags as budget formats 1 and 2 stored them.
    pub fn from_flags(flags: &str) -> Result<Self> {
        let words = shlex::split(flags).with_context(|| format!("{flags:?} has an open quote"))?;
        let command = Self::augment_args(clap::Command::new("twinprof").no_binary_name(true));
        let parsed = command.try_get_matches_from(words).and_then(|m| Self::from_arg_matches(&m));
        parsed.map_err(|error| anyhow::anyhow!("cannot read the flags {flags:?}: {}", error.kind()))
    }

    /// Returns the keys that are set, with paths from `folder`, to be stored.
    pub fn to_keys(&self, folder: &Path) -> Result<Map<String, Value>> {
        let mut spec = self.clone();
        spec.paths().for_each(|path| *path = super::path_from(folder, path));
        let defaults = serde_json::to_value(Self::default())?;
        let mut keys: Map<String, Value> = serde_json::from_value(serde_json::to_value(spec)?)?;
        keys.retain(|key, value| defaults[key] != *value);
        Ok(keys)
    }

    fn paths(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        let files = [&mut self.manifest_path, &mut self.module, &mut self.script];
        files
            .into_iter()
            .flatten()
            .chain(&mut self.pkg)
            .chain(self.dir.iter_mut().map(|preopen| &mut preopen.host))
    }

    /// Counts the keys that are set among those that each name a workload.
    pub fn choices(&self) -> usize {
        let targets = [&self.bin, &self.example, &self.bench].into_iter().flatten().count();
        targets
            + [self.module.as_ref(), self.script.as_ref().or(self.pkg.first())]
                .into_iter()
                .flatten()
                .count()
    }

    /// Drops the keys that say which workload it is.
    pub fn without_choice(self) -> Self {
        let (bin, example, bench, case, module, script, pkg, manifest_path, package) =
            Default::default();
        Self { bin, example, bench, case, module, script, pkg, manifest_path, package, ..self }
    }

    /// Whether anything is set that means nothing to a native program.
    pub fn has_wasm_flags(&self) -> bool {
        [&self.target, &self.wasm_opt, &self.invoke].iter().any(|value| value.is_some())
            || self.module.is_some()
            || !self.dir.is_empty()
            || self.stub_imports
            || self.max_memory.is_some()
    }

    /// Makes its paths absolute, as seen from `folder`.
    pub fn relative_to(mut self, folder: &Path) -> Self {
        self.paths().for_each(|path| *path = super::without_dots(&folder.join(&path)));
        self.engines.relative_to(folder);
        self
    }

    /// Takes from `configured` what is not given here.
    pub fn over(self, configured: Self) -> Self {
        fn unless_empty<T>(given: Vec<T>, configured: Vec<T>) -> Vec<T> {
            if given.is_empty() { configured } else { given }
        }
        let folders = configured.dir.into_iter().chain(self.dir);
        let folders =
            IndexMap::<_, _>::from_iter(folders.map(|preopen| (preopen.guest.clone(), preopen)));
        let variables = IndexMap::<_, _>::from_iter(configured.env.into_iter().chain(self.env));
        Self {
            manifest_path: configured.manifest_path.or(self.manifest_path),
            package: self.package.or(configured.package),
            features: [configured.features, self.features].concat(),
            no_default_features: self.no_default_features || configured.no_default_features,
            all_features: self.all_features || configured.all_features,
            check: self.check.or(configured.check),
            benches: self.benches.or(configured.benches),
            profile: self.profile.or(configured.profile),
            target: self.target.or(configured.target),
            wasm_opt: self.wasm_opt.or(configured.wasm_opt),
            namespace: unless_empty(self.namespace, configured.namespace),
            timeout: self.timeout.or(configured.timeout),
            env: variables.into_iter().collect(),
            invoke: self.invoke.or(configured.invoke),
            dir: folders.into_values().collect(),
            stub_imports: self.stub_imports || configured.stub_imports,
            max_memory: self.max_memory.or(configured.max_memory),
            engines: self.engines.over(configured.engines),
            args: unless_empty(self.args, configured.args),
            bin: self.bin.or(configured.bin),
            example: self.example.or(configured.example),
            bench: self.bench.or(configured.bench),
            case: self.case.or(configured.case),
            iterations: self.iterations.or(configured.iterations),
            module: self.module.or(configured.module),
            script: self.script.or(configured.script),
            pkg: unless_empty(self.pkg, configured.pkg),
            cold: self.cold || configured.cold,
            native_only: configured.native_only,
            library: self.library || configured.library,
        }
    }

    /// Fails, naming both, for two keys that no workload can have together.
    pub fn ensure_consistent(&self) -> Result<()> {
        let keys = self.to_keys(Path::new("/"))?;
        let is_set = |key: &&&str| keys.contains_key(**key);
        for (firsts, others, why) in CONTRADICTIONS {
            let first = firsts.iter().find(is_set);
            let second = others.iter().filter(|key| Some(*key) != first).find(is_set);
            if let Some((first, second)) = first.zip(second) {
                bail!("`{first}` and `{second}` contradict one another: {why}. Keep one of them");
            }
        }
        Ok(())
    }

    /// Fails for values that no workload could use.
    pub fn ensure_usable(&self) -> Result<()> {
        self.ensure_consistent()?;
        ensure!(
            self.target.as_ref().is_none_or(|target| target.starts_with("wasm")),
            "--target must be a wasm target, such as wasm32-wasip1"
        );
        ensure!(self.pkg.len() <= 1, "only `ab` and `size` take two packages; give --pkg once");
        ensure!(
            !self.cold || self.script.is_some(),
            "--cold times a script's first call; give --script"
        );
        if let Some(script) = &self.script {
            ensure!(script.is_file(), "--script {} is not a file", script.display());
        }
        for Preopen { host, .. } in &self.dir {
            ensure!(host.is_dir(), "--dir {} is not a folder", host.display());
        }
        Ok(())
    }

    pub fn feature_flags(&self) -> Vec<String> {
        let flags = [
            (self.no_default_features, "--no-default-features"),
            (self.all_features, "--all-features"),
        ];
        flags.into_iter().filter(|(is_set, _)| *is_set).map(|(_, flag)| flag.to_owned()).collect()
    }

    pub fn feature_names(&self) -> BTreeSet<String> {
        let names = self.features.iter().flat_map(|list| list.split([',', ' ']));
        names.filter(|name| !name.is_empty()).map(str::to_owned).collect()
    }

    /// The flags that change what a wasm build counts, in one spelling, with paths from `folder`.
    pub fn work_flags(&self, folder: &Path) -> String {
        let mut words = Words::default();
        words.add("--features", self.feature_names());
        words.0.extend(self.feature_flags());
        words.add("--profile", self.profile.clone().filter(|name| name != "release"));
        words.add("--target", self.target.clone());
        words.add("--wasm-opt", self.wasm_opt.clone());
        words.add("--env", self.env.iter().map(|(name, value)| format!("{name}={value}")));
        words.add("--iterations", self.iterations.map(|count| count.to_string()));
        words.add("--invoke", self.invoke.clone());
        let seen_from_folder = |preopen: &Preopen| Preopen {
            host: super::path_from(folder, &preopen.host),
            guest: preopen.guest.clone(),
        };
        words.add("--dir", self.dir.iter().map(seen_from_folder).map(String::from));
        words.0.extend(self.stub_imports.then(|| "--stub-imports".to_owned()));
        words.0.extend(self.args.first().map(|_| "--".to_owned()));
        words.0.extend(self.args.iter().cloned());
        shell_words(&words.0)
    }

    /// The flags that choose the workload or limit its run.
    pub fn other_flags(&self, folder: &Path) -> String {
        let path = |path: &PathBuf| super::path_from(folder, path).display().to_string();
        let mut words = Words::default();
        let manifest = self.manifest_path.iter().map(path).filter(|path| path != "Cargo.toml");
        words.add("--manifest-path", manifest);
        words.add("--package", self.package.clone());
        words.add("--bin", self.bin.clone());
        words.add("--example", self.example.clone());
        words.add("--bench", self.bench.clone());
        words.add("--case", self.case.clone());
        words.add("--module", self.module.iter().map(path));
        words.add("--pkg", self.pkg.iter().map(path));
        words.0.extend(self.cold.then(|| "--cold".to_owned()));
        words.add("--script", self.script.iter().map(path));
        words.add("--ns", self.namespace.clone());
        words.add("--timeout", self.timeout.map(|limit| limit.as_secs_f64().to_string()));
        words.add("--max-memory", self.max_memory.map(|limit| limit.to_string()));
        shell_words(&words.0)
    }
}

#[derive(Default)]
struct Words(Vec<String>);

impl Words {
    fn add(&mut self, flag: &str, values: impl IntoIterator<Item = String>) {
        self.0.extend(values.into_iter().flat_map(|value| [flag.to_owned(), value]));
    }
}

fn parse_variable(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = (text.split_once('=').filter(|(name, _)| !name.is_empty()))
        .ok_or("give a name and a value, such as MODE=fast")?;
    Ok((name.to_owned(), value.to_owned()))
}

mod seconds {
    use super::*;

    pub fn serialize<S: Serializer>(time: &Option<Duration>, out: S) -> Result<S::Ok, S::Error> {
        time.map(|time| time.as_secs_f64()).serialize(out)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(source: D) -> Result<Option<Duration>, D::Error> {
        let seconds = f64::deserialize(source)?;
        parse_seconds(&seconds.to_string()).map(Some).map_err(serde::de::Error::custom)
    }
}

mod variables {
    use super::*;

    pub fn serialize<S: Serializer>(pairs: &[(String, String)], out: S) -> Result<S::Ok, S::Error> {
        out.collect_map(pairs.iter().cloned())
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(
        source: D,
    ) -> Result<Vec<(String, String)>, D::Error> {
        Ok(IndexMap::<String, String>::deserialize(source)?.into_iter().collect())
    }
}

/// A workload has one package. Only the flag may be repeated, to name the two sides of a comparison.
mod one_folder {
    use super::*;

    pub fn serialize<S: Serializer>(folders: &[PathBuf], out: S) -> Result<S::Ok, S::Error> {
        folders.last().serialize(out)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(source: D) -> Result<Vec<PathBuf>, D::Error> {
        Ok(vec![PathBuf::deserialize(source)?])
    }
}

/// cargo's flag is `--no-default-features`, and its key is `default-features = false`.
mod negated {
    use super::*;

    pub fn serialize<S: Serializer>(value: &bool, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_bool(!value)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(source: D) -> Result<bool, D::Error> {
        bool::deserialize(source).map(|value| !value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_that_contradict_one_another_are_both_named() {
        for (table, both) in [
            ("bin = 'a'\nexample = 'b'", "`bin` and `example`"),
            ("module = 'a.wasm'\ndefault-features = false", "`module` and `default-features`"),
            ("script = 'a.mjs'\nargs = ['x']", "`script` and `args`"),
            ("script = 'a.mjs'\nnative-only = true", "`native-only` and `script`"),
            ("example = 'a'\niterations = 3", "`iterations` and `example`"),
        ] {
            let spec: WorkloadSpec = toml::from_str(table).unwrap();
            let error = spec.ensure_consistent().unwrap_err().to_string();
            assert!(error.starts_with(both), "{error}");
        }
    }

    #[test]
    fn stored_keys_give_the_same_workload_from_another_folder() {
        let flags =
            "--script js/a.mjs --no-default-features --env 'A=it'\"'\"'s' --timeout 2.5 --case ''";
        let spec = WorkloadSpec::from_flags(flags).unwrap();
        let keys = spec.clone().relative_to("/old".as_ref()).to_keys("/old".as_ref()).unwrap();
        assert_eq!(keys["script"], "js/a.mjs");
        assert_eq!(serde_json::from_value::<WorkloadSpec>(keys.into()).unwrap(), spec);
    }
}
