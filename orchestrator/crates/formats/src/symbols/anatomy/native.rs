//! The parts of an ELF or Mach-O executable or shared library.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result};
use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction};
use object::{Architecture, BinaryFormat, Object, ObjectSection, SymbolKind};
use twinprof_model::profile::{Function, names};

use super::disassembly::{self, Disassembly};
use super::{Binary, Body, Operation, Section, SectionKind, strip};
use crate::symbols::call_targets::{CallTargets, Target};
use crate::symbols::{NativeSymbols, SourceFrame, native};

/// Parts of the names of vector instructions that scalar code uses too.
const NOT_ARITHMETIC: [&str; 9] =
    ["mov", "xor", "andp", "andnp", "orp", "unpck", "shufp", "broadcast", "pcmpeqd"];

pub struct Executable<'a> {
    bytes: &'a [u8],
    file: object::File<'a>,
    symbols: NativeSymbols,
    targets: Option<CallTargets>,
}

impl<'a> Executable<'a> {
    pub fn new(bytes: &'a [u8], path: Option<&Path>) -> Result<Self> {
        let file =
            object::File::parse(bytes).context("it is damaged or cut short; build it again")?;
        let (symbols, targets) = (NativeSymbols::new(&file, path), CallTargets::new(&file));
        Ok(Self { bytes, symbols, targets, file })
    }

    fn code(&self, code: &Range<u64>) -> Vec<u8> {
        let in_section = |section: object::Section<'_, '_>| {
            section.data_range(code.start, code.end - code.start).ok().flatten().map(<[u8]>::to_vec)
        };
        let mut sections =
            self.file.sections().filter(|section| section.kind() == object::SectionKind::Text);
        sections.find_map(in_section).unwrap_or_default()
    }

    /// Returns the symbols of one kind, cut to their bytes in the wanted sections. None overlap.
    fn defined(
        &self,
        kind: SymbolKind,
        is_wanted: impl Fn(&object::Section) -> bool,
    ) -> Vec<(Range<u64>, String)> {
        let in_file = |section: object::Section| {
            Some(section.address()..section.address().checked_add(section.file_range()?.1)?)
        };
        let sections = Vec::from_iter(self.file.sections().filter(is_wanted).filter_map(in_file));
        let symbols = native::defined(&self.file, kind).into_iter();
        let (mut end, mut found) = (0, Vec::new());
        for (start, (addresses, name)) in
            BTreeMap::from_iter(symbols.map(|symbol| (symbol.0.start, symbol)))
        {
            if let Some(section) =
                sections.iter().find(|range| start >= end && range.contains(&start))
            {
                end = addresses.end.min(section.end);
                found.push((start..end, name));
            }
        }
        found
    }
}

fn is_data(section: &object::Section) -> bool {
    let starts = [".rodata", ".data", "__const", "__cstring", "__literal", "__data"];
    section.name().is_ok_and(|name| starts.iter().any(|start| name.starts_with(start)))
}

/// Names the instruction that these bytes start with, and the processor's feature that it needs.
pub fn x86_64_mnemonic(bytes: &[u8]) -> Option<String> {
    let instruction = Decoder::new(64, bytes, DecoderOptions::NONE).decode();
    let name = format!("{:?}", instruction.mnemonic()).to_lowercase();
    let feature = instruction.cpuid_features().last().filter(|_| !instruction.is_invalid())?;
    Some(format!("{name} ({feature:?})"))
}

fn x86_64_operation(instruction: &Instruction) -> Operation {
    let is_arithmetic = || {
        let name = format!("{:?}", instruction.mnemonic()).to_lowercase();
        !NOT_ARITHMETIC.iter().any(|part| name.contains(part))
    };
    match instruction.flow_control() {
        FlowControl::IndirectCall => Operation::IndirectCall,
        _ if instruction.memory_size().is_packed() && is_arithmetic() => Operation::Simd,
        _ => Operation::Other,
    }
}

fn aarch64_operation(word: u32) -> Operation {
    let is_vector = word & 0x9f20_0400 == 0x0e20_0400;
    let is_move = word & 0xbfe0_fc00 == 0x0ea0_1c00;
    if is_vector && !is_move { Operation::Simd } else { Operation::Other }
}

