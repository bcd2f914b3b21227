//! What a module imports, exports and defines, and the one call that is its run.

use anyhow::{Context, Result};
use wasmparser::{
    CompositeInnerType, ExternalKind, FuncType, FunctionBody, Parser, Payload, TypeRef, ValType,
};

use super::wire::{Call, Import, Shape, Value, ValueType};
use crate::backends::wasm_entry::{self, Number};
use crate::project::invocation::Invocation;

const PRINTERS: [(&str, &str); 2] =
    [("wasi_snapshot_preview1", "fd_write"), ("spectest", "print_char")];

#[derive(Default)]
pub struct Outline<'a> {
    types: Vec<Option<FuncType>>,
    imports: Vec<wasmparser::Import<'a>>,
    /// The type of each function. The imported ones come first.
    signatures: Vec<u32>,
    exported_functions: Vec<(&'a str, u32)>,
    pub imported_functions: Vec<&'a str>,
    pub bodies: Vec<FunctionBody<'a>>,
    pub globals: u32,
}

impl<'a> Outline<'a> {
    pub fn new(module: &'a [u8]) -> wasmparser::Result<Self> {
        let mut outline = Self::default();
        for payload in Parser::new(0).parse_all(module) {
            match payload? {
                Payload::TypeSection(section) => {
                    for group in section {
                        let types = group?.into_types().map(|sub| match sub.composite_type.inner {
                            CompositeInnerType::Func(signature) => Some(signature),
                            _ => None,
                        });
                        outline.types.extend(types);
                    }
                }
                Payload::ImportSection(section) => {
                    for import in section.into_imports() {
                        let import = import?;
                        if let TypeRef::Func(signature) | TypeRef::FuncExact(signature) = import.ty
                        {
                            outline.signatures.push(signature);
                            outline.imported_functions.push(import.name);
                        }
                        outline.globals += u32::from(matches!(import.ty, TypeRef::Global(_)));
                        outline.imports.push(import);
                    }
                }
                Payload::FunctionSection(section) => {
                    for signature in section {
                        outline.signatures.push(signature?);
                    }
                }
                Payload::GlobalSection(section) => outline.globals += section.count(),
                Payload::ExportSection(section) => {
                    for export in section {
                        let export = export?;
                        if export.kind == ExternalKind::Func {
                            outline.exported_functions.push((export.name, export.index));
                        }
                    }
                }
                Payload::CodeSectionEntry(body) => outline.bodies.push(body),
                _ => {}
            }
        }
        Ok(outline)
    }

    /// The indexes of the functions that are not imported.
    pub fn own_functions(&self) -> std::ops::Range<u32> {
        let first = self.imported_functions.len() as u32;
        first..first + self.bodies.len() as u32
    }

    pub fn body(&self, function: u32) -> Option<&FunctionBody<'a>> {
        self.bodies.get((function as usize).checked_sub(self.imported_functions.len())?)
    }

    pub fn export_name(&self, function: u32) -> Option<&'a str> {
        Some(self.exported_functions.iter().find(|&&(_, index)| index == function)?.0)
    }

    pub fn signature(&self, function: u32) -> Option<&FuncType> {
        self.function_type(*self.signatures.get(function as usize)?)
    }

    fn function_type(&self, index: u32) -> Option<&FuncType> {
        self.types.get(index as usize)?.as_ref()
    }

    pub fn call(&self, invocation: &Invocation) -> Result<Call> {
        let names = Vec::from_iter(self.exported_functions.iter().map(|(name, _)| *name));
        let entry = wasm_entry::choose(invocation, &names)?;
        let function = self.exported_functions.iter().find(|(name, _)| *name == entry);
        let signature = function.and_then(|&(_, index)| self.signature(index));
        let signature = signature.context("the module is not valid")?;
        let [kinds, results] = [signature.params(), signature.results()]
            .map(|kinds| Vec::from_iter(kinds.iter().map(ValType::to_string)));
        let wasm_entry::Call { parameters, returns_status } =
            wasm_entry::call(invocation, entry, &kinds, &results)?;
        let folders =
            invocation.preopens.iter().map(|preopen| (preopen.host.clone(), preopen.guest.clone()));
        Ok(Call {
            entry: entry.to_owned(),
            parameters: parameters.into_iter().map(value).collect(),
            results: value_types(signature.results()),
            returns_status,
            can_print: self
                .imports
                .iter()
                .any(|import| PRINTERS.contains(&(import.module, import.name))),
            arguments: invocation.arguments.clone(),
            environment: invocation
                .guest_environment()
                .into_iter()
                .map(|(name, value)| (name.to_owned(), value.to_owned()))
                .collect(),
            folders: folders.collect(),
            stub_imports: invocation.stub_imports,
            imports: self.imports.iter().map(|import| self.describe(import)).collect(),
        })
    }

    fn describe(&self, import: &wasmparser::Import) -> Import {
        let of_type = |index, part: fn(&FuncType) -> &[ValType]| {
            value_types(self.function_type(index).map_or(&[], part))
        };
        let shape = match import.ty {
            TypeRef::Func(index) | TypeRef::FuncExact(index) => {
                Shape::Function { results: of_type(index, FuncType::results) }
            }
            TypeRef::Memory(wasmparser::MemoryType { initial, maximum, shared, .. }) => {
                Shape::Memory { initial, maximum, shared }
            }
            TypeRef::Table(wasmparser::TableType { element_type, initial, maximum, .. }) => {
                Shape::Table { element: value_type(element_type.into()), initial, maximum }
            }
            TypeRef::Global(global) => {
                Shape::Global { value: value_type(global.content_type), mutable: global.mutable }
            }
            TypeRef::Tag(tag) => {
                Shape::Tag { parameters: of_type(tag.func_type_idx, FuncType::params) }
            }
        };
        Import { module: import.module.to_owned(), name: import.name.to_owned(), shape }
    }
}

fn value(number: Number) -> Value {
    let (kind, text) = match number {
        Number::I32(number) => (ValueType::I32, number.to_string()),
        Number::I64(number) => (ValueType::I64, number.to_string()),
        Number::F32(number) => (ValueType::F32, number.to_string()),
        Number::F64(number) => (ValueType::F64, number.to_string()),
    };
    Value { kind, text }
}

fn value_types(kinds: &[ValType]) -> Vec<ValueType> {
    kinds.iter().copied().map(value_type).collect()
}

/// Maps a wasm type to JavaScript's. A vector has none, and V8 reports that if one reaches
/// JavaScript.
fn value_type(kind: ValType) -> ValueType {
    match kind {
        ValType::I32 => ValueType::I32,
        ValType::I64 => ValueType::I64,
        ValType::F32 => ValueType::F32,
        ValType::F64 => ValueType::F64,
        ValType::Ref(reference) if reference.is_func_ref() => ValueType::Anyfunc,
        ValType::Ref(_) | ValType::V128 => ValueType::Externref,
    }
}
