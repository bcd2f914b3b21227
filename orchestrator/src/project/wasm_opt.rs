//! Runs binaryen's wasm-opt on a module, as a step after linking.

use std::io::ErrorKind;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};

use crate::system::failure::run_failure;
use crate::system::process;

/// As a recipe lists it.
pub fn step(flags: &str) -> String {
    format!("wasm-opt {flags}")
}

/// Writes the code that would ship, with its functions' names. DWARF goes first, since wasm-opt
/// skips the passes that would damage it.
pub fn optimize(input: &Path, output: &Path, flags: &str) -> Result<()> {
    let flags =
        shlex::split(flags).with_context(|| format!("--wasm-opt {flags:?} has an open quote"))?;
    let mut wasm_opt = Command::new("wasm-opt");
    wasm_opt.args(["--debuginfo", "--strip-dwarf"]).args(flags).arg(input).arg("-o").arg(output);
    let finished = match process::output(wasm_opt.stderr(Stdio::piped())) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            return Err(run_failure!("--wasm-opt needs wasm-opt on the PATH; install binaryen"));
        }
        finished => finished.context("cannot run wasm-opt")?,
    };
    if !finished.status.success() {
        let stderr = String::from_utf8_lossy(&finished.stderr);
        let first_lines = Vec::from_iter(stderr.lines().take(10)).join("\n");
        return Err(run_failure!(
            "wasm-opt failed ({}); check its flags:\n{first_lines}",
            finished.status
        ));
    }
    Ok(())
}
