//! Counts every allocation by its stack. Built only into the run that `--alloc` makes.

use std::alloc::{GlobalAlloc, Layout};
use std::cell::Cell;
use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};
use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::channel::{send, Record};
use crate::stacks::{send_memory_map, send_stack, ThreadName};
use crate::thread::{Thread, MAX_FRAMES};

/// By the thread's number, followed by the return addresses.
type Sites = HashMap<Box<[usize]>, Site, BuildHasherDefault<WordHasher>>;

struct Site {
    count: u64,
    bytes: u64,
    thread: ThreadName,
}

static SITES: Mutex<Option<Sites>> = Mutex::new(None);
static LIVE_BYTES: AtomicIsize = AtomicIsize::new(0);
static PEAK_BYTES: AtomicIsize = AtomicIsize::new(0);

thread_local! {
    static IS_COUNTING: Cell<bool> = const { Cell::new(false) };
}

/// The workload's allocator, counted.
pub struct Counted<A>(pub A);

// SAFETY: every call goes to `A` unchanged, and its result is returned unchanged.
unsafe impl<A: GlobalAlloc> GlobalAlloc for Counted<A> {
    #[inline(never)]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        counted(self.0.alloc(layout), 0, layout.size())
    }

    #[inline(never)]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        counted(self.0.alloc_zeroed(layout), 0, layout.size())
    }

    #[inline(never)]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        counted(self.0.realloc(block, layout, size), layout.size(), size)
    }

    #[inline(never)]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        if !IS_COUNTING.get() {
            LIVE_BYTES.fetch_sub(layout.size() as isize, Relaxed);
        }
        self.0.dealloc(block, layout);
    }
}

/// Inlined, so that the walk starts at the allocator's caller.
#[inline(always)]
fn counted(block: *mut u8, old_size: usize, size: usize) -> *mut u8 {
    if block.is_null() || IS_COUNTING.replace(true) {
        return block;
    }
    let growth = size as isize - old_size as isize;
    let live = LIVE_BYTES.fetch_add(growth, Relaxed) + growth;
    if live > PEAK_BYTES.load(Relaxed) {
        PEAK_BYTES.fetch_max(live, Relaxed);
    }
    let mut buffer = [MaybeUninit::uninit(); MAX_FRAMES + 1];
    add(Thread::current().number_and_stack(&mut buffer), size as u64);
    IS_COUNTING.set(false);
    block
}

fn add(key: &[usize], bytes: u64) {
    let mut sites = sites();
    let sites = sites.get_or_insert_with(Sites::default);
    match sites.get_mut(key) {
        Some(site) => (site.count, site.bytes) = (site.count + 1, site.bytes + bytes),
        None => drop(sites.insert(key.into(), Site { count: 1, bytes, thread: Thread::name() })),
    }
}

/// Sends what was counted since the last boundary, and then this one. twinprof knows from the
/// boundaries which phase that was, and whether it was `setup`.
pub fn send_boundary(boundary: Record, payload: &[u8]) {
    IS_COUNTING.set(true);
    let mut sites = sites();
    for (key, site) in sites.take().into_iter().flatten() {
        send_stack(Record::Allocations, &[site.count, site.bytes], &site.thread, &key[1..]);
    }
    match boundary {
        // What the runtime holds before the workload begins is not the workload's.
        Record::Begin => LIVE_BYTES.store(0, Relaxed),
        Record::End => send_memory_map(),
        _ => {}
    }
    let peak = PEAK_BYTES.swap(LIVE_BYTES.load(Relaxed), Relaxed);
    send(Record::PeakLiveBytes, &(peak.max(0) as u64).to_le_bytes());
    send(boundary, payload);
    IS_COUNTING.set(false);
}

fn sites() -> MutexGuard<'static, Option<Sites>> {
    SITES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// std's hasher would take longer than all the rest of the counting.
#[derive(Default)]
struct WordHasher(u64);

impl Hasher for WordHasher {
    fn write(&mut self, bytes: &[u8]) {
        for word in bytes.chunks_exact(8) {
            let word = u64::from_le_bytes(word.try_into().unwrap_or_default());
            self.0 = self.0.rotate_left(5).wrapping_add(word.wrapping_mul(0x9e37_79b9_7f4a_7c15));
        }
    }

    fn finish(&self) -> u64 {
        self.0.rotate_left(26)
    }
}
