//! The executables and libraries that a recording refers to, each read once.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::SystemTime;

use framehop::ExplicitModuleSectionInfo;
use indexmap::IndexMap;
use object::{Object, ObjectSection, ObjectSegment};
use rustc_hash::FxHashMap;
use twinprof_model::profile::{Caveat, CaveatKind, LocationId, ProfileBuilder, names};
use twinprof_platform::{Os, System};

use super::call_targets::{CallTargets, Target};
use super::missing_frames::{Gap, Missing, Search};
use super::perf_map::PerfMap;
use super::{NativeSymbols, SourceFrame, add_location, add_location_at};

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
    /// The stack was walked by frame pointers or not at all, so its root may have been out of
    /// reach.
    NotWalked,
}

#[derive(Default)]
pub struct Binaries {
    /// The files by path and build id. One that is no readable ELF file, such as a JIT compiler's
    /// memory, is `None`.
    files: IndexMap<(PathBuf, Option<BuildId>), Option<Binary>>,
    perf_maps: FxHashMap<BinaryId, PerfMap>,
    /// Where to look for perf maps before /tmp.
    profile_folder: Option<PathBuf>,
    /// When the profile was recorded. A file with no build id that changed later is another build.
    recorded: Option<SystemTime>,
    other_builds: Vec<String>,
    locations: FxHashMap<Code, Resolved>,
    /// The restored frames, by caller, callee, and whether the walk may have skipped one between
    /// them.
    missing_frames: FxHashMap<(Code, Code, bool), Vec<LocationId>>,
}

struct Binary {
    build_id: Option<BuildId>,
    /// Each executable segment's place in the file, and its address.
    segments: Vec<(Range<u64>, u64)>,
    unwind_sections: ExplicitModuleSectionInfo<SectionData>,
    symbols: NativeSymbols,
    call_targets: Option<CallTargets>,
}

struct Resolved {
    location: LocationId,
    is_rust: bool,
}

impl Binaries {
    /// Starts an empty set of binaries for the profile at `path`, which another tool recorded.
    pub fn for_profile(path: Option<&Path>) -> Self {
        Self {
            recorded: path.and_then(|path| path.metadata().ok()?.modified().ok()),
            profile_folder: path.and_then(Path::parent).map(Path::to_owned),
            ..Self::default()
        }
    }

    pub fn open(&mut self, path: PathBuf, build_id: Option<BuildId>) -> BinaryId {
        let entry = self.files.entry((path, build_id));
        let id = BinaryId(entry.index());
        entry.or_insert_with_key(|(path, wanted)| {
            let is_vdso = path == Path::new(names::VDSO);
            let binary = if is_vdso { Binary::parse(&Os::vdso()?)? } else { Binary::read(path)? };
            let is_same = match wanted {
                // Older perf pads a short id with zeros.
                Some(wanted) => binary.build_id.as_ref().is_some_and(|id| wanted.starts_with(id)),
                None if is_vdso => true,
                None => self.recorded.is_none_or(|at| {
                    path.metadata().and_then(|m| m.modified()).is_ok_and(|changed| changed <= at)
                }),
            };
            if !is_same && !is_vdso {
                self.other_builds.push(path.display().to_string());
            }
            is_same.then_some(binary)
        });
        id
    }

    /// Opens the perf map of the code that process `pid` compiled as it ran. Its addresses are
    /// those in memory.
    pub fn open_jit(&mut self, pid: i32) -> BinaryId {
        let name = format!("perf-{pid}.map");
        let entry = self.files.entry((name.clone().into(), None));
        let id = BinaryId(entry.index());
        entry.or_insert_with(|| {
            let mut folders = self.profile_folder.as_deref().into_iter().chain([Path::new("/tmp")]);
            if let Some(map) = folders.find_map(|folder| PerfMap::read(&folder.join(&name))) {
                self.perf_maps.insert(id, map);
            }
            None
        });
        id
    }

    pub fn caveat(&self) -> Option<Caveat> {
        let read = self.files.iter().filter(|(_, binary)| binary.is_some());
        let mut named = read.filter(|((path, _), _)| path != Path::new(names::VDSO)).peekable();
        let is_unverified = named.peek().is_some() && named.all(|((_, id), _)| id.is_none());
        let unverified = || {
            CaveatKind::UnverifiedBuilds.says(
                "The file has no build ids, so nothing proves that the binaries that name its code \
                 are those that ran. Have perf record to a file, without its -B.",
            )
        };
        super::other_builds(&self.other_builds).or_else(|| is_unverified.then(unverified))
    }

