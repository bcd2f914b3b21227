//! Reads which function an x86-64 call instruction names.
//!
//! A function that ends in a tail call, as many do in `memcpy` or `free`, leaves no frame. The call
//! that entered it is still there in its caller's code.

use object::{Architecture, Object, ObjectSection, RelocationFlags, elf};
use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct CallTargets {
    text_address: u64,
    text: Vec<u8>,
    /// What the loader puts in each slot of the offset table, through which Rust calls other crates.
    slots: FxHashMap<u64, u64>,
}

impl CallTargets {
    pub fn new(file: &object::File) -> Option<Self> {
        let text = file
            .section_by_name(".text")
            .filter(|_| file.architecture() == Architecture::X86_64)?;
        let relative = RelocationFlags::Elf { r_type: elf::R_X86_64_RELATIVE };
        let relocations = file.dynamic_relocations().into_iter().flatten();
        let slots = relocations.filter(|(_, relocation)| relocation.flags() == relative);
        Some(Self {
            text_address: text.address(),
            text: text.data().ok()?.to_vec(),
            slots: slots.map(|(slot, relocation)| (slot, relocation.addend() as u64)).collect(),
        })
    }

    /// `None` for a call through a register.
    pub fn before(&self, return_address: u64) -> Option<u64> {
        let code = self.text.get(..return_address.checked_sub(self.text_address)? as usize)?;
        let (opcode, displacement) = code.split_last_chunk()?;
        let operand = return_address.wrapping_add_signed(i32::from_le_bytes(*displacement).into());
        match opcode {
            [.., 0xe8] => Some(operand),
            [.., 0xff, 0x15] => self.slots.get(&operand).copied(),
            _ => None,
        }
    }
}
