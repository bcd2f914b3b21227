//! Turns counters into samples: each segment's count times each operator's cost, at the inlined
//! frame and line that the original module's DWARF gives.

use std::fs::File;
use std::io::{BufReader, Read};

use anyhow::Result;
use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};
use twinprof_formats::symbols::{WasmSymbols, add_location};
use twinprof_model::profile::{
    CodeRuns, Labels, LabelsId, LocationId, Metric, ProfileBuilder, Sample, names,
};
use wasmparser::{BinaryReader, Operator, OperatorsReader};

use super::allocator;
use super::contexts::{Caller, Context};
use super::counters::{Callee, CountingPlan, Counts, Crossing};
use super::heap::LiveBytes;
use super::layout::{FIRST_NODE, FunctionLayout, Layout};

/// Once the heaviest contexts have made this many samples or frames, the rest keep their callers
/// only as far as the library. That bounds memory and the file, and changes no charged value.
const MAX_SAMPLES: usize = 500_000;
const MAX_FRAMES: usize = 25_000_000;

/// Entering a function counts as one instruction.
const ENTRY_COST: u64 = 1;

#[derive(Clone, Copy)]
pub struct Wanted {
    pub instructions: bool,
    pub allocations: bool,
    pub live_bytes: bool,
    pub fills: bool,
}

#[derive(Clone, Copy, Default)]
struct Work {
    instructions: u64,
    calls: u64,
    copied_bytes: u64,
    filled_bytes: u64,
    allocations: u64,
    allocated_bytes: u64,
}

/// Adds the counters to `builder` as samples, and returns how often each segment ran.
pub fn add_samples(
    layout: &Layout,
    plan: &CountingPlan,
    counts: &Counts,
    wanted: Wanted,
    symbols: &mut WasmSymbols,
    builder: &mut ProfileBuilder,
) -> Result<Vec<CodeRuns>> {
    for (metric, _) in Work::default().values(wanted) {
        builder.declare(metric);
    }

    let (locations, costs, segment_runs) = Default::default();
    let mut code_runs = Vec::new();
    let mut attributor = Attributor {
        layout,
        plan,
        counts,
        wanted,
        symbols,
        builder,
        locations,
        costs,
        segment_runs,
    };
    let mut file = BufReader::new(File::open(&plan.file)?);
    for phase in &counts.phases {
        let mut nodes = vec![0; counts.words];
        for word in &mut nodes {
            let mut bytes = [0; 8];
            file.read_exact(&mut bytes)?;
            *word = u64::from_le_bytes(bytes);
        }
        let labels =
            attributor.builder.labels(Labels { phase: phase.clone(), ..Labels::default() });
        attributor.add_phase(&nodes, labels)?;
        let ranges = attributor
            .segment_runs
            .drain(..)
            .map(|(code, runs)| [code.start as u64, code.len() as u64, runs]);
        code_runs.push(CodeRuns { phase: phase.clone(), ranges: ranges.collect() });
    }
    if let Some(crossings) = counts.crossings.as_ref().filter(|_| wanted.instructions) {
        attributor.add_crossings(crossings);
    }
    if wanted.live_bytes {
        attributor.add_live_bytes();
    }
    Ok(code_runs)
}

pub fn why_uncountable(layout: &Layout, symbols: &mut WasmSymbols) -> Option<String> {
    let inlines_a_hook = |function: &FunctionLayout| {
        let starts = function.flow.segments.iter().map(|segment| segment.code.start);
        starts.chain(function.calls.iter().copied()).filter(|&at| at > 0).any(|at| {
            let chain = symbols.frames(function.index, Some(at as u32));
            let mut inlined = chain.iter().rev().skip(1);
            inlined.any(|frame| allocator::hook(&frame.function.name).is_some())
        })
    };
    if !layout.has_allocation_hooks() {
        Some(
            "the module has no function named __rust_alloc. It must be Rust that allocates, \
            built with its names and without LTO"
                .to_owned(),
        )
    } else if layout.functions.iter().any(inlines_a_hook) {
        Some(
            "the allocator was inlined into its callers. Let twinprof build the module, or move \
            #[global_allocator] to a crate of its own and build without LTO"
                .to_owned(),
        )
    } else {
        None
    }
}

struct Attributor<'a, 'm> {
    layout: &'a Layout<'a>,
    plan: &'a CountingPlan,
    counts: &'a Counts,
    wanted: Wanted,
    symbols: &'a mut WasmSymbols<'m>,
    builder: &'a mut ProfileBuilder,
    /// The locations resolved so far, by offset in the file.
    locations: FxHashMap<usize, LocationId>,
    /// What one run of a segment costs at each of its locations, by the segment's offset.
    costs: FxHashMap<usize, Vec<(LocationId, u64)>>,
    /// How often each segment has run in the current phase.
    segment_runs: IndexMap<std::ops::Range<usize>, u64, FxBuildHasher>,
}

