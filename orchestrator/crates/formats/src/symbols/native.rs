//! Names the code in an ELF or Mach-O file, from its DWARF and its symbol table.

use std::ops::Range;
use std::path::{Path, PathBuf};

use object::{BinaryFormat, Object, ObjectSymbol, SymbolKind};

use super::SourceFrame;
use super::dwarf::DebugInfo;
use super::macho::{self, ObjectFiles};

pub struct NativeSymbols {
    /// The function symbols and their addresses, sorted by address.
    symbols: Vec<(Range<u64>, String)>,
    debug_info: Option<DebugInfo>,
    object_files: ObjectFiles,
}

impl NativeSymbols {
    /// Reads a file's symbols and debug info. A Mach-O file's debug info is found only with `path`.
    pub fn new(file: &object::File, path: Option<&Path>) -> Self {
        let mut symbols = defined(file, SymbolKind::Text);
        if file.symbol_table().is_none() {
            symbols.extend(separately_installed_functions(file).unwrap_or_default());
        }
        symbols.sort_by(|a, b| (a.0.start, &a.1).cmp(&(b.0.start, &b.1)));
        symbols.dedup();
        let debug_info = DebugInfo::of_file(file).or_else(|| macho::dsym(file, path?));
        let object_files =
            path.filter(|_| debug_info.is_none()).map(|path| ObjectFiles::of(file, path));
        Self { symbols, debug_info, object_files: object_files.unwrap_or_default() }
    }

    pub fn has_debug_info(&self) -> bool {
        self.debug_info.is_some() || !self.object_files.is_empty()
    }

    /// Whether the program at `path` has debug info. This avoids reading an ELF file's DWARF.
    pub fn finds_debug_info(file: &object::File, path: &Path) -> bool {
        file.section_by_name(".debug_info").is_some()
            || file.format() == BinaryFormat::MachO && Self::new(file, Some(path)).has_debug_info()
    }

    /// The functions at `address`, innermost first. Empty if it has no name.
    pub fn frames(&mut self, address: u64) -> Vec<SourceFrame> {
        let mut chain = match &mut self.debug_info {
            Some(info) => info.frames(address),
            None => self.object_files.frames(address).unwrap_or_default(),
        };
        let symbols = self.symbols_at(address);
        if chain.is_empty() {
            // libc has several names for one function; the plainest is the one that people call.
            let plainest = symbols.iter().min_by_key(|name| (name.starts_with('_'), name.len()));
            chain.extend(plainest.map(|name| SourceFrame::from_symbol(name)));
        }
        super::merged::name_all(&mut chain, &symbols);
        chain
    }

    /// The code of the function that `address` is in.
    pub fn function_around(&self, address: u64) -> Option<Range<u64>> {
        let after = self.symbols.partition_point(|(code, _)| code.start <= address);
        let (code, _) = self.symbols[..after].last()?;
        code.contains(&address).then(|| code.clone())
    }

    /// Returns the symbols that cover `address`. Their sizes are checked, since in a stripped
    /// library the nearest symbol is usually another function.
    pub fn symbols_at(&self, address: u64) -> Vec<&str> {
        let before = &self.symbols[..self.symbols.partition_point(|(at, _)| at.start <= address)];
        let start = before.last().map(|(range, _)| range.start);
        let nearest = before.iter().rev().take_while(|(range, _)| Some(range.start) == start);
        nearest.filter(|(range, _)| range.contains(&address)).map(|(_, name)| &**name).collect()
    }
}

/// The symbols of one kind that have a size, each with its addresses.
pub fn defined(file: &object::File, kind: SymbolKind) -> Vec<(Range<u64>, String)> {
    if file.format() == BinaryFormat::MachO {
        return macho::symbols(file, kind);
    }
    let symbols = file.symbols().chain(file.dynamic_symbols());
    symbols
        .filter(|symbol| symbol.kind() == kind && symbol.is_definition())
        .filter_map(|symbol| {
            let unversioned = symbol.name().ok()?.split('@').next()?;
            let end = symbol.address().checked_add(symbol.size())?;
            Some((symbol.address()..end, unversioned.to_owned()))
        })
        .filter(|(range, _)| !range.is_empty())
        .collect()
}

/// Reads the symbols that a distribution packages apart from a stripped library, by build id. The
/// DWARF there is left alone: unpacking libc's costs more than its inlined frames are worth.
fn separately_installed_functions(file: &object::File) -> Option<Vec<(Range<u64>, String)>> {
    let id: String = file.build_id().ok()??.iter().map(|byte| format!("{byte:02x}")).collect();
    let data = std::fs::read(installed_debug_file(&id)?).ok()?;
    Some(defined(&object::File::parse(&*data).ok()?, SymbolKind::Text))
}

pub fn installed_debug_file(build_id: &str) -> Option<PathBuf> {
    let is_hex = build_id.bytes().all(|byte| byte.is_ascii_hexdigit());
    let (folder, name) = build_id.split_at_checked(2).filter(|_| is_hex)?;
    Some(format!("/usr/lib/debug/.build-id/{folder}/{name}.debug").into())
}
