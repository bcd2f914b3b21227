//! What a module holds, and where each function keeps its counts in a context's node.
//!
//! The counters' memory starts with the root's call slot and a lookup table; nodes follow. A node
//! is 64-bit words: its function's tag, its counters, and then a 32-bit slot for each call site,
//! which holds the node that was last entered from there.

use anyhow::{Result, bail};
use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxHashSet;
use twinprof_formats::symbols::WasmSymbols;
use wasmparser::{
    CompositeInnerType, ConstExpr, ElementItems, ExternalKind, FuncType, FunctionBody, Operator,
    Parser, Payload, TableInit, TypeRef,
};

use super::allocator::{self, Hook};
use super::flow::Flow;
use super::spanning::Spanning;

/// The size of the counters' memory. It is reserved up front, so that it never moves or grows, and
/// touched only as it fills. The host knows it by this size, which no program would choose.
pub const MEMORY_BYTES: usize = (1 << 30) + (7 << 16);
/// A component's `find` leaves its arguments here, asks `memory.grow` for [`MAILBOX_SIGNAL`] pages,
/// and reads the host's answer.
pub const MAILBOX: u32 = super::heap::HEAP_LOG - 8;
pub const MAILBOX_SIGNAL: u32 = 0x8400_0000;
/// The slot of calls from the host. Address 0 stays zero: an empty slot points there, and must
/// match no function's tag.
pub const ROOT_SLOT: u32 = 8;
pub const TABLE: u32 = 16;
pub const TABLE_BITS: u32 = 16;
/// Nodes start after the table, whose entries are a slot's address and a node's, 32 bits each.
pub const FIRST_NODE: u32 = TABLE + (8 << TABLE_BITS);

/// No engine lets a function have more parameters than this.
const MAX_PARAMETERS: u32 = 1000;

pub fn is_counters_memory(bytes: usize, maximum: Option<usize>) -> bool {
    bytes == MEMORY_BYTES && maximum == Some(bytes)
}

#[derive(Default)]
pub struct Layout<'a> {
    pub module: &'a [u8],
    pub types: u32,
    pub imported_functions: u32,
    pub globals: u32,
    /// Whether each memory has 64-bit addresses.
    pub memories: Vec<bool>,
    pub functions: Vec<FunctionLayout<'a>>,
    /// The functions that tables start with, or that code may take a reference to.
    pub in_tables: FxHashSet<u32>,
    /// The module's own functions that are exported or are its start function.
    pub entries: IndexSet<u32>,
    /// The types of the functions that take their slot as a parameter, by the original's index.
    pub with_slot: IndexMap<u32, FuncType>,
}

pub struct FunctionLayout<'a> {
    /// The function's index in the original module.
    pub index: u32,
    pub signature: u32,
    pub parameters: u32,
    pub body: FunctionBody<'a>,
    pub flow: Flow,
    pub spanning: Spanning,
    /// The offsets of its calls. A call of an import counts too, since JavaScript may call back.
    pub calls: Vec<usize>,
    /// The offsets of its `memory.copy`s and `memory.fill`s.
    pub copies: Vec<usize>,
    /// Those of `copies` that are fills.
    pub fills: Vec<usize>,
    pub hook: Option<Hook>,
    /// Whether the function is only ever called directly. Its callers then pass the slot as one
    /// more parameter, and a filled slot always holds its node.
    pub takes_slot: bool,
}

