//! The source of the Mach-O fixtures. It links to nothing, so it needs no SDK.

#![no_std]
#![no_main]

use core::hint::black_box;

static TABLE: [u8; 256] = [7; 256];

#[inline(always)]
fn inlined(value: u64) -> u64 {
    value ^ 0xff0
}

#[inline(never)]
fn outer(value: u64) -> u64 {
    black_box(inlined(value))
}

#[unsafe(no_mangle)]
extern "C" fn main(count: u64) -> u64 {
    outer(count) + u64::from(black_box(&TABLE)[0])
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    loop {}
}
