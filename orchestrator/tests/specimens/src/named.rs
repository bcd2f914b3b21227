//! One function of each kind that the two manglings spell differently.

use std::hint::black_box;

use crate::spin;

const STEPS: u64 = 10_000_000;

pub struct Parser<T>(pub T);

pub trait Encode {
    fn put(&self) -> u64;

    #[inline(never)]
    fn provided(&self) -> u64 {
        spin!(STEPS, 10)
    }
}

impl<T> Parser<T> {
    #[inline(never)]
    pub fn method(&self) -> u64 {
        spin!(STEPS, 11)
    }
}

mod elsewhere {
    impl<T> super::Parser<T> {
        #[inline(always)]
        pub fn inlined_method(&self) -> u64 {
            crate::spin!(super::STEPS, 12)
        }
    }
}

impl Encode for [u8; 32] {
    #[inline(never)]
    fn put(&self) -> u64 {
        spin!(STEPS, 13)
    }
}

impl Iterator for Parser<u8> {
    type Item = u64;

    #[inline(never)]
    fn next(&mut self) -> Option<u64> {
        self.0 = self.0.checked_sub(1)?;
        Some(spin!(STEPS, 14))
    }
}

impl From<Parser<u8>> for u64 {
    #[inline(never)]
    fn from(_: Parser<u8>) -> Self {
        spin!(STEPS, 15)
    }
}

#[inline(never)]
fn generic<T: Into<u64>>(value: T) -> u64 {
    black_box(value.into());
    spin!(STEPS, 16)
}

#[inline(never)]
pub fn all() {
    let closure = || spin!(STEPS, 17);
    black_box([
        Parser(1_u8).method(),
        Parser("text").inlined_method(),
        [0_u8; 32].put(),
        [0_u8; 32].provided(),
        Parser(1_u8).count() as u64,
        u64::from(Parser(1)),
        generic(1_u8) ^ generic(1_u32),
        closure(),
    ]);
}
