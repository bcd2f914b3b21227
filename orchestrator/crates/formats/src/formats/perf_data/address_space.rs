//! One process's mapped code, and the unwinding of its stacks.

use std::ffi::OsStr;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;

use anyhow::{Context, Result};
use framehop::Unwinder as _;
use framehop::aarch64::{CacheAarch64, PtrAuthMask, UnwindRegsAarch64, UnwinderAarch64};
use framehop::x86_64::{CacheX86_64, UnwindRegsX86_64, UnwinderX86_64};
use linux_perf_data::linux_perf_event_reader::{SampleRecord, constants as perf};

use crate::symbols::{Binaries, Code, Ending, MemoryMap, SectionData};

/// Bounds the walk if bad unwind rules ever lead in a circle.
const MAX_FRAMES: usize = 16_384;

#[derive(Clone, Copy)]
pub enum Architecture {
    X86_64,
    Aarch64,
}

impl Architecture {
    pub fn from_name(name: &str) -> Option<Self> {
        match name {
            "x86_64" => Some(Self::X86_64),
            "aarch64" | "arm64" => Some(Self::Aarch64),
            _ => None,
        }
    }
}

enum Unwinder {
    X86_64(UnwinderX86_64<SectionData>, CacheX86_64),
    Aarch64(UnwinderAarch64<SectionData>, CacheAarch64),
}

#[derive(Default)]
pub struct AddressSpace {
    files: Vec<MappedFile>,
    /// How many of the files are in `map`. They are opened only once the process has a wanted
    /// sample.
    opened: usize,
    map: MemoryMap,
    unwinder: Option<Unwinder>,
}

#[derive(Clone)]
pub struct MappedFile {
    pub addresses: Range<u64>,
    /// The process that mapped it.
    pub pid: i32,
    pub file_offset: u64,
    pub path: Vec<u8>,
    pub build_id: Option<Vec<u8>>,
}

impl MappedFile {
    /// Whether this is memory that no file backs, where JIT compilers put their code.
    fn is_anonymous(&self) -> bool {
        let starts = ["//anon", "[anon", "[heap]", "/anon_hugepage", "/dev/zero", "/memfd:"];
        starts.iter().any(|start| self.path.starts_with(start.as_bytes()))
    }
}

pub struct Unwound {
    /// The frames, leaf first. A return address has 1 subtracted, which puts it inside its call.
    pub frames: Vec<Code>,
    pub ending: Ending,
}

impl AddressSpace {
    pub fn map(&mut self, file: MappedFile) {
        self.files.push(file);
    }

    /// Copies the mappings, without the state that unwinding builds up.
    pub fn forked(&self) -> Self {
        Self { files: self.files.clone(), ..Self::default() }
    }

    pub fn unwind(
        &mut self,
        sample: &SampleRecord,
        architecture: Option<Architecture>,
        binaries: &mut Binaries,
    ) -> Result<Unwound> {
        self.open_files(architecture, binaries);
        if sample.user_stack.is_none() {
            return Ok(Unwound {
                frames: self.map.resolve(&call_chain(sample)),
                ending: Ending::NotWalked,
            });
        }
        let unwinder = self.unwinder.as_mut().context(
            "copies of the stack can be unwound for x86_64 and aarch64 only; convert it with perf script",
        )?;
        let (addresses, ended) = unwinder.walk(sample).unwrap_or_default();
        let frames = self.map.resolve(&addresses);
        let is_whole = ended && frames.len() == addresses.len() && frames != [Code::Unmapped];
        Ok(Unwound { frames, ending: if is_whole { Ending::Orderly } else { Ending::Broken } })
    }

    fn open_files(&mut self, architecture: Option<Architecture>, binaries: &mut Binaries) {
        self.unwinder = self.unwinder.take().or_else(|| architecture.map(Unwinder::new));
        for file in &self.files[std::mem::replace(&mut self.opened, self.files.len())..] {
            if file.is_anonymous() {
                // With its start as its offset, a mapping's addresses stay those in memory.
                let binary = binaries.open_jit(file.pid);
                self.map.add(file.addresses.clone(), file.addresses.start, binary, binaries);
                continue;
            }
            let binary = binaries.open(OsStr::from_bytes(&file.path).into(), file.build_id.clone());
            let bias = self.map.add(file.addresses.clone(), file.file_offset, binary, binaries);
            if let Some(sections) = binaries.unwind_sections(binary) {
                let module =
                    framehop::Module::new(String::new(), file.addresses.clone(), bias, sections);
                match &mut self.unwinder {
                    Some(Unwinder::X86_64(unwinder, _)) => unwinder.add_module(module),
                    Some(Unwinder::Aarch64(unwinder, _)) => unwinder.add_module(module),
                    None => {}
                }
            }
        }
    }
}

/// The user's part of what the kernel walked by frame pointers, or else the one sampled address.
fn call_chain(sample: &SampleRecord) -> Vec<u64> {
    let Some(chain) = &sample.callchain else { return Vec::from_iter(sample.ip) };
    let words = (0..chain.len()).map_while(|index| chain.get(index));
    let user = words.skip_while(|word| *word != perf::PERF_CONTEXT_USER).skip(1);
    user.enumerate().map(|(depth, address)| address.saturating_sub((depth > 0).into())).collect()
}

impl Unwinder {
    fn new(architecture: Architecture) -> Self {
        match architecture {
            Architecture::X86_64 => Self::X86_64(Default::default(), Default::default()),
            Architecture::Aarch64 => Self::Aarch64(Default::default(), Default::default()),
        }
    }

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
                // Return addresses may be signed, in bits that no address uses. Stacks lie highest.
                let mask = PtrAuthMask::from_max_known_address(sp);
                let fp = register(perf::PERF_REG_ARM64_X29)?;
                let registers = UnwindRegsAarch64::new_with_ptr_auth_mask(mask, lr, sp, fp);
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
