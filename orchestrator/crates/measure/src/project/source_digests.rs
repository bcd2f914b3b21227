//! Digests of the source files that a capture names, by which later changes are noticed.

use std::fs;
use std::path::Path;
use std::time::SystemTime;

use twinprof_model::profile::{Profile, SourceDigests};
use twinprof_model::system::digest::Hasher;

/// Digests a profile's source files. One that changed since the build began matches no digest.
pub fn digests(profile: &Profile, build_began: SystemTime) -> SourceDigests {
    let mut digests = SourceDigests::new();
    for file in profile.functions().iter().map(|function| &function.file) {
        if !digests.contains_key(file)
            && let Some(contents) = Path::new(file).is_file().then(|| fs::read(file).ok()).flatten()
        {
            let changed = fs::metadata(file).and_then(|metadata| metadata.modified());
            let is_as_built =
                changed.is_ok_and(|changed| changed <= build_began || changed > SystemTime::now());
            digests
                .insert(file.clone(), if is_as_built { digest(&contents) } else { String::new() });
        }
    }
    digests
}

pub fn digest(contents: &[u8]) -> String {
    Hasher::new().add(contents).hex()
}
