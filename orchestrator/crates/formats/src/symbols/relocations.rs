//! The relocations that wasm's linker leaves in a module when it is given `--emit-relocs`.

use wasm_encoder::{Encode, RawSection, Section};
use wasmparser::{KnownCustom, Name, Parser, Payload, TypeRef};

/// The id of the part of the name section that names data segments.
const DATA_NAMES: u8 = 9;

/// Returns the module as it would be without them, and the sections that say what its code and its
/// data refer to. Appending those to the module gives them back.
pub fn split_relocations(module: &[u8]) -> wasmparser::Result<(Vec<u8>, Vec<u8>)> {
    let (mut plain, mut relocations) = (wasm_encoder::Module::new().finish(), Vec::new());
    let (mut start, zeros) = (plain.len(), added_zeros(module)?);
    for payload in Parser::new(0).parse_all(module) {
        let payload = payload?;
        let Some((id, contents)) = payload.as_section() else { continue };
        let whole = std::mem::replace(&mut start, contents.end)..contents.end;
        let name = if let Payload::CustomSection(section) = &payload { section.name() } else { "" };
        if ["linking", "reloc.CODE", "reloc.DATA"].contains(&name) {
            RawSection { id, data: &module[contents] }.append_to(&mut relocations);
        } else if let (Payload::DataSection(section), Some(zeros)) = (&payload, &zeros) {
            let kept = section.clone().into_iter().take(zeros.index as usize);
            let mut data = Vec::new();
            zeros.index.encode(&mut data);
            for segment in kept {
                data.extend(&module[segment?.range]);
            }
            RawSection { id, data: &data }.append_to(&mut plain);
        } else if let Some(zeros) = zeros.as_ref().filter(|_| name == "name") {
            let data = [&module[contents.start..zeros.names_start], &zeros.other_names].concat();
            RawSection { id, data: &data }.append_to(&mut plain);
        } else if !name.starts_with("reloc.") {
            plain.extend(&module[whole]);
        }
    }
    Ok((plain, relocations))
}

/// The segment of zeroed statics, which the linker writes only because it was asked for relocations.
struct AddedZeros {
    index: u32,
    /// Where the names of data segments begin, which are the last in the name section.
    names_start: usize,
    /// Those names, without this segment's.
    other_names: Vec<u8>,
}

fn added_zeros(module: &[u8]) -> wasmparser::Result<Option<AddedZeros>> {
    let (mut found, mut has_relocations) = (None, false);
    for payload in Parser::new(0).parse_all(module) {
        match payload? {
            // A memory that is shared or imported may not start as zeros.
            Payload::DataCountSection { .. } => return Ok(None),
            Payload::ImportSection(section)
                if section
                    .clone()
                    .into_imports()
                    .flatten()
                    .any(|import| matches!(import.ty, TypeRef::Memory(_))) =>
            {
                return Ok(None);
            }
            Payload::CustomSection(section) => {
                has_relocations |= section.name() == "linking";
                if let KnownCustom::Name(names) = section.as_known() {
                    found = last_segment_if_zeros(names)?;
                }
            }
            _ => {}
        }
    }
    Ok(found.filter(|_| has_relocations))
}

fn last_segment_if_zeros(
    mut parts: wasmparser::NameSectionReader,
) -> wasmparser::Result<Option<AddedZeros>> {
    loop {
        let names_start = parts.original_position();
        let Some(part) = parts.next() else { return Ok(None) };
        let Name::Data(segments) = part? else { continue };
        let mut segments: Vec<_> = segments.into_iter().collect::<Result<_, _>>()?;
        let Some(zeros) = segments.pop().filter(|last| last.name == ".bss") else {
            return Ok(None);
        };
        let (mut others, mut encoded) = (wasm_encoder::NameMap::new(), Vec::new());
        segments.iter().for_each(|segment| others.append(segment.index, segment.name));
        others.encode(&mut encoded);
        let mut other_names = vec![DATA_NAMES];
        encoded.encode(&mut other_names);
        return Ok(Some(AddedZeros { index: zeros.index, names_start, other_names }));
    }
}
