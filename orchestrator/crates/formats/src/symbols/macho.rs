//! What is particular to Mach-O: its symbols have no sizes, and its debug info is in other files.

use std::ops::Range;
use std::path::{Path, PathBuf};

use object::read::archive::ArchiveFile;
use object::{Object, ObjectSection, ObjectSymbol, SymbolKind};
use rustc_hash::FxHashMap;

use super::SourceFrame;
use super::dwarf::DebugInfo;

pub const MAGIC: &[u8] = b"\xcf\xfa\xed\xfe";
/// The first bytes of a universal binary, which holds a file for each of several processors.
pub const FAT_MAGIC: &[u8] = b"\xca\xfe\xba\xbe";

/// Lists the symbols of one kind, without the underscore that C's names get. Each symbol is taken
/// to reach to the next.
pub fn symbols(file: &object::File, kind: SymbolKind) -> Vec<(Range<u64>, String)> {
    let defined = Vec::from_iter(file.symbols().filter(|symbol| symbol.is_definition()));
    let mut starts = Vec::from_iter(defined.iter().map(|symbol| symbol.address()));
    starts.sort_unstable();
    let sized = |symbol: &object::Symbol| {
        let (start, name) = (symbol.address(), symbol.name().ok()?.strip_prefix('_')?);
        let section = file.section_by_index(symbol.section_index()?).ok()?;
        let addresses = section.address()..section.address().checked_add(section.size())?;
        let next = starts.get(starts.partition_point(|other| *other <= start));
        let end = next.map_or(addresses.end, |next| addresses.end.min(*next));
        addresses.contains(&start).then(|| (start..end, name.to_owned()))
    };
    defined.iter().filter(|symbol| symbol.kind() == kind).filter_map(sized).collect()
}

/// The DWARF files of all the dSYM bundles beside `path`. cargo names a bundle after its own copy
/// of the program, so only the UUID tells which is whose.
pub fn dsym_files(path: &Path) -> Vec<PathBuf> {
    let entries = |folder: &Path| {
        std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
    };
    let folder =
        path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(".".as_ref());
    let bundles = entries(folder).filter(|entry| entry.extension() == Some("dSYM".as_ref()));
    bundles.flat_map(|bundle| entries(&bundle.join("Contents/Resources/DWARF"))).collect()
}

pub fn dsym(file: &object::File, path: &Path) -> Option<DebugInfo> {
    let uuid = file.mach_uuid().ok()??;
    dsym_files(path).into_iter().filter(|entry| super::is_binary(entry)).find_map(|candidate| {
        let data = std::fs::read(candidate).ok()?;
        let other = object::File::parse(&*data).ok()?;
        (other.mach_uuid() == Ok(Some(uuid))).then(|| DebugInfo::of_file(&other))?
    })
}

/// The object files that a program names. Without a dSYM, its debug info is still in them.
#[derive(Default)]
pub struct ObjectFiles {
    /// Each function's addresses, its symbol, and its index in `files`, sorted by address.
    functions: Vec<(Range<u64>, Vec<u8>, usize)>,
    /// Each object file's path, and its member name if that path is an archive.
    files: Vec<(PathBuf, Option<Vec<u8>>)>,
    read: FxHashMap<usize, Option<ObjectFile>>,
}

struct ObjectFile {
    debug_info: DebugInfo,
    addresses: FxHashMap<Vec<u8>, u64>,
}

impl ObjectFiles {
    /// Lists the object files of the program at `path`. One that is newer than the program is
    /// another build's, and is left out.
    pub fn of(file: &object::File, path: &Path) -> Self {
        let modified = |path: &Path| path.metadata().and_then(|metadata| metadata.modified()).ok();
        let (map, linked) = (file.object_map(), modified(path));
        let (mut found, mut places) = (Self::default(), FxHashMap::default());
        for entry in map.symbols() {
            let place = *places.entry(entry.object_index()).or_insert_with(|| {
                let object = entry.object(&map);
                let named = path.with_file_name(&*String::from_utf8_lossy(object.path()));
                let is_current = modified(&named).is_some_and(|changed| Some(changed) <= linked);
                is_current.then(|| {
                    found.files.push((named, object.member().map(<[u8]>::to_vec)));
                    found.files.len() - 1
                })
            });
            let code = entry.address()..entry.address().saturating_add(entry.size());
            found.functions.extend(place.map(|place| (code, entry.name().to_vec(), place)));
        }
        found
    }

    pub fn is_empty(&self) -> bool {
        self.functions.is_empty()
    }

    pub fn frames(&mut self, address: u64) -> Option<Vec<SourceFrame>> {
        let after = self.functions.partition_point(|(code, ..)| code.start <= address);
        let (code, symbol, place) =
            self.functions[..after].last().filter(|(code, ..)| code.end > address)?;
        let (path, member) = &self.files[*place];
        let object = self.read.entry(*place).or_insert_with(|| read(path, member.as_deref()));
        let ObjectFile { debug_info, addresses } = object.as_mut()?;
        Some(debug_info.frames(addresses.get(symbol)?.checked_add(address - code.start)?))
    }
}

fn read(path: &Path, member: Option<&[u8]>) -> Option<ObjectFile> {
    let whole = super::is_binary(path).then(|| std::fs::read(path).ok())??;
    let data = match member {
        None => &*whole,
        Some(name) => {
            let mut members = ArchiveFile::parse(&*whole).ok()?.members().map_while(Result::ok);
            members.find(|entry| entry.name() == name)?.data(&*whole).ok()?
        }
    };
    let file = object::File::parse(data).ok()?;
    let named = file
        .symbols()
        .filter_map(|symbol| Some((symbol.name_bytes().ok()?.to_vec(), symbol.address())));
    Some(ObjectFile { addresses: named.collect(), debug_info: DebugInfo::of_file(&file)? })
}
