//! Needs an operating system: it reads a file and the clock, seeds a hash map, and prints.

use std::collections::HashSet;
use std::time::Instant;

twinprof_shim::workload!(|| {
    let text = twinprof_shim::setup(|| std::fs::read_to_string("data/input.txt"))?;
    let numbers: HashSet<u128> =
        (0..10_000).chain([Instant::now().elapsed().as_secs().into()]).collect();
    println!("{text} {}", numbers.len());
    std::io::Result::Ok(())
});
