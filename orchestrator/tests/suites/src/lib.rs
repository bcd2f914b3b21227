//! A library whose cost is in proportion to its argument.

use std::hint::black_box;

/// The steps of the work that each case measures. Set-up and drops take ten times as many.
pub const STEPS: u64 = 2000;

#[inline(never)]
pub fn spin(steps: u64) -> u64 {
    let mut x = 1_u64;
    for _ in 0..black_box(steps) {
        x = (x ^ (x >> 29)).wrapping_mul(0x2545_f491_4f6c_dd1d);
    }
    x
}

pub fn work() -> u64 {
    spin(STEPS)
}

pub fn boxes(count: u64) {
    for number in 0..count {
        black_box(Box::new(number));
    }
}

/// Is costly to make, and to drop.
pub struct Costly(pub u64);

impl Costly {
    pub fn make() -> Self {
        Self(spin(10 * STEPS))
    }

    pub fn from_work() -> Self {
        Self(work())
    }
}

impl Drop for Costly {
    fn drop(&mut self) {
        black_box(spin(10 * STEPS));
    }
}
