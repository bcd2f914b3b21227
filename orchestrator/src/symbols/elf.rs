//! Names the code in an ELF file, from its DWARF and its symbol table.

use std::ops::Range;
use std::path::PathBuf;
use std::rc::Rc;

use object::{Object, ObjectSection, ObjectSymbol, SymbolKind};

use super::SourceFrame;
use super::dwarf::DebugInfo;

pub struct ElfSymbols {
    /// Sorted by address.
    symbols: Vec<(Range<u64>, String)>,
    debug_info: Option<DebugInfo>,
}

impl ElfSymbols {
    pub fn new(file: &object::File) -> Self {
        let mut symbols = functions(file);
        if file.symbol_table().is_none() {
            symbols.extend(separately_installed_functions(file).unwrap_or_default());
        }
        symbols.sort_by(|a, b| (a.0.start, &a.1).cmp(&(b.0.start, &b.1)));
        symbols.dedup();
        let debug_info = DebugInfo::load(|name| {
            Some(Rc::from(file.section_by_name(name)?.uncompressed_data().ok()?))
        });
        Self { symbols, debug_info }
    }

    pub fn has_debug_info(file: &object::File) -> bool {
        file.section_by_name(".debug_info").is_some()
    }

    /// The functions at `address`, innermost first. Empty if it has no name.
    pub fn frames(&mut self, address: u64) -> Vec<SourceFrame> {
        let mut chain = self.debug_info.as_mut().map_or(Vec::new(), |info| info.frames(address));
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

    /// Sizes matter: in a stripped library the nearest symbol is usually another function.
    pub fn symbols_at(&self, address: u64) -> Vec<&str> {
        let before = &self.symbols[..self.symbols.partition_point(|(at, _)| at.start <= address)];
        let start = before.last().map(|(range, _)| range.start);
        let nearest = before.iter().rev().take_while(|(range, _)| Some(range.start) == start);
        nearest.filter(|(range, _)| range.contains(&address)).map(|(_, name)| &**name).collect()
    }
}

fn functions(file: &object::File) -> Vec<(Range<u64>, String)> {
    let symbols = file.symbols().chain(file.dynamic_symbols());
    symbols
        .filter(|symbol| symbol.kind() == SymbolKind::Text && symbol.is_definition())
        .filter_map(|symbol| {
            let unversioned = symbol.name().ok()?.split('@').next()?;
            let end = symbol.address().checked_add(symbol.size())?;
            Some((symbol.address()..end, unversioned.to_owned()))
        })
        .filter(|(range, _)| !range.is_empty())
        .collect()
}

/// Distributions strip their libraries and package the symbols apart, by build id. The DWARF there
/// is left alone: unpacking libc's costs more than its inlined frames are worth.
fn separately_installed_functions(file: &object::File) -> Option<Vec<(Range<u64>, String)>> {
    let id: String = file.build_id().ok()??.iter().map(|byte| format!("{byte:02x}")).collect();
    let data = std::fs::read(installed_debug_file(&id)?).ok()?;
    Some(functions(&object::File::parse(&*data).ok()?))
}

pub fn installed_debug_file(build_id: &str) -> Option<PathBuf> {
    let is_hex = build_id.bytes().all(|byte| byte.is_ascii_hexdigit());
    let (folder, name) = build_id.split_at_checked(2).filter(|_| is_hex)?;
    Some(format!("/usr/lib/debug/.build-id/{folder}/{name}.debug").into())
}
