//! Reads the functions' names from a wasm name section.

use rustc_hash::FxHashMap;
use wasmparser::{Name, NameSectionReader};

/// Engines must ignore a malformed name section, so whatever can be read is used.
pub fn function_names(section: NameSectionReader<'_>) -> FxHashMap<u32, &str> {
    let maps =
        section.into_iter().map_while(Result::ok).filter_map(|subsection| match subsection {
            Name::Function(map) => Some(map),
            _ => None,
        });
    let namings = maps.flat_map(|map| map.into_iter().map_while(Result::ok));
    namings.map(|naming| (naming.index, naming.name)).collect()
}
