//! The parts of a wasm module.

use std::ops::Range;

use anyhow::Result;
use twinprof_model::profile::Function;
use wasmparser::{DataKind, FunctionBody, Operator, Parser, Payload};

use super::disassembly::{self, Disassembly};
use super::{Binary, Body, Operation, Section, SectionKind};
use crate::symbols::component::HEADER_BYTES;
use crate::symbols::{SourceFrame, WasmSymbols, wasm_aliases};

const SIMD_PREFIX: u8 = 0xfd;
/// The names of wasm's sections, indexed by section id.
const SECTION_NAMES: [&str; 14] = [
    "custom",
    "type",
    "import",
    "function",
    "table",
    "memory",
    "global",
    "export",
    "start",
    "element",
    "code",
    "data",
    "data count",
    "tag",
];
const FOR_DEBUGGERS: [&str; 5] =
    ["name", "component-name", "sourceMappingURL", "external_debug_info", wasm_aliases::SECTION];

/// Whether a custom section of this name is in the stripped file.
pub fn ships(name: &str) -> bool {
    !name.starts_with(".debug") && !FOR_DEBUGGERS.contains(&name)
}

/// Returns a module's name section, with its id and its length.
pub fn name_section(module: &[u8]) -> Vec<u8> {
    let mut section = Vec::new();
    for payload in Parser::new(0).parse_all(module).map_while(Result::ok) {
        if let Payload::CustomSection(custom) = payload
            && custom.name() == "name"
        {
            let raw = wasm_encoder::RawSection { id: 0, data: &module[custom.range()] };
            wasm_encoder::Section::append_to(&raw, &mut section);
        }
    }
    section
}

pub struct Module<'a> {
    bytes: &'a [u8],
    /// The bytes that `functions` and `symbols` refer to: the module's, or its twin's with debug
    /// info.
    described: &'a [u8],
    functions: Vec<(FunctionBody<'a>, u64)>,
    symbols: WasmSymbols<'a>,
}

impl<'a> Module<'a> {
    /// Parses a module. `label` tells it from the other modules of a component.
    pub fn new(bytes: &'a [u8], twin: Option<&'a [u8]>, label: Option<String>) -> Result<Self> {
        let (mut described, mut own) = (bytes, functions(bytes)?);
        if let Some(twin) = twin {
            let theirs = functions(twin)?;
            if theirs
                .iter()
                .map(|(body, _)| body.as_bytes())
                .eq(own.iter().map(|(body, _)| body.as_bytes()))
            {
                described = twin;
                own.iter_mut().zip(theirs).for_each(|(own, theirs)| own.0 = theirs.0);
            }
        }
        Ok(Self {
            bytes,
            described,
            functions: own,
            symbols: WasmSymbols::new(described)?.in_module(label),
        })
    }

    /// The addresses in memory that the data section fills.
    fn segments(&self) -> Vec<Range<u64>> {
        let sections = Parser::new(0).parse_all(self.bytes).filter_map(|payload| match payload {
            Ok(Payload::DataSection(section)) => Some(section),
            _ => None,
        });
        let placed = sections.flatten().map_while(Result::ok).filter_map(|segment| {
            let DataKind::Active { offset_expr, .. } = segment.kind else { return None };
            let Ok(Operator::I32Const { value }) = offset_expr.get_operators_reader().read() else {
                return None;
            };
            let start = u64::from(value.cast_unsigned());
            Some(start..start + segment.data.len() as u64)
        });
        placed.collect()
    }
}

/// Returns each function's body, and the bytes that its length and its entry in the function
/// section take.
fn functions(module: &[u8]) -> Result<Vec<(FunctionBody<'_>, u64)>> {
    let (mut entries, mut bodies, mut end) = (Vec::new(), Vec::new(), 0);
    for payload in Parser::new(0).parse_all(module) {
        match payload? {
            Payload::FunctionSection(section) => {
                let last = section.range().end;
                for entry in section.into_iter_with_offsets() {
                    entries.push(entry?.0);
                }
                entries.push(last);
            }
            Payload::CodeSectionStart { range, size, .. } => end = range.end - size as usize,
            Payload::CodeSectionEntry(body) => {
                let entry = entries
                    .get(bodies.len()..bodies.len() + 2)
                    .map_or(0, |offsets| offsets[1] - offsets[0]);
                let length = body.range().start - std::mem::replace(&mut end, body.range().end);
                bodies.push((body, (entry + length) as u64));
            }
            _ => {}
        }
    }
    Ok(bodies)
}

