//! Runs binaryen's wasm-opt on a module, as a step after linking.

use std::io::ErrorKind;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use twinprof_formats::symbols;
use twinprof_model::profile::Recipe;
use twinprof_model::system::failure::run_failure;
use twinprof_model::system::process;

/// Spells the wasm-opt step as a recipe lists it.
pub fn step(flags: &str) -> String {
    format!("{}{flags}", Recipe::WASM_OPT)
}

/// Writes the code that would ship, with its functions' names. DWARF is stripped first, or wasm-opt
/// would skip the passes that would damage it.
pub fn optimize(input: &Path, output: &Path, flags: &str) -> Result<()> {
    let file = std::fs::read(input)?;
    if !symbols::is_component(&file) {
        return optimize_module(input, output, flags);
    }
    // wasm-opt reads only core modules.
    let optimized = symbols::replace_own_modules(&file, |_, module| {
        std::fs::write(output, module)?;
        optimize_module(output, output, flags)?;
        Ok(std::fs::read(output)?)
    })?;
    Ok(std::fs::write(output, optimized)?)
}

fn optimize_module(input: &Path, output: &Path, flags: &str) -> Result<()> {
    let flags =
        shlex::split(flags).with_context(|| format!("--wasm-opt {flags:?} has an open quote"))?;
    let mut wasm_opt = Command::new("wasm-opt");
    wasm_opt.args(["--debuginfo", "--strip-dwarf"]).args(flags).arg(input).arg("-o").arg(output);
    let finished = match process::output(wasm_opt.stderr(Stdio::piped())) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            return Err(run_failure!(
                "this module ships after wasm-opt, which is not on the PATH. Install binaryen, or give `--wasm-opt=` to measure it without"
            ));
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

/// Returns wasm-opt's version, or `None` if it is not installed.
pub fn version() -> Option<String> {
    process::answer(Command::new("wasm-opt").arg("--version"))
}
