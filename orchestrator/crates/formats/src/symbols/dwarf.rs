//! Reads inlined frames, lines and each function's defining file from DWARF.

use std::path::PathBuf;
use std::rc::Rc;

use gimli::{AttributeValue, DebugInfoOffset, Reader as _, UnitOffset, UnitRef, UnitSectionOffset};
use object::{Object, ObjectSection};
use rustc_hash::FxHashMap;
use twinprof_model::profile::Function;

use super::SourceFrame;

pub type Reader = gimli::EndianRcSlice<gimli::LittleEndian>;
/// Identifies a function by where its name is stored, by its unit and, if that is ambiguous, by its
/// DWARF entry. Units spell std's folder differently, and no answer may depend on which came first.
type FunctionKey = (u64, UnitSectionOffset, Option<UnitOffset>);

/// This many references lead from an inlined call to its abstract origin, and on to its
/// declaration.
const MAX_REFERENCES: usize = 4;

/// Code with no line takes that of other code of its function, up to this many bytes away.
const NEARBY_BYTES: u64 = 256;
const KEPT_NEIGHBOURS: usize = 10_000;

pub struct DebugInfo {
    context: addr2line::Context<Reader>,
    units: Units,
    functions: FxHashMap<FunctionKey, Rc<Function>>,
    neighbours: FxHashMap<u64, Rc<[SourceFrame]>>,
}

pub fn read(section: impl Fn(&str) -> Option<Rc<[u8]>>) -> Option<gimli::Dwarf<Reader>> {
    use gimli::SectionId::{DebugLoc, DebugLocLists};
    let dwarf = gimli::Dwarf::load(|id| {
        // The location lists of local variables are large, and of no use here.
        let data = (id != DebugLoc && id != DebugLocLists).then(|| section(id.name()));
        Ok::<_, ()>(Reader::new(data.flatten().unwrap_or_default(), gimli::LittleEndian))
    });
    dwarf.ok()
}

impl DebugInfo {
    /// Loads DWARF from its sections, or returns `None` if there is none or it cannot be read.
    pub fn load(section: impl Fn(&str) -> Option<Rc<[u8]>>) -> Option<Self> {
        let dwarf = read(section)?;
        let mut headers = dwarf.units();
        let starts = std::iter::from_fn(|| headers.next().ok()??.debug_info_offset());
        let units = Units { starts: starts.collect(), parsed: FxHashMap::default() };
        let context = addr2line::Context::from_dwarf(dwarf).ok()?;
        (!units.starts.is_empty()).then_some(Self {
            context,
            units,
            functions: FxHashMap::default(),
            neighbours: FxHashMap::default(),
        })
    }

    pub fn of_file(file: &object::File) -> Option<Self> {
        Self::load(|name| Some(Rc::from(file.section_by_name(name)?.uncompressed_data().ok()?)))
    }

    /// The functions at `address`, innermost first. Empty if DWARF does not cover it.
    pub fn frames(&mut self, address: u64) -> Vec<SourceFrame> {
        let mut chain = self.try_frames(address).unwrap_or_default();
        if chain.iter().any(|frame| frame.line == 0) {
            self.infer_lines(address, &mut chain);
        }
        chain
    }

    /// Gives each frame with no line that of the nearest code in the same inlined functions. The
    /// compiler drops the line of code that it merges from several lines, or moves out of its own.
    fn infer_lines(&mut self, address: u64, chain: &mut [SourceFrame]) {
        let (low, high) =
            (address.saturating_sub(NEARBY_BYTES), address.saturating_add(NEARBY_BYTES));
        let rows = self.context.find_location_range(low, high).into_iter().flatten();
        let with_lines = rows.filter(|(_, _, location)| location.line.is_some());
        let mut nearby: Vec<u64> = with_lines
            .map(|(start, length, _)| address.clamp(start, start.saturating_add(length.max(1) - 1)))
            .collect();
        nearby.sort_by_key(|other| other.abs_diff(address));
        for other in nearby {
            let other = self.frames_of_neighbour(other);
            let from_outside = chain.iter_mut().rev().zip(other.iter().rev());
            for (own, theirs) in
                from_outside.take_while(|(own, theirs)| own.function == theirs.function)
            {
                if own.line == 0 && theirs.line > 0 {
                    (own.line, own.is_inferred) = (theirs.line, true);
                }
            }
            if chain.iter().all(|frame| frame.line > 0) {
                break;
            }
        }
    }

