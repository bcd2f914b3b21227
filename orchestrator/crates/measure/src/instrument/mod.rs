//! Counts a wasm module's work exactly, by rewriting it to keep counters for each calling context.
//! Any engine can run the result. A component gets one run for each of its own core modules.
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
mod heap;
mod layout;
#[path = "../../embedded/shim/live.rs"]
mod live;
mod rewrite;
mod spanning;

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::collections::btree_map::{BTreeMap, Entry};

pub use allocator::AllocatorSymbols;
use anyhow::{Result, ensure};
use attribute::Wanted;
pub use counters::{Callee, Counters, CountingPlan, Counts};
pub use heap::{HEAP_LOG, LOG_IS_FULL, take_heap_events};
use layout::Layout;
pub use layout::{MAILBOX, MAILBOX_SIGNAL, MEMORY_BYTES, ROOT_SLOT, is_counters_memory};
pub use rewrite::{FIND_IMPORT, MEMORY_EXPORT, SLOT_EXPORT};
use twinprof_formats::symbols::{OwnModule, is_component, own_modules, replace_own_modules};
use twinprof_model::profile::{BuildFacts, Caveat, CountingFacts, ProfileBuilder, RunFacts};
use twinprof_model::system::scratch::Scratch;

/// Parts of the names through which std, ahash, foldhash and getrandom get their seeds.
pub const SEED_SOURCES: [&str; 3] = ["random", "Random", "foldhash::"];

/// Which exact counts are wanted.
#[derive(Clone, Copy, Default)]
pub struct CountRequest {
    pub instructions: bool,
    pub allocations: bool,
    pub with_setup: bool,
    /// Whether `allocations` also counts the bytes that are live at the end, and at the peak.
    pub live_bytes: bool,
    /// Whether `instructions` also counts the bytes that bulk operations fill.
    pub fills: bool,
    /// Whether a native count keeps shared libraries' work out of `instructions`, in its own
    /// metric.
    pub system_apart: bool,
    /// Whether a native count also simulates caches and a branch predictor.
    pub simulates: bool,
    /// Whether the runs of each instruction are kept, for `lines --asm`.
    pub by_address: bool,
    /// Whether one run is enough, however the counts may vary.
    pub once: bool,
    /// Runs with the same seed get the same random bytes and addresses, where that can be arranged.
    pub seed: u32,
}

impl CountRequest {
    /// Asks for all the work that a gate must see.
    pub fn all_work() -> Self {
        Self { instructions: true, allocations: true, fills: true, ..Self::default() }
    }
}

pub struct Counted {
    pub facts: CountingFacts,
    /// Whether another seed might give other counts.
    pub may_vary: bool,
    pub caveat: Option<Caveat>,
}

/// Caches what every count of one file needs, which takes longer to work out than a short run does.
/// Each map's key is the module's position among the file's own modules.
#[derive(Default)]
pub struct Prepared {
    plans: RefCell<BTreeMap<usize, CountingPlan>>,
    why_uncountable: RefCell<BTreeMap<usize, Option<String>>>,
    /// The whole rewritten file, by the module's position, the seed and whether it logs its heap.
    rewritten: RefCell<BTreeMap<(usize, u32, bool), Vec<u8>>>,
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
    run: impl FnMut(&[u8], &CountingPlan) -> Result<(Counts, RunFacts)>,
) -> Counted {
    try_count(module, prepared, build, request, builder, run).unwrap_or_else(|error| {
        let mut facts = CountingFacts::default();
        let why = Some(format!("{error:#}").replace('\n', " "));
        if request.instructions {
            facts.why_no_instructions = why;
        } else {
            facts.why_no_allocations = why;
        }
        Counted { facts, may_vary: false, caveat: None }
    })
}

/// Returns the bytes that a counted run gets, repeated, in place of random ones. Hash seeds alone
/// can move a count by a third. Budgets rest on seed 0's bytes, so those must never change.
pub fn fixed_random_bytes(seed: u32) -> Vec<u8> {
    const LENGTH: u64 = 4099;
    let byte = |n: u64| (n.pow(3).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56) as u8;
    (LENGTH * u64::from(seed)..).take(LENGTH as usize).map(byte).collect()
}

