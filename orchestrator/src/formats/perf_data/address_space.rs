//! One process's mapped code, and the unwinding of its stacks.

use std::ffi::OsStr;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use anyhow::{Result, bail};
use framehop::Unwinder as _;
use framehop::aarch64::{CacheAarch64, UnwindRegsAarch64, UnwinderAarch64};
use framehop::x86_64::{CacheX86_64, UnwindRegsX86_64, UnwinderX86_64};
use linux_perf_data::linux_perf_event_reader::{SampleRecord, constants as perf};

use super::binary::{Binaries, BinaryId, Code, SectionData};

/// Bounds the walk if bad unwind rules ever lead in a circle.
const MAX_FRAMES: usize = 16_384;

#[derive(Clone, Copy)]
pub enum Architecture {
    X86_64,
    Aarch64,
}

impl Architecture {
    pub fn from_name(name: &str) -> Result<Self> {
        match name {
            "x86_64" => Ok(Self::X86_64),
            "aarch64" | "arm64" => Ok(Self::Aarch64),
            _ => bail!("stacks can be unwound for x86_64 and aarch64, not for {name:?}"),
        }
    }
}

enum Unwinder {
    X86_64(UnwinderX86_64<SectionData>, CacheX86_64),
    Aarch64(UnwinderAarch64<SectionData>, CacheAarch64),
}

pub struct AddressSpace {
    unwinder: Unwinder,
    /// Files are opened only once the process has a wanted sample.
    unopened: Vec<(Range<u64>, u64, PathBuf)>,
    mappings: Vec<Mapping>,
}

struct Mapping {
    addresses: Range<u64>,
    binary: BinaryId,
    /// What was added to the file's own addresses when it was loaded.
    bias: u64,
}

#[derive(Default)]
pub struct Unwound {
    /// Leaf first. A return address has 1 subtracted, which puts it inside its call.
    pub frames: Vec<Code>,
    pub reached_root: bool,
}

impl AddressSpace {
    pub fn new(architecture: Architecture) -> Self {
        let unwinder = match architecture {
            Architecture::X86_64 => Unwinder::X86_64(Default::default(), Default::default()),
            Architecture::Aarch64 => Unwinder::Aarch64(Default::default(), Default::default()),
        };
        Self { unwinder, unopened: Vec::new(), mappings: Vec::new() }
    }

    pub fn map(&mut self, addresses: Range<u64>, file_offset: u64, path: &[u8]) {
        self.unopened.push((addresses, file_offset, OsStr::from_bytes(path).into()));
    }

    pub fn unwind(&mut self, sample: &SampleRecord, binaries: &mut Binaries) -> Unwound {
        self.open_mappings(binaries);
        let Some((addresses, ended)) = self.unwinder.walk(sample) else {
            return Unwound::default();
        };
        let code_at = |address: &u64| {
            let mapping = self.mappings.iter().rfind(|m| m.addresses.contains(address))?;
            Some(Code::In(mapping.binary, address.wrapping_sub(mapping.bias)))
        };
        // Past an address that is not code, the walk is following garbage.
        let mut frames: Vec<Code> = addresses.iter().map_while(code_at).collect();
        let reached_root = ended && frames.len() == addresses.len();
        if frames.is_empty() {
            frames.push(Code::Unmapped);
        }
        Unwound { frames, reached_root }
    }

    fn open_mappings(&mut self, binaries: &mut Binaries) {
        for (addresses, file_offset, path) in self.unopened.drain(..) {
            let binary = binaries.open(path);
            let bias = binaries.bias(binary, &addresses, file_offset);
            if let Some(sections) = binaries.unwind_sections(binary) {
                let module =
                    framehop::Module::new(String::new(), addresses.clone(), bias, sections);
                match &mut self.unwinder {
                    Unwinder::X86_64(unwinder, _) => unwinder.add_module(module),
                    Unwinder::Aarch64(unwinder, _) => unwinder.add_module(module),
                }
            }
            self.mappings.push(Mapping { addresses, binary, bias });
        }
    }
}

impl Unwinder {
    /// The addresses on the stack, and whether the walk came to an orderly end.
    fn walk(&mut self, sample: &SampleRecord) -> Option<(Vec<u64>, bool)> {
        let register = |number| sample.user_regs.as_ref()?.get(number);
        let copy = sample.user_stack.map(|(data, length)| (data.as_slice(), length as usize));
        let stack = copy.as_ref().and_then(|(data, length)| data.get(..*length)).unwrap_or(&[]);
        Some(match self {
            Self::X86_64(unwinder, cache) => {
                let (ip, sp) = (register(perf::PERF_REG_X86_IP)?, register(perf::PERF_REG_X86_SP)?);
                let registers = UnwindRegsX86_64::new(ip, sp, register(perf::PERF_REG_X86_BP)?);
                walk(unwinder, cache, ip, registers, sp, stack)
            }
            Self::Aarch64(unwinder, cache) => {
                let (lr, sp) =
                    (register(perf::PERF_REG_ARM64_LR)?, register(perf::PERF_REG_ARM64_SP)?);
                let registers = UnwindRegsAarch64::new(lr, sp, register(perf::PERF_REG_ARM64_X29)?);
                walk(unwinder, cache, register(perf::PERF_REG_ARM64_PC)?, registers, sp, stack)
            }
        })
    }
}

fn walk<U: framehop::Unwinder>(
    unwinder: &U,
    cache: &mut U::Cache,
    instruction_pointer: u64,
    registers: U::UnwindRegs,
    stack_pointer: u64,
    stack: &[u8],
) -> (Vec<u64>, bool) {
    let mut read_word = |address: u64| {
        let offset = address.checked_sub(stack_pointer).ok_or(())? as usize;
        let word = stack.get(offset..).and_then(<[u8]>::first_chunk).ok_or(())?;
        Ok(u64::from_le_bytes(*word))
    };
    let mut frames = unwinder.iter_frames(instruction_pointer, registers, cache, &mut read_word);
    let mut addresses = Vec::new();
    loop {
        match frames.next() {
            Ok(Some(frame)) if addresses.len() < MAX_FRAMES => {
                addresses.push(frame.address_for_lookup());
            }
            step => return (addresses, step == Ok(None)),
        }
    }
}