    /// Code without lines comes in runs, whose instructions all ask about the same neighbours.
    fn frames_of_neighbour(&mut self, address: u64) -> Rc<[SourceFrame]> {
        if self.neighbours.len() > KEPT_NEIGHBOURS {
            self.neighbours.clear();
        }
        if !self.neighbours.contains_key(&address) {
            let chain = self.try_frames(address).unwrap_or_default();
            self.neighbours.insert(address, chain.into());
        }
        Rc::clone(&self.neighbours[&address])
    }

    fn try_frames(&mut self, address: u64) -> Option<Vec<SourceFrame>> {
        let unit = self.context.find_dwarf_and_unit(address).skip_all_loads()?;
        let mut frames = self.context.find_frames(address).skip_all_loads().ok()?;
        let mut chain = Vec::new();
        while let Some(frame) = frames.next().ok()? {
            let (name, entry) = (frame.function?, frame.dw_die_offset?);
            // A mangled name is one function wherever it is inlined. A plain one may be many.
            let is_mangled = name.name.bytes().starts_with(b"_");
            let key =
                (name.name.offset_id().0, unit.header.offset(), (!is_mangled).then_some(entry));
            let function = self.functions.entry(key).or_insert_with(|| {
                let defined = self.units.definition(unit, entry, MAX_REFERENCES);
                let (file, start_line) = defined.unwrap_or_default();
                let symbol = String::from_utf8_lossy(name.name.bytes()).into_owned();
                Rc::new(super::function(symbol, file, start_line))
            });
            // pprof gives a function one file, so a line of another file would be a wrong line.
            let location = frame.location.filter(|location| location.file == Some(&function.file));
            let line = location.and_then(|location| location.line).unwrap_or(0);
            chain.push(SourceFrame::new(Rc::clone(function), line));
        }
        Some(chain)
    }
}

/// The compilation units, parsed on demand. With LTO a function's definition is often in another
/// unit than its inlined copies.
struct Units {
    starts: Vec<DebugInfoOffset>,
    parsed: FxHashMap<DebugInfoOffset, Rc<gimli::Unit<Reader>>>,
}

impl Units {
    /// The file and line that define the function at `offset`.
    fn definition(
        &mut self,
        unit: UnitRef<Reader>,
        offset: UnitOffset,
        references_left: usize,
    ) -> Option<(String, u32)> {
        let entry = unit.entry(offset).ok()?;
        if let Some(AttributeValue::FileIndex(file)) = entry.attr_value(gimli::DW_AT_decl_file) {
            let line = entry.attr_value(gimli::DW_AT_decl_line).and_then(|line| line.udata_value());
            return Some((file_path(unit, file)?, line.unwrap_or(0) as u32));
        }
        let references_left = references_left.checked_sub(1)?;
        let origin = entry.attr_value(gimli::DW_AT_abstract_origin);
        match origin.or_else(|| entry.attr_value(gimli::DW_AT_specification))? {
            AttributeValue::UnitRef(offset) => self.definition(unit, offset, references_left),
            AttributeValue::DebugInfoRef(offset) => {
                let other = self.containing(unit.dwarf, offset)?;
                let offset = offset.to_unit_offset(&other.header)?;
                self.definition(other.unit_ref(unit.dwarf), offset, references_left)
            }
            _ => None,
        }
    }

    fn containing(
        &mut self,
        dwarf: &gimli::Dwarf<Reader>,
        offset: DebugInfoOffset,
    ) -> Option<Rc<gimli::Unit<Reader>>> {
        let start = *self.starts[..self.starts.partition_point(|start| *start <= offset)].last()?;
        if let Some(unit) = self.parsed.get(&start) {
            return Some(Rc::clone(unit));
        }
        let unit = Rc::new(dwarf.unit(dwarf.unit_header(start).ok()?).ok()?);
        self.parsed.insert(start, Rc::clone(&unit));
        Some(unit)
    }
}

pub fn file_path(unit: UnitRef<Reader>, index: u64) -> Option<String> {
    let text = |reader: &Reader| Some(reader.to_string_lossy().ok()?.into_owned());
    let header = unit.line_program.as_ref()?.header();
    let file = header.file(index)?;
    let mut path = PathBuf::from(unit.comp_dir.as_ref().and_then(text).unwrap_or_default());
    // Directory 0 is the compilation directory itself.
    if file.directory_index() != 0 {
        path.push(text(&unit.attr_string(file.directory(header)?).ok()?)?);
    }
    path.push(text(&unit.attr_string(file.path_name()).ok()?)?);
    Some(path.to_string_lossy().into_owned())
}
