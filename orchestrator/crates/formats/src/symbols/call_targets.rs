//! Reads where calls and jumps lead in x86-64 and AArch64 machine code.
//!
//! x86-64 is matched by byte patterns, not decoded. A match counts only if it names the first byte
//! of a function or a slot of the global offset table (GOT), which stray bytes hardly ever do.

use std::ops::Range;

use object::{Architecture, Object, ObjectSection, RelocationFlags, elf};
use rustc_hash::FxHashMap;

const PUSH_RBP_MOV_RBP_RSP: &[u8] = &[0x55, 0x48, 0x89, 0xe5];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    Local(u64),
    /// A function of another file.
    Imported,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CallSite {
    Direct(Target),
    /// A call through a register, and the target last loaded into it. Other code may have changed
    /// it.
    Likely(Target),
    Indirect,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Branch {
    pub address: u64,
    pub kind: BranchKind,
    pub target: Target,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum BranchKind {
    Jump,
    Call,
    /// A load of the target into the register with this number, for a later call.
    Load(u8),
}

pub struct CallTargets {
    architecture: Architecture,
    text_address: u64,
    text: Vec<u8>,
    /// What the loader puts in each slot of the GOT, through which Rust calls other crates.
    slots: FxHashMap<u64, Target>,
    /// The procedure linkage tables, whose stubs jump to other files.
    stubs: Vec<Range<u64>>,
}

impl CallTargets {
    pub fn new(file: &object::File) -> Option<Self> {
        let architecture = file.architecture();
        if ![Architecture::X86_64, Architecture::Aarch64].contains(&architecture) {
            return None;
        }
        let text = file.section_by_name(".text")?;
        let mut slots = FxHashMap::default();
        for (slot, relocation) in file.dynamic_relocations().into_iter().flatten() {
            let RelocationFlags::Elf { r_type } = relocation.flags() else { continue };
            let target = match r_type {
                elf::R_X86_64_RELATIVE => Target::Local(relocation.addend() as u64),
                elf::R_X86_64_GLOB_DAT | elf::R_X86_64_JUMP_SLOT => Target::Imported,
                _ => continue,
            };
            slots.insert(slot, target);
        }
        let stubs = file
            .sections()
            .filter(|s| s.name().is_ok_and(|name| name.starts_with(".plt") || name == "__stubs"));
        Some(Self {
            architecture,
            text_address: text.address(),
            text: text.data().ok()?.to_vec(),
            slots,
            stubs: stubs.map(|s| s.address()..s.address().saturating_add(s.size())).collect(),
        })
    }

    fn code(&self, addresses: Range<u64>) -> &[u8] {
        let offset = |address: u64| address.wrapping_sub(self.text_address) as usize;
        self.text.get(offset(addresses.start)..offset(addresses.end)).unwrap_or_default()
    }

    fn target(&self, address: u64) -> Target {
        let is_stub = self.stubs.iter().any(|table| table.contains(&address));
        if is_stub { Target::Imported } else { Target::Local(address) }
    }

    /// Decodes the call at the end of `code`, which runs from a function's start to a return
    /// address.
    pub fn call_ending(&self, code: Range<u64>, is_function: impl Fn(u64) -> bool) -> CallSite {
        let lengths: &[u64] =
            if self.architecture == Architecture::X86_64 { &[5, 6] } else { &[4] };
        for length in lengths {
            let start = code.end.saturating_sub(*length);
            if let [call, ..] = self.branches(start..code.end, &is_function)[..]
                && call.kind == BranchKind::Call
                && call.address == start
            {
                return CallSite::Direct(call.target);
            }
        }
        // Before a loop, LLVM loads the callee's address into a callee-saved register.
        let register = match self.code(code.clone()) {
            _ if self.architecture != Architecture::X86_64 => return CallSite::Indirect,
            [.., 0x41, 0xff, operand @ 0xd4..=0xd7] => 8 + (operand & 7),
            [.., 0xff, operand @ (0xd3 | 0xd5)] => operand & 7,
            _ => return CallSite::Indirect,
        };
        let branches = self.branches(code, is_function);
        let load = branches.iter().rfind(|branch| branch.kind == BranchKind::Load(register));
        load.map_or(CallSite::Indirect, |load| CallSite::Likely(load.target))
    }

    /// The instructions in `code` that name a function, in order.
    pub fn branches(&self, code: Range<u64>, is_function: impl Fn(u64) -> bool) -> Vec<Branch> {
        let bytes = self.code(code.clone());
        let step = if self.architecture == Architecture::X86_64 { 1 } else { 4 };
        let found = (0..bytes.len()).step_by(step).filter_map(|offset| {
            let address = code.start + offset as u64;
            let (kind, target) = match self.architecture {
                Architecture::X86_64 => self.x86_64_branch(address, &bytes[offset..])?,
                _ => self.aarch64_branch(address, &bytes[offset..])?,
            };
            Some(Branch { address, kind, target })
        });
        let names_function = |branch: &Branch| match branch.target {
            Target::Local(address) => is_function(address),
            Target::Imported => true,
        };
        found.filter(names_function).collect()
    }

    fn x86_64_branch(&self, address: u64, bytes: &[u8]) -> Option<(BranchKind, Target)> {
        let (kind, opcode_bytes, is_through_slot) = match *bytes {
            [0xe8, ..] => (BranchKind::Call, 1, false),
            [0xe9, ..] => (BranchKind::Jump, 1, false),
            [0x0f, 0x80..=0x8f, ..] => (BranchKind::Jump, 2, false),
            [0xff, 0x15, ..] => (BranchKind::Call, 2, true),
            [0xff, 0x25, ..] => (BranchKind::Jump, 2, true),
            // `mov` or `lea`, relative to the instruction pointer.
            [rex @ (0x48 | 0x4c), opcode @ (0x8b | 0x8d), operands, ..] if operands & 0xc7 == 5 => {
                (BranchKind::Load((rex & 4) << 1 | operands >> 3), 3, opcode == 0x8b)
            }
            _ => return None,
        };
        let displacement = i32::from_le_bytes(*bytes[opcode_bytes..].first_chunk()?);
        let end = address.wrapping_add(opcode_bytes as u64 + 4);
        let operand = end.wrapping_add_signed(displacement.into());
        let target =
            if is_through_slot { *self.slots.get(&operand)? } else { self.target(operand) };
        Some((kind, target))
    }

    fn aarch64_branch(&self, address: u64, bytes: &[u8]) -> Option<(BranchKind, Target)> {
        let instruction = u32::from_le_bytes(*bytes.first_chunk()?);
        let kind = match instruction >> 26 {
            0b000101 => BranchKind::Jump,
            0b100101 => BranchKind::Call,
            _ => return None,
        };
        // The low 26 bits are a signed number of instructions.
        let distance = ((instruction << 6) as i32) >> 4;
        Some((kind, self.target(address.wrapping_add_signed(distance.into()))))
    }

    /// Whether `code`, the start of a function, has set up a frame pointer by its end.
    pub fn sets_frame_pointer(&self, code: Range<u64>) -> bool {
        let bytes = self.code(code);
        if self.architecture == Architecture::X86_64 {
            return memchr::memmem::find(bytes, PUSH_RBP_MOV_RBP_RSP).is_some();
        }
        // `add x29, sp, #any`
        let mut instructions = bytes.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word));
        instructions.any(|instruction| instruction & 0xffc0_03ff == 0x9100_03fd)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The code is at 0x1000. There is a function at 0x2000, and slots at 0x3000 and 0x3008.
    fn call_ending(architecture: Architecture, text: &[u8]) -> CallSite {
        let slots = [(0x3000, Target::Local(0x2000)), (0x3008, Target::Imported)];
        let targets = CallTargets {
            architecture,
            text_address: 0x1000,
            text: text.to_vec(),
            slots: slots.into_iter().collect(),
            stubs: Vec::from_iter(Some(0x800..0x900)),
        };
        targets.call_ending(0x1000..0x1000 + text.len() as u64, |address| address == 0x2000)
    }

    #[test]
    fn an_x86_64_call_is_followed_through_slots_and_registers() {
        let function = Target::Local(0x2000);
        for (text, expected) in [
            (&[0xe8, 0xfb, 0x0f, 0, 0][..], CallSite::Direct(function)),
            (&[0xff, 0x15, 0xfa, 0x1f, 0, 0], CallSite::Direct(function)),
            (&[0xff, 0x15, 0x02, 0x20, 0, 0], CallSite::Direct(Target::Imported)),
            // `mov r15, [slot]`, then `call r15`, `call r14` or `call rdi`.
            (&[0x4c, 0x8b, 0x3d, 0xf9, 0x1f, 0, 0, 0x41, 0xff, 0xd7], CallSite::Likely(function)),
            (&[0x4c, 0x8b, 0x3d, 0xf9, 0x1f, 0, 0, 0x41, 0xff, 0xd6], CallSite::Indirect),
            (&[0x4c, 0x8b, 0x3d, 0xf9, 0x1f, 0, 0, 0xff, 0xd7], CallSite::Indirect),
            // `lea rbx, [function]`, then `call rbx`.
            (&[0x48, 0x8d, 0x1d, 0xf9, 0x0f, 0, 0, 0xff, 0xd3], CallSite::Likely(function)),
        ] {
            assert_eq!(call_ending(Architecture::X86_64, text), expected, "{text:x?}");
        }
    }

    #[test]
    fn an_aarch64_call_may_lead_forward_or_back_to_a_stub() {
        for (instruction, expected) in [
            (0x9400_0400_u32, CallSite::Direct(Target::Local(0x2000))),
            (0x97ff_fe00, CallSite::Direct(Target::Imported)),
            (0xd63f_0100, CallSite::Indirect),
        ] {
            assert_eq!(call_ending(Architecture::Aarch64, &instruction.to_le_bytes()), expected);
        }
    }
}
