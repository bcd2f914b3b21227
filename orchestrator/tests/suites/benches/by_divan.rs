use std::collections::BTreeSet;

use divan::counter::BytesCount;
use divan::Bencher;
use mylib::{boxes, spin, work, Costly, STEPS};

const TIMES: &[u64] = &[1, 3];

fn main() {
    divan::main();
}

#[divan::bench(counter = BytesCount::of::<u64>(), max_time = 0.1)]
fn plain() -> u64 {
    work()
}

#[divan::bench(args = TIMES)]
fn arguments(times: u64) -> u64 {
    spin(times * STEPS)
}

#[divan::bench(consts = TIMES)]
fn constants<const N: u64>() -> u64 {
    spin(N * STEPS)
}

#[divan::bench(types = [Vec<u8>, BTreeSet<(u8, u8)>], consts = [2], args = ["a".to_owned()])]
fn generic<const N: u64, T: Default>(bencher: Bencher, name: &str) {
    bencher.bench(|| (T::default(), spin(N * name.len() as u64 * STEPS)));
}

#[divan::bench(name = "allocating")]
fn renamed() {
    boxes(7);
}

#[divan::bench]
#[ignore]
fn ignored() {
    panic!("it is ignored");
}

#[divan::bench_group(name = "left out", sample_size = 8)]
mod dropped {
    use super::*;

    #[divan::bench]
    fn output() -> Costly {
        Costly::from_work()
    }

    #[divan::bench]
    fn values(bencher: Bencher) {
        bencher.with_inputs(Costly::make).bench_values(|input| (work(), input));
    }

    #[divan::bench(threads = [1, 2])]
    fn references(bencher: Bencher) {
        bencher.with_inputs(Costly::make).bench_refs(|_| Costly::from_work());
    }
}
