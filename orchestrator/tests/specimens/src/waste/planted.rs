//! Each function has the kind of waste that it is named for.

use std::collections::HashSet;
use std::fmt::Write;
use std::hash::RandomState;
use std::hint::black_box;

use super::{Input, Large, touch};

#[inline(never)]
pub fn regrowth(input: &Input) -> usize {
    let row = |length: usize| {
        let mut row = Vec::new();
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
        let pair = black_box(Box::new([*number, 1]));
        sum += pair[0] as usize;
    }
    sum
}

#[inline(never)]
pub fn clone(input: &Input) -> usize {
    let mut sum = 0;
    for word in &input.words {
        sum += black_box(word.clone()).len();
    }
    sum
}

#[inline(never)]
pub fn formatting(input: &Input) -> usize {
    let mut out = String::with_capacity(input.text.len());
    for word in &input.words {
        let _ = write!(out, "{:>1}{}", word, black_box(' '));
    }
    black_box(out).len()
}

#[inline(never)]
pub fn hashing(input: &Input) -> usize {
    let mut seen = HashSet::with_capacity_and_hasher(4096, RandomState::new());
    for number in &input.numbers {
        seen.insert(*number);
    }
    seen.len()
}

#[inline(never)]
pub fn utf8(input: &Input) -> usize {
    let mut sum = 0;
    for word in &input.words {
        sum += std::str::from_utf8(black_box(word.as_bytes())).map_or(0, str::len);
    }
    sum
}

#[inline(never)]
pub fn search(input: &Input) -> usize {
    let mut found = 0;
    for wanted in 0..500 {
        found += input.numbers.iter().position(|number| *number == wanted).map_or(0, |_| 1);
    }
    found
}

#[inline(never)]
pub fn bounds_checks(input: &Input) -> usize {
    let (left, right) = black_box((&input.numbers[..1000], &input.numbers[1000..]));
    let (mut sum, mut at) = (0_u32, 0);
    while at != black_box(1000) {
        sum = sum.wrapping_add(left[at] ^ right[at]);
        at += 1;
    }
    sum as usize
}

#[inline(never)]
pub fn division(input: &Input) -> usize {
    let mut state = 1_u32;
    for number in &input.numbers {
        state = (state.wrapping_mul(31) ^ number) % input.divisor;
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
    let mut length = 0;
    for byte in bytes {
        if *byte == b'!' {
            break;
        }
        length += 1;
    }
    length
}

#[inline(never)]
pub fn large_move(input: &Input) -> usize {
    let mut state = Large([0; 1024]);
    for number in &input.numbers[..200] {
        state = advanced(black_box(state), *number);
    }
    state.0[0] as usize
}

#[inline(never)]
pub fn page_faults(input: &Input) -> usize {
    let mut buffer = vec![0_u8; 40 << 20];
    touch(&mut buffer, input)
}

#[inline(never)]
fn halved(number: u32) -> u32 {
    number >> 1
}

#[inline(never)]
fn advanced(mut state: Large, number: u32) -> Large {
    state.0[0] ^= u64::from(number);
    state
}
