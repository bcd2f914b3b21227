//! Functions whose shares of time are known, each shaped to mislead one kind of sampler.
//!
//! All the arithmetic is one dependent chain of the same step, so its time divides as its steps
//! do. One round takes 1,537 steps: [`straight`] 512, [`tiny`] 1, [`looped`] 512, `inlined_leaf`
//! 384 and [`calls_inlined_leaf`] 128. The time of [`bulk_copy`] has to be read from a clock.

use std::hint::black_box;

// A macro, not a function: a function would be a frame of its own.
macro_rules! step {
    ($x:ident) => {
        $x = ($x ^ ($x >> 29)).wrapping_mul(0x2545_f491_4f6c_dd1d)
    };
}

macro_rules! four_times {
    ($code:expr) => {{
        $code;
        $code;
        $code;
        $code;
    }};
}

macro_rules! steps_64 {
    ($x:ident) => {
        four_times!(four_times!(four_times!(step!($x))))
    };
}

/// No loop and no call, so wasmtime checks neither its epoch nor its fuel inside.
#[inline(never)]
pub fn straight(mut x: u64) -> u64 {
    four_times!(steps_64!(x));
    four_times!(steps_64!(x));
    x
}

/// Called right after [`straight`], so a sampler that waits for a check blames this instead.
#[inline(never)]
pub fn tiny(mut x: u64) -> u64 {
    step!(x);
    x
}

/// An ordinary loop.
#[inline(never)]
pub fn looped(mut x: u64) -> u64 {
    for _ in 0..black_box(32) {
        four_times!(four_times!(step!(x)));
    }
    x
}

/// Spends three quarters of its time in a function that only debug info knows of.
#[inline(never)]
pub fn calls_inlined_leaf(mut x: u64) -> u64 {
    steps_64!(x);
    steps_64!(x);
    // Or this would be the same code as `straight`, and the optimizer would merge the two.
    inlined_leaf(!x)
}

#[inline(always)]
fn inlined_leaf(mut x: u64) -> u64 {
    four_times!(steps_64!(x));
    steps_64!(x);
    steps_64!(x);
    x
}

/// Copies the first half of `buffer` over the second. On wasm the host does that.
#[inline(never)]
pub fn bulk_copy(buffer: &mut [u8]) -> u8 {
    let (from, to) = buffer.split_at_mut(buffer.len() / 2);
    to.copy_from_slice(from);
    to[0]
}