impl Attributor<'_, '_> {
    fn add_phase(&mut self, nodes: &[u64], labels: LabelsId) -> Result<()> {
        let (layout, counts) = (self.layout, self.counts);
        let counters = |context: &Context| {
            let node = &nodes[(context.address - FIRST_NODE) as usize / 8..];
            &node[..layout.functions[context.function as usize].first_slot()]
        };
        // The counters alone rank contexts well enough, and need no solving.
        let weight = |context: &Context| {
            let function = &layout.functions[context.function as usize];
            let counted = FunctionLayout::FIRST_COUNTER..function.first_copy_counter();
            counters(context)[counted].iter().sum::<u64>()
        };
        let mut ran: Vec<_> = counts.contexts.iter().map(|c| (weight(c), c)).collect();
        ran.retain(|(weight, _)| *weight > 0);
        ran.sort_by_key(|(weight, _)| std::cmp::Reverse(*weight));

        let (mut samples, mut frames) = (0, 0);
        let mut pruned: IndexMap<(u32, Vec<LocationId>), Vec<u64>, FxBuildHasher> =
            IndexMap::default();
        for (_, context) in ran {
            let phases = counts.phases.len();
            if samples * phases < MAX_SAMPLES && frames * phases < MAX_FRAMES {
                let callers = self.callers(context, false);
                let added =
                    self.add_context(context.function, counters(context), &callers, labels)?;
                samples += added;
                frames += added * callers.len();
            } else {
                let sums =
                    pruned.entry((context.function, self.callers(context, true))).or_default();
                sums.resize(counters(context).len(), 0);
                sums.iter_mut()
                    .zip(counters(context))
                    .for_each(|(sum, n)| *sum = sum.wrapping_add(*n));
            }
        }
        for ((function, callers), counters) in pruned {
            self.add_context(function, &counters, &callers, labels)?;
        }
        Ok(())
    }

    fn add_crossings(&mut self, crossings: &[(Crossing, u64)]) {
        self.builder.declare(&Metric::CROSSINGS);
        for (Crossing { phase, caller, callee }, count) in crossings {
            let leaf = match callee {
                Callee::Host(name) => self.builder.named_location(name),
                Callee::Own(index) => self.entry_location(&self.layout.functions[*index as usize]),
            };
            let locations = [vec![leaf], self.callers_from(*caller, false, false)].concat();
            let labels = self.builder.labels(Labels { phase: phase.clone(), ..Labels::default() });
            let sample = Sample { stack: self.builder.stack(&locations), labels };
            self.builder.sample(sample, [(&Metric::CROSSINGS, *count as i64)]);
        }
    }

    fn add_live_bytes(&mut self) {
        let (counts, metrics) = (self.counts, [Metric::INUSE_SPACE, Metric::PEAK_SPACE]);
        for metric in &metrics {
            self.builder.declare(metric);
        }
        for LiveBytes { phase, node, at_end, at_peak } in &counts.live_bytes {
            let context = &counts.contexts
                [counts.contexts.partition_point(|context| context.address < *node)];
            let hook = self.entry_location(&self.layout.functions[context.function as usize]);
            let locations = [vec![hook], self.callers(context, false)].concat();
            let labels = self.builder.labels(Labels { phase: phase.clone(), ..Labels::default() });
            let sample = Sample { stack: self.builder.stack(&locations), labels };
            self.builder.sample(sample, metrics.iter().zip([*at_end as i64, *at_peak as i64]));
        }
    }

    /// Returns a context's callers, innermost first. With `prune`, they end at the library.
    fn callers(&mut self, context: &Context, prune: bool) -> Vec<LocationId> {
        let in_library = self.plan.shapes[context.function as usize].source.in_library;
        self.callers_from(context.caller, in_library || !self.plan.has_library, prune)
    }

    fn callers_from(
        &mut self,
        mut caller: Caller,
        mut in_library: bool,
        prune: bool,
    ) -> Vec<LocationId> {
        let (shapes, mut locations) = (&self.plan.shapes, Vec::new());
        loop {
            match caller {
                Caller::Host => return locations,
                Caller::At(parent, site) if !(prune && in_library) => {
                    let parent = self.counts.contexts[parent as usize];
                    let function = &self.layout.functions[parent.function as usize];
                    locations.push(self.location(function, function.calls[site as usize]));
                    let sources = &shapes[parent.function as usize].sites[site as usize];
                    in_library = sources.iter().any(|source| source.in_library);
                    caller = parent.caller;
                }
                _ => break,
            }
        }
        locations.push(self.builder.named_location(names::PRUNED));
        locations
    }

