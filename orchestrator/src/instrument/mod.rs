//! Counts a wasm module's work exactly, by rewriting it to keep counters for each calling context.
//! Any engine can run the result.
//!
//! `flow` and `spanning` decide which parts of a function need a counter, `layout` where things go
//! in the counters' memory, and `rewrite` makes the new module. While it runs, `contexts` hands out
//! memory and `counters` leaves `setup` out. Afterwards `attribute` turns counters into samples.

mod allocator;
mod attribute;
mod body;
mod contexts;
mod counters;
mod flow;
mod layout;
mod rewrite;
mod spanning;

use std::cell::{OnceCell, RefCell};
use std::collections::btree_map::{BTreeMap, Entry};

use anyhow::{Result, ensure};

use crate::profile::{BuildFacts, CountingFacts, ProfileBuilder, RunFacts};
use crate::symbols::WasmSymbols;
use crate::system::scratch::Scratch;
pub use allocator::AllocatorSymbols;
use attribute::Wanted;
pub use counters::{Callee, Counters, CountingPlan, Counts};
use layout::Layout;
pub use layout::{MEMORY_BYTES, ROOT_SLOT};
pub use rewrite::{FIND_IMPORT, MEMORY_EXPORT, SLOT_EXPORT};

/// Parts of the names through which std, ahash, foldhash and getrandom get their seeds.
const SEED_SOURCES: [&str; 3] = ["random", "Random", "foldhash::"];

#[derive(Clone, Copy)]
pub struct CountRequest {
    pub instructions: bool,
    pub allocations: bool,
    /// Runs with the same seed get the same random bytes and addresses, where that can be arranged.
    pub seed: u32,
}

pub struct Counted {
    pub facts: CountingFacts,
    /// Another seed might give other counts.
    pub may_vary: bool,
}

/// What every count of one module needs, and takes longer to work out than a short run does.
#[derive(Default)]
pub struct Prepared {
    plan: OnceCell<CountingPlan>,
    why_uncountable: OnceCell<Option<String>>,
    /// By seed.
    rewritten: RefCell<BTreeMap<u32, Vec<u8>>>,
}

/// Adds exact metrics to `builder`. A failure costs only those, and the facts say why.
///
/// `run` is the engine's part: it runs the rewritten module once, with [`Counters`] for the plan.
pub fn count(
    module: &[u8],
    prepared: &Prepared,
    build: &BuildFacts,
    request: CountRequest,
    builder: &mut ProfileBuilder,
    run: impl FnOnce(&[u8], &CountingPlan) -> Result<(Counts, RunFacts)>,
) -> Counted {
    try_count(module, prepared, build, request, builder, run).unwrap_or_else(|error| {
        let mut facts = CountingFacts::default();
        let why = Some(format!("{error:#}").replace('\n', " "));
        if request.instructions {
            facts.why_no_instructions = why;
        } else {
            facts.why_no_allocations = why;
        }
        Counted { facts, may_vary: false }
    })
}

/// What a counted run gets for random bytes, over and over. Hash seeds alone can move a count by a
/// third. Budgets rest on seed 0's bytes, so those must never change.
pub fn fixed_random_bytes(seed: u32) -> Vec<u8> {
    const LENGTH: u64 = 4099;
    let byte = |n: u64| (n.pow(3).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56) as u8;
    (LENGTH * u64::from(seed)..).take(LENGTH as usize).map(byte).collect()
}

/// Whether every allocation still goes through the functions in which they are counted.
pub fn can_count_allocations(module: &[u8]) -> bool {
    let Ok(mut symbols) = WasmSymbols::new(module) else { return false };
    let layout = Layout::new(module, &symbols);
    layout.is_ok_and(|layout| attribute::why_uncountable(&layout, &mut symbols).is_none())
}

fn try_count(
    module: &[u8],
    prepared: &Prepared,
    build: &BuildFacts,
    CountRequest { instructions, allocations, seed }: CountRequest,
    builder: &mut ProfileBuilder,
    run: impl FnOnce(&[u8], &CountingPlan) -> Result<(Counts, RunFacts)>,
) -> Result<Counted> {
    let mut symbols = WasmSymbols::new(module)?;
    let layout = Layout::new(module, &symbols)?;
    let scratch = Scratch::new()?;
    let mut plan =
        prepared.plan.get_or_init(|| CountingPlan::new(&layout, &mut symbols, build)).clone();
    plan.file = scratch.file("counters");
    let mut rewritten = prepared.rewritten.borrow_mut();
    let rewritten = match rewritten.entry(seed) {
        Entry::Occupied(known) => known.into_mut(),
        Entry::Vacant(place) => place.insert(rewrite::rewrite(module, &layout, seed)?),
    };
    let (counts, facts) = run(rewritten, &plan)?;
    ensure!(!counts.contexts.is_empty(), "no function of the module was called");

    let check = || {
        prepared.why_uncountable.get_or_init(|| attribute::why_uncountable(&layout, &mut symbols))
    };
    let why_no_allocations = allocations.then(check).cloned().flatten();
    let wanted = Wanted { instructions, allocations: allocations && why_no_allocations.is_none() };
    attribute::add_samples(&layout, &plan, &counts, wanted, &mut symbols, builder)?;
    let is_seeded = |name: &str| SEED_SOURCES.iter().any(|part| name.contains(part));
    // A seed may be drawn in `setup`, which has contexts but no samples, or in an inlined function.
    let mut entered = Vec::from_iter(counts.contexts.iter().map(|context| context.function));
    entered.sort_unstable();
    entered.dedup();
    let may_vary = builder.functions().any(|function| is_seeded(&function.name))
        || entered.into_iter().any(|function| {
            is_seeded(
                &symbols.without_dwarf(layout.functions[function as usize].index).function.name,
            )
        });
    let facts = CountingFacts {
        time: Some(facts.time),
        output: facts.output,
        contexts: counts.contexts.len(),
        why_no_allocations,
        ..CountingFacts::default()
    };
    Ok(Counted { facts, may_vary })
}
