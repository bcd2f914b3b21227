//! Splits a module or an executable into what would ship, and attributes each byte to its source.

mod component;
mod disassembly;
mod native;
mod reach;
mod references;
mod strip;
#[cfg(test)]
mod tests;
mod wasm;

use std::collections::HashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result, bail, ensure};
use disassembly::{Decoded, Disassembly};
use indexmap::IndexMap;
pub use native::x86_64_mnemonic;
use twinprof_model::profile::{
    Anatomy, Facts, Frame, Function, FunctionId, Instruction, Labels, Listing, LocationId, Metric,
    ProfileBuilder, Reach, Sample, names,
};
use twinprof_model::system::compressed::{Compressed, Download};

use super::{SourceFrame, add_frames, is_component, macho};

const MAX_BYTES: u64 = 2_000_000_000;

/// What a file that is served has besides its code and its data.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Kept {
    #[default]
    Nothing,
    Names,
    /// The file was given, and is served as it is.
    Everything,
}

/// A module or an executable, as it was built.
#[derive(Default)]
pub struct Unstripped {
    pub bytes: Vec<u8>,
    /// A twin build that has the debug info. It is used only if it has the same code.
    pub with_debug_info: Option<Vec<u8>>,
    /// The file's path, which is needed because a Mach-O file's debug info is in files beside it.
    pub path: Option<PathBuf>,
    /// The module before the steps after linking, with its relocations.
    pub linked: Option<Vec<u8>>,
    pub kept: Kept,
    /// The JavaScript files that a page fetches with the module.
    pub glue: Vec<Vec<u8>>,
}

impl From<Vec<u8>> for Unstripped {
    fn from(bytes: Vec<u8>) -> Self {
        Self { bytes, ..Self::default() }
    }
}

struct Section {
    pub name: String,
    pub bytes: u64,
    kind: SectionKind,
}

#[derive(Clone, Copy, PartialEq)]
enum SectionKind {
    Code,
    Data,
    Adapter,
    Other,
}

/// A physical function.
#[derive(Clone)]
struct Body {
    /// The id by which calls name the function: its index in a module, or else its address.
    id: u64,
    code: Range<u64>,
    /// The bytes that the function takes outside `code`, such as its entry in the function section.
    overhead: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operation {
    Call(u64),
    IndirectCall,
    /// Arithmetic on vectors. Natively, moves and clears do not count: all code has those.
    Simd,
    Other,
}

/// What the size analysis needs from each file format.
trait Binary {
    fn shipped(&self) -> Result<(Vec<u8>, Vec<Section>)>;

    fn bodies(&self) -> Vec<Body>;

    /// Returns a body's operations in order, each with its address.
    fn operations(&self, body: &Body) -> Vec<(u64, Operation)>;

    /// Returns the text and the successors of each operation of these bodies, by its address.
    fn disassemble(&self, _: &[Body]) -> Result<Disassembly> {
        bail!("twinprof does not disassemble components")
    }

    /// Returns the inline chain at `address`, innermost first. It is never empty.
    fn frames(&mut self, body: &Body, address: u64) -> Vec<SourceFrame>;

    /// Returns the statics, each with the number of bytes that it takes in the file.
    fn statics(&self) -> Vec<(Function, u64)>;

    fn has_debug_info(&self) -> bool;

    fn has_names(&self) -> bool;
}

impl Unstripped {
    pub fn read(path: &Path) -> Result<Self> {
        let cannot_read = || format!("cannot read {}", path.display());
        let bytes = path.metadata().with_context(cannot_read)?.len();
        ensure!(path.is_file(), "{} is not a file; name a .wasm file or a program", path.display());
        ensure!(bytes <= MAX_BYTES, "{} is over the limit of 2 GB; strip it first", path.display());
        Ok(Self {
            path: Some(path.to_owned()),
            ..std::fs::read(path).with_context(cannot_read)?.into()
        })
    }

    fn open(&self) -> Result<Box<dyn Binary + '_>> {
        let bytes = &self.bytes;
        if is_component(bytes) {
            Ok(Box::new(component::Component::new(bytes)?))
        } else if self.is_wasm() {
            Ok(Box::new(wasm::Module::new(bytes, self.with_debug_info.as_deref(), None)?))
        } else if bytes.starts_with(b"\x7fELF") || bytes.starts_with(macho::MAGIC) {
            Ok(Box::new(native::Executable::new(bytes, self.path.as_deref())?))
        } else if bytes.starts_with(macho::FAT_MAGIC) {
            bail!(
                "it is a universal binary; take one processor's out with `lipo -thin arm64 -output FILE`"
            )
        } else {
            bail!("it is not wasm, ELF or Mach-O; name a .wasm file or a program")
        }
    }