    /// Adds the samples of one context, and returns how many there were.
    fn add_context(
        &mut self,
        function: u32,
        node: &[u64],
        callers: &[LocationId],
        labels: LabelsId,
    ) -> Result<usize> {
        let function = &self.layout.functions[function as usize];
        let runs = function.spanning.solve(&node[FunctionLayout::FIRST_COUNTER..]);
        let mut by_location: IndexMap<LocationId, Work, FxBuildHasher> = IndexMap::default();

        let entries = runs[0];
        let mut entry =
            Work { instructions: entries * ENTRY_COST, calls: entries, ..Work::default() };
        if function.size_parameter().is_some() {
            (entry.allocations, entry.allocated_bytes) =
                (entries, node[function.allocated_bytes_counter()]);
        }
        by_location.insert(self.entry_location(function), entry);
        if self.wanted.instructions {
            for (segment, &count) in function.flow.segments.iter().zip(&runs) {
                if count > 0 && !segment.code.is_empty() {
                    *self.segment_runs.entry(segment.code.clone()).or_default() += count;
                    for &(location, cost) in self.segment_costs(function, &segment.code)? {
                        by_location.entry(location).or_default().instructions += count * cost;
                    }
                }
            }
            for (&offset, &bytes) in
                function.copies.iter().zip(&node[function.first_copy_counter()..])
            {
                let work = by_location.entry(self.location(function, offset)).or_default();
                if function.fills.binary_search(&offset).is_ok() {
                    work.filled_bytes += bytes;
                } else {
                    work.copied_bytes += bytes;
                }
            }
        }

        by_location.retain(|_, work| work.values(self.wanted).any(|(_, value)| value != 0));
        let mut stack = Vec::with_capacity(callers.len() + 1);
        for (&location, work) in &by_location {
            stack.clear();
            stack.push(location);
            stack.extend_from_slice(callers);
            let sample = Sample { stack: self.builder.stack(&stack), labels };
            self.builder.sample(sample, work.values(self.wanted));
        }
        Ok(by_location.len())
    }

    fn segment_costs(
        &mut self,
        function: &FunctionLayout,
        code: &std::ops::Range<usize>,
    ) -> Result<&[(LocationId, u64)]> {
        if !self.costs.contains_key(&code.start) {
            let mut costs = IndexMap::<LocationId, u64>::new();
            let mut at = code.start;
            while at < code.end {
                // Each operator gets its own reader, since one reader would insist on balanced
                // blocks.
                let bytes = BinaryReader::new(&self.layout.module[at..code.end], at);
                let mut reader = OperatorsReader::new(bytes);
                let is_else = self.layout.module[at] == ELSE_OPCODE;
                let cost = if is_else { 0 } else { cost(&reader.read()?) };
                if cost > 0 {
                    let chain = self.symbols.frames(function.index, Some(at as u32));
                    *costs.entry(add_location(self.builder, &chain)).or_default() += cost;
                }
                at = reader.original_position().max(at + 1);
            }
            self.costs.insert(code.start, costs.into_iter().collect());
        }
        Ok(&self.costs[&code.start])
    }

    fn location(&mut self, function: &FunctionLayout, offset: usize) -> LocationId {
        *self.locations.entry(offset).or_insert_with(|| {
            add_location(self.builder, &self.symbols.frames(function.index, Some(offset as u32)))
        })
    }

    /// A call belongs to the physical function entered, whatever is inlined at its start.
    fn entry_location(&mut self, function: &FunctionLayout) -> LocationId {
        *self
            .locations
            .entry(function.body.range().start)
            .or_insert_with(|| add_location(self.builder, &[self.symbols.physical(function.index)]))
    }
}

/// An operator costs one instruction, unless it only gives code its structure or compiles to
/// nothing.
fn cost(operator: &Operator) -> u64 {
    use Operator::{Block, Drop, Else, End, Loop, Nop, Return, Unreachable};
    let is_free = matches!(
        operator,
        Nop | Drop | Block { .. } | Loop { .. } | Else | End | Return | Unreachable
    );
    u64::from(!is_free)
}

/// `else` is told by its opcode, since it cannot be read apart from its `if`. It costs nothing.
const ELSE_OPCODE: u8 = 0x05;

impl Work {
    fn values(self, wanted: Wanted) -> impl Iterator<Item = (&'static Metric, i64)> {
        static METRICS: [Metric; 6] = [
            Metric::INSTRUCTIONS,
            Metric::CALLS,
            Metric::COPIED_BYTES,
            Metric::FILLED_BYTES,
            Metric::ALLOC_OBJECTS,
            Metric::ALLOC_SPACE,
        ];
        let values = [
            (wanted.instructions, self.instructions),
            (wanted.instructions, self.calls),
            (wanted.instructions, self.copied_bytes),
            (wanted.instructions && wanted.fills, self.filled_bytes),
            (wanted.allocations, self.allocations),
            (wanted.allocations, self.allocated_bytes),
        ];
        let metrics = METRICS.iter().zip(values);
        metrics.filter_map(|(metric, (wanted, value))| wanted.then_some((metric, value as i64)))
    }
}
