//! The harnesses that twinprof stands in for, and those that it only knows by name.

use cargo_metadata::Dependency;
use cargo_metadata::semver::VersionReq;

/// Each name is one that only a bench for that harness has, and comes with the reason.
pub const UNSUPPORTED: [(&str, &str); 7] = [
    ("binggan", "its cases are run in turns by plug-ins that measure for themselves"),
    (
        "wasm_bindgen_bench",
        "it runs only under wasm-bindgen's own test runner. Call the package from a --script",
    ),
    ("binary_benchmark", "gungraun's binary benchmarks start other programs. Name one with --bin"),
    (
        "tango_bench",
        "it loads two builds into one process. `twinprof ab` pairs a workload's runs instead",
    ),
    ("brunch", "twinprof has no stand-in for it"),
    ("tiny_bench", "twinprof has no stand-in for it"),
    ("iai", "its successor gungraun is supported"),
];

#[derive(Clone, Copy, PartialEq)]
pub enum Harness {
    Criterion,
    Divan,
    Libtest,
    Bencher,
    Gungraun,
}

/// A package's dependency on a harness.
#[derive(Clone)]
pub struct UsedHarness {
    pub harness: Harness,
    pub package: String,
    pub rename: Option<String>,
    pub requirement: VersionReq,
    pub features: Vec<String>,
    /// Whether the manifest has it for every platform.
    pub is_everywhere: bool,
}

impl Harness {
    /// Recognizes a harness's package, including forks and wrappers with the same API.
    pub fn of_package(name: &str) -> Option<Self> {
        match name {
            "criterion" | "criterion2" | "codspeed-criterion-compat" => Some(Self::Criterion),
            "divan" | "codspeed-divan-compat" => Some(Self::Divan),
            "twinprof-libtest" => Some(Self::Libtest),
            "bencher" | "codspeed-bencher-compat" => Some(Self::Bencher),
            "gungraun" | "iai-callgrind" => Some(Self::Gungraun),
            _ => None,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Criterion => "criterion",
            Self::Divan => "divan",
            Self::Libtest => "libtest",
            Self::Bencher => "bencher",
            Self::Gungraun => "gungraun",
        }
    }

    /// Whether a bench that names the harness's crate is a suite for it.
    pub(super) fn is_shown_by(self, tokens: &super::BenchTokens) -> bool {
        match self {
            // `bencher` is also a common name for a parameter.
            Self::Bencher => tokens.has("benchmark_main") || tokens.has("run_tests_console"),
            Self::Gungraun => tokens.has("library_benchmark"),
            _ => true,
        }
    }
}

impl UsedHarness {
    pub fn of(dependency: &Dependency) -> Option<Self> {
        Some(Self {
            harness: Harness::of_package(&dependency.name)?,
            package: dependency.name.clone(),
            rename: dependency.rename.clone(),
            requirement: dependency.req.clone(),
            features: dependency.features.clone(),
            is_everywhere: dependency.target.is_none(),
        })
    }

    /// No manifest names libtest. A dependency called `test` takes the place of the toolchain's.
    pub fn libtest() -> Self {
        Self {
            harness: Harness::Libtest,
            package: "twinprof-libtest".to_owned(),
            rename: Some("test".to_owned()),
            requirement: VersionReq::STAR,
            features: Vec::new(),
            is_everywhere: false,
        }
    }

    /// Returns the harness's key in the manifest's dependencies.
    pub fn key(&self) -> &str {
        self.rename.as_ref().unwrap_or(&self.package)
    }

    pub(super) fn extern_name(&self) -> String {
        self.rename.clone().unwrap_or_else(|| self.library_name()).replace('-', "_")
    }

    pub(super) fn library_name(&self) -> String {
        self.package.trim_end_matches('2').replace('-', "_")
    }
}