    pub fn is_wasm(&self) -> bool {
        self.bytes.starts_with(b"\0asm")
    }

    pub fn shipped(&self) -> Result<Vec<u8>> {
        Ok(self.open()?.shipped()?.0)
    }

    /// Compresses all that a page would fetch.
    pub fn download(&self) -> Result<Download> {
        let stripped = self.shipped()?;
        let served = match self.kept {
            Kept::Everything => self.bytes.clone(),
            Kept::Names if !is_component(&self.bytes) => {
                [&stripped[..], &wasm::name_section(&self.bytes)].concat()
            }
            _ => stripped.clone(),
        };
        Ok(std::thread::scope(|scope| {
            let module = (served != stripped).then(|| scope.spawn(|| Compressed::of(&served)));
            let (stripped, glue) = (
                Compressed::of(&stripped),
                self.glue.iter().map(|file| Compressed::of(file)).sum(),
            );
            Download {
                stripped,
                glue,
                module: module
                    .map_or(stripped, |thread| thread.join().expect("compressing cannot fail")),
            }
        }))
    }

    fn reach(&self, binary: &dyn Binary, builder: &mut ProfileBuilder) -> Option<Reach> {
        let overheads =
            binary.bodies().iter().map(|body| (body.id as u32, body.overhead)).collect();
        let linked = self.linked.as_deref().or(self.with_debug_info.as_deref());
        let is_module = self.is_wasm() && !is_component(&self.bytes);
        is_module.then(|| reach::of(&self.bytes, linked, &overheads, builder).ok())?
    }

    /// Finds the operations that `is_wanted` accepts, and the inline chain at each.
    pub fn find(
        &self,
        is_wanted: impl Fn(Operation) -> bool,
    ) -> Result<Vec<(Operation, Vec<SourceFrame>)>> {
        let (mut binary, mut found) = (self.open()?, Vec::new());
        for body in binary.bodies() {
            for (address, operation) in binary.operations(&body) {
                if is_wanted(operation) {
                    found.push((operation, binary.frames(&body, address)));
                }
            }
        }
        Ok(found)
    }

    /// Disassembles the physical functions that `is_wanted` accepts.
    pub fn listings(&self, is_wanted: impl Fn(&Function) -> bool) -> Result<Vec<Listing>> {
        let mut binary = self.open()?;
        let (mut bodies, mut functions) = (binary.bodies(), HashMap::new());
        for body in &bodies {
            let outermost = binary.frames(body, body.code.start).pop();
            functions.extend(outermost.map(|frame| (body.id, frame.function)));
        }
        bodies.retain(|body| is_wanted(&functions[&body.id]));
        let mut disassembly = binary.disassemble(&bodies)?;
        let mut listings = Vec::new();
        for body in bodies {
            let mut instructions = Vec::new();
            for (address, operation) in binary.operations(&body) {
                let Some(Decoded { mut text, next }) = disassembly.remove(&address) else {
                    continue;
                };
                if let Operation::Call(callee) = operation
                    && let Some((callee, mnemonic)) =
                        functions.get(&callee).zip(text.split(' ').next())
                {
                    text = format!("{mnemonic} {}", callee.name);
                }
                let chain = binary.frames(&body, address).into_iter();
                let chain =
                    chain.map(|frame| (frame.function, frame.line, frame.is_inferred)).collect();
                let is_vector = operation == Operation::Simd;
                instructions.push(Instruction { address, text, chain, is_vector, next });
            }
            let function = Rc::clone(&functions[&body.id]);
            listings.push(Listing { function, instructions, end: body.code.end });
        }
        Ok(listings)
    }

