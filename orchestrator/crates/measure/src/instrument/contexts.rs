//! The calling contexts of a counted run, each with a node in the counters' memory.
//!
//! Recursion would make them endless, so a recursive call reuses a context of its function, but
//! only one with the same set of functions on its stack, inlined ones included, and the same
//! innermost library function. Those are all that self, charged and cumulative values depend on.
//!
//! Charged values are exact for the namespace that was recorded. Inside recursion, the order of
//! callers and the split into buckets may be those of another path, and so may the charge under
//! another `--ns`.
//!
//! Past a million contexts or 160 MiB of nodes, all further calls of a function share one context
//! without callers. Totals and self values stay exact, and a caveat gives the share.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::layout::FIRST_NODE;

const MAX_CONTEXTS: usize = 1_000_000;
const MAX_NODE_BYTES: u32 = 160 << 20;

/// A function of the source, by name: the compiler may have made many copies of it.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Source {
    pub id: u32,
    pub in_library: bool,
}

/// What contexts need to know of a function of the module.
#[derive(Clone, Serialize, Deserialize)]
pub struct Shape {
    pub node_bytes: u32,
    pub first_slot_byte: u32,
    pub source: Source,
    /// For each call site, the functions there, innermost first.
    pub sites: Vec<Vec<Source>>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Context {
    /// The function's index among the module's own functions.
    pub function: u32,
    pub address: u32,
    pub caller: Caller,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Caller {
    Host,
    /// A context, and one of its call sites.
    At(u32, u32),
    /// There was no room for more contexts: this one takes all further calls of its function.
    Forgotten,
}

/// What is on a context's stack, in no order.
#[derive(Clone, Copy, Default)]
struct Contents {
    /// The newest entry of this stack's linked list in `members`.
    newest: Option<u32>,
    /// The sum of its members' hashes, which stands for the set.
    fingerprint: u64,
    innermost_in_library: Option<Source>,
}

pub struct Contexts {
    shapes: Vec<Shape>,
    pub all: Vec<Context>,
    contents: Vec<Contents>,
    /// Linked lists that share their tails: a source's id, and the entry before.
    members: Vec<(u32, Option<u32>)>,
    by_slot: FxHashMap<(u32, u32), u32>,
    by_contents: FxHashMap<(u32, u64, Option<Source>), u32>,
    overflow: FxHashMap<u32, u32>,
    pub end: u32,
}

impl Contexts {
    pub fn new(shapes: Vec<Shape>) -> Self {
        Self {
            shapes,
            all: Vec::new(),
            contents: Vec::new(),
            members: Vec::new(),
            by_slot: FxHashMap::default(),
            by_contents: FxHashMap::default(),
            overflow: FxHashMap::default(),
            end: FIRST_NODE,
        }
    }

    /// Returns the address of the node for `function`, called through `slot`.
    pub fn find(&mut self, function: u32, slot: u32) -> u32 {
        if let Some(&address) = self.by_slot.get(&(slot, function)) {
            return address;
        }
        let address = self.choose(function, self.caller_at(slot));
        self.by_slot.insert((slot, function), address);
        address
    }

    pub fn caller_at(&self, slot: u32) -> Caller {
        let Some(index) = self.all.partition_point(|c| c.address <= slot).checked_sub(1) else {
            return Caller::Host;
        };
        let Context { function, address, caller } = self.all[index];
        let site = (slot - address - self.shapes[function as usize].first_slot_byte) / 4;
        if caller == Caller::Forgotten { caller } else { Caller::At(index as u32, site) }
    }

    fn choose(&mut self, function: u32, caller: Caller) -> u32 {
        let members_before = self.members.len();
        let mut contents = Contents::default();
        if let Caller::At(parent, site) = caller {
            contents = self.contents[parent as usize];
            let sources =
                &self.shapes[self.all[parent as usize].function as usize].sites[site as usize];
            for &source in sources.iter().rev() {
                contents.add(source, &mut self.members);
            }
        }
        let recursive = !contents.add(self.shapes[function as usize].source, &mut self.members);

        let key = (function, contents.fingerprint, contents.innermost_in_library);
        let full = self.all.len() >= MAX_CONTEXTS || self.end >= MAX_NODE_BYTES;
        let alike = self.by_contents.get(&key).copied().filter(|_| recursive || full);
        if alike.is_some() || full {
            self.members.truncate(members_before);
        }
        match alike {
            Some(address) if caller != Caller::Forgotten => address,
            _ if full => match self.overflow.get(&function) {
                Some(&address) => address,
                None => {
                    let address = self.add(function, Caller::Forgotten, Contents::default());
                    *self.overflow.entry(function).or_insert(address)
                }
            },
            _ => {
                let address = self.add(function, caller, contents);
                self.by_contents.insert(key, address);
                address
            }
        }
    }

    fn add(&mut self, function: u32, caller: Caller, contents: Contents) -> u32 {
        let address = self.end;
        self.end += self.shapes[function as usize].node_bytes;
        self.all.push(Context { function, address, caller });
        self.contents.push(contents);
        address
    }
}

impl Contents {
    /// Adds `source` to the stack, and returns whether it was new there.
    fn add(&mut self, source: Source, members: &mut Vec<(u32, Option<u32>)>) -> bool {
        if source.in_library {
            self.innermost_in_library = Some(source);
        }
        let entry = |index: Option<u32>| Some(members[index? as usize]);
        let mut listed = std::iter::successors(entry(self.newest), |(_, before)| entry(*before));
        let is_new = listed.all(|(id, _)| id != source.id);
        if is_new {
            members.push((source.id, self.newest));
            self.newest = Some(members.len() as u32 - 1);
            self.fingerprint = self.fingerprint.wrapping_add(scatter(source.id));
        }
        is_new
    }
}

/// SplitMix64's finalizer. A sum of these is alike for two different sets once in 2^64.
fn scatter(id: u32) -> u64 {
    let mut bits = (u64::from(id) + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}
