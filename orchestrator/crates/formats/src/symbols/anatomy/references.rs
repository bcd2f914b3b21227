//! Finds what a wasm module's functions and data refer to: exactly where it has relocations, and
//! otherwise by the values of its constants.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;

use anyhow::Result;
use wasmparser::{
    ConstExpr, DataKind, ElementItems, ExternalKind, FunctionBody, KnownCustom, Linking, Operator,
    Parser, Payload, RelocationEntry, RelocationType, SymbolInfo, TypeRef,
};

/// Constants of `char` that much code has, and that look like addresses once there are 64 kB of data.
const NOT_ADDRESSES: [Range<u64>; 2] = [0x10_ffff..0x11_0020, 0x1c_0000..0x1c_0001];
/// Data that is longer than this, and of whose words under a tenth look like addresses, has none.
const LARGE_PIECE: u64 = 4096;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Item {
    Function(u32),
    /// A piece of data, by its address.
    Data(u64),
    /// The functions of one type in the table.
    Table(u32),
}

pub struct Reference {
    pub from: Item,
    /// The offset in the file of the operator that refers.
    pub offset: Option<usize>,
    pub to: Item,
}

#[derive(Default)]
pub struct Contents<'a> {
    /// The functions that the module defines, by their indices.
    pub bodies: BTreeMap<u32, FunctionBody<'a>>,
    pub exports: Vec<(&'a str, u32)>,
    segments: Vec<Segment<'a>>,
    /// The type of each function, imported ones included.
    types: Vec<u32>,
    in_table: Vec<u32>,
    symbols: Vec<SymbolInfo<'a>>,
    /// Each relocation, with the offset in the file of the bytes that it filled in.
    relocations: Vec<(usize, RelocationEntry)>,
}

struct Segment<'a> {
    address: u64,
    bytes: &'a [u8],
    /// Where its bytes are in the file.
    offset: usize,
}

fn constant(expression: &ConstExpr) -> Option<u64> {
    let Ok(Operator::I32Const { value }) = expression.get_operators_reader().read() else {
        return None;
    };
    Some(value.cast_unsigned().into())
}

impl Segment<'_> {
    fn addresses(&self) -> Range<u64> {
        self.address..self.address + self.bytes.len() as u64
    }
}

impl<'a> Contents<'a> {
    pub fn of(module: &'a [u8]) -> Result<Self> {
        let (mut contents, mut next_body) = (Self::default(), 0);
        let (mut code_start, mut data_start) = (0, 0);
        for payload in Parser::new(0).parse_all(module) {
            match payload? {
                Payload::ImportSection(section) => {
                    for import in section.into_imports() {
                        if let TypeRef::Func(kind) | TypeRef::FuncExact(kind) = import?.ty {
                            contents.types.push(kind);
                            next_body += 1;
                        }
                    }
                }
                Payload::FunctionSection(section) => {
                    contents.types.extend(section.into_iter().map_while(Result::ok))
                }
                Payload::ExportSection(section) => {
                    let functions = section
                        .into_iter()
                        .map_while(Result::ok)
                        .filter(|export| export.kind == ExternalKind::Func);
                    contents.exports.extend(functions.map(|export| (export.name, export.index)));
                }
                Payload::ElementSection(section) => {
                    for element in section {
                        if let ElementItems::Functions(functions) = element?.items {
                            contents.in_table.extend(functions.into_iter().map_while(Result::ok));
                        }
                    }
                }
                Payload::CodeSectionStart { range, .. } => code_start = range.start,
                Payload::CodeSectionEntry(body) => {
                    contents.bodies.insert(next_body, body);
                    next_body += 1;
                }
                Payload::DataSection(section) => {
                    data_start = section.range().start;
                    for segment in section {
                        let segment = segment?;
                        let DataKind::Active { offset_expr, .. } = &segment.kind else { continue };
                        let (bytes, offset) =
                            (segment.data, segment.range.end - segment.data.len());
                        contents.segments.extend(constant(offset_expr).map(|address| Segment {
                            address,
                            bytes,
                            offset,
                        }));
                    }
                }
                Payload::CustomSection(section) => match section.as_known() {
                    KnownCustom::Linking(linking) => {
                        for part in linking.into_iter().map_while(Result::ok) {
                            if let Linking::SymbolTable(table) = part {
                                contents.symbols.extend(table.into_iter().map_while(Result::ok));
                            }
                        }
                    }
                    KnownCustom::Reloc(reader)
                        if ["reloc.CODE", "reloc.DATA"].contains(&section.name()) =>
                    {
                        let start =
                            if section.name() == "reloc.CODE" { code_start } else { data_start };
                        let entries = reader.entries().into_iter().map_while(Result::ok);
                        contents
                            .relocations
                            .extend(entries.map(|entry| (start + entry.offset as usize, entry)));
                    }
                    _ => {}
                },
                _ => {}
            }
        }
        Ok(contents)
    }

