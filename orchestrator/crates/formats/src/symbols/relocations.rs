//! The relocations that wasm's linker leaves in a module when it is given `--emit-relocs`.

use wasm_encoder::{RawSection, Section};
use wasmparser::{Parser, Payload};

/// Returns the module as it would be without them, and the sections that say what its code and its
/// data refer to. Appending those to the module gives them back.
pub fn split_relocations(module: &[u8]) -> wasmparser::Result<(Vec<u8>, Vec<u8>)> {
    let (mut plain, mut relocations) = (wasm_encoder::Module::new().finish(), Vec::new());
    let mut start = plain.len();
    for payload in Parser::new(0).parse_all(module) {
        let payload = payload?;
        let Some((id, contents)) = payload.as_section() else { continue };
        let whole = std::mem::replace(&mut start, contents.end)..contents.end;
        let name = if let Payload::CustomSection(section) = &payload { section.name() } else { "" };
        if ["linking", "reloc.CODE", "reloc.DATA"].contains(&name) {
            RawSection { id, data: &module[contents] }.append_to(&mut relocations);
        } else if !name.starts_with("reloc.") {
            plain.extend(&module[whole]);
        }
    }
    Ok((plain, relocations))
}
