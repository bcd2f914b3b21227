//! Knows Cranelift's prologues and epilogues. Within them the frame pointer is the caller's, and
//! following it would skip the caller. With tiny hot functions that is most samples.

/// Where the return address is at one instruction.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ReturnAddress {
    /// The address is beside the saved frame pointer, as in all of a function's body.
    InFrame,
    /// The address is this many bytes above the stack pointer.
    OnStack(usize),
    InLinkRegister,
}

/// Locates the return address at the instruction that `next` starts with. `before` is the code that
/// precedes it.
pub fn on_x86_64(before: &[u8], next: &[u8]) -> ReturnAddress {
    const PUSH_RBP: &[u8] = &[0x55];
    const MOV_RBP_RSP: &[u8] = &[0x48, 0x89, 0xe5];
    const MOV_RSP_RBP_POP_RBP: &[u8] = &[0x48, 0x89, 0xec, 0x5d];
    const RET: &[u8] = &[0xc3];
    const RET_AND_POP: &[u8] = &[0xc2];

    if next.starts_with(MOV_RBP_RSP) && before.ends_with(PUSH_RBP) {
        ReturnAddress::OnStack(8)
    } else if before.ends_with(MOV_RSP_RBP_POP_RBP)
        || [PUSH_RBP, RET, RET_AND_POP].iter().any(|code| next.starts_with(code))
    {
        ReturnAddress::OnStack(0)
    } else {
        ReturnAddress::InFrame
    }
}

pub fn on_aarch64(before: &[u8], next: &[u8]) -> ReturnAddress {
    const STP_FP_LR: u32 = 0xa9bf_7bfd;
    const MOV_FP_SP: u32 = 0x9100_03fd;
    const LDP_FP_LR: u32 = 0xa8c1_7bfd;
    // Hints sign the return address, check it, and mark branch targets.
    let is_hint = |word: &u32| word & 0xffff_f01f == 0xd503_201f;
    let pops_arguments = |word: &u32| word & 0xff80_03ff == 0x9100_03ff;

    let word = |bytes: &[u8; 4]| u32::from_le_bytes(*bytes);
    let coming = next.as_chunks().0.iter().map(word).find(|instruction| !is_hint(instruction));
    let done = before.as_rchunks().1.iter().rev().map(word);
    let last =
        done.take(4).find(|instruction| !is_hint(instruction) && !pops_arguments(instruction));
    if [Some(STP_FP_LR), Some(MOV_FP_SP)].contains(&coming) || last == Some(LDP_FP_LR) {
        ReturnAddress::InLinkRegister
    } else {
        ReturnAddress::InFrame
    }
}
