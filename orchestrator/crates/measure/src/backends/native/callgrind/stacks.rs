//! Turns callgrind's calling contexts into samples, with the inlined frames of each call's site.
//!
//! A context is a chain of functions, whatever sites the calls were made from. Where one caller
//! calls it from several, what ran below each site is exact, and is divided among the callee's own
//! lines in proportion.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use indexmap::IndexMap;
use twinprof_formats::symbols::{Binaries, Code};
use twinprof_model::profile::{Labels, LocationId, Metric, ProfileBuilder, Sample, names};

use super::file::{Address, CallGraph, Context, Cost, Counters};
use crate::instrument::CountRequest;
use crate::project::artifact::Artifact;

/// A context keeps about this many of its stacks, and at least one for each site that calls it.
const MOST_STACKS: usize = 8;
/// Callers further out than this are pruned. Only recursion gets there.
const MOST_DEPTH: usize = 256;
/// These modules report boundaries to twinprof, which is not part of the workload's work.
const OWN_MODULES: [&str; 2] = ["twinprof_shim::channel::", "twinprof_harness::channel::"];

/// The callers of a context, innermost first, with the share of its cost that they account for.
#[derive(Clone)]
struct Callers {
    locations: Vec<LocationId>,
    share: f64,
    is_twinprofs: bool,
}

struct Resolver<'a> {
    binaries: Binaries,
    /// Each object's code at address 0.
    objects: Vec<Code>,
    builder: &'a mut ProfileBuilder,
    /// Each location that ran, with whether it is twinprof's own.
    locations: HashMap<LocationId, bool>,
    functions: BTreeSet<String>,
    callers: HashMap<Context, Rc<[Callers]>>,
}

/// Adds the counters to `builder` as samples, and returns the names of the functions that ran.
/// `program` is the object that stands for `artifact`.
pub fn add_samples(
    counters: &Counters,
    program: Option<usize>,
    artifact: &Artifact,
    request: CountRequest,
    builder: &mut ProfileBuilder,
) -> BTreeSet<String> {
    let mut binaries = Binaries::default();
    let open = |(index, path): (usize, &std::path::PathBuf)| {
        let path = if Some(index) == program { artifact.path() } else { path };
        if path.is_absolute() {
            Code::In(binaries.open(path.to_owned(), None), 0)
        } else {
            Code::Unmapped
        }
    };
    let objects = counters.objects.iter().enumerate().map(open).collect();
    // The workspace's own dynamic libraries are copied beside the program.
    let is_system = |object: usize| {
        let path = &counters.objects[object];
        Some(object) != program && path.is_absolute() && !path.starts_with(artifact.files.folder())
    };
    for (metric, _) in values(Cost::default(), false, request) {
        builder.declare(metric);
    }
    let (locations, functions, callers) = Default::default();
    let mut resolver = Resolver { binaries, objects, builder, locations, functions, callers };

    for (phase, graph) in &counters.phases {
        resolver.callers.clear();
        let labels = resolver.builder.labels(Labels { phase: phase.clone(), ..Labels::default() });
        let add = |resolver: &mut Resolver,
                   leaf: LocationId,
                   callers: &[Callers],
                   cost,
                   is_system| {
            for (callers, cost) in callers.iter().zip(divided(cost, callers)) {
                if cost != Cost::default() && !callers.is_twinprofs && !resolver.locations[&leaf] {
                    let stack = resolver.builder.stack(&[&[leaf], &callers.locations[..]].concat());
                    resolver
                        .builder
                        .sample(Sample { stack, labels }, values(cost, is_system, request));
                }
            }
        };
        for (&context, own) in &graph.own {
            let mut by_location = IndexMap::<_, Cost>::new();
            for (&at, &cost) in own {
                by_location
                    .entry((resolver.location(at), is_system(at.object)))
                    .or_default()
                    .add(cost);
            }
            let callers = resolver.callers_of(context, graph, 0);
            for ((leaf, is_system), cost) in by_location {
                add(&mut resolver, leaf, &callers, cost, is_system);
            }
        }
        for (call, cost) in graph.calls.values().flatten() {
            let (site, outer) =
                (resolver.location(call.site), resolver.callers_of(call.caller, graph, 0));
            let callers = resolver.below(site, &outer, 1.0);
            let entry = resolver.physical(call.entry);
            add(
                &mut resolver,
                entry,
                &callers,
                Cost { calls: cost.calls, ..Cost::default() },
                false,
            );
        }
    }
    resolver.functions
}

