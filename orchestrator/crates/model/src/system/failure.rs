//! Tells a failed build, workload or profiler from bad input, which has another exit code.

use std::fmt;

#[derive(Debug)]
pub struct RunFailure(pub String);

/// Makes the error for a build, a workload or a profiler that failed.
#[macro_export]
macro_rules! run_failure {
    ($($message:tt)*) => {
        anyhow::Error::new($crate::system::failure::RunFailure(format!($($message)*)))
    };
}
pub use run_failure;

impl fmt::Display for RunFailure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for RunFailure {}