    /// Attributes each shipped byte to a function, a static or a section. `facts` describe the
    /// build, if it is known.
    pub fn anatomy(&self, facts: Option<Facts>) -> Result<Anatomy> {
        let mut binary = self.open()?;
        let (shipped, mut sections) = binary.shipped()?;
        let mut builder = ProfileBuilder::default();
        let (code, calls) = add_code(&mut *binary, &mut builder);
        let mut stacks = Vec::from_iter(code.into_iter().map(|(at, bytes)| (vec![at], bytes)));

        let of_kind = |kind| {
            sections
                .iter()
                .filter(|section| section.kind == kind)
                .map(|section| section.bytes)
                .sum::<u64>()
        };
        let in_functions: u64 = stacks.iter().map(|(_, bytes)| bytes).sum();
        let mut unnamed_data = of_kind(SectionKind::Data);
        let data = builder.named_location(names::DATA);
        let reach = self.reach(&*binary, &mut builder);
        let pieces: Vec<(FunctionId, u64)> = match &reach {
            Some(reach) => reach
                .nodes
                .iter()
                .filter(|node| node.is_data)
                .map(|node| (node.function, node.bytes))
                .collect(),
            None => binary
                .statics()
                .iter()
                .map(|(function, bytes)| (builder.function(function), *bytes))
                .collect(),
        };
        for (function, bytes) in pieces {
            let frame = Frame::new(function, 0);
            // A damaged file may claim more than there is.
            let bytes = bytes.min(unnamed_data);
            unnamed_data -= bytes;
            stacks.push((vec![builder.location(&[frame]), data], bytes));
        }
        stacks.push((vec![builder.named_location(names::UNNAMED_DATA), data], unnamed_data));
        let other_code = of_kind(SectionKind::Code).saturating_sub(in_functions);
        stacks.push((vec![builder.named_location(names::OTHER_CODE)], other_code));
        if let adapters @ 1.. = of_kind(SectionKind::Adapter) {
            stacks.push((vec![builder.named_location(names::ADAPTER)], adapters));
        }
        let placed: u64 = stacks.iter().map(|(_, bytes)| bytes).sum();
        let Some(rest) = (shipped.len() as u64).checked_sub(placed) else {
            bail!("it is damaged: its functions are larger than the file");
        };
        stacks.push((vec![builder.named_location(names::TABLES)], rest));

        if let (Kept::Everything, bytes @ 1..) =
            (self.kept, self.bytes.len().saturating_sub(shipped.len()) as u64)
        {
            stacks.push((vec![builder.named_location(names::NAMES)], bytes));
            sections.push(Section {
                name: names::NAMES.to_owned(),
                bytes,
                kind: SectionKind::Other,
            });
        }
        let labels = builder.labels(Labels::default());
        for (stack, bytes) in stacks.into_iter().filter(|(_, bytes)| *bytes > 0) {
            let sample = Sample { stack: builder.stack(&stack), labels };
            builder.sample(sample, [(&Metric::SIZE, bytes as i64)]);
        }
        let facts =
            facts.map(|facts| Facts { exact_metrics: vec![Metric::SIZE.name.into()], ..facts });
        let profile = builder.finish(&Metric::SIZE, facts);
        let (has_debug_info, has_names) = (binary.has_debug_info(), binary.has_names());
        let sections = sections.into_iter().map(|section| (section.name, section.bytes)).collect();
        let is_macho = shipped.starts_with(macho::MAGIC);
        Ok(Anatomy {
            shipped,
            sections,
            profile,
            calls,
            reach,
            has_debug_info,
            has_names,
            is_macho,
        })
    }
}

type Calls = Vec<(LocationId, FunctionId)>;

/// Returns the bytes of code in each chain of inlined functions, and the direct calls.
fn add_code(
    binary: &mut dyn Binary,
    builder: &mut ProfileBuilder,
) -> (IndexMap<LocationId, u64>, Calls) {
    let (mut bytes, mut calls) = (IndexMap::new(), Vec::new());
    let mut functions = HashMap::new();
    let mut locate = |chain: &[SourceFrame]| {
        let mut frames = add_frames(builder, chain);
        frames.iter_mut().for_each(|frame| *frame = Frame::new(frame.function, 0));
        (builder.location(&frames), frames[frames.len() - 1].function)
    };
    for body in binary.bodies() {
        let mut chain = binary.frames(&body, body.code.start);
        chain.drain(..chain.len() - 1);
        let (mut location, function) = locate(&chain);
        functions.insert(body.id, function);
        *bytes.entry(location).or_default() += body.overhead;

        let mut start = body.code.start;
        for (address, operation) in binary.operations(&body) {
            let next = binary.frames(&body, address);
            if !next
                .iter()
                .map(|frame| &frame.function)
                .eq(chain.iter().map(|frame| &frame.function))
            {
                *bytes.entry(location).or_default() += address - start;
                (location, start, chain) = (locate(&next).0, address, next);
            }
            if let Operation::Call(callee) = operation {
                calls.push((location, callee));
            }
        }
        *bytes.entry(location).or_default() += body.code.end - start;
    }
    let calls = calls.into_iter().filter_map(|(at, callee)| Some((at, *functions.get(&callee)?)));
    (bytes, calls.collect())
}
