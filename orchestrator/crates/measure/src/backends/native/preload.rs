//! Builds the library that carries the in-process sampler, once, in twinprof's cache. Linked into
//! the workload instead, its crates would enter the user's lock file.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use twinprof_model::system::digest::Hasher;
use twinprof_model::system::files::{self, PendingFile};
use twinprof_model::system::lock::Lock;
use twinprof_model::system::scratch::Scratch;
use twinprof_model::system::{folders, step};

use crate::project::cargo;
use crate::project::toolchain::Toolchain;

const SOURCES: [(&str, &str); 7] = [
    ("preload/Cargo.toml", include_str!("../../../embedded/preload.toml")),
    ("preload/Cargo.lock", include_str!("../../../embedded/preload.lock")),
    ("preload/src/lib.rs", include_str!("../../../embedded/preload/lib.rs")),
    ("preload/src/sampler.rs", include_str!("../../../embedded/preload/sampler.rs")),
    ("preload/src/unwind.rs", include_str!("../../../embedded/preload/unwind.rs")),
    ("wasm-shim/src/channel.rs", include_str!("../../../embedded/shim/channel.rs")),
    ("wasm-shim/src/stacks.rs", include_str!("../../../embedded/shim/stacks.rs")),
];

fn cached_path() -> Option<PathBuf> {
    let sources =
        SOURCES.iter().fold(Hasher::new(), |hasher, (_, text)| hasher.add(text.as_bytes()));
    Some(folders::cache().ok()?.join(format!(
        "preload-{}-{}.so",
        std::env::consts::ARCH,
        sources.hex()
    )))
}

/// Removes the cached library, and returns whether there was one.
pub fn forget() -> bool {
    cached_path().is_some_and(|path| fs::remove_file(path).is_ok())
}

/// The library's path, and the folder that holds it if that is not the cache.
pub fn library(may_cache: bool) -> Result<(PathBuf, Option<Scratch>)> {
    let cached = cached_path();
    let cache = cached.as_ref().and_then(|path| path.parent()).filter(|_| may_cache);
    let _lock = cache.map(|cache| Lock::exclusive(cache, "is building the in-process sampler"));
    if let Some(cached) = cached.as_ref().filter(|path| path.exists()) {
        return Ok((cached.clone(), None));
    }
    let scratch = Scratch::new()?;
    let built = build(&scratch)?;
    let keep = |path: &Path| {
        let file = PendingFile::create(path)?;
        file.write(|out| Ok(std::io::copy(&mut fs::File::open(&built)?, out).map(drop)?))?;
        files::commit(vec![file])
    };
    // Where there is no cache to write to, each recording builds it anew.
    Ok(match cached.filter(|path| may_cache && keep(path).is_ok()) {
        Some(cached) => (cached, None),
        None => (built, Some(scratch)),
    })
}

fn build(scratch: &Scratch) -> Result<PathBuf> {
    step("building the in-process sampler, once");
    for (name, contents) in SOURCES {
        files::write_if_changed(&scratch.file(name), contents, 0o644)?;
    }
    // cargo runs here, so that the project's toolchain and registry settings apply, but not its
    // flags.
    let here = Path::new(".");
    let mut cargo = cargo::compiling("build", here, &scratch.file("target"));
    cargo.args(["--release", "--locked", "--quiet", "--target", &Toolchain::of(here)?.host]);
    cargo.arg("--manifest-path").arg(scratch.file("preload/Cargo.toml"));
    let outcome = cargo::run(cargo.env("CARGO_ENCODED_RUSTFLAGS", ""))?;
    let error = outcome.errors.first().and_then(|error| error.lines().next()).unwrap_or_default();
    ensure!(outcome.succeeded, "its library does not build ({error})");
    let mut files = outcome.artifacts.into_iter().flat_map(|artifact| artifact.filenames);
    let library = files.rfind(|file| file.file_name() == Some("libtwinprof_preload.so"));
    Ok(library.context("cargo did not report its library")?.into())
}
