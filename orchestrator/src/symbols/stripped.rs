//! What is left of an executable or a module without its debug info and names.

use object::{Object, ObjectSection, SectionFlags, SectionKind, elf};
use wasmparser::{Parser, Payload};

use crate::system::digest::Hasher;

/// Its length is the artifact's size, and its hash tells whether two have the same code and data.
/// A file of an unknown kind counts whole.
pub fn stripped(artifact: &[u8]) -> Hasher {
    let parts = if artifact.starts_with(b"\0asm") {
        wasm_sections(artifact)
    } else {
        loaded_sections(artifact)
    };
    parts.unwrap_or(vec![artifact]).into_iter().fold(Hasher::new(), Hasher::add)
}

fn wasm_sections(module: &[u8]) -> Option<Vec<&[u8]>> {
    let payloads: Vec<Payload> = Parser::new(0).parse_all(module).collect::<Result<_, _>>().ok()?;
    let kept = payloads.iter().filter(|payload| !matches!(payload, Payload::CustomSection(_)));
    kept.filter_map(Payload::as_section).map(|(_, bytes)| module.get(bytes)).collect()
}

/// The build id is a note, and a hash of the debug info too.
fn loaded_sections(executable: &[u8]) -> Option<Vec<&[u8]>> {
    let is_loaded = |flags| matches!(flags, SectionFlags::Elf { sh_flags } if sh_flags & u64::from(elf::SHF_ALLOC) != 0);
    let file = object::File::parse(executable).ok()?;
    let loaded = file
        .sections()
        .filter(|section| is_loaded(section.flags()) && section.kind() != SectionKind::Note);
    loaded.map(|section| section.data().ok()).collect()
}
