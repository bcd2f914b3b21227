//! Benches that are written for criterion or divan, and how they are built against twinprof's
//! stand-ins for those: in a `mirror` of the workspace, whose manifests are edited.

mod manifest;
pub mod mirror;
mod stand_in;
mod tokens;

use cargo_metadata::Dependency;
pub use tokens::BenchTokens;

use super::cargo_target::{CargoTarget, Kind};

/// The wasm target for suites, since WASI gives them files, a clock and random numbers.
pub const WASM_TARGET: &str = "wasm32-wasip1";

#[derive(Clone, Copy, PartialEq)]
pub enum Harness {
    Criterion,
    Divan,
}

#[derive(Clone)]
pub struct Suite {
    pub harness: Harness,
    /// The package's dependency on the harness.
    pub dependency: Dependency,
    pub tokens: BenchTokens,
    /// Whether to keep the features that a dev-dependency adds to an ordinary dependency.
    keeps_added_features: bool,
}

impl Harness {
    /// Recognizes a harness's package, including forks and wrappers with the same API.
    pub fn of_package(name: &str) -> Option<Self> {
        match name {
            "criterion" | "criterion2" | "codspeed-criterion-compat" => Some(Self::Criterion),
            "divan" | "codspeed-divan-compat" => Some(Self::Divan),
            _ => None,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Criterion => "criterion",
            Self::Divan => "divan",
        }
    }
}

impl Suite {
    /// Recognizes a criterion or divan bench. Returns `None` for any other target, and for a bench
    /// that is a workload of the shim.
    pub fn of(target: &CargoTarget) -> Option<Self> {
        if target.kind != Kind::Bench {
            return None;
        }
        let tokens = BenchTokens::of_crate(target.target.src_path.as_ref());
        let dependencies = target.package.dependencies.iter().filter(|each| target.links(each));
        let harnesses = Vec::from_iter(
            dependencies.filter_map(|it| Some((Harness::of_package(&it.name)?, it))),
        );
        let by_name = harnesses.iter().find(|(_, it)| tokens.has(&extern_name(it)));
        // Another crate may hand the harness on.
        let by_macro = || {
            let mut candidates = harnesses.iter();
            candidates
                .find(|(harness, _)| *harness == Harness::Criterion && tokens.has("criterion_main"))
        };
        let &(harness, dependency) = by_name.or_else(by_macro)?;
        (!tokens.has("twinprof_shim")).then(|| Self {
            harness,
            dependency: dependency.clone(),
            keeps_added_features: true,
            tokens,
        })
    }

    /// Returns the harness's key in the manifest's dependencies.
    pub fn key(&self) -> &str {
        self.dependency.rename.as_ref().unwrap_or(&self.dependency.name)
    }
}

fn extern_name(harness: &Dependency) -> String {
    harness.rename.clone().unwrap_or_else(|| library_name(harness)).replace('-', "_")
}

fn library_name(harness: &Dependency) -> String {
    harness.name.trim_end_matches('2').replace('-', "_")
}