impl Resolver<'_> {
    fn location(&mut self, Address { object, address }: Address) -> LocationId {
        let code = match self.objects[object] {
            Code::In(binary, _) => Code::In(binary, address),
            Code::Unmapped => Code::Unmapped,
        };
        let line = self.binaries.line(code, self.builder);
        self.note(line)
    }

    /// Returns the physical function at `entry`. A call belongs to it, whatever is inlined at its
    /// start.
    fn physical(&mut self, entry: Address) -> LocationId {
        let location = self.location(entry);
        let outermost = *self.builder.frames(location).last().expect("a location has a frame");
        let physical = self.builder.location(&[outermost]);
        self.note(physical)
    }

    fn note(&mut self, location: LocationId) -> LocationId {
        self.locations.entry(location).or_insert_with(|| {
            let frames = self.builder.frames(location).iter();
            let names: Vec<&str> = frames.map(|frame| self.builder.name(frame.function)).collect();
            self.functions.extend(names.iter().map(|name| name.to_string()));
            names.iter().any(|name| OWN_MODULES.iter().any(|module| name.starts_with(module)))
        });
        location
    }

    /// Puts a call's `site` below each of the stacks in `outer`, which then share `share`.
    fn below(&self, site: LocationId, outer: &[Callers], share: f64) -> Vec<Callers> {
        let whole: f64 = outer.iter().map(|callers| callers.share).sum();
        let extended = |callers: &Callers| Callers {
            locations: [&[site], &callers.locations[..]].concat(),
            share: share * callers.share / whole,
            is_twinprofs: callers.is_twinprofs || self.locations[&site],
        };
        outer.iter().map(extended).collect()
    }

    /// Returns a context's stacks of callers, the costliest first.
    fn callers_of(&mut self, context: Context, graph: &CallGraph, depth: usize) -> Rc<[Callers]> {
        if let Some(known) = self.callers.get(&context) {
            return Rc::clone(known);
        }
        let only = |locations| Rc::from([Callers { locations, share: 1.0, is_twinprofs: false }]);
        let mut sites = IndexMap::<_, u64>::new();
        let calls = graph.calls.get(&context).into_iter().flatten();
        // A function that calls itself stays in its context.
        for (call, cost) in
            calls.filter(|(call, cost)| call.caller != context && cost.instructions > 0)
        {
            *sites.entry((call.caller, self.location(call.site))).or_default() += cost.instructions;
        }
        if sites.is_empty() {
            return only(Vec::new());
        }
        // This placeholder stands until the stacks are known, and so ends a cycle.
        let pruned: Rc<[Callers]> = only(vec![self.builder.named_location(names::PRUNED)]);
        if depth == MOST_DEPTH {
            return pruned;
        }
        self.callers.insert(context, pruned);
        let (whole, kept) = (sites.values().sum::<u64>(), (MOST_STACKS / sites.len()).max(1));
        let mut stacks = Vec::new();
        for ((caller, site), instructions) in sites {
            let outer = self.callers_of(caller, graph, depth + 1);
            stacks.extend(self.below(
                site,
                &outer[..kept.min(outer.len())],
                instructions as f64 / whole as f64,
            ));
        }
        stacks.sort_by(|a, b| b.share.total_cmp(&a.share));
        let stacks: Rc<[Callers]> = stacks.into();
        self.callers.insert(context, Rc::clone(&stacks));
        stacks
    }
}

/// Divides a cost by the stacks' shares. Rounding the running sum keeps the total exact.
fn divided(cost: Cost, stacks: &[Callers]) -> impl Iterator<Item = Cost> {
    let mut so_far = 0.0;
    stacks.iter().enumerate().map(move |(index, callers)| {
        let before = so_far;
        so_far =
            if index + 1 == stacks.len() { 1.0 } else { f64::min(before + callers.share, 1.0) };
        let part = |whole: u64| {
            (whole as f64 * so_far).round() as u64 - (whole as f64 * before).round() as u64
        };
        Cost {
            instructions: part(cost.instructions),
            calls: part(cost.calls),
            cache_misses: part(cost.cache_misses),
            branch_misses: part(cost.branch_misses),
        }
    })
}

fn values(
    cost: Cost,
    is_system: bool,
    request: CountRequest,
) -> impl Iterator<Item = (&'static Metric, i64)> {
    static METRICS: [Metric; 5] = [
        Metric::INSTRUCTIONS,
        Metric::CALLS,
        Metric::SYSTEM_INSTRUCTIONS,
        Metric::CACHE_MISSES,
        Metric::BRANCH_MISSES,
    ];
    let apart = if is_system && request.system_apart { cost.instructions } else { 0 };
    let values = [
        Some(cost.instructions - apart),
        Some(cost.calls),
        request.system_apart.then_some(apart),
        request.simulates.then_some(cost.cache_misses),
        request.simulates.then_some(cost.branch_misses),
    ];
    METRICS.iter().zip(values).filter_map(|(metric, value)| Some((metric, value? as i64)))
}
