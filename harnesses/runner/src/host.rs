//! Variables, a clock and an exit: from std, or from twinprof where there is no operating system.

pub use platform::*;

#[cfg(not(all(target_arch = "wasm32", target_os = "unknown")))]
mod platform {
    use std::sync::OnceLock;
    use std::time::Instant;

    pub fn variable(name: &str) -> Option<String> {
        std::env::var(name).ok()
    }

    #[inline]
    pub fn now_ns() -> u64 {
        static START: OnceLock<Instant> = OnceLock::new();
        START.get_or_init(Instant::now).elapsed().as_nanos() as u64
    }

    pub fn exit_if_possible(status: i32) {
        std::process::exit(status);
    }
}

#[cfg(all(target_arch = "wasm32", target_os = "unknown"))]
mod platform {
    #[link(wasm_import_module = "twinprof_v1")]
    extern "C" {
        #[link_name = "variable"]
        fn twinprof_variable(name: *const u8, length: usize, value: *mut u8, room: usize) -> isize;
        #[link_name = "clock"]
        fn twinprof_clock() -> u64;
    }

    pub fn variable(name: &str) -> Option<String> {
        let ask = |value: &mut [u8]| {
            // SAFETY: the host reads the name, and writes the value only if it has room.
            unsafe { twinprof_variable(name.as_ptr(), name.len(), value.as_mut_ptr(), value.len()) }
        };
        let mut value = vec![0; ask(&mut []).try_into().ok()?];
        ask(&mut value);
        String::from_utf8(value).ok()
    }

    #[inline]
    pub fn now_ns() -> u64 {
        // SAFETY: it takes nothing and touches no memory.
        unsafe { twinprof_clock() }
    }

    pub fn exit_if_possible(_: i32) {}
}

/// Uses up the heap's free blocks, so that what follows starts on a fresh page. The lengths of the
/// project's paths shape those blocks, and would move the allocator's counts by a third.
#[cfg(target_arch = "wasm32")]
pub fn fill_heap() {
    use std::alloc::{GlobalAlloc, Layout, System};

    for size in [32 << 10, 512, 1] {
        let (pages, layout) =
            (core::arch::wasm32::memory_size(0), Layout::from_size_align(size, 1).unwrap());
        // SAFETY: the size is not zero, and the block is never used.
        let take = || std::hint::black_box(unsafe { System.alloc(layout) });
        while !take().is_null() && core::arch::wasm32::memory_size(0) == pages {}
    }
}

/// Native counts keep the C library's work apart.
#[cfg(not(target_arch = "wasm32"))]
pub fn fill_heap() {}
