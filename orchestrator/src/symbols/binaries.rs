//! The executables and libraries that a recording refers to, each read once.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::SystemTime;

use framehop::ExplicitModuleSectionInfo;
use indexmap::IndexMap;
use object::{Object, ObjectSection, ObjectSegment};
use rustc_hash::FxHashMap;

use super::call_targets::CallTargets;
use super::{ElfSymbols, SourceFrame, add_location};
use crate::profile::{Caveat, LocationId, ProfileBuilder, names};

pub type SectionData = Rc<[u8]>;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct BinaryId(usize);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Code {
    /// An address as the file states it, whatever it was loaded at.
    In(BinaryId, u64),
    Unmapped,
}

type BuildId = Vec<u8>;

/// How a walk of the stack came to its last frame.
#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    Orderly,
    Broken,
    /// The recording never tried to reach the root.
    NotWalked,
}

#[derive(Default)]
pub struct Binaries {
    /// `None` for what is not a readable ELF file, such as the vDSO.
    files: IndexMap<(PathBuf, Option<BuildId>), Option<Binary>>,
    /// Without a build id, a file that changed after this is not the one that was profiled.
    recorded: Option<SystemTime>,
    other_builds: Vec<String>,
    locations: FxHashMap<Code, Resolved>,
    tail_callers: FxHashMap<(Code, Code), Option<LocationId>>,
}

struct Binary {
    build_id: Option<BuildId>,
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
    pub fn unchanged_since(recorded: Option<SystemTime>) -> Self {
        Self { recorded, ..Self::default() }
    }

    pub fn open(&mut self, path: PathBuf, build_id: Option<BuildId>) -> BinaryId {
        let entry = self.files.entry((path, build_id));
        let id = BinaryId(entry.index());
        entry.or_insert_with_key(|(path, wanted)| {
            let binary = Binary::read(path)?;
            let is_same = match wanted {
                // Older perf pads a short id with zeros.
                Some(wanted) => binary.build_id.as_ref().is_some_and(|id| wanted.starts_with(id)),
                None => self.recorded.is_none_or(|at| {
                    path.metadata().and_then(|m| m.modified()).is_ok_and(|changed| changed <= at)
                }),
            };
            self.other_builds.extend((!is_same).then(|| path.display().to_string()));
            is_same.then_some(binary)
        });
        id
    }

    pub fn caveat(&self) -> Option<Caveat> {
        let mut named = self.files.iter().filter(|(_, binary)| binary.is_some()).peekable();
        let is_unverified = named.peek().is_some() && named.all(|((_, id), _)| id.is_none());
        let other_builds = Some(self.other_builds.clone()).filter(|files| !files.is_empty());
        other_builds.map(Caveat::OtherBuild).or(is_unverified.then_some(Caveat::UnverifiedBuilds))
    }

    /// A stack, leaf first, with its tail callers restored and a mark where it was cut.
    pub fn locations(
        &mut self,
        frames: &[Code],
        ending: Ending,
        builder: &mut ProfileBuilder,
    ) -> Vec<LocationId> {
        let mut stack = Vec::new();
        for (depth, &code) in frames.iter().enumerate() {
            let callee = depth.checked_sub(1).map(|depth| frames[depth]);
            stack.extend(callee.and_then(|callee| self.tail_caller(code, callee, builder)));
            stack.push(self.location(code, builder));
        }
        // An unwinder that runs out of rules stops as if at the root, but no thread starts in Rust.
        let ends_in_rust = frames.last().is_some_and(|root| self.locations[root].is_rust);
        // And the loader, where a process does start, has no rule that says so.
        let ends_in_loader = frames
            .last()
            .and_then(|&root| self.file_name(root))
            .is_some_and(|name| name.starts_with("ld-"));
        if ending != Ending::NotWalked
            && (ends_in_rust || ending == Ending::Broken && !ends_in_loader)
        {
            stack.push(builder.named_location(names::TRUNCATED));
        }
        stack
    }

    fn file_name(&self, code: Code) -> Option<String> {
        let Code::In(id, _) = code else { return None };
        let ((path, _), _) = self.files.get_index(id.0)?;
        Some(path.file_name()?.to_string_lossy().into_owned())
    }

    /// A mapping starts on a page boundary, and lld lets segments share a page, so the mapped
    /// segment need not be the one at the mapping's start.
    pub fn bias(&self, id: BinaryId, addresses: &Range<u64>, file_offset: u64) -> u64 {
        let mapped_end = file_offset.saturating_add(addresses.end.saturating_sub(addresses.start));
        let overlap = |bytes: &Range<u64>| {
            bytes.end.min(mapped_end).saturating_sub(bytes.start.max(file_offset))
        };
        let segments = self.files[id.0].iter().flat_map(|binary| &binary.segments);
        let segment = segments.max_by_key(|(bytes, _)| overlap(bytes));
        let shift = segment.map_or(0, |(bytes, address)| address.wrapping_sub(bytes.start));
        addresses.start.wrapping_sub(file_offset).wrapping_sub(shift)
    }

    pub fn unwind_sections(&self, id: BinaryId) -> Option<ExplicitModuleSectionInfo<SectionData>> {
        Some(self.files[id.0].as_ref()?.unwind_sections.clone())
    }

    fn location(&mut self, code: Code, builder: &mut ProfileBuilder) -> LocationId {
        if let Some(known) = self.locations.get(&code) {
            return known.location;
        }
        let chain = match code {
            Code::In(id, address) => {
                self.files[id.0].as_mut().map(|file| file.symbols.frames(address))
            }
            Code::Unmapped => None,
        };
        let chain = chain.unwrap_or_default();
        let is_rust =
            chain.last().is_some_and(|frame| names::is_rust_symbol(&frame.function.system_name));
        let location = match chain.is_empty() {
            true => builder.named_location(&names::unknown(self.file_name(code).as_deref())),
            false => add_location(builder, &chain),
        };
        self.locations.insert(code, Resolved { location, is_rust });
        location
    }

    /// The function that `caller` called, if it went on to `callee` and left no frame.
    fn tail_caller(
        &mut self,
        caller: Code,
        callee: Code,
        builder: &mut ProfileBuilder,
    ) -> Option<LocationId> {
        *self.tail_callers.entry((caller, callee)).or_insert_with(|| {
            let Code::In(id, inside_call) = caller else { return None };
            let binary = self.files[id.0].as_mut()?;
            let called = binary
                .symbols
                .function_at(binary.call_targets.before(inside_call.wrapping_add(1))?)?;
            if matches!(callee, Code::In(file, address) if file == id && called.contains(&address))
            {
                return None;
            }
            let function = binary.symbols.frames(called.start).pop()?.function;
            Some(add_location(builder, &[SourceFrame { function, line: 0 }]))
        })
    }
}

impl Binary {
    fn read(path: &Path) -> Option<Self> {
        let data = super::is_binary(path).then(|| std::fs::read(path))?.ok()?;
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
            build_id: file.build_id().ok().flatten().map(<[u8]>::to_vec),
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
