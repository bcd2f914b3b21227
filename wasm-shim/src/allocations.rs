//! Counts every allocation by its stack. Built only into the run that `--alloc` makes.

use std::alloc::{GlobalAlloc, Layout};
use std::cell::Cell;
use std::mem::MaybeUninit;
use std::sync::atomic::AtomicIsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::channel::{send, Record};
use crate::live::{Block, LiveHeap, WordMap};
use crate::stacks::{send_memory_map, send_stack, ThreadName};
use crate::thread::{Thread, MAX_FRAMES};

#[derive(Default)]
struct Counts {
    /// The sites seen since the last boundary, keyed by the thread's number and the return
    /// addresses.
    sites: WordMap<Box<[usize]>, Site>,
    /// How many sites have been sent since the workload began.
    sent: usize,
    /// How many calls of `setup` are under way.
    setups: usize,
    /// The live blocks that were allocated outside `setup`.
    heap: LiveHeap,
}

struct Site {
    /// The site's position among all the sites that are sent.
    number: usize,
    count: u64,
    bytes: u64,
    thread: ThreadName,
}

static COUNTS: Mutex<Option<Counts>> = Mutex::new(None);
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
        // The block is forgotten first: once it is freed, another thread may be given its address.
        let known = forget(block);
        let moved = self.0.realloc(block, layout, size);
        if let Some(known) = known.filter(|_| moved.is_null()) {
            IS_COUNTING.set(true);
            counts().get_or_insert_default().heap.add(block as usize, known);
            IS_COUNTING.set(false);
        }
        counted(moved, layout.size(), size)
    }

    #[inline(never)]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        if !IS_COUNTING.get() {
            LIVE_BYTES.fetch_sub(layout.size() as isize, Relaxed);
        }
        forget(block);
        self.0.dealloc(block, layout);
    }
}

/// Counts one allocation. It is inlined, so that the stack walk starts at the allocator's caller.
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
    add(Thread::current().number_and_stack(&mut buffer), block as usize, size as u64);
    IS_COUNTING.set(false);
    block
}

fn add(key: &[usize], address: usize, bytes: u64) {
    let mut counts = counts();
    let Counts { sites, sent, setups, heap } = counts.get_or_insert_default();
    let site = if let Some(site) = sites.get_mut(key) {
        (site.count, site.bytes) = (site.count + 1, site.bytes + bytes);
        site.number
    } else {
        let number = *sent + sites.len();
        sites.insert(key.into(), Site { number, count: 1, bytes, thread: Thread::name() });
        number
    };
    if *setups == 0 {
        heap.add(address, Block { site, bytes });
    }
}

fn forget(block: *mut u8) -> Option<Block> {
    if IS_COUNTING.get() {
        return None;
    }
    counts().as_mut()?.heap.remove(block as usize)
}

/// Sends what was counted since the last boundary, and then this one. twinprof knows from the
/// boundaries which phase that was, and whether it was `setup`.
pub fn send_boundary(boundary: Record, payload: &[u8]) {
    IS_COUNTING.set(true);
    let mut held = counts();
    let counts = held.get_or_insert_default();
    let mut sites = Vec::from_iter(std::mem::take(&mut counts.sites));
    sites.sort_unstable_by_key(|(_, site)| site.number);
    counts.sent += sites.len();
    for (key, site) in sites {
        send_stack(Record::Allocations, &[site.count, site.bytes], &site.thread, &key[1..]);
    }
    match boundary {
        // What the runtime holds before the workload begins is not the workload's.
        Record::Begin => {
            LIVE_BYTES.store(0, Relaxed);
            *counts = Counts::default();
        }
        Record::SetupBegin => counts.setups += 1,
        Record::SetupEnd => counts.setups = counts.setups.saturating_sub(1),
        Record::End => {
            let words =
                counts.heap.by_site().flat_map(|(site, [now, peak])| [site as u64, now, peak]);
            send(Record::LiveBytes, &Vec::from_iter(words.flat_map(u64::to_le_bytes)));
            send_memory_map();
        }
        _ => {}
    }
    let peak = PEAK_BYTES.swap(LIVE_BYTES.load(Relaxed), Relaxed);
    send(Record::PeakLiveBytes, &(peak.max(0) as u64).to_le_bytes());
    send(boundary, payload);
    IS_COUNTING.set(false);
}

fn counts() -> MutexGuard<'static, Option<Counts>> {
    COUNTS.lock().unwrap_or_else(PoisonError::into_inner)
}
