//! Walks the guest's stack by its frame pointers, which Cranelift always keeps.

mod prologue;
mod signal;

use std::ops::Range;

use prologue::ReturnAddress;
pub use signal::{Sampling, Stack};

use crate::{Registers, processor};

const WORD: usize = size_of::<usize>();
/// How far above the stack pointer to look for the way back from host code into the guest.
const HOST_FRAMES_BYTES: usize = 256 << 10;
/// This bound is larger than the frame of any trampoline.
const TRAMPOLINE_FRAME_BYTES: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Walk {
    pub in_host: bool,
    pub truncated: bool,
}

/// A module's machine code. Whatever is in `text` and in no function is a trampoline.
pub struct Code<'a> {
    pub text: &'a [u8],
    /// Each function's range in `text`, in ascending order.
    pub functions: &'a [Range<usize>],
}

/// A return address, and the frame pointer of the function that it returns to.
type Caller = (usize, usize);

impl Code<'_> {
    /// Fills `frames`, within its capacity, with offsets into `text`, leaf first.
    pub fn walk(
        &self,
        Registers { pc, sp, fp, lr }: Registers,
        read: &impl Fn(usize) -> Option<usize>,
        frames: &mut Vec<u32>,
    ) -> Walk {
        frames.clear();
        let Some(offset) = self.offset(pc) else {
            self.find_guest_above(sp, lr, read, frames);
            return Walk { in_host: true, truncated: false };
        };
        let in_host = !self.in_function(offset);
        if !in_host {
            frames.push(offset as u32);
        }
        let (before, next) = self.text.split_at(offset);
        let locate = if processor::IS_AARCH64 { prologue::on_aarch64 } else { prologue::on_x86_64 };
        let caller = match locate(before, next) {
            ReturnAddress::InFrame => caller_of(fp, read),
            ReturnAddress::OnStack(bytes) => read(sp + bytes).map(|address| (address, fp)),
            ReturnAddress::InLinkRegister => Some((lr, fp)),
        };
        let complete = caller.is_some_and(|caller| self.follow(caller, read, frames));
        Walk { in_host, truncated: !complete && !in_host }
    }

    /// Adds the callers. Returns whether their chain ends where the host entered the guest.
    fn follow(
        &self,
        (mut address, mut fp): Caller,
        read: &impl Fn(usize) -> Option<usize>,
        frames: &mut Vec<u32>,
    ) -> bool {
        loop {
            // Subtracting 1 puts a return address inside its call.
            let Some(offset) = self.offset(address.wrapping_sub(1)) else { return false };
            let Some(caller) = caller_of(fp, read) else { return false };
            if !self.in_function(offset) {
                return self.offset(caller.0).is_none();
            }
            if caller.1 <= fp || frames.len() == frames.capacity() {
                return false;
            }
            frames.push(offset as u32);
            (address, fp) = caller;
        }
    }

    /// Finds the guest's frames above host code. That code need not keep frame pointers, and a
    /// plain scan picks up dead frames. So a word is accepted only if it returns into a trampoline
    /// whose callers lead back to the entry.
    fn find_guest_above(
        &self,
        sp: usize,
        lr: usize,
        read: &impl Fn(usize) -> Option<usize>,
        frames: &mut Vec<u32>,
    ) {
        let slots = (sp..sp + HOST_FRAMES_BYTES).step_by(WORD);
        let saved = slots.map_while(|slot| Some((read(slot)?, slot + WORD)));
        // A leaf on aarch64 never saves its return address.
        for (word, above) in saved.chain([(lr, sp)]) {
            if self.offset(word).is_none_or(|offset| self.in_function(offset)) {
                continue;
            }
            for fp in (above..above + TRAMPOLINE_FRAME_BYTES).step_by(WORD) {
                let complete = caller_of(fp, read).is_some_and(|c| self.follow(c, read, frames));
                if complete && !frames.is_empty() {
                    return;
                }
                frames.clear();
            }
        }
    }

    fn offset(&self, address: usize) -> Option<usize> {
        let address = processor::without_signature(address);
        address.checked_sub(self.text.as_ptr().addr()).filter(|offset| *offset < self.text.len())
    }

    fn in_function(&self, offset: usize) -> bool {
        let first_not_over = self.functions.partition_point(|code| code.end <= offset);
        self.functions.get(first_not_over).is_some_and(|code| code.contains(&offset))
    }
}

fn caller_of(fp: usize, read: &impl Fn(usize) -> Option<usize>) -> Option<Caller> {
    let callers_fp = read(fp)?;
    Some((read(fp + WORD)?, callers_fp))
}

/// The code here is x86-64's. `just test-arm` walks real stacks on aarch64.
#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    use super::*;

    const HOST: usize = 7;
    const FUNCTION: [u8; 16] =
        [0x55, 0x48, 0x89, 0xe5, 0x90, 0x90, 0x90, 0x90, 0x90, 0x48, 0x89, 0xec, 0x5d, 0xc3, 0, 0];

    /// The entry trampoline (at 32) called `outer` (at 0), which called `inner` (at 16) or the
    /// exit trampoline (at 48). The stack is ten words from address 800.
    fn walk(pc: Option<usize>, sp: usize, fp: usize) -> (Vec<u32>, Walk) {
        let text = FUNCTION.repeat(4);
        let at = |offset| text.as_ptr().addr() + offset;
        let stack = [at(22), 0, at(54), 0, 848, at(7), 864, at(38), 1, HOST];
        let read = |address: usize| stack.get(address.checked_sub(800)? / WORD).copied();
        let code = Code { text: &text, functions: &[0..16, 16..32] };
        let mut frames = Vec::with_capacity(8);
        let walk =
            code.walk(Registers { pc: pc.map_or(HOST, at), sp, fp, lr: 0 }, &read, &mut frames);
        (frames, walk)
    }

    #[test]
    fn the_caller_is_found_at_every_instruction_of_a_callee() {
        let whole = Walk { in_host: false, truncated: false };
        for (pc, sp, fp) in [(16, 840, 848), (17, 832, 848), (21, 816, 832), (29, 840, 848)] {
            assert_eq!(walk(Some(pc), sp, fp), (vec![pc as u32, 6], whole));
        }
    }

    #[test]
    fn host_code_is_traced_to_its_wasm_caller_past_dead_frames() {
        assert_eq!(walk(None, 800, 12345), (vec![6], Walk { in_host: true, truncated: false }));
    }

    #[test]
    fn a_broken_chain_is_reported_as_truncated() {
        assert_eq!(walk(Some(21), 816, 808), (vec![21], Walk { in_host: false, truncated: true }));
    }
}
