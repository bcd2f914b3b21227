//! What a workload is given when it runs, and the limits on a run.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use twinprof_platform::{Os, System};

use super::spec::{Preopen, WorkloadSpec};
use crate::project::engine_options::EngineOptions;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);
const DEFAULT_MAX_MEMORY_MIB: u32 = 2048;

#[derive(Clone, Serialize, Deserialize)]
pub struct Invocation {
    /// Where a native run starts: the package's folder, as under `cargo bench`.
    pub folder: PathBuf,
    /// The program's arguments, or the parameters of `export` if that takes any.
    pub arguments: Vec<String>,
    /// The environment variables that cargo would set for the program.
    pub cargo_variables: Vec<(String, String)>,
    /// The variables of the user's `env`, which override cargo's.
    pub given_variables: Vec<(String, String)>,
    pub timeout: Duration,
    pub export: Option<String>,
    pub preopens: Vec<Preopen>,
    pub stub_imports: bool,
    pub max_memory_bytes: u64,
    /// The script that calls the exports of a wasm-bindgen package.
    pub script: Option<PathBuf>,
    /// Whether a run is the first call of a new process, with the loading of the package.
    pub is_cold: bool,
    pub engines: EngineOptions,
    /// What the shim's `size` multiplies by, on wasm.
    pub size_factor: f64,
}

impl Invocation {
    pub fn new(spec: &WorkloadSpec) -> Self {
        let max_memory = spec.max_memory.map_or(DEFAULT_MAX_MEMORY_MIB, u32::from);
        Self {
            folder: ".".into(),
            arguments: spec.args.clone(),
            cargo_variables: Vec::new(),
            given_variables: spec.env.clone(),
            timeout: spec.timeout.unwrap_or(DEFAULT_TIMEOUT),
            export: spec.invoke.clone(),
            preopens: spec.dir.clone(),
            stub_imports: spec.stub_imports,
            max_memory_bytes: u64::from(max_memory) << 20,
            script: spec.script.clone(),
            is_cold: spec.cold,
            engines: spec.engines.clone(),
            size_factor: 1.0,
        }
    }

    /// What a process gets besides the variables that it inherits.
    pub fn native_environment(&self) -> impl Iterator<Item = &(String, String)> {
        self.cargo_variables.iter().chain(&self.given_variables)
    }

    /// Returns a WASI module's whole environment. Exact counts must not depend on the machine or
    /// the checkout, so the toolchain's variables are left out, and paths unless the module may
    /// open some.
    pub fn guest_environment(&self) -> BTreeMap<&str, &str> {
        let is_portable = |(name, value): &&(String, String)| {
            let is_toolchains =
                ["RUSTUP_", "RUST_RECURSION", "SSL_CERT_"].iter().any(|s| name.starts_with(s))
                    || ["CARGO", "CARGO_HOME", "PATH", Os::LIBRARY_PATH].contains(&name.as_str());
            !is_toolchains && (!value.starts_with('/') || !self.preopens.is_empty())
        };
        let variables =
            self.cargo_variables.iter().filter(is_portable).chain(&self.given_variables);
        variables.map(|(name, value)| (name.as_str(), value.as_str())).collect()
    }

    /// Returns the time limit of a counted run, which is slower than the run that the user's limit
    /// is for.
    pub fn counting_timeout(&self) -> Duration {
        self.timeout.saturating_mul(4)
    }
}

impl Default for Invocation {
    fn default() -> Self {
        Self::new(&WorkloadSpec::default())
    }
}
