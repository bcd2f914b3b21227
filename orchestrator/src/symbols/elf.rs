//! Names the code in an ELF file, from its DWARF and its symbol table.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;
use std::rc::Rc;

use object::{Object, ObjectSection, ObjectSymbol, SymbolKind};

use super::SourceFrame;
use super::dwarf::DebugInfo;
use crate::profile::{Function, names};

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
        let rust_symbols: Vec<&str> =
            symbols.iter().copied().filter(|symbol| names::is_rust_symbol(symbol)).collect();

        if chain.is_empty() {
            // libc has several names for one function; the plainest is the one that people call.
            let plainest = symbols.iter().min_by_key(|name| (name.starts_with('_'), name.len()));
            chain.extend(plainest.map(|name| SourceFrame::from_symbol(name)));
        }
        // The optimizer merges identical functions, and any of them may have been the one called.
        if let (Some(physical), [_, _, ..]) = (chain.last_mut(), &rust_symbols[..]) {
            let name = |symbol: &str| SourceFrame::from_symbol(symbol).function.name.clone();
            let by_name: BTreeMap<String, &str> =
                rust_symbols.iter().map(|s| (name(s), *s)).collect();
            if by_name.len() > 1 {
                let joined = Vec::from_iter(by_name.into_values()).join(names::ALIAS_SEPARATOR);
                let Function { file, start_line, .. } = Function::clone(&physical.function);
                physical.function = Rc::new(super::function(joined, file, start_line));
            }
        }
        chain
    }

    /// The code of the function that starts exactly at `address`.
    pub fn function_at(&self, address: u64) -> Option<Range<u64>> {
        let found = self.symbols.binary_search_by_key(&address, |(code, _)| code.start).ok()?;
        Some(self.symbols[found].0.clone())
    }

    /// Sizes matter: in a stripped library the nearest symbol is usually another function.
    fn symbols_at(&self, address: u64) -> Vec<&str> {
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
