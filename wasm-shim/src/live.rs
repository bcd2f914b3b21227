//! Follows which blocks of the heap are live, by the site that allocated them. twinprof itself uses
//! this file too, for wasm.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};

pub type WordMap<K, V> = HashMap<K, V, BuildHasherDefault<WordHasher>>;

#[derive(Default)]
pub struct LiveHeap {
    blocks: Blocks,
    sites: Vec<Site>,
    live: u64,
    peak: u64,
    /// How often the peak has risen.
    peaks: u64,
}

#[derive(Clone, Copy)]
pub struct Block {
    /// The number of the site that allocated the block, counted from 0.
    pub site: usize,
    pub bytes: u64,
}

/// Copying every site at every new peak would be quadratic. So a site saves its value at the peak
/// only when it first changes after that.
#[derive(Clone, Copy, Default)]
struct Site {
    live: u64,
    saved: u64,
    saved_for_peak: u64,
}

impl LiveHeap {
    pub fn add(&mut self, address: usize, block: Block) {
        if let Some(stale) = self.blocks.insert(address, block) {
            self.subtract(stale);
        }
        self.site(block.site).live += block.bytes;
        self.live += block.bytes;
        if self.live > self.peak {
            (self.peak, self.peaks) = (self.live, self.peaks + 1);
        }
    }

    /// Removes and returns the block at `address`, or returns `None` if it was never added.
    pub fn remove(&mut self, address: usize) -> Option<Block> {
        let block = self.blocks.remove(address)?;
        self.subtract(block);
        Some(block)
    }

    /// Yields each site's number with its live bytes now and at the peak, unless both are 0.
    pub fn by_site(&self) -> impl Iterator<Item = (usize, [u64; 2])> + '_ {
        let bytes = self.sites.iter().map(|site| [site.live, site.at_peak(self.peaks)]);
        bytes.enumerate().filter(|(_, bytes)| *bytes != [0, 0])
    }

    fn subtract(&mut self, block: Block) {
        self.site(block.site).live -= block.bytes;
        self.live -= block.bytes;
    }

    /// Returns a site that is about to change, after saving its value at the latest peak.
    fn site(&mut self, number: usize) -> &mut Site {
        if number >= self.sites.len() {
            self.sites.resize(number + 1, Site::default());
        }
        let site = &mut self.sites[number];
        (site.saved, site.saved_for_peak) = (site.at_peak(self.peaks), self.peaks);
        site
    }
}

impl Site {
    fn at_peak(&self, latest: u64) -> u64 {
        let has_changed = self.saved_for_peak == latest;
        [self.live, self.saved][usize::from(has_changed)]
    }
}

const PAGE_BYTES: usize = 1 << 14;
/// The least distance between two blocks of most allocators.
const SLOT_BYTES: usize = 32;

/// Blocks by address. Neighbours in the heap get neighbouring slots (shadow memory), since a hash
/// table of them all would miss the cache at each step and evict the workload's own data.
#[derive(Default)]
struct Blocks {
    pages: WordMap<usize, Box<[Slot; PAGE_BYTES / SLOT_BYTES]>>,
    /// The blocks that are too large for a slot, or whose slot was taken.
    others: WordMap<usize, Block>,
}

/// One block in the shadow memory. A slot is free while its `bytes` is 0.
#[derive(Clone, Copy, Default)]
struct Slot {
    site: u32,
    bytes: u16,
    offset: u8,
}

impl Blocks {
    /// Inserts a block, and returns the one that was at this address before.
    fn insert(&mut self, address: usize, block: Block) -> Option<Block> {
        let stale = self.remove(address);
        if let (Ok(site), Ok(bytes @ 1..)) = (block.site.try_into(), block.bytes.try_into()) {
            let new_page = || Box::new([Slot::default(); PAGE_BYTES / SLOT_BYTES]);
            let page = self.pages.entry(address / PAGE_BYTES).or_insert_with(new_page);
            let slot = &mut page[address % PAGE_BYTES / SLOT_BYTES];
            if slot.bytes == 0 {
                *slot = Slot { site, bytes, offset: (address % SLOT_BYTES) as u8 };
                return stale;
            }
        }
        self.others.insert(address, block);
        stale
    }

    #[inline]
    fn remove(&mut self, address: usize) -> Option<Block> {
        let page = self.pages.get_mut(&(address / PAGE_BYTES));
        match page.map(|page| &mut page[address % PAGE_BYTES / SLOT_BYTES]) {
            Some(slot) if slot.bytes > 0 && usize::from(slot.offset) == address % SLOT_BYTES => {
                let Slot { site, bytes, .. } = std::mem::take(slot);
                Some(Block { site: site as usize, bytes: bytes.into() })
            }
            _ if self.others.is_empty() => None,
            _ => self.others.remove(&address),
        }
    }
}

/// A fast hasher for words. std's would take longer than all the rest of the counting.
#[derive(Default)]
pub struct WordHasher(u64);

impl Hasher for WordHasher {
    fn write(&mut self, bytes: &[u8]) {
        const WORD: usize = std::mem::size_of::<usize>();
        for word in bytes.chunks_exact(WORD) {
            let word = usize::from_ne_bytes(word.try_into().unwrap_or_default()) as u64;
            self.0 = self.0.rotate_left(5).wrapping_add(word.wrapping_mul(0x9e37_79b9_7f4a_7c15));
        }
    }

    fn finish(&self) -> u64 {
        self.0.rotate_left(26)
    }
}