/// Whether every allocation still goes through the functions in which they are counted.
pub fn can_count_allocations(file: &[u8]) -> bool {
    let can_count = |module: &OwnModule| {
        let Ok(mut symbols) = module.symbols() else { return false };
        let layout = Layout::new(module.bytes, &symbols);
        layout.is_ok_and(|layout| attribute::why_uncountable(&layout, &mut symbols).is_none())
    };
    own_modules(file).is_ok_and(|modules| modules.iter().all(can_count))
}

fn try_count(
    file: &[u8],
    prepared: &Prepared,
    build: &BuildFacts,
    request: CountRequest,
    builder: &mut ProfileBuilder,
    mut run: impl FnMut(&[u8], &CountingPlan) -> Result<(Counts, RunFacts)>,
) -> Result<Counted> {
    let CountRequest { instructions, allocations, with_setup, live_bytes, fills, seed, .. } =
        request;
    let mut modules = Vec::new();
    for module in own_modules(file)? {
        let symbols = module.symbols()?;
        modules.push((Layout::new(module.bytes, &symbols)?, symbols));
    }
    let mut facts = CountingFacts::default();
    if allocations {
        let mut known = prepared.why_uncountable.borrow_mut();
        // A component's other modules may be in another language.
        let has_any = modules.iter().any(|(layout, _)| layout.has_allocation_hooks());
        let candidates = modules.iter_mut().enumerate();
        let mut candidates =
            candidates.filter(|(_, (layout, _))| !has_any || layout.has_allocation_hooks());
        facts.why_no_allocations = candidates.find_map(|(place, (layout, symbols))| {
            known
                .entry(place)
                .or_insert_with(|| attribute::why_uncountable(layout, symbols))
                .clone()
        });
    }
    let allocations = allocations && facts.why_no_allocations.is_none();
    let why_no_live_bytes = match &modules[..] {
        [(layout, _)] if layout.has_hook_for_freeing() => None,
        [_] => Some("the module has no function named __rust_dealloc"),
        _ => Some("the component has several core modules, and so no one heap"),
    };
    facts.why_no_live_bytes =
        why_no_live_bytes.filter(|_| allocations && live_bytes).map(str::to_owned);
    let live_bytes = allocations && live_bytes && why_no_live_bytes.is_none();

    // All runs come before any sample is added, so that a failure leaves no partial profile.
    let (scratch, mut runs) = (Scratch::new()?, Vec::new());
    for (place, (layout, symbols)) in modules.iter_mut().enumerate() {
        let mut plans = prepared.plans.borrow_mut();
        let plan = plans.entry(place).or_insert_with(|| CountingPlan::new(layout, symbols, build));
        let plan =
            CountingPlan { file: scratch.file(&place.to_string()), with_setup, ..plan.clone() };
        let mut rewritten = prepared.rewritten.borrow_mut();
        let rewritten = match rewritten.entry((place, seed, live_bytes)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => {
                unknown.insert(replace_own_modules(file, |position, module| {
                    if position != place {
                        return Ok(module.to_vec());
                    }
                    rewrite::rewrite(layout, seed, live_bytes, is_component(file))
                })?)
            }
        };
        let (counts, ran) = run(rewritten, &plan)?;
        (facts.time, facts.output) = (Some(ran.time), ran.output);
        facts.contexts += counts.contexts.len();
        facts.usual_size = counts.usual_size;
        runs.push((plan, counts));
    }
    ensure!(facts.contexts > 0, "no function of the module was called");

    let wanted = Wanted { instructions, allocations, live_bytes, fills };
    let is_seeded = |name: &str| SEED_SOURCES.iter().any(|part| name.contains(part));
    let mut may_vary = false;
    for ((layout, symbols), (plan, counts)) in modules.iter_mut().zip(&runs) {
        let code_runs = attribute::add_samples(layout, plan, counts, wanted, symbols, builder)?;
        if request.by_address && instructions && runs.len() == 1 {
            facts.code_runs = code_runs;
        }
        // A seed may be drawn in `setup`, which has contexts but no samples, or in an inlined
        // function.
        let entered = BTreeSet::from_iter(counts.contexts.iter().map(|context| context.function));
        may_vary |= entered.into_iter().any(|function| {
            let index = layout.functions[function as usize].index;
            is_seeded(&symbols.without_dwarf(index).function.name)
        });
    }
    may_vary |= builder.functions().any(|function| is_seeded(&function.name));
    Ok(Counted { facts, may_vary, caveat: None })
}