impl Binary for Module<'_> {
    fn shipped(&self) -> Result<(Vec<u8>, Vec<Section>)> {
        let header = "[header]".to_owned();
        let mut sections =
            vec![Section { name: header, bytes: HEADER_BYTES as u64, kind: SectionKind::Other }];
        let (mut shipped, mut start) = (self.bytes[..HEADER_BYTES].to_vec(), HEADER_BYTES);
        for payload in Parser::new(0).parse_all(self.bytes) {
            let payload = payload?;
            let Some((id, contents)) = payload.as_section() else { continue };
            // The whole section includes its id and its length.
            let whole = std::mem::replace(&mut start, contents.end)..contents.end;
            let name = SECTION_NAMES.get(usize::from(id)).copied().unwrap_or("unknown");
            let (name, kind) = match payload {
                Payload::CustomSection(custom) => {
                    if !ships(custom.name()) {
                        continue;
                    }
                    (format!("{name} {}", custom.name()), SectionKind::Other)
                }
                Payload::DataSection(_) => (name.to_owned(), SectionKind::Data),
                _ => (name.to_owned(), SectionKind::Other),
            };
            sections.push(Section { name, bytes: whole.len() as u64, kind });
            shipped.extend(&self.bytes[whole]);
        }
        Ok((shipped, sections))
    }

    fn bodies(&self) -> Vec<Body> {
        let body = |(id, (body, overhead)): (u64, &(FunctionBody, u64))| {
            let Range { start, end } = body.range();
            Body { id, code: start as u64..end as u64, overhead: *overhead }
        };
        (self.symbols.imported_functions() as u64..).zip(&self.functions).map(body).collect()
    }

    fn operations(&self, body: &Body) -> Vec<(u64, Operation)> {
        let (body, _) = &self.functions[body.id as usize - self.symbols.imported_functions()];
        let Ok(reader) = body.get_operators_reader() else { return Vec::new() };
        let classify = |(operator, offset): (Operator, usize)| {
            let operation = match operator {
                Operator::Call { function_index } | Operator::ReturnCall { function_index } => {
                    Operation::Call(function_index.into())
                }
                Operator::CallIndirect { .. } | Operator::ReturnCallIndirect { .. } => {
                    Operation::IndirectCall
                }
                _ if self.described[offset] == SIMD_PREFIX => Operation::Simd,
                _ => Operation::Other,
            };
            (offset as u64, operation)
        };
        reader.into_iter_with_offsets().map_while(Result::ok).map(classify).collect()
    }

    fn disassemble(&self, bodies: &[Body]) -> Result<Disassembly> {
        let own =
            |body: &Body| &self.functions[body.id as usize - self.symbols.imported_functions()].0;
        disassembly::wasm(self.described, &bodies.iter().map(own).collect::<Vec<_>>())
    }

    fn frames(&mut self, body: &Body, address: u64) -> Vec<SourceFrame> {
        self.symbols.frames(body.id as u32, Some(address as u32))
    }

    fn statics(&self) -> Vec<(Function, u64)> {
        let segments = self.segments();
        let in_file = |(function, at): (Function, Range<u64>)| {
            let overlap = |segment: &Range<u64>| {
                segment.end.min(at.end).saturating_sub(segment.start.max(at.start))
            };
            (function, segments.iter().map(overlap).sum())
        };
        self.symbols.statics().into_iter().map(in_file).collect()
    }

    fn has_debug_info(&self) -> bool {
        self.symbols.has_debug_info()
    }

    fn has_names(&self) -> bool {
        self.symbols.has_names() || self.has_debug_info()
    }
}
