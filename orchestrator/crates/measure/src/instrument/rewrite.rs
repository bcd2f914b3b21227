//! Rewrites a module to count: one more import, memory and global, helpers, and new bodies. Within
//! a component, the import is the module's first function instead.

use std::convert::Infallible;

use anyhow::{Result, anyhow};
use wasm_encoder::reencode::{Error, Reencode, utils};
use wasm_encoder::{
    BranchHints, CodeSection, ConstExpr, EntityType, ExportKind, ExportSection, FunctionSection,
    GlobalSection, GlobalType, ImportSection, MemorySection, MemoryType, Module, SectionId,
    TypeSection, ValType,
};

use super::body::{self, Additions};
use super::layout::{FunctionLayout, Layout, MEMORY_BYTES, ROOT_SLOT};

/// The import that takes a function's tag and a call slot, and returns the node of that context.
pub const FIND_IMPORT: (&str, &str) = ("twinprof:counting", "find");
pub const MEMORY_EXPORT: &str = "twinprof:counters";
/// The exported global that holds the slot of the call being made.
pub const SLOT_EXPORT: &str = "twinprof:slot";

/// Each seed lowers the stack by this much, which is more than any alignment that code could need.
const STACK_BYTES_PER_SEED: i32 = 1024;
const SMALLEST_STACK_BYTES: i32 = 64 << 10;

type Step = Result<(), Error<Infallible>>;

pub fn rewrite(
    layout: &Layout,
    seed: u32,
    logs_heap: bool,
    is_in_component: bool,
) -> Result<Vec<u8>> {
    let additions = Additions {
        find: layout.imported_functions,
        lookup: layout.imported_functions + 1 + layout.functions.len() as u32,
        memory: layout.memories.len() as u32,
        slot: layout.globals,
        logs_heap,
    };
    let mut rewriter = Rewriter {
        layout,
        additions,
        seed,
        is_in_component,
        code: CodeSection::new(),
        hints: BranchHints::new(),
    };
    let mut rewritten = Module::new();
    let outcome = rewriter.rewrite_bodies();
    (outcome.and_then(|()| {
        rewriter.parse_core_module(&mut rewritten, Default::default(), layout.module)
    }))
    .map_err(|error| anyhow!("the module cannot be instrumented: {error}"))?;
    Ok(rewritten.finish())
}

struct Rewriter<'a> {
    layout: &'a Layout<'a>,
    additions: Additions,
    seed: u32,
    is_in_component: bool,
    code: CodeSection,
    hints: BranchHints,
}

impl<'a> Rewriter<'a> {
    /// Rewrites the bodies ahead of the other sections, since the branch hints must precede the
    /// code.
    fn rewrite_bodies(&mut self) -> Step {
        let (layout, additions) = (self.layout, self.additions);
        if self.is_in_component {
            self.code.function(&body::find_by_mailbox(additions));
        }
        for (tag, function) in (1..).zip(&layout.functions) {
            let (body, hints) = body::counting(self, layout, function, tag, additions)?;
            self.code.function(&body);
            self.hints.function_hints(function.index + 1, hints);
        }
        self.code.function(&body::lookup(additions));
        for (tag, function) in (1..).zip(&layout.functions) {
            self.code.function(&body::retry(function, tag, additions));
        }
        for function in self.wrapped() {
            self.code.function(&body::restoring_slot(function, additions));
        }
        Ok(())
    }

    /// Returns the functions that get a wrapper within a component. The wrappers come last, in this
    /// order.
    fn wrapped(&self) -> Vec<&'a FunctionLayout<'a>> {
        let Layout { entries, functions, imported_functions, .. } = self.layout;
        let entries = entries.iter().filter(|_| self.is_in_component);
        entries.map(|index| &functions[(index - imported_functions) as usize]).collect()
    }

    /// The new index under which a function is entered from outside.
    fn entry(&mut self, index: u32) -> Result<u32, Error<Infallible>> {
        let first_wrapper = self.additions.lookup + 1 + self.layout.functions.len() as u32;
        match self.layout.entries.get_index_of(&index).filter(|_| self.is_in_component) {
            Some(place) => Ok(first_wrapper + place as u32),
            None => self.function_index(index),
        }
    }

    /// Returns the stack pointer's start for this seed. Without an operating system, hashers take
    /// their seeds from the address of a local. The linker makes the stack pointer the first
    /// global, and starting it lower changes nothing else.
    fn lowered_stack_pointer(&self, global: &wasmparser::Global) -> Option<i32> {
        let first = global.init_expr.get_operators_reader().read().ok()?;
        let wasmparser::Operator::I32Const { value: top } = first else { return None };
        let is_stack = self.seed > 0 && global.ty.mutable && top >= SMALLEST_STACK_BYTES;
        is_stack.then_some(top - STACK_BYTES_PER_SEED * self.seed as i32)
    }

    fn add_types(&mut self, types: &mut TypeSection) -> Step {
        types.ty().function([ValType::I32, ValType::I32], [ValType::I32]);
        types.ty().function([ValType::I32], [ValType::I32]);
        for original in self.layout.with_slot.values() {
            let mut parameters = self.val_types(original.params().to_vec())?;
            parameters.push(ValType::I32);
            types.ty().function(parameters, self.val_types(original.results().to_vec())?);
        }
        Ok(())
    }

