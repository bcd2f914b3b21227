//! The executables and libraries that a recording refers to, each read once.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use framehop::ExplicitModuleSectionInfo;
use indexmap::IndexMap;
use object::{Object, ObjectSection, ObjectSegment};
use rustc_hash::FxHashMap;

use super::call_targets::CallTargets;
use crate::profile::{LocationId, ProfileBuilder, names};
use crate::symbols::{self, ElfSymbols, SourceFrame};

pub type SectionData = Rc<[u8]>;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct BinaryId(usize);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Code {
    /// An address as the file states it, whatever it was loaded at.
    In(BinaryId, u64),
    Unmapped,
}

#[derive(Default)]
pub struct Binaries {
    /// `None` for what is not a readable ELF file, such as the vDSO.
    files: IndexMap<PathBuf, Option<Binary>>,
    locations: FxHashMap<Code, Resolved>,
    tail_callers: FxHashMap<(Code, Code), Option<LocationId>>,
}

struct Binary {
    /// Each executable segment's place in the file, and its address.
    segments: Vec<(Range<u64>, u64)>,
    unwind_sections: ExplicitModuleSectionInfo<SectionData>,
    symbols: ElfSymbols,
    call_targets: CallTargets,
}

struct Resolved {
    location: LocationId,
    is_rust: bool,
}

impl Binaries {
    pub(super) fn open(&mut self, path: PathBuf) -> BinaryId {
        let entry = self.files.entry(path);
        let id = BinaryId(entry.index());
        entry.or_insert_with_key(|path| Binary::read(path));
        id
    }

    /// A mapping starts on a page boundary, and lld lets segments share a page, so the mapped
    /// segment need not be the one at the mapping's start.
    pub(super) fn bias(&self, id: BinaryId, addresses: &Range<u64>, file_offset: u64) -> u64 {
        let mapped_end = file_offset.saturating_add(addresses.end - addresses.start);
        let overlap = |bytes: &Range<u64>| {
            bytes.end.min(mapped_end).saturating_sub(bytes.start.max(file_offset))
        };
        let segments = self.files[id.0].iter().flat_map(|binary| &binary.segments);
        let segment = segments.max_by_key(|(bytes, _)| overlap(bytes));
        let shift = segment.map_or(0, |(bytes, address)| address.wrapping_sub(bytes.start));
        addresses.start.wrapping_sub(file_offset).wrapping_sub(shift)
    }

    pub(super) fn unwind_sections(
        &self,
        id: BinaryId,
    ) -> Option<ExplicitModuleSectionInfo<SectionData>> {
        Some(self.files[id.0].as_ref()?.unwind_sections.clone())
    }

    pub(super) fn location(&mut self, code: Code, builder: &mut ProfileBuilder) -> LocationId {
        let resolved = self.locations.entry(code).or_insert_with(|| {
            let (file, chain) = match code {
                Code::In(id, address) => {
                    let chain = self.files[id.0].as_mut().map(|file| file.symbols.frames(address));
                    let path = self.files.get_index(id.0).and_then(|(path, _)| path.file_name());
                    (path.map(|name| name.to_string_lossy()), chain.unwrap_or_default())
                }
                Code::Unmapped => (None, Vec::new()),
            };
            let is_rust = chain
                .last()
                .is_some_and(|frame| names::is_rust_symbol(&frame.function.system_name));
            let location = match chain.is_empty() {
                true => builder.named_location(&names::unknown(file.as_deref())),
                false => symbols::add_location(builder, &chain),
            };
            Resolved { location, is_rust }
        });
        resolved.location
    }

    /// The function that `caller` called, if it went on to `callee` and left no frame.
    pub(super) fn tail_caller(
        &mut self,
        caller: Code,
        callee: Code,
        builder: &mut ProfileBuilder,
    ) -> Option<LocationId> {
        *self.tail_callers.entry((caller, callee)).or_insert_with(|| {
            let Code::In(id, inside_call) = caller else { return None };
            let binary = self.files[id.0].as_mut()?;
            let called =
                binary.symbols.function_at(binary.call_targets.before(inside_call + 1)?)?;
            if matches!(callee, Code::In(file, address) if file == id && called.contains(&address))
            {
                return None;
            }
            let function = binary.symbols.frames(called.start).pop()?.function;
            Some(symbols::add_location(builder, &[SourceFrame { function, line: 0 }]))
        })
    }

    pub(super) fn is_loader(&self, code: Code) -> bool {
        let Code::In(id, _) = code else { return false };
        let name = self.files.get_index(id.0).and_then(|(path, _)| path.file_name());
        name.is_some_and(|name| name.as_encoded_bytes().starts_with(b"ld-"))
    }

    /// Whether `code`, whose location has been asked for, is in a Rust function.
    pub(super) fn is_rust(&self, code: Code) -> bool {
        self.locations.get(&code).is_some_and(|resolved| resolved.is_rust)
    }
}

impl Binary {
    fn read(path: &Path) -> Option<Self> {
        let data = path.is_file().then(|| std::fs::read(path))?.ok()?;
        let file = object::File::parse(&*data).ok()?;
        let addresses = |name| {
            let section = file.section_by_name(name)?;
            Some(section.address()..section.address().checked_add(section.size())?)
        };
        let contents = |name| Some(Rc::from(file.section_by_name(name)?.uncompressed_data().ok()?));
        let executable = file.segments().filter(|segment| segment.permissions().executable());
        let segments = executable.map(|segment| {
            let (start, length) = segment.file_range();
            (start..start.saturating_add(length), segment.address())
        });
        Some(Self {
            segments: segments.collect(),
            unwind_sections: ExplicitModuleSectionInfo {
                base_svma: 0,
                text_svma: addresses(".text"),
                got_svma: addresses(".got"),
                eh_frame_svma: addresses(".eh_frame"),
                eh_frame: contents(".eh_frame"),
                eh_frame_hdr_svma: addresses(".eh_frame_hdr"),
                eh_frame_hdr: contents(".eh_frame_hdr"),
                debug_frame: contents(".debug_frame"),
                ..ExplicitModuleSectionInfo::default()
            },
            symbols: ElfSymbols::new(&file),
            call_targets: CallTargets::new(&file).unwrap_or_default(),
        })
    }
}
