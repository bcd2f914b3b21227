//! Walks real aarch64 stacks from a real timer's signals. `just test-arm` runs this under qemu, one
//! instruction at a time, so that a signal can arrive at any of them.

#![cfg(target_arch = "aarch64")]

use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use twinprof_platform::Registers;
use twinprof_platform::stack_walk::{Code, Sampling, Stack, Walk};

// A guest as Cranelift lays it out, with `outer` calling `plain`, `signed` and the host. Hints 26 and
// 30 sign and check the return address, as on macOS, and hint 34 marks a branch target.
std::arch::global_asm!(
    ".global entry, outer, plain, signed, to_host, guest_end",
    "entry: stp x29, x30, [sp, #-16]!; mov x29, sp; bl outer; ldp x29, x30, [sp], #16; ret",
    "outer: hint #26; stp x29, x30, [sp, #-16]!; mov x29, sp; str x19, [sp, #-16]!; mov x19, #1000",
    "1: bl plain; sub sp, sp, #16; bl signed; bl to_host; subs x19, x19, #1; b.ne 1b",
    "ldr x19, [sp], #16; ldp x29, x30, [sp], #16; hint #30; ret",
    "plain: stp x29, x30, [sp, #-16]!; mov x29, sp; mul x1, x1, x1; ldp x29, x30, [sp], #16; ret",
    "signed: hint #34; hint #26; stp x29, x30, [sp, #-16]!; mov x29, sp; sub sp, sp, #32",
    "mov x30, #0; add sp, sp, #32; ldp x29, x30, [sp], #16; add sp, sp, #16; hint #30; ret",
    "to_host: stp x29, x30, [sp, #-16]!; mov x29, sp; bl host_leaf; ldp x29, x30, [sp], #16; ret",
    "guest_end: host_leaf: mov x2, x29; mov x29, #0; mul x1, x1, x1; mov x29, x2; ret",
);

unsafe extern "C" {
    fn entry();
    fn outer();
    fn plain();
    fn signed();
    fn to_host();
    fn guest_end();
}

/// Far more than it takes for each instruction to get one.
const MOST_SIGNALS: usize = 100_000;
const HOST_LEAF_BYTES: usize = 20;

fn offset(label: unsafe extern "C" fn()) -> usize {
    label as usize - entry as *const () as usize
}

struct Seen {
    /// `outer`, `plain` and `signed`.
    functions: [Range<usize>; 3],
    frames: Vec<u32>,
    /// For each instruction that a signal met: the walk, and its functions' places, leaf first.
    samples: Vec<Option<(Walk, [Option<usize>; 3])>>,
    signals: usize,
}

static SAMPLING: Sampling<Seen> = Sampling::new();
static IS_DONE: AtomicBool = AtomicBool::new(false);

extern "C" fn on_signal(_: i32, _: *mut libc::siginfo_t, context: *mut std::ffi::c_void) {
    let sample = |seen: &mut Seen, registers: Registers, stack: Stack| {
        seen.signals += 1;
        IS_DONE.fetch_or(seen.signals > MOST_SIGNALS, Relaxed);
        // SAFETY: this is the code above.
        let text = unsafe { std::slice::from_raw_parts(entry as *const u8, offset(guest_end)) };
        // Once for each: an emulated walk outlasts the interval, so the next signal meets the same one.
        let place = registers.pc.wrapping_sub(text.as_ptr().addr()) / 4;
        let Some(slot @ None) = seen.samples.get_mut(place) else { return };
        let code = Code { text, functions: &seen.functions };
        let walk = code.walk(registers, &|address| stack.read(address), &mut seen.frames);
        let function = |at: &u32| seen.functions.iter().position(|it| it.contains(&(*at as usize)));
        *slot = Some((walk, [0, 1, 2].map(|depth| seen.frames.get(depth).and_then(function))));
        IS_DONE.fetch_or(seen.samples[offset(plain) / 4..].iter().all(Option::is_some), Relaxed);
    };
    // SAFETY: this is the handler's third argument.
    unsafe { SAMPLING.interrupt(context, sample) };
}

#[test]
fn the_caller_is_found_at_every_instruction_of_a_callee_and_of_the_host() {
    let [start, first, second, end] = [outer, plain, signed, to_host].map(offset);
    let seen = Seen {
        functions: [start..first, first..second, second..end],
        frames: Vec::with_capacity(8),
        samples: vec![None; (offset(guest_end) + HOST_LEAF_BYTES) / 4],
        signals: 0,
    };
    let timer = SAMPLING.start(seen, on_signal, Duration::from_millis(1)).unwrap();
    while !IS_DONE.load(Relaxed) {
        // SAFETY: it keeps the C calling convention, and touches only its own frames.
        unsafe { entry() };
    }
    drop(timer);

    for (at, sample) in (0..).step_by(4).zip(SAMPLING.take().unwrap().samples) {
        let (in_host, functions) = match at {
            // Outside its loop, `outer` is seldom met.
            _ if at < start || at < first && sample.is_none() => continue,
            _ if at < first => (false, [Some(0), None, None]),
            _ if at < second => (false, [Some(1), Some(0), None]),
            _ if at < end => (false, [Some(2), Some(0), None]),
            _ => (true, [Some(0), None, None]),
        };
        assert_eq!(sample, Some((Walk { in_host, truncated: false }, functions)), "at {at}");
    }
}