    fn signature(&self, function: &FunctionLayout) -> u32 {
        let added =
            self.layout.with_slot.get_index_of(&function.signature).filter(|_| function.takes_slot);
        added.map_or(function.signature, |place| self.layout.types + 2 + place as u32)
    }

    fn add_import(&self, imports: &mut ImportSection) {
        if !self.is_in_component {
            imports.import(FIND_IMPORT.0, FIND_IMPORT.1, EntityType::Function(self.layout.types));
        }
    }

    fn add_memory(&self, memories: &mut MemorySection) {
        let pages = (MEMORY_BYTES >> 16) as u64;
        memories.memory(MemoryType {
            minimum: pages,
            maximum: Some(pages),
            memory64: false,
            shared: false,
            page_size_log2: None,
        });
    }

    fn add_global(&self, globals: &mut GlobalSection) {
        let kind = GlobalType { val_type: ValType::I32, mutable: true, shared: false };
        globals.global(kind, &ConstExpr::i32_const(ROOT_SLOT as i32));
    }
}

/// A section's place in a module, which its id does not follow.
fn position(section: SectionId) -> usize {
    use SectionId::*;
    let order = [Type, Import, Function, Table, Memory, Tag, Global];
    order.iter().position(|id| *id == section).unwrap_or(order.len())
}

impl Reencode for Rewriter<'_> {
    type Error = Infallible;

    fn function_index(&mut self, index: u32) -> Result<u32, Error<Infallible>> {
        Ok(index + u32::from(index >= self.additions.find))
    }

    /// Drops custom sections. They describe the original code, against which counts are resolved.
    fn parse_custom_section(&mut self, _: &mut Module, _: wasmparser::CustomSectionReader) -> Step {
        Ok(())
    }

    fn parse_type_section(
        &mut self,
        out: &mut TypeSection,
        old: wasmparser::TypeSectionReader,
    ) -> Step {
        utils::parse_type_section(self, out, old).and_then(|()| self.add_types(out))
    }

    fn parse_import_section(
        &mut self,
        out: &mut ImportSection,
        old: wasmparser::ImportSectionReader,
    ) -> Step {
        utils::parse_import_section(self, out, old).map(|()| self.add_import(out))
    }

    fn parse_function_section(
        &mut self,
        out: &mut FunctionSection,
        _: wasmparser::FunctionSectionReader,
    ) -> Step {
        if self.is_in_component {
            out.function(self.layout.types);
        }
        for function in &self.layout.functions {
            out.function(self.signature(function));
        }
        out.function(self.layout.types + 1);
        for function in self.layout.functions.iter().chain(self.wrapped()) {
            out.function(self.signature(function));
        }
        Ok(())
    }

    fn parse_memory_section(
        &mut self,
        out: &mut MemorySection,
        old: wasmparser::MemorySectionReader,
    ) -> Step {
        utils::parse_memory_section(self, out, old).map(|()| self.add_memory(out))
    }

    fn parse_global_section(
        &mut self,
        out: &mut GlobalSection,
        old: wasmparser::GlobalSectionReader,
    ) -> Step {
        for (index, global) in old.into_iter().enumerate() {
            let global = global?;
            match self.lowered_stack_pointer(&global).filter(|_| index == 0) {
                Some(top) => {
                    _ = out.global(self.global_type(global.ty)?, &ConstExpr::i32_const(top))
                }
                None => self.parse_global(out, global)?,
            }
        }
        self.add_global(out);
        Ok(())
    }

    fn parse_export_section(
        &mut self,
        out: &mut ExportSection,
        old: wasmparser::ExportSectionReader,
    ) -> Step {
        for export in old {
            match export? {
                wasmparser::Export { name, kind: wasmparser::ExternalKind::Func, index } => {
                    out.export(name, ExportKind::Func, self.entry(index)?);
                }
                other => self.parse_export(out, other)?,
            }
        }
        out.export(MEMORY_EXPORT, ExportKind::Memory, self.additions.memory);
        out.export(SLOT_EXPORT, ExportKind::Global, self.additions.slot);
        Ok(())
    }

    fn start_section(&mut self, start: u32) -> Result<u32, Error<Infallible>> {
        self.entry(start)
    }

    fn parse_code_section(
        &mut self,
        out: &mut CodeSection,
        _: wasmparser::CodeSectionReader,
    ) -> Step {
        *out = std::mem::take(&mut self.code);
        Ok(())
    }

    /// Supplies the import, memory and global sections where the module lacks them, and the branch
    /// hints. A module that can be run has all the other sections.
    fn intersperse_section_hook(
        &mut self,
        module: &mut Module,
        after: Option<SectionId>,
        before: Option<SectionId>,
    ) -> Step {
        let skipped = |section| {
            after.is_none_or(|after| position(after) < position(section))
                && before.is_none_or(|before| position(section) < position(before))
        };
        fn made<S: Default>(fill: impl FnOnce(&mut S)) -> S {
            let mut section = S::default();
            fill(&mut section);
            section
        }
        if skipped(SectionId::Import) {
            module.section(&made(|imports| self.add_import(imports)));
        }
        if skipped(SectionId::Memory) {
            module.section(&made(|memories| self.add_memory(memories)));
        }
        if skipped(SectionId::Global) {
            module.section(&made(|globals| self.add_global(globals)));
        }
        if before == Some(SectionId::Code) {
            module.section(&self.hints);
        }
        Ok(())
    }
}
