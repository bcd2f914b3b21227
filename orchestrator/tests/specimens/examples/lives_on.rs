//! Leaks what `LEAKS` names until it is ended. Under WASI only memory can be leaked.

use std::hint::black_box;
use std::time::Duration;

twinprof_shim::workload!(|| {
    let what = std::env::var("LEAKS").unwrap_or_default();
    for step in 0..5000 {
        match &*what {
            "memory" => std::mem::forget(black_box(vec![1_u8; 100_000])),
            "cache" if step < 20 => std::mem::forget(black_box(vec![1_u8; 1_000_000])),
            "descriptors" => drop(std::fs::File::open("/dev/null").map(Box::new).map(Box::leak)),
            #[cfg(not(target_family = "wasm"))]
            "threads" => drop(std::thread::spawn(|| std::thread::sleep(Duration::from_secs(600)))),
            _ => drop(black_box(vec![1_u8; 1000])),
        }
        std::thread::sleep(Duration::from_millis(20));
    }
});
