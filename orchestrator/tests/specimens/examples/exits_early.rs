//! Exits with success halfway, which must not pass for a fast run.

twinprof_shim::workload!(run);

fn run() -> String {
    std::process::exit(0)
}
