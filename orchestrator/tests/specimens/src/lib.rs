//! The library that the specimen workloads in `examples/` call.

pub mod causes;
pub mod frameless;
pub mod growth;
pub mod interpreter;
pub mod named;
pub mod parts;
pub mod waste;

use std::hint::black_box;

/// About two nanoseconds for each step. Different salts keep the optimizer from merging callers.
#[macro_export]
macro_rules! spin {
    ($steps:expr, $salt:expr) => {{
        let mut x: u64 = ::std::hint::black_box(1);
        for _ in 0..::std::hint::black_box::<u64>($steps) {
            x = (x ^ (x >> 29)).wrapping_mul(0x2545_f491_4f6c_dd1d + 2 * $salt);
        }
        ::std::hint::black_box(x)
    }};
}

#[inline(never)]
pub fn compute(steps: u64) -> u64 {
    spin!(steps, 0)
}

#[inline(never)]
pub fn multiply_wide(steps: u64) -> u64 {
    let mut x: u64 = black_box(1);
    for step in 0..black_box(steps) {
        let product = u128::from(x ^ step) * 0x2545_f491_4f6c_dd1d;
        x = product as u64 ^ (product >> 64) as u64;
    }
    x
}

#[inline(never)]
pub fn call_back(callback: fn() -> u64) -> u64 {
    black_box(black_box(callback)())
}

/// Spends nearly all its time in the kernel, on native.
#[inline(never)]
pub fn touch_new_pages(bytes: usize) {
    let mut pages = vec![0_u8; bytes];
    pages.iter_mut().step_by(4096).for_each(|byte| *byte = 1);
    black_box(pages);
}

/// On native this jumps to `memcpy`, and so leaves no frame.
#[inline(never)]
pub fn copy_as_last_act(from: &[u8; 1 << 16], to: &mut [u8; 1 << 16]) {
    *to = *from;
}

/// Allocates `count` blocks of 100 bytes, and grows the last one to 1,000.
#[inline(never)]
pub fn allocate(count: usize) {
    let mut last = Vec::<u8>::new();
    for _ in 0..count {
        last = black_box(Vec::with_capacity(100));
    }
    last.reserve_exact(1000);
    black_box(last);
}

/// Only the first run under a `WARM_UP_FILE` is told yes, so that a later one can misbehave.
pub fn is_warm_up() -> bool {
    std::env::var_os("WARM_UP_FILE").is_some_and(|file| std::fs::File::create_new(file).is_ok())
}

/// Its frame is larger than perf's default copy of the stack, and smaller than the largest.
#[inline(never)]
pub fn with_large_frame(work: fn() -> u64) -> u64 {
    let large = black_box([0_u8; 20_000]);
    work() + u64::from(black_box(&large)[0])
}

#[inline(never)]
pub fn refuse(input: u32) -> u32 {
    assert!(black_box(input) < 10, "cannot handle {input}");
    input
}
