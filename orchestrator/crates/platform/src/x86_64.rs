//! The code that is specific to x86-64. aarch64.rs has the same items.

pub const IS_AARCH64: bool = false;

/// Reads a word of another function's frame. That is in assembly because Rust has no pointer to it,
/// and because the word may be padding, which Rust may not read as a number.
///
/// # Safety
///
/// The word must be mapped and readable.
pub unsafe fn load(address: usize) -> usize {
    let word;
    // SAFETY: the caller vouches for the address, and nothing is written.
    unsafe {
        std::arch::asm!("mov {}, [{}]", lateout(reg) word, in(reg) address, options(nostack, readonly, preserves_flags));
    }
    word
}

pub fn without_signature(return_address: usize) -> usize {
    return_address
}

/// Whether this machine runs code for x86-64-v3.
pub fn has_avx2() -> bool {
    is_x86_feature_detected!("avx2") && is_x86_feature_detected!("bmi2")
}
