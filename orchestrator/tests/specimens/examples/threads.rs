//! Works on three threads, one after the other, and in a child process.

use std::thread::Builder;

const STEPS: u64 = 60_000_000;

twinprof_shim::workload!(|| {
    if std::env::args().len() > 1 {
        specimens::parts::two(1);
        return Ok(());
    }
    specimens::compute(STEPS);
    let named = Builder::new().name("helper".to_owned());
    let _ = named.spawn(|| specimens::call_back(|| specimens::compute(STEPS)))?.join();
    let _ = Builder::new().spawn(|| (specimens::compute(STEPS), specimens::allocate(9)))?.join();
    std::process::Command::new(std::env::current_exe()?).arg("child").status().map(drop)
});
