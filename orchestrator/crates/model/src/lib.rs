//! The values that all of twinprof's crates share, and their access to files and processes.

pub mod profile;
pub mod system;

/// Configures a property test to try the same cases in every run.
#[macro_export]
macro_rules! seeded_proptest {
    ($cases:expr) => {
        proptest::test_runner::Config {
            cases: $cases,
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            ..Default::default()
        }
    };
}