    /// Converts a stack, leaf first. It restores the callers that left no frame, and marks a cut
    /// stack.
    pub fn locations(
        &mut self,
        frames: &[Code],
        ending: Ending,
        builder: &mut ProfileBuilder,
    ) -> Vec<LocationId> {
        let mut stack = Vec::new();
        for (depth, &code) in frames.iter().enumerate() {
            let location = self.location(code, builder);
            if let Some(callee) = depth.checked_sub(1).map(|depth| frames[depth]) {
                let skips = ending == Ending::NotWalked && depth == 1;
                let key = (code, callee, skips);
                if !self.missing_frames.contains_key(&key) {
                    let found = self.frames_between(code, callee, skips, builder);
                    self.missing_frames.insert(key, found.unwrap_or_default());
                }
                stack.extend(&self.missing_frames[&key]);
            }
            stack.push(location);
        }
        // An unwinder that runs out of rules stops as if at the root, but no thread starts in Rust.
        let ends_in_rust = frames.last().is_some_and(|root| self.locations[root].is_rust);
        // A process does start in the dynamic loader, whose unwind rules do not mark it as the
        // root.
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

    /// Returns what the loader added to the file's addresses. A mapping starts on a page boundary,
    /// and lld lets segments share a page, so the mapped segment need not be the one at its start.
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

    /// Returns the location of the one instruction at `code`.
    pub fn location(&mut self, code: Code, builder: &mut ProfileBuilder) -> LocationId {
        self.resolve(code, if let Code::In(_, address) = code { address } else { 0 }, builder)
    }

    /// Returns a location that `code` shares with the rest of its line. Counts use these, since a
    /// sample for each instruction of each stack would be too many.
    pub fn line(&mut self, code: Code, builder: &mut ProfileBuilder) -> LocationId {
        self.resolve(code, 0, builder)
    }

    fn resolve(&mut self, code: Code, address: u64, builder: &mut ProfileBuilder) -> LocationId {
        if let Some(known) = self.locations.get(&code) {
            return known.location;
        }
        let chain = match code {
            Code::In(id, address) => match self.perf_maps.get(&id) {
                Some(map) => map.name(address).map(|name| vec![SourceFrame::as_written(name)]),
                None => self.files[id.0].as_mut().map(|file| file.symbols.frames(address)),
            },
            Code::Unmapped => None,
        };
        let chain = chain.unwrap_or_default();
        let is_rust =
            chain.last().is_some_and(|frame| names::is_rust_symbol(&frame.function.system_name));
        let location = if chain.is_empty() {
            builder.named_location(&names::unknown(self.file_name(code).as_deref()))
        } else {
            add_location_at(builder, &chain, address)
        };
        self.locations.insert(code, Resolved { location, is_rust });
        location
    }

    /// Finds the functions that ran between `caller` and `callee` and left no frame, innermost
    /// first. `by_frame_pointer` says that the callee is the leaf of a walk by frame pointers.
    fn frames_between(
        &mut self,
        caller: Code,
        callee: Code,
        by_frame_pointer: bool,
        builder: &mut ProfileBuilder,
    ) -> Option<Vec<LocationId>> {
        let (Code::In(id, inside_call), Code::In(callee_id, address)) = (caller, callee) else {
            return None;
        };
        let callee_file = self.files[callee_id.0].as_ref();
        let function = callee_file.and_then(|file| file.symbols.function_around(address));
        let has_frame_pointer = callee_file
            .and_then(|file| file.call_targets.as_ref())
            .zip(function.as_ref())
            .is_some_and(|(code, function)| code.sets_frame_pointer(function.start..address));
        let skips_caller = by_frame_pointer && callee_file.is_some() && !has_frame_pointer;
        let is_library_call = callee_id != id && callee_file.is_some();

        let binary = self.files[id.0].as_mut()?;
        let search = Search {
            symbols: &binary.symbols,
            code: binary.call_targets.as_ref()?,
            callee: match function {
                _ if callee_id != id => Target::Imported,
                Some(function) => Target::Local(function.start),
                None => Target::Local(address),
            },
            skips_caller,
        };
        let Gap::Known(missing) = search.gap_below(inside_call.wrapping_add(1)) else {
            // Rust seldom holds a pointer to a C library's function, so another came between.
            let is_likely = skips_caller || is_library_call && self.locations[&caller].is_rust;
            return is_likely.then(|| vec![builder.named_location(names::UNKNOWN_CALLER)]);
        };
        let mut locations = Vec::new();
        for Missing { function, exit } in missing.into_iter().rev() {
            let mut chain = binary.symbols.frames(exit.unwrap_or(function));
            if exit.is_none() {
                chain = vec![SourceFrame::new(chain.pop()?.function, 0)];
            }
            locations.push(add_location(builder, &chain));
        }
        Some(locations)
    }
}

impl Binary {
    fn read(path: &Path) -> Option<Self> {
        if !super::is_binary(path) {
            return None;
        }
        Self::parse(&std::fs::read(path).ok()?)
    }

    fn parse(data: &[u8]) -> Option<Self> {
        let file = object::File::parse(data).ok()?;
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
            symbols: NativeSymbols::new(&file, None),
            call_targets: CallTargets::new(&file),
        })
    }
}