impl Binary for Executable<'_> {
    fn shipped(&self) -> Result<(Vec<u8>, Vec<Section>)> {
        let shipped = match self.file.format() {
            BinaryFormat::MachO => strip::macho(self.bytes).context("cannot strip it")?,
            _ => strip::elf(self.bytes).context("cannot strip it; name a linked program")?,
        };
        let mut sections = Vec::new();
        for section in object::File::parse(&*shipped)?.sections() {
            let segment = section.segment_name()?.map_or(String::new(), |name| format!("{name},"));
            let name = segment + section.name()?;
            let kind = match section.kind() {
                object::SectionKind::Text => SectionKind::Code,
                _ if is_data(&section) => SectionKind::Data,
                _ => SectionKind::Other,
            };
            let bytes = section.file_range().map_or(0, |(_, bytes)| bytes);
            sections.extend((bytes > 0).then_some(Section { name, bytes, kind }));
        }
        let rest = sections
            .iter()
            .try_fold(shipped.len() as u64, |left, section| left.checked_sub(section.bytes));
        let bytes = rest.context("it is damaged: its sections are larger than the file")?;
        let name = "[headers and padding]".to_owned();
        sections.push(Section { name, bytes, kind: SectionKind::Other });
        Ok((shipped, sections))
    }

    fn bodies(&self) -> Vec<Body> {
        let functions =
            self.defined(SymbolKind::Text, |section| section.kind() == object::SectionKind::Text);
        functions.into_iter().map(|(code, _)| Body { id: code.start, code, overhead: 0 }).collect()
    }

    fn operations(&self, Body { code, .. }: &Body) -> Vec<(u64, Operation)> {
        let bytes = self.code(code);
        let mut operations: Vec<(u64, Operation)> = match self.file.architecture() {
            Architecture::X86_64 => {
                let decoder = Decoder::with_ip(64, &bytes, code.start, DecoderOptions::NONE);
                decoder
                    .into_iter()
                    .map(|instruction| (instruction.ip(), x86_64_operation(&instruction)))
                    .collect()
            }
            Architecture::Aarch64 => {
                let words = bytes.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word));
                code.clone().step_by(4).zip(words.map(aarch64_operation)).collect()
            }
            _ => code.clone().step_by(2).map(|address| (address, Operation::Other)).collect(),
        };
        let is_function =
            |at| self.symbols.function_around(at).is_some_and(|function| function.start == at);
        let branches =
            self.targets.iter().flat_map(|targets| targets.branches(code.clone(), is_function));
        let targets =
            HashMap::<_, _>::from_iter(branches.map(|branch| (branch.address, branch.target)));
        for (address, operation) in &mut operations {
            match targets.get(address) {
                Some(Target::Local(callee)) => *operation = Operation::Call(*callee),
                Some(Target::Imported) => *operation = Operation::Other,
                None => {}
            }
        }
        operations
    }

    fn disassemble(&self, bodies: &[Body]) -> Result<Disassembly> {
        let disassemble = match self.file.architecture() {
            Architecture::X86_64 => disassembly::x86_64,
            Architecture::Aarch64 => disassembly::aarch64,
            other => anyhow::bail!("twinprof does not disassemble {other:?}"),
        };
        Ok(bodies
            .iter()
            .flat_map(|body| disassemble(&self.code(&body.code), body.code.start))
            .collect())
    }

    fn frames(&mut self, _: &Body, address: u64) -> Vec<SourceFrame> {
        let chain = self.symbols.frames(address);
        if chain.is_empty() { vec![SourceFrame::as_written(names::OTHER_CODE)] } else { chain }
    }

    fn statics(&self) -> Vec<(Function, u64)> {
        let symbols = self.defined(SymbolKind::Data, is_data).into_iter();
        let named = symbols.filter(|(_, name)| !name.starts_with("anon."));
        let function = |name| crate::symbols::function(name, String::new(), 0);
        named.map(|(at, name)| (function(name), at.end - at.start)).collect()
    }

    fn has_debug_info(&self) -> bool {
        self.symbols.has_debug_info()
    }

    /// Only local symbols count, since a stripped Mach-O file keeps those of its imports and
    /// exports.
    fn has_names(&self) -> bool {
        self.file.symbols().any(|symbol| object::ObjectSymbol::is_local(&symbol))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn vector_arithmetic_is_simd_and_what_scalar_code_does_with_vectors_is_not() {
        let x86_64 = |bytes: &[u8]| {
            x86_64_operation(&Decoder::new(64, bytes, DecoderOptions::NONE).decode())
        };
        // paddd, mulps and vpmaddwd
        for bytes in [&b"\x66\x0f\xfe\xc1"[..], b"\x0f\x59\xc1", b"\xc5\xfd\xf5\xc1"] {
            assert_eq!(x86_64(bytes), Operation::Simd, "{bytes:x?}");
        }
        // movups, xorps, mulsd and add
        for bytes in [&b"\x0f\x10\x07"[..], b"\x0f\x57\xc0", b"\xf2\x0f\x59\xc1", b"\x48\x01\xf8"] {
            assert_eq!(x86_64(bytes), Operation::Other, "{bytes:x?}");
        }
        // add v0.4s, v0.4s, v1.4s; mov v0.16b, v1.16b; add x0, x0, x1
        let found = [0x4ea1_8400, 0x4ea1_1c20, 0x8b01_0000].map(aarch64_operation);
        assert_eq!(found, [Operation::Simd, Operation::Other, Operation::Other]);
    }
}
