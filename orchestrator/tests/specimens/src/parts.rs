//! Ten parts that each take about a tenth of the time, and suffer differently on a busy machine.

use std::hint::black_box;

use crate::spin;

const ROUNDS: usize = 20;
const STEPS: u64 = 1_400_000;

/// With `target_repeats` of 2, [`target`] takes twice as long, and nothing else changes.
pub fn ten(target_repeats: u64) {
    let table: Vec<u32> = (0..1_u32 << 18).map(|n| n.wrapping_mul(2_654_435_761) >> 14).collect();
    for _ in 0..ROUNDS {
        target(target_repeats);
        black_box([chain_a(), chain_b(), chain_c(), wide_a(), wide_b(), wide_c()]);
        black_box([gather_a(&table), gather_b(&table), gather_c(&table)]);
    }
}

/// The same, where one function has all the other nine tenths.
pub fn two(target_repeats: u64) {
    for _ in 0..ROUNDS {
        target(target_repeats);
        crate::compute(9 * STEPS);
    }
}

#[inline(never)]
fn target(repeats: u64) -> u64 {
    spin!(STEPS * repeats, 1)
}

macro_rules! parts {
    ($($chain:ident $wide:ident $gather:ident $salt:literal),*) => {$(
        #[inline(never)]
        fn $chain() -> u64 {
            spin!(STEPS, $salt)
        }

        #[inline(never)]
        fn $wide() -> u64 {
            let mut lanes = black_box([1_u64, 2, 3, 4, 5, 6]);
            for step in 0..black_box(STEPS * 2 / 3) {
                for (lane, bits) in lanes.iter_mut().zip($salt..) {
                    *lane = (*lane ^ step).rotate_left(bits).wrapping_add(step);
                }
            }
            lanes.into_iter().fold(0, u64::wrapping_add)
        }

        #[inline(never)]
        fn $gather(table: &[u32]) -> u32 {
            let mut at = 0;
            for step in 0..black_box(STEPS as u32 / 9) {
                at = table[(at + step * $salt) as usize % (1 << 18)];
            }
            at
        }
    )*};
}

parts!(chain_a wide_a gather_a 3, chain_b wide_b gather_b 5, chain_c wide_c gather_c 7);
