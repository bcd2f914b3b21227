//! What is left of an executable or a module without its debug info and names.

use object::read::macho::{LoadCommandVariant, MachOFile64};
use object::{Endianness, Object, ObjectSection, SectionFlags, SectionKind, U32, elf, macho};
use twinprof_model::system::digest::Hasher;
use wasmparser::{Parser, Payload};

/// Hashes an artifact's code and data. The hashed length is the artifact's size, and the hash tells
/// whether two artifacts are the same. A file of an unknown kind counts whole.
pub fn stripped(artifact: &[u8]) -> Hasher {
    let parts = if artifact.starts_with(b"\0asm") {
        wasm_sections(artifact)
    } else if artifact.starts_with(b"\x7fELF") {
        loaded_sections(artifact)
    } else if artifact.starts_with(super::macho::MAGIC) {
        macho_parts(artifact)
    } else {
        None
    };
    parts
        .filter(|parts| !parts.is_empty())
        .unwrap_or(vec![artifact])
        .into_iter()
        .fold(Hasher::new(), Hasher::add)
}

fn wasm_sections(module: &[u8]) -> Option<Vec<&[u8]>> {
    let payloads: Vec<Payload> = Parser::new(0).parse_all(module).collect::<Result<_, _>>().ok()?;
    // The parser also yields the sections of nested modules and components, so those are skipped
    // here.
    let kept = payloads.iter().filter(|payload| {
        use Payload::{ComponentSection, CustomSection, ModuleSection};
        !matches!(payload, CustomSection(_) | ModuleSection { .. } | ComponentSection { .. })
    });
    kept.filter_map(Payload::as_section).map(|(_, bytes)| module.get(bytes)).collect()
}

/// Returns the ELF sections that are loaded. Notes are left out, since the build id is one and it
/// hashes the debug info too.
fn loaded_sections(executable: &[u8]) -> Option<Vec<&[u8]>> {
    let is_loaded = |flags| matches!(flags, SectionFlags::Elf { sh_flags } if sh_flags & u64::from(elf::SHF_ALLOC) != 0);
    let file = object::File::parse(executable).ok()?;
    let loaded = file
        .sections()
        .filter(|section| is_loaded(section.flags()) && section.kind() != SectionKind::Note);
    loaded.map(|section| section.data().ok()).collect()
}

/// Returns the sections, and what tells the loader which pointers to fill in. The UUID, the symbols
/// and the signature are left out, since they change with the debug info.
fn macho_parts(executable: &[u8]) -> Option<Vec<&[u8]>> {
    let file = MachOFile64::<Endianness>::parse(executable).ok()?;
    let sections = file.sections().filter(|section| section.segment_name() != Ok(Some("__DWARF")));
    let mut parts: Vec<&[u8]> =
        sections.map(|section| section.data().ok()).collect::<Option<_>>()?;
    if parts.is_empty() {
        return None;
    }
    let part = |start: U32<Endianness>, length: U32<Endianness>| {
        let [start, length] = [start, length].map(|field| field.get(file.endian()) as usize);
        executable.get(start..start + length)
    };
    let mut commands = file.macho_load_commands().ok()?;
    while let Some(command) = commands.next().ok()? {
        match command.variant().ok()? {
            LoadCommandVariant::DyldInfo(info) => parts.extend([
                part(info.rebase_off, info.rebase_size)?,
                part(info.bind_off, info.bind_size)?,
                part(info.weak_bind_off, info.weak_bind_size)?,
                part(info.lazy_bind_off, info.lazy_bind_size)?,
            ]),
            LoadCommandVariant::LinkeditData(fixups)
                if command.cmd() == macho::LC_DYLD_CHAINED_FIXUPS =>
            {
                parts.push(part(fixups.dataoff, fixups.datasize)?);
            }
            LoadCommandVariant::Dylib(_) | LoadCommandVariant::EntryPoint(_) => {
                parts.push(command.raw_data());
            }
            _ => {}
        }
    }
    Some(parts)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_files_of_a_format_that_is_not_taken_apart_differ_if_any_byte_does() {
        // A Mach-O header with no load commands, and one byte more.
        let header = [0xfeed_facf_u32, 0x0100_000c, 0, 2, 0, 0, 0, 0].map(u32::to_le_bytes);
        let [one, other] = [1, 2].map(|last| [header.as_flattened(), &[last]].concat());
        assert!(object::File::parse(&*one).is_ok());
        assert_ne!(stripped(&one).hex(), stripped(&other).hex());
    }
}