    pub fn has_relocations(&self) -> bool {
        !self.symbols.is_empty()
    }

    /// Counts how many of these addresses the file has bytes for.
    pub fn bytes_at(&self, addresses: &Range<u64>) -> u64 {
        let overlap = |segment: &Segment| {
            segment
                .addresses()
                .end
                .min(addresses.end)
                .saturating_sub(segment.address.max(addresses.start))
        };
        self.segments.iter().map(overlap).sum()
    }

    /// Returns the end of each piece of data by its start, and all references. `statics` are the
    /// pieces that the debug info knows.
    pub fn references(&self, statics: &[Range<u64>]) -> (BTreeMap<u64, u64>, Vec<Reference>) {
        if self.has_relocations() { self.by_relocations() } else { self.by_values(statics) }
    }

    fn addresses_of(&self, symbol: &SymbolInfo) -> Option<Range<u64>> {
        let SymbolInfo::Data { symbol: Some(defined), .. } = symbol else { return None };
        let start = self.segments.get(defined.index as usize)?.address + u64::from(defined.offset);
        (defined.size > 0).then_some(start..start + u64::from(defined.size))
    }

    fn by_relocations(&self) -> (BTreeMap<u64, u64>, Vec<Reference>) {
        let mut ranges: Vec<_> =
            self.symbols.iter().filter_map(|symbol| self.addresses_of(symbol)).collect();
        ranges.sort_by_key(|range| (range.start, std::cmp::Reverse(range.end)));
        ranges.dedup_by(|later, earlier| later.start < earlier.end);
        let pieces: BTreeMap<u64, u64> =
            ranges.into_iter().map(|range| (range.start, range.end)).collect();
        let by_offset: BTreeMap<usize, u32> =
            self.bodies.iter().map(|(index, body)| (body.range().start, *index)).collect();

        let reference = |&(offset, entry): &(usize, RelocationEntry)| {
            // This kind's index is a type's, and not a symbol's.
            let symbol = self
                .symbols
                .get(entry.index as usize)
                .filter(|_| entry.ty != RelocationType::TypeIndexLeb)?;
            let to = match symbol {
                SymbolInfo::Func { index, .. } => Item::Function(*index),
                _ => piece_at(&pieces, self.addresses_of(symbol)?.start)?,
            };
            let holder = self.segments.iter().find(|segment| {
                (segment.offset..segment.offset + segment.bytes.len()).contains(&offset)
            });
            Some(match holder {
                Some(segment) => Reference {
                    from: piece_at(&pieces, segment.address + (offset - segment.offset) as u64)?,
                    offset: None,
                    to,
                },
                None => Reference {
                    from: Item::Function(*by_offset.range(..=offset).next_back()?.1),
                    offset: Some(offset),
                    to,
                },
            })
        };
        let references = self.relocations.iter().filter_map(reference).collect();
        (pieces, references)
    }

