//! Functions that leave no frame of their own, or call code that no file holds.

use std::hint::black_box;

#[inline(never)]
pub fn forward(to: &mut [u8], from: &[u8]) {
    copy(black_box(to), from);
}

#[inline(never)]
pub fn copy(to: &mut [u8], from: &[u8]) {
    to.copy_from_slice(from);
}

#[inline(never)]
pub fn read_clock(times: u32) {
    for _ in 0..times {
        black_box(std::time::Instant::now());
    }
}

#[inline(never)]
pub fn first_twin(steps: u64) -> u64 {
    crate::spin!(steps, 77)
}

#[inline(never)]
pub fn second_twin(steps: u64) -> u64 {
    crate::spin!(steps, 77)
}
