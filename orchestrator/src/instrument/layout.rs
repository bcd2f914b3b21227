//! What a module holds, and where each function keeps its counts in a context's node.
//!
//! The counters' memory starts with the root's call slot and a lookup table; nodes follow. A node
//! is 64-bit words: its function's tag, its counters, and then a 32-bit slot for each call site,
//! which holds the node that was last entered from there.

use anyhow::{Result, bail};
use rustc_hash::FxHashSet;
use wasmparser::{
    CompositeInnerType, ElementItems, FunctionBody, Operator, Parser, Payload, TypeRef,
};

use super::allocator;
use super::flow::Flow;
use super::spanning::Spanning;
use crate::symbols::WasmSymbols;

/// Reserved up front, so that it never moves or grows, and touched only as it fills.
pub const MEMORY_BYTES: usize = 1 << 30;
/// Address 0 stays zero: an empty slot points there, and must match no function's tag.
pub const ROOT_SLOT: u32 = 8;
pub const TABLE: u32 = 16;
pub const TABLE_BITS: u32 = 16;
/// An entry is a slot's address and a node's, 32 bits each.
pub const FIRST_NODE: u32 = TABLE + (8 << TABLE_BITS);

#[derive(Default)]
pub struct Layout<'a> {
    pub module: &'a [u8],
    pub types: u32,
    pub imported_functions: u32,
    pub globals: u32,
    /// Whether each memory has 64-bit addresses.
    pub memories: Vec<bool>,
    pub functions: Vec<FunctionLayout<'a>>,
    /// The functions that tables start with. Only speed depends on this being complete.
    pub in_tables: FxHashSet<u32>,
}

pub struct FunctionLayout<'a> {
    /// In the original module.
    pub index: u32,
    pub signature: u32,
    pub parameters: u32,
    pub body: FunctionBody<'a>,
    pub flow: Flow,
    pub spanning: Spanning,
    /// The offsets of its calls. One of an import counts too, since JavaScript may call back.
    pub calls: Vec<usize>,
    /// The offsets of its `memory.copy`s.
    pub copies: Vec<usize>,
    /// For an allocation hook, the parameter that holds the size.
    pub size_parameter: Option<u32>,
}

impl<'a> Layout<'a> {
    /// `module` must be valid.
    pub fn new(module: &'a [u8], symbols: &WasmSymbols) -> Result<Self> {
        let mut layout = Self { module, ..Self::default() };
        let (mut parameters_by_type, mut function_types) = (Vec::new(), Vec::new());
        for payload in Parser::new(0).parse_all(module) {
            match payload? {
                Payload::TypeSection(section) => {
                    for group in section {
                        let types = group?.into_types().map(|sub| match sub.composite_type.inner {
                            CompositeInnerType::Func(signature) => signature.params().len() as u32,
                            _ => 0,
                        });
                        parameters_by_type.extend(types);
                    }
                    layout.types = parameters_by_type.len() as u32;
                }
                Payload::ImportSection(section) => {
                    for import in section.into_imports() {
                        match import?.ty {
                            TypeRef::Func(_) | TypeRef::FuncExact(_) => {
                                layout.imported_functions += 1
                            }
                            TypeRef::Global(_) => layout.globals += 1,
                            TypeRef::Memory(memory) => layout.memories.push(memory.memory64),
                            TypeRef::Table(_) | TypeRef::Tag(_) => {}
                        }
                    }
                }
                Payload::FunctionSection(section) => {
                    function_types = section.into_iter().collect::<Result<_, _>>()?;
                }
                Payload::MemorySection(section) => {
                    for memory in section {
                        layout.memories.push(memory?.memory64);
                    }
                }
                Payload::GlobalSection(section) => layout.globals += section.count(),
                Payload::ElementSection(section) => {
                    for element in section {
                        if let ElementItems::Functions(functions) = element?.items {
                            layout.in_tables.extend(functions.into_iter().flatten());
                        }
                    }
                }
                Payload::CodeSectionEntry(body) => {
                    let signature: u32 = function_types[layout.functions.len()];
                    let parameters = parameters_by_type[signature as usize];
                    let function = layout.function(body, signature, parameters, symbols)?;
                    layout.functions.push(function);
                }
                _ => {}
            }
        }
        if layout.functions.is_empty() {
            bail!("the module has no function of its own");
        }
        Ok(layout)
    }

    pub fn has_allocation_hooks(&self) -> bool {
        self.functions.iter().any(|function| function.size_parameter.is_some())
    }

    fn function(
        &self,
        body: FunctionBody<'a>,
        signature: u32,
        parameters: u32,
        symbols: &WasmSymbols,
    ) -> Result<FunctionLayout<'a>> {
        let (mut calls, mut copies) = (Vec::new(), Vec::new());
        for operator in body.get_operators_reader()?.into_iter_with_offsets() {
            match operator? {
                (
                    Operator::Call { .. }
                    | Operator::CallIndirect { .. }
                    | Operator::CallRef { .. }
                    | Operator::ReturnCall { .. }
                    | Operator::ReturnCallIndirect { .. }
                    | Operator::ReturnCallRef { .. },
                    offset,
                ) => calls.push(offset),
                (Operator::MemoryCopy { .. }, offset) => copies.push(offset),
                _ => {}
            }
        }
        let index = self.imported_functions + self.functions.len() as u32;
        let size_parameter = allocator::size_parameter(&symbols.without_dwarf(index).function.name)
            .filter(|&parameter| parameter < parameters);
        let flow = Flow::of(&body)?;
        let spanning = Spanning::new(&flow);
        Ok(FunctionLayout {
            index,
            signature,
            parameters,
            body,
            flow,
            spanning,
            calls,
            copies,
            size_parameter,
        })
    }
}

/// Positions in a node, in words.
impl FunctionLayout<'_> {
    pub const FIRST_COUNTER: usize = 1;

    pub fn first_copy_counter(&self) -> usize {
        Self::FIRST_COUNTER + self.spanning.counted.len()
    }

    pub fn allocated_bytes_counter(&self) -> usize {
        self.first_copy_counter() + self.copies.len()
    }

    pub fn first_slot(&self) -> usize {
        self.allocated_bytes_counter() + usize::from(self.size_parameter.is_some())
    }

    pub fn words(&self) -> usize {
        self.first_slot() + self.calls.len().div_ceil(2)
    }
}
