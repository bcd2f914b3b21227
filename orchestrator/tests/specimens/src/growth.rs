//! Functions whose growth, and whose live bytes, are known.

use std::hint::black_box;

pub fn at_size(n: usize) {
    black_box((linear(n), sorts(n), doubles(n), hashes(n), searches(n), shifts(n), regrows(n)));
}

fn scattered(n: usize) -> impl Iterator<Item = u32> {
    (0..n as u32).map(|it| it.wrapping_mul(2_654_435_761))
}

#[inline(never)]
fn linear(n: usize) -> u64 {
    crate::spin!(4000 * n as u64, 17)
}

#[inline(never)]
fn sorts(n: usize) -> Vec<u32> {
    let mut all = Vec::from_iter(scattered(20 * n));
    all.sort_unstable();
    all
}

#[inline(never)]
fn doubles(n: usize) -> Vec<u32> {
    let mut all = Vec::new();
    for number in scattered(100 * n) {
        black_box(&mut all).push(number);
    }
    all
}

#[inline(never)]
fn hashes(n: usize) -> usize {
    let mut all = std::collections::HashSet::new();
    scattered(10 * n).filter(|it| all.insert(*it)).count()
}

/// Quadratic inside std.
#[inline(never)]
fn searches(n: usize) -> usize {
    let all = Vec::from_iter(scattered(n));
    let mut found = 0;
    for wanted in &all {
        found += all.iter().position(|it| it == wanted).unwrap_or(0);
    }
    found
}

/// Quadratic only in the bytes that it moves, and under a fiftieth of the whole at a size of 500.
#[inline(never)]
fn shifts(n: usize) {
    let mut all = black_box(vec![0_u32; n]);
    while !all.is_empty() {
        black_box(all.remove(0));
    }
}

/// Quadratic only in the bytes that it asks for.
#[inline(never)]
fn regrows(n: usize) -> Vec<u64> {
    let mut all = Vec::new();
    for _ in 0..n {
        black_box(&mut all).reserve_exact(1);
        all.push(1);
    }
    all
}

/// Leaves 7,000 bytes in `leaks` and 300 in `shrinks`. At the peak, they and `holds` have 4,000, 500
/// and 90,000.
pub fn hold_and_leak() {
    let mut kept = black_box(Vec::new());
    shrinks(&mut kept, 500);
    leaks(4);
    holds(90_000);
    leaks(3);
    // Enough events to fill a module's log several times.
    (0..50_000).for_each(|_| holds(80_000));
    shrinks(&mut kept, 300);
    std::mem::forget(kept);
}

#[inline(never)]
fn leaks(blocks: usize) {
    for _ in 0..black_box(blocks) {
        std::mem::forget(black_box(Vec::<u8>::with_capacity(1000)));
    }
}

#[inline(never)]
fn holds(bytes: usize) {
    black_box(Vec::<u8>::with_capacity(bytes));
}

#[inline(never)]
fn shrinks(kept: &mut Vec<u8>, bytes: usize) {
    kept.reserve_exact(bytes);
    kept.shrink_to(bytes);
}
