//! Walks the guest's x86-64 stack by its frame pointers, which Cranelift always keeps.

use std::ops::Range;

const WORD: usize = size_of::<usize>();
/// How far above the stack pointer to look for the way back from host code into the guest.
const HOST_FRAMES_BYTES: usize = 256 << 10;
/// More than the frame of any trampoline.
const TRAMPOLINE_FRAME_BYTES: usize = 1024;

const PUSH_RBP: &[u8] = &[0x55];
const MOV_RBP_RSP: &[u8] = &[0x48, 0x89, 0xe5];
const MOV_RSP_RBP_POP_RBP: &[u8] = &[0x48, 0x89, 0xec, 0x5d];
const RET: &[u8] = &[0xc3];
const RET_AND_POP: &[u8] = &[0xc2];

#[derive(Clone, Copy)]
pub struct Registers {
    pub pc: usize,
    pub sp: usize,
    pub fp: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Walk {
    pub in_host: bool,
    pub truncated: bool,
}

/// A module's machine code. Whatever is in `text` and in no function is a trampoline.
pub struct Code<'a> {
    pub text: &'a [u8],
    pub functions: &'a [(Range<usize>, u32)],
}

/// A return address, and the frame pointer of the function that it returns to.
type Caller = (usize, usize);

impl Code<'_> {
    /// Fills `frames`, within its capacity, with offsets into `text`, leaf first.
    pub fn walk(
        &self,
        Registers { pc, sp, fp }: Registers,
        read: &impl Fn(usize) -> Option<usize>,
        frames: &mut Vec<u32>,
    ) -> Walk {
        frames.clear();
        let Some(offset) = self.offset(pc) else {
            self.find_guest_above(sp, read, frames);
            return Walk { in_host: true, truncated: false };
        };
        let in_host = !self.in_function(offset);
        if !in_host {
            frames.push(offset as u32);
        }
        // In a prologue or epilogue the frame pointer is the caller's, and following it would skip
        // the caller. With tiny hot functions that is most samples.
        let (before, next) = self.text.split_at(offset);
        let caller = if next.starts_with(MOV_RBP_RSP) && before.ends_with(PUSH_RBP) {
            read(sp + WORD).map(|address| (address, fp))
        } else if before.ends_with(MOV_RSP_RBP_POP_RBP)
            || [PUSH_RBP, RET, RET_AND_POP].iter().any(|code| next.starts_with(code))
        {
            read(sp).map(|address| (address, fp))
        } else {
            caller_of(fp, read)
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
            // Less 1, a return address is inside its call.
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

    /// Host code need not keep frame pointers, and a plain scan picks up dead frames. So a word is
    /// accepted only if it returns into a trampoline whose callers lead back to the entry.
    fn find_guest_above(
        &self,
        sp: usize,
        read: &impl Fn(usize) -> Option<usize>,
        frames: &mut Vec<u32>,
    ) {
        for slot in (sp..sp + HOST_FRAMES_BYTES).step_by(WORD) {
            let Some(word) = read(slot) else { break };
            if self.offset(word).is_none_or(|offset| self.in_function(offset)) {
                continue;
            }
            for fp in (slot + WORD..slot + TRAMPOLINE_FRAME_BYTES).step_by(WORD) {
                let complete = caller_of(fp, read).is_some_and(|c| self.follow(c, read, frames));
                if complete && !frames.is_empty() {
                    return;
                }
                frames.clear();
            }
        }
    }

    fn offset(&self, address: usize) -> Option<usize> {
        address.checked_sub(self.text.as_ptr().addr()).filter(|offset| *offset < self.text.len())
    }

    fn in_function(&self, offset: usize) -> bool {
        let first_not_over = self.functions.partition_point(|(code, _)| code.end <= offset);
        self.functions.get(first_not_over).is_some_and(|(code, _)| code.contains(&offset))
    }
}

fn caller_of(fp: usize, read: &impl Fn(usize) -> Option<usize>) -> Option<Caller> {
    let callers_fp = read(fp)?;
    Some((read(fp + WORD)?, callers_fp))
}

#[cfg(test)]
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
        let code = Code { text: &text, functions: &[(0..16, 0), (16..32, 1)] };
        let mut frames = Vec::with_capacity(8);
        let walk = code.walk(Registers { pc: pc.map_or(HOST, at), sp, fp }, &read, &mut frames);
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
