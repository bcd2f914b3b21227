//! Each function does the work of its namesake in `planted`, without that waste.

use std::cell::RefCell;
use std::collections::HashSet;
use std::hash::{BuildHasherDefault, Hasher};
use std::hint::black_box;

use super::{Input, Large, touch};

#[inline(never)]
pub fn regrowth(input: &Input) -> usize {
    let row = |length: usize| {
        let mut row = Vec::with_capacity(length);
        for number in &input.numbers[..length] {
            row.push(*number);
        }
        black_box(row).len()
    };
    (100..140).map(row).sum()
}

#[inline(never)]
pub fn temporary(input: &Input) -> usize {
    let mut sum = 0;
    for number in &input.numbers {
        let pair = black_box([*number, 1]);
        sum += pair[0] as usize;
    }
    sum
}

#[inline(never)]
pub fn clone(input: &Input) -> usize {
    let mut sum = 0;
    for word in &input.words {
        sum += black_box(word).len();
    }
    sum
}

#[inline(never)]
pub fn formatting(input: &Input) -> usize {
    let mut out = String::with_capacity(input.text.len());
    for word in &input.words {
        out.push_str(word);
        out.push(black_box(' '));
    }
    black_box(out).len()
}

#[inline(never)]
pub fn hashing(input: &Input) -> usize {
    let mut seen =
        HashSet::with_capacity_and_hasher(4096, BuildHasherDefault::<Multiplier>::default());
    for number in &input.numbers {
        seen.insert(*number);
    }
    seen.len()
}

#[inline(never)]
pub fn utf8(input: &Input) -> usize {
    let mut sum = 0;
    for word in &input.words {
        sum += black_box(word.as_str()).len();
    }
    sum
}

#[inline(never)]
pub fn search(input: &Input) -> usize {
    let mut sorted = input.numbers.clone();
    sorted.sort_unstable();
    (0..500).filter(|wanted| sorted.binary_search(wanted).is_ok()).count()
}

#[inline(never)]
pub fn bounds_checks(input: &Input) -> usize {
    let (left, right) = black_box((&input.numbers[..1000], &input.numbers[1000..]));
    left.iter().zip(right).fold(0_u32, |sum, (a, b)| sum.wrapping_add(a ^ b)) as usize
}

#[inline(never)]
pub fn division(input: &Input) -> usize {
    let mut state = 1_u32;
    for number in &input.numbers {
        state = (state.wrapping_mul(31) ^ number) & (input.divisor - 1);
    }
    state as usize
}

#[inline(never)]
pub fn not_inlined(input: &Input) -> usize {
    let mut sum = 0_u32;
    for number in &input.numbers {
        sum = sum.wrapping_add(halved(*number));
    }
    sum as usize
}

#[inline(never)]
pub fn scalar_loop(input: &Input) -> usize {
    let bytes = black_box(input.text.as_bytes());
    let is_clear =
        |chunk: &&[u8; 64]| !chunk.iter().fold(false, |seen, byte| seen | (*byte == b'!'));
    let clear = 64 * bytes.as_chunks().0.iter().take_while(is_clear).count();
    clear + bytes[clear..].iter().take_while(|byte| **byte != b'!').count()
}

#[inline(never)]
pub fn large_move(input: &Input) -> usize {
    let mut state = Large([0; 1024]);
    for number in &input.numbers[..200] {
        advance(black_box(&mut state), *number);
    }
    state.0[0] as usize
}

#[inline(never)]
pub fn page_faults(input: &Input) -> usize {
    thread_local!(static BUFFER: RefCell<Vec<u8>> = RefCell::new(vec![0; 40 << 20]));
    BUFFER.with_borrow_mut(|buffer| touch(buffer, input))
}

#[inline]
fn halved(number: u32) -> u32 {
    number >> 1
}

#[inline(never)]
fn advance(state: &mut Large, number: u32) {
    state.0[0] ^= u64::from(number);
}

#[derive(Default)]
struct Multiplier(u64);

impl Hasher for Multiplier {
    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|byte| self.write_u32((*byte).into()));
    }

    fn write_u32(&mut self, number: u32) {
        self.0 = (self.0 ^ u64::from(number)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    }

    fn finish(&self) -> u64 {
        self.0
    }
}