    fn by_values(&self, statics: &[Range<u64>]) -> (BTreeMap<u64, u64>, Vec<Reference>) {
        let start = self.segments.iter().map(|segment| segment.address).min().unwrap_or(0);
        let end = self.segments.iter().map(|segment| segment.addresses().end).max().unwrap_or(0);
        let is_address = |value: &u64| {
            (start..end).contains(value) && !NOT_ADDRESSES.iter().any(|range| range.contains(value))
        };
        let (mut references, in_code) = self.in_code(&is_address);

        // A piece runs from an address that is used to the next, unless that is inside a static.
        let known: BTreeMap<u64, u64> =
            statics.iter().map(|range| (range.start, range.end)).collect();
        let cut_at = |used: &mut dyn Iterator<Item = u64>| {
            let outside = used.filter(|address| piece_at(&known, *address).is_none());
            let bounds = known.iter().flat_map(|(start, end)| [*start, *end]).filter(is_address);
            let starts: BTreeSet<u64> = outside.chain(bounds).collect();
            starts
                .iter()
                .copied()
                .zip(starts.iter().copied().skip(1).chain([end]))
                .collect::<BTreeMap<u64, u64>>()
        };
        let coarse = cut_at(&mut in_code.iter().map(|(_, _, address)| *address));
        let mut in_data: Vec<(u64, u64)> =
            self.words().filter(|(_, value)| is_address(value)).collect();
        let mut candidates = HashMap::<_, u64>::new();
        in_data
            .iter()
            .for_each(|(at, _)| *candidates.entry(piece_at(&coarse, *at)).or_default() += 1);
        in_data.retain(|(at, _)| {
            let piece = piece_at(&coarse, *at);
            let length =
                if let Some(Item::Data(start)) = piece { coarse[&start] - start } else { 0 };
            length <= LARGE_PIECE || 40 * candidates[&piece] >= length
        });
        let pieces = cut_at(
            &mut in_code
                .iter()
                .map(|(_, _, address)| *address)
                .chain(in_data.iter().map(|(_, to)| *to)),
        );

        references.extend(in_code.into_iter().filter_map(|(function, offset, address)| {
            Some(Reference {
                from: Item::Function(function),
                offset: Some(offset),
                to: piece_at(&pieces, address)?,
            })
        }));
        references.extend(in_data.into_iter().filter_map(|(at, address)| {
            Some(Reference {
                from: piece_at(&pieces, at)?,
                offset: None,
                to: piece_at(&pieces, address)?,
            })
        }));
        references.extend(self.in_table.iter().filter_map(|&function| {
            Some(Reference {
                from: Item::Table(*self.types.get(function as usize)?),
                offset: None,
                to: Item::Function(function),
            })
        }));
        (pieces, references)
    }

    /// Returns the calls, and each constant that is an address, with its function and its offset.
    fn in_code(
        &self,
        is_address: &dyn Fn(&u64) -> bool,
    ) -> (Vec<Reference>, Vec<(u32, usize, u64)>) {
        let (mut calls, mut addresses) = (Vec::new(), Vec::new());
        for (&function, body) in &self.bodies {
            let operators = body
                .get_operators_reader()
                .into_iter()
                .flat_map(|reader| reader.into_iter_with_offsets());
            for (operator, offset) in operators.map_while(Result::ok) {
                let mut refer = |to| {
                    calls.push(Reference {
                        from: Item::Function(function),
                        offset: Some(offset),
                        to,
                    })
                };
                match operator {
                    Operator::Call { function_index }
                    | Operator::ReturnCall { function_index }
                    | Operator::RefFunc { function_index } => {
                        refer(Item::Function(function_index));
                    }
                    Operator::CallIndirect { type_index, .. }
                    | Operator::ReturnCallIndirect { type_index, .. } => {
                        refer(Item::Table(type_index))
                    }
                    _ => addresses.extend(
                        number_in(&operator)
                            .filter(is_address)
                            .map(|address| (function, offset, address)),
                    ),
                }
            }
        }
        (calls, addresses)
    }

    /// Lists the aligned words of the data, each with its address.
    fn words(&self) -> impl Iterator<Item = (u64, u64)> {
        self.segments.iter().flat_map(|segment| {
            // wasm-opt drops the zeros at a segment's ends, and with them parts of its words.
            let byte = |at: u64| {
                at.checked_sub(segment.address)
                    .and_then(|index| segment.bytes.get(index as usize))
                    .copied()
                    .unwrap_or(0)
            };
            let starts = (segment.address & !3..segment.addresses().end).step_by(4);
            starts.map(move |at| {
                (at, u32::from_le_bytes([0, 1, 2, 3].map(|index| byte(at + index))).into())
            })
        })
    }
}

/// Returns a constant, or the constant part of the address that an operator reads.
fn number_in(operator: &Operator) -> Option<u64> {
    use Operator::*;
    match *operator {
        I32Const { value } => Some(value.cast_unsigned().into()),
        I32Load { memarg }
        | I64Load { memarg }
        | F32Load { memarg }
        | F64Load { memarg }
        | I32Load8S { memarg }
        | I32Load8U { memarg }
        | I32Load16S { memarg }
        | I32Load16U { memarg }
        | I64Load8U { memarg }
        | I64Load16U { memarg }
        | I64Load32U { memarg }
        | V128Load { memarg } => Some(memarg.offset),
        _ => None,
    }
}

fn piece_at(pieces: &BTreeMap<u64, u64>, address: u64) -> Option<Item> {
    let (start, end) = pieces.range(..=address).next_back()?;
    (address < *end).then_some(Item::Data(*start))
}
