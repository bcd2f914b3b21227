//! For each reason why wasm may be much slower: a function that has it, and a like one that has not.

use std::hint::black_box;

/// Each takes some tens of milliseconds natively.
pub fn all() {
    let bytes = black_box([7_u8; 4096]);
    let steps: [&dyn Step; 4] = black_box([&Add, &Rotate, &Add, &Rotate]);
    black_box((simd(&bytes), no_simd(&bytes), wide(), no_wide(), float(), no_float()));
    black_box((copies(&bytes), no_copies(&bytes), allocator(), no_allocator()));
    black_box((indirect(steps), no_indirect(), crossings(), no_crossings()));
}

#[inline(never)]
fn simd(bytes: &[u8; 4096]) -> u8 {
    (0..150_000).fold(0, |most, _| black_box(bytes).iter().fold(most, |a, b| a.max(*b)))
}

#[inline(never)]
fn no_simd(bytes: &[u8; 4096]) -> u32 {
    let mix = |hash: u32, byte: &u8| (hash ^ u32::from(*byte)).wrapping_mul(16_777_619);
    (0..8000).fold(0, |hash, _| black_box(bytes).iter().fold(hash, mix))
}

#[inline(never)]
fn wide() -> u64 {
    (0..black_box(20_000_000)).fold(1, |x, step| {
        let product = u128::from(x ^ step) * 0x2545_f491_4f6c_dd1d;
        product as u64 ^ (product >> 64) as u64
    })
}

#[inline(never)]
fn no_wide() -> u64 {
    crate::spin!(20_000_000, 11)
}

#[inline(never)]
fn float() -> f64 {
    (0..black_box(8_000_000)).fold(1.0, |x: f64, step| x.mul_add(0.999, f64::from(step)))
}

#[inline(never)]
fn no_float() -> f64 {
    (0..black_box(20_000_000)).fold(1.0, |x: f64, step| x * 0.999 + f64::from(step))
}

#[inline(never)]
fn copies(bytes: &[u8; 4096]) -> u8 {
    let (mut to, length) = ([0; 64], black_box(24).min(64));
    for step in 0..15_000_000 {
        black_box(&mut to)[..length].copy_from_slice(&bytes[step % 1024..][..length]);
    }
    to[0]
}

#[inline(never)]
fn no_copies(bytes: &[u8; 4096]) -> u8 {
    let mut to = [0; 64];
    for step in 0..60_000_000 {
        black_box(&mut to)[..8].copy_from_slice(&bytes[step % 1024..][..8]);
    }
    to[0]
}

#[inline(never)]
fn allocator() -> usize {
    let mut kept: [Vec<u8>; 16] = Default::default();
    for step in 0..black_box(3_000_000) {
        kept[step % 16] = black_box(Vec::with_capacity(300 + step % 7 * 100));
    }
    kept[0].capacity()
}

#[inline(never)]
fn no_allocator() -> usize {
    let mut kept = Vec::with_capacity(16);
    for step in 0..black_box(20_000_000) {
        kept.truncate(step % 16);
        black_box(&mut kept).push(step as u8);
    }
    kept.len()
}

trait Step {
    fn apply(&self, x: u32) -> u32;
}

struct Add;
struct Rotate;

impl Step for Add {
    fn apply(&self, x: u32) -> u32 {
        x.wrapping_add(3)
    }
}

impl Step for Rotate {
    fn apply(&self, x: u32) -> u32 {
        x.rotate_left(5)
    }
}

#[inline(never)]
fn indirect(steps: [&dyn Step; 4]) -> u32 {
    (0..black_box(40_000_000_usize)).fold(1, |x, at| steps[at % 4].apply(x))
}

#[inline(never)]
fn no_indirect() -> u32 {
    (0..black_box(40_000_000)).fold(1, |x, at: u32| Rotate.apply(Add.apply(x)) ^ at)
}

/// Under WASI each reading of the clock is a call of the host.
#[inline(never)]
fn crossings() -> u128 {
    let start = std::time::Instant::now();
    (0..black_box(1_000_000)).fold(0, |sum, _| sum ^ start.elapsed().as_nanos())
}

#[inline(never)]
fn no_crossings() -> u64 {
    black_box(std::time::Instant::now());
    crate::spin!(20_000_000, 13)
}
