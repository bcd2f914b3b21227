//! The code that is specific to aarch64. x86_64.rs has the same items.

use std::arch::asm;

pub const IS_AARCH64: bool = true;

/// # Safety
///
/// The word must be mapped and readable.
pub unsafe fn load(address: usize) -> usize {
    let word;
    // SAFETY: the caller vouches for the address, and nothing is written.
    unsafe {
        asm!("ldr {}, [{}]", lateout(reg) word, in(reg) address, options(nostack, readonly, preserves_flags));
    }
    word
}

/// Strips the signature that pointer authentication keeps in the upper bits of a return address.
/// Debian's and Fedora's libraries use it, and so does Cranelift on macOS.
pub fn without_signature(mut return_address: usize) -> usize {
    // SAFETY: this hint is XPACLRI, which changes only that register. Older processors skip it.
    unsafe {
        asm!("hint #7", inout("lr") return_address, options(pure, nomem, nostack, preserves_flags));
    }
    return_address
}

pub fn has_avx2() -> bool {
    false
}
