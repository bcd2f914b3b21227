//! Takes the debug info and the symbols out of a program.

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use object::build::elf::Builder;
use twinprof_model::system::process;
use twinprof_model::system::scratch::Scratch;

/// Returns an ELF file as `strip` would leave it.
pub fn elf(bytes: &[u8]) -> Result<Vec<u8>> {
    let mut builder = Builder::read(bytes)?;
    let mut has_any = false;
    for section in &mut builder.sections {
        section.delete = section.name.starts_with(b".debug")
            || [&b".symtab"[..], b".strtab"].contains(&&*section.name);
        has_any |= section.delete;
    }
    if !has_any {
        return Ok(bytes.to_vec());
    }
    for symbol in &mut builder.symbols {
        symbol.delete = true;
    }
    let mut stripped = Vec::new();
    builder.write(&mut stripped)?;
    Ok(stripped)
}

/// Strips a Mach-O file with the tool that cargo's `strip = true` uses, which also signs it again.
pub fn macho(bytes: &[u8]) -> Result<Vec<u8>> {
    const REMEDY: &str =
        "it takes the rust-objcopy of Rust 1.84 or later; install Rust from https://rustup.rs";
    let libraries = process::answer(Command::new("rustc").args(["--print", "target-libdir"]));
    let tool = Path::new(&libraries.context(REMEDY)?).with_file_name("bin").join("rust-objcopy");
    let scratch = Scratch::new()?;
    let file = scratch.file("program");
    std::fs::write(&file, bytes)?;
    let mut objcopy = Command::new(tool);
    let finished = process::output(objcopy.arg("--strip-all").arg(&file).stderr(Stdio::piped()));
    let finished = finished.context(REMEDY)?;
    ensure!(
        finished.status.success(),
        "it is damaged or cut short; build it again. rust-objcopy says: {}",
        String::from_utf8_lossy(&finished.stderr).trim()
    );
    Ok(std::fs::read(file)?)
}
