//! Keeps a command from writing over its input or the user's source.

use std::io::{BufWriter, ErrorKind, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use twinprof_model::system::files::{self, PendingFile};

const SOURCE_EXTENSIONS: [&str; 10] =
    ["rs", "toml", "lock", "c", "wat", "wasm", "js", "mjs", "cjs", "ts"];

/// Writes a file whole or not at all. `-` is stdout.
pub fn write_one(
    path: &Path,
    inputs: &[&Path],
    write: impl FnOnce(&mut dyn Write) -> Result<()>,
) -> Result<()> {
    if path == Path::new("-") {
        twinprof_model::system::status::clear();
        let mut stdout = BufWriter::new(std::io::stdout().lock());
        let is_closed = |error: &anyhow::Error| {
            error
                .downcast_ref::<std::io::Error>()
                .is_some_and(|e| e.kind() == ErrorKind::BrokenPipe)
        };
        let written = write(&mut stdout).and_then(|()| Ok(stdout.flush()?));
        return written.or_else(|error| if is_closed(&error) { Ok(()) } else { Err(error) });
    }
    ensure_safe([path], inputs)?;
    let file = PendingFile::create(path)?;
    file.write(|out| write(out))?;
    files::commit(vec![file])
}

/// As [`ensure_safe`], but a build may take the place of another module.
pub fn ensure_safe_for_build(output: &Path, inputs: &[&Path]) -> Result<()> {
    let is_input = |input: &&Path| input.canonicalize().ok() == output.canonicalize().ok();
    let is_other_module =
        output.extension() == Some("wasm".as_ref()) && !inputs.iter().any(is_input);
    if is_other_module { Ok(()) } else { ensure_safe([output], inputs) }
}

pub fn ensure_safe<'a>(
    outputs: impl IntoIterator<Item = &'a Path>,
    inputs: &[&Path],
) -> Result<()> {
    let identity = |path: &Path| {
        let path = if path == Path::new("-") { Path::new("/dev/stdin") } else { path };
        path.metadata().ok().map(|file| (file.dev(), file.ino()))
    };
    let mut seen: Vec<PathBuf> = Vec::new();
    for path in outputs {
        let shown = path.display();
        ensure!(path != Path::new("-"), "cannot write to stdout; name a file");
        if let Some(existing) = identity(path) {
            let is_input = inputs.iter().any(|input| identity(input) == Some(existing));
            ensure!(!is_input, "{shown} is the input itself; write to another file");
            // Forgetting --example or --module before a path must not cost the user that file.
            let is_source =
                SOURCE_EXTENSIONS.iter().any(|known| path.extension() == Some(known.as_ref()));
            ensure!(
                !is_source,
                "{shown} would be overwritten with a profile. To profile it, use --example, --module or --script"
            );
        }
        let resolved = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        ensure!(!seen.contains(&resolved), "{shown} is named twice; give each file its own path");
        seen.push(resolved);
    }
    Ok(())
}
