//! Benches that are written for a harness, and how they are built against twinprof's stand-in for
//! that: in a `mirror` of the workspace, whose manifests are edited.

mod harness;
mod manifest;
pub mod mirror;
mod stand_in;

pub use harness::{Harness, UsedHarness};

use super::cargo_target::{CargoTarget, Kind};
use super::tokens::BenchTokens;

/// The wasm target for suites, since WASI gives them files, a clock and random numbers.
pub const WASM_TARGET: &str = "wasm32-wasip1";

#[derive(Clone)]
pub struct Suite {
    /// Whether what cases return is digested. Keeping a result changes the loop by an instruction or so.
    pub keeps_outputs: bool,
    /// The harnesses that the bench names. It may choose among several with `cfg`.
    pub harnesses: Vec<UsedHarness>,
    pub tokens: BenchTokens,
    /// Whether to keep the features that a dev-dependency adds to an ordinary dependency.
    keeps_added_features: bool,
}

impl Suite {
    /// Recognizes a bench whose harness twinprof stands in for. Returns `None` for any other target,
    /// and for a bench that is a workload of the shim.
    pub fn of(target: &CargoTarget) -> Option<Self> {
        if target.kind != Kind::Bench {
            return None;
        }
        let tokens = BenchTokens::of_crate(target.target.src_path.as_ref());
        let dependencies =
            target.package.dependencies.iter().filter(|dependency| target.links(dependency));
        let available: Vec<_> = dependencies.filter_map(UsedHarness::of).collect();
        let having = |is_used: &dyn Fn(&UsedHarness) -> bool| {
            available.iter().filter(|used| is_used(used)).cloned().collect()
        };
        let mut harnesses: Vec<_> =
            having(&|used| tokens.has(&used.extern_name()) && used.harness.is_shown_by(&tokens));
        if harnesses.is_empty() {
            // Another crate may hand the harness on.
            harnesses =
                having(&|used| used.harness == Harness::Criterion && tokens.has("criterion_main"));
        }
        if tokens.has_bench_attribute && (harnesses.is_empty() || !target.target.is_bench()) {
            harnesses = vec![UsedHarness::libtest()];
        }
        let is_suite = !harnesses.is_empty() && !tokens.has("twinprof_shim");
        is_suite.then_some(Self {
            keeps_outputs: true,
            harnesses,
            keeps_added_features: true,
            tokens,
        })
    }

    pub fn uses(&self, harness: Harness) -> bool {
        self.harnesses.iter().any(|used| used.harness == harness)
    }
}

/// Says why a bench that is no suite has no cases.
pub fn why_no_suite(target: &CargoTarget) -> String {
    let tokens = BenchTokens::of_crate(target.target.src_path.as_ref());
    let name = &target.target.name;
    match harness::UNSUPPORTED.iter().find(|(harness, _)| tokens.has(harness)) {
        Some((harness, why)) => {
            format!("{name} is written for {harness}, which twinprof does not support: {why}.")
        }
        None => format!(
            "{name} has no harness that twinprof knows, so `twinprof record both --bench {name}` takes it whole."
        ),
    }
}