impl<'a> Layout<'a> {
    /// Reads the layout of a module, which must be valid.
    pub fn new(module: &'a [u8], symbols: &WasmSymbols) -> Result<Self> {
        let mut layout = Self { module, ..Self::default() };
        let (mut signatures, mut function_types) = (Vec::new(), Vec::new());
        for payload in Parser::new(0).parse_all(module) {
            match payload? {
                Payload::TypeSection(section) => {
                    for group in section {
                        let types = group?.into_types().map(|sub| match sub.composite_type.inner {
                            CompositeInnerType::Func(signature) => signature,
                            _ => FuncType::new([], []),
                        });
                        signatures.extend(types);
                    }
                    layout.types = signatures.len() as u32;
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
                Payload::GlobalSection(section) => {
                    layout.globals += section.count();
                    for global in section {
                        layout.in_tables.extend(referenced(&global?.init_expr));
                    }
                }
                Payload::TableSection(section) => {
                    for table in section {
                        if let TableInit::Expr(first) = table?.init {
                            layout.in_tables.extend(referenced(&first));
                        }
                    }
                }
                Payload::ExportSection(section) => {
                    let functions = section
                        .into_iter()
                        .flatten()
                        .filter(|export| export.kind == ExternalKind::Func);
                    layout.entries.extend(functions.map(|export| export.index));
                }
                Payload::StartSection { func, .. } => drop(layout.entries.insert(func)),
                Payload::ElementSection(section) => {
                    for element in section {
                        match element?.items {
                            ElementItems::Functions(indexes) => {
                                layout.in_tables.extend(indexes.into_iter().flatten())
                            }
                            ElementItems::Expressions(_, expressions) => {
                                layout.in_tables.extend(
                                    expressions
                                        .into_iter()
                                        .flatten()
                                        .flat_map(|expression| referenced(&expression)),
                                );
                            }
                        }
                    }
                }
                Payload::CodeSectionEntry(body) => {
                    let signature: u32 = function_types[layout.functions.len()];
                    let parameters = signatures[signature as usize].params().len() as u32;
                    let function = layout.function(body, signature, parameters, symbols)?;
                    layout.functions.push(function);
                }
                _ => {}
            }
        }
        if layout.functions.is_empty() {
            bail!("the module has no function of its own");
        }
        layout.entries.retain(|index| *index >= layout.imported_functions);
        for function in &mut layout.functions {
            let FunctionLayout { index, signature, parameters, .. } = *function;
            let is_referenced =
                layout.in_tables.contains(&index) || layout.entries.contains(&index);
            function.takes_slot = !is_referenced && parameters < MAX_PARAMETERS;
            if function.takes_slot {
                layout
                    .with_slot
                    .entry(signature)
                    .or_insert_with(|| signatures[signature as usize].clone());
            }
        }
        Ok(layout)
    }

    pub fn takes_slot(&self, index: u32) -> bool {
        let own = index.checked_sub(self.imported_functions);
        own.is_some_and(|own| self.functions[own as usize].takes_slot)
    }

    pub fn has_allocation_hooks(&self) -> bool {
        self.functions.iter().any(|function| function.size_parameter().is_some())
    }

    pub fn has_hook_for_freeing(&self) -> bool {
        self.functions.iter().any(|function| function.hook.is_some_and(|hook| hook.size.is_none()))
    }

    fn function(
        &self,
        body: FunctionBody<'a>,
        signature: u32,
        parameters: u32,
        symbols: &WasmSymbols,
    ) -> Result<FunctionLayout<'a>> {
        let (mut calls, mut copies, mut fills) = (Vec::new(), Vec::new(), Vec::new());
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
                (Operator::MemoryFill { .. }, offset) => {
                    copies.push(offset);
                    fills.push(offset);
                }
                _ => {}
            }
        }
        let index = self.imported_functions + self.functions.len() as u32;
        let hook = allocator::hook(&symbols.without_dwarf(index).function.name)
            .filter(|hook| hook.size.max(hook.freed) < Some(parameters));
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
            fills,
            hook,
            takes_slot: false,
        })
    }
}

/// Returns the functions that a constant expression names. Code may refer only to functions that
/// such an expression, a segment or an export names.
fn referenced(expression: &ConstExpr) -> Vec<u32> {
    let operators = expression.get_operators_reader().into_iter().map_while(Result::ok);
    let named = |operator| match operator {
        Operator::RefFunc { function_index } => Some(function_index),
        _ => None,
    };
    operators.filter_map(named).collect()
}

/// Positions in a node, in words.
impl FunctionLayout<'_> {
    pub const FIRST_COUNTER: usize = 1;

    /// Returns the parameter that holds the size, if the function is a hook that allocates.
    pub fn size_parameter(&self) -> Option<u32> {
        self.hook?.size
    }

    pub fn first_copy_counter(&self) -> usize {
        Self::FIRST_COUNTER + self.spanning.counted.len()
    }

    pub fn allocated_bytes_counter(&self) -> usize {
        self.first_copy_counter() + self.copies.len()
    }

    pub fn first_slot(&self) -> usize {
        self.allocated_bytes_counter() + usize::from(self.size_parameter().is_some())
    }

    pub fn words(&self) -> usize {
        self.first_slot() + self.calls.len().div_ceil(2)
    }
}
