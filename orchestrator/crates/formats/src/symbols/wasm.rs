//! Names the code in a wasm module, from its DWARF and its name section.

use std::ops::Range;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use twinprof_model::profile::{Function, names};
use wasmparser::{BinaryReader, KnownCustom, Operator, OperatorsReader, Parser, Payload, TypeRef};

use super::SourceFrame;
use super::dwarf::{self, DebugInfo};
use super::wasm_aliases::{self, Aliases};
use super::wasm_bindgen::{export_of, rename_wrappers};
use super::wasm_names::function_names;

pub struct WasmSymbols<'a> {
    module: &'a [u8],
    /// DWARF addresses count from here, the start of the code section's contents.
    code_start: usize,
    imported_functions: Vec<&'a str>,
    body_starts: Vec<usize>,
    names: FxHashMap<u32, &'a str>,
    aliases: Aliases<'a>,
    custom_sections: FxHashMap<&'a str, &'a [u8]>,
    debug_info: Option<DebugInfo>,
    label: Option<String>,
}

impl<'a> WasmSymbols<'a> {
    pub fn new(module: &'a [u8]) -> wasmparser::Result<Self> {
        let mut symbols = Self {
            module,
            code_start: 0,
            imported_functions: Vec::new(),
            body_starts: Vec::new(),
            names: FxHashMap::default(),
            aliases: FxHashMap::default(),
            custom_sections: FxHashMap::default(),
            debug_info: None,
            label: None,
        };
        let mut custom_sections = FxHashMap::default();
        for payload in Parser::new(0).parse_all(module) {
            match payload? {
                Payload::ImportSection(section) => {
                    for import in section.into_imports() {
                        let import = import?;
                        if let TypeRef::Func(_) | TypeRef::FuncExact(_) = import.ty {
                            symbols.imported_functions.push(import.name);
                        }
                    }
                }
                Payload::CodeSectionStart { range, .. } => symbols.code_start = range.start,
                Payload::CodeSectionEntry(body) => symbols.body_starts.push(body.range().start),
                Payload::CustomSection(section) => match section.as_known() {
                    KnownCustom::Name(reader) => symbols.names = function_names(reader),
                    _ => drop(custom_sections.insert(section.name(), section.data())),
                },
                _ => {}
            }
        }
        if let Some(section) = custom_sections.get(wasm_aliases::SECTION) {
            symbols.aliases = wasm_aliases::parse(section);
        }
        symbols.debug_info =
            DebugInfo::load(|name| custom_sections.get(name).copied().map(Rc::from));
        Ok(Self { custom_sections, ..symbols })
    }

    /// Sets the label of a component's module, which `frames` adds to each name.
    pub(super) fn in_module(self, label: Option<String>) -> Self {
        Self { label, ..self }
    }

    pub fn imported_functions(&self) -> usize {
        self.imported_functions.len()
    }

    pub fn has_names(&self) -> bool {
        !self.names.is_empty()
    }

    /// Whether any function's name is a path in this crate.
    pub fn names_crate(&self, name: &str) -> bool {
        let mut functions = self
            .names
            .values()
            .filter(|symbol| symbol.contains(name))
            .map(|symbol| SourceFrame::from_symbol(symbol));
        functions.any(|frame| {
            names::anchors(&frame.function.name).any(|path| names::is_within(path, name))
        })
    }

    /// Returns the module's statics, each with its addresses in memory.
    pub fn statics(&self) -> Vec<(Function, Range<u64>)> {
        let dwarf = dwarf::read(|name| self.custom_sections.get(name).copied().map(Rc::from));
        dwarf.as_ref().map(super::statics::statics).unwrap_or_default()
    }

    pub fn has_debug_info(&self) -> bool {
        self.debug_info.is_some()
    }

    /// The functions at `offset` in the file, or at the function's start, innermost first.
    pub fn frames(&mut self, function: u32, offset: Option<u32>) -> Vec<SourceFrame> {
        let body = (function as usize).checked_sub(self.imported_functions.len());
        let start = body.and_then(|body| self.body_starts.get(body).copied());
        let offset = offset.map(|offset| offset as usize).or(start);
        let address = offset.and_then(|offset| offset.checked_sub(self.code_start));
        let chain = self.debug_info.as_mut().zip(address).map(|(info, at)| info.frames(at as u64));
        let mut chain = chain
            .filter(|chain| !chain.is_empty())
            .unwrap_or_else(|| vec![self.without_dwarf(function)]);
        if let Some(name) = self.names.get(&function) {
            match self.aliases.get(name) {
                Some(aliases) => {
                    let own = Vec::from_iter(
                        aliases.iter().copied().filter(|alias| export_of(alias).is_none()),
                    );
                    super::merged::name_all(
                        &mut chain,
                        if own.is_empty() { aliases } else { &own },
                    );
                }
                None if chain.last().is_some_and(|frame| frame.function.system_name == *name) => {}
                // Tools such as wasm-bindgen demangle the name section, each in its own way.
                None if names::is_rust_symbol(name) => super::merged::name_all(&mut chain, &[name]),
                None => {}
            }
        }
        rename_wrappers(&mut chain);
        if let Some(label) = &self.label {
            for frame in &mut chain {
                let function = Rc::make_mut(&mut frame.function);
                function.name = names::in_module(&function.name, label);
            }
        }
        chain
    }

    /// Returns the frame of the function itself, whatever is inlined at its start.
    pub fn physical(&mut self, function: u32) -> SourceFrame {
        let outermost = self.frames(function, None).pop();
        let function = outermost.unwrap_or_else(|| self.without_dwarf(function)).function;
        SourceFrame::new(Rc::clone(&function), function.start_line)
    }

    /// The function as the name section has it.
    pub fn without_dwarf(&self, function: u32) -> SourceFrame {
        match self.names.get(&function) {
            Some(name) => SourceFrame::from_symbol(name),
            None => SourceFrame::from_symbol(&names::unnamed_wasm_function(function)),
        }
    }

    /// Names the host's work that a frame waits for at `offset`, or returns `None` if it called
    /// wasm.
    pub fn host_work_at(&self, offset: u32) -> Option<String> {
        let bytes = BinaryReader::new(self.module.get(offset as usize..)?, offset as usize);
        Some(names::host(match OperatorsReader::new(bytes).read().ok()? {
            Operator::Call { function_index } => {
                Some(self.imported_functions.get(function_index as usize)?)
            }
            Operator::CallIndirect { .. } | Operator::CallRef { .. } => return None,
            Operator::MemoryCopy { .. } => Some("memory.copy"),
            Operator::MemoryFill { .. } => Some("memory.fill"),
            Operator::MemoryInit { .. } => Some("memory.init"),
            Operator::MemoryGrow { .. } => Some("memory.grow"),
            _ => None,
        }))
    }
}
