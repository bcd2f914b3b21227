//! Fails unless its own allocator is the one in use.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

static SEEN: AtomicUsize = AtomicUsize::new(0);

struct Watching;

// SAFETY: every call goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Watching {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        SEEN.fetch_add(1, Relaxed);
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        unsafe { System.dealloc(block, layout) }
    }
}

twinprof_shim::workload!(run, allocator = Watching);

fn run() {
    twinprof_shim::phase("few", || specimens::allocate(4));
    twinprof_shim::phase("many", || specimens::allocate(500));
    assert!(SEEN.load(Relaxed) > 500, "the workload's own allocator was not used");
}
