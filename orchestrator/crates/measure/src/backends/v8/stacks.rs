//! Turns a tick's addresses into a stack of inlined Rust frames, JavaScript and the engine's work.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use twinprof_formats::symbols::{WasmSymbols, add_location_at};
use twinprof_model::profile::{LocationId, ProfileBuilder, names};

use super::listing::Listing;
use super::log::{Owner, State, Tick};
use super::placement::Placement;
use crate::backends::javascript::js_names::{self, Author};
use crate::backends::javascript::operators::{self, Kind, Operator};
use crate::backends::javascript::outline::Outline;

/// A sample that is placed among more operators than this, of several functions, is an estimate.
const LONG_STRETCH: usize = 50;
const STD_SOURCE: &str = "/rustc/";
/// Builtins that only pass a call on. They are worth a frame only as the leaf.
const TRAMPOLINES: [&str; 12] = [
    "Adaptor",
    "Async",
    "Call",
    "CEntry",
    "Construct",
    "Interpreter",
    "JSConstruct",
    "JSEntry",
    "JSToWasm",
    "GenericJSToWasm",
    "Promise",
    "WasmToJs",
];

#[derive(Clone, PartialEq)]
enum Frame {
    Wasm(Site),
    /// A function's name, its author, and its place, as `FILE:LINE:COLUMN`.
    Js(Rc<str>, Author, Rc<str>),
    Engine(Rc<str>),
    /// Code with no name of its own, such as C++.
    Nameless,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Site {
    function: u32,
    /// The offset of the operator in the module's file.
    offset: Option<u32>,
}

#[derive(Clone, Default)]
pub struct Stack {
    /// The stack's locations, leaf first. Empty if V8 could not tell.
    pub locations: Vec<LocationId>,
    pub leaf_is_wasm: bool,
    /// The leaf is wasm whose code V8 did not list as expected.
    pub is_physical: bool,
    pub is_estimated: bool,
    /// The workload was asleep.
    pub is_waiting: bool,
}

/// Turns ticks into stacks. It caches locations, so it must always be used with the same profile.
pub struct Resolver<'a, 'm> {
    outline: &'a Outline<'m>,
    symbols: &'a mut WasmSymbols<'m>,
    listing: &'a Listing,
    has_glue: bool,
    by_name: FxHashMap<String, u32>,
    /// The placement of each piece of code, keyed by its start address.
    placements: FxHashMap<u64, Option<Placement<'a>>>,
    operators: FxHashMap<u32, Vec<Operator>>,
    locations: FxHashMap<Site, LocationId>,
    /// For a function, the frames outside it when it was last the leaf and wasm had called it.
    latest_callers: FxHashMap<u32, Vec<Frame>>,
}

impl<'a, 'm> Resolver<'a, 'm> {
    pub fn new(
        outline: &'a Outline<'m>,
        symbols: &'a mut WasmSymbols<'m>,
        listing: &'a Listing,
        has_glue: bool,
    ) -> Self {
        let name = |index| (symbols.without_dwarf(index).function.system_name.clone(), index);
        let by_name = outline.own_functions().map(name).collect();
        let (placements, operators, locations, latest_callers) = Default::default();
        Self {
            outline,
            symbols,
            listing,
            has_glue,
            by_name,
            placements,
            operators,
            locations,
            latest_callers,
        }
    }

    pub fn resolve(&mut self, tick: &Tick, builder: &mut ProfileBuilder) -> Stack {
        let mut stack = Stack::default();
        let mut frames = Vec::new();
        for (depth, (address, owner)) in tick.frames.iter().enumerate() {
            let frame = match self.listed(*address, depth == 0, &mut stack) {
                Some(site) => Some(Frame::Wasm(site)),
                None => self.logged(owner, depth == 0),
            };
            frames.extend(frame);
        }
        stack.is_physical = matches!(frames.first(), Some(Frame::Wasm(Site { offset: None, .. })));
        self.restore_skipped_caller(&mut frames);
        self.restore_lost_callers(&mut frames);

        // What lies beyond the workload's outermost frame is the host that called it.
        let is_workloads = |frame: &Frame| {
            matches!(frame, Frame::Wasm(_) | Frame::Js(_, Author::User | Author::Bindgen, _))
        };
        let outermost = frames.iter().rposition(is_workloads);
        let reaches_host = outermost.is_some_and(|at| at + 1 < frames.len());
        frames.truncate(outermost.map_or(0, |at| at + 1));
        let innermost = frames.iter().position(is_workloads).unwrap_or(0);
        stack.leaf_is_wasm = matches!(frames.first(), Some(Frame::Wasm(_)));

        if innermost > 0
            && let Some(name) = self.work_for(&frames[innermost], &frames[..innermost])
        {
            stack.is_waiting = name == names::host(Some("poll_oneoff"));
            stack.locations.push(builder.named_location(&name));
            frames.drain(..innermost);
        }
        if tick.state == State::Compiling {
            stack.locations = vec![builder.named_location(&engine_work("compile"))];
            frames.drain(..frames.iter().position(is_workloads).unwrap_or(0));
        }
        for (depth, frame) in frames.iter().enumerate() {
            let location = match frame {
                Frame::Wasm(site) => self.location(*site, builder),
                Frame::Js(_, Author::Twinprof, _) => continue,
                Frame::Js(name, author, place) => {
                    let function = Rc::new(js_names::defined_at(name, *author, place));
                    add_location_at(
                        builder,
                        &[twinprof_formats::symbols::SourceFrame::new(function, 0)],
                        0,
                    )
                }
                Frame::Engine(name) => builder.named_location(&engine_work(name)),
                Frame::Nameless if depth > 0 || matches!(frames[1], Frame::Engine(_)) => continue,
                Frame::Nameless => builder.named_location(&engine_work("")),
            };
            stack.locations.push(location);
        }
        let was_cut = tick.truncated || tick.frames.len() == 1;
        if was_cut && !reaches_host && outermost.is_some() {
            stack.locations.push(builder.named_location(names::TRUNCATED));
        }
        stack
    }

    /// Finds an address in this module's listed code. Node and scripts have other modules too.
    fn listed(&mut self, address: u64, is_leaf: bool, stack: &mut Stack) -> Option<Site> {
        let (&start, code) = self.listing.range(..=address).next_back()?;
        let at = u32::try_from(address - start).ok().filter(|&at| at <= code.bytes)?;
        let (function, body) = (code.function, self.outline.body(code.function)?);
        let placement = self.placements.entry(start).or_insert_with(|| {
            let name = &self.symbols.without_dwarf(function).function.system_name;
            let is_ours = *name == code.name || *name == names::unnamed_wasm_function(function);
            let operators = operators::read(body).ok().filter(|_| is_ours)?;
            Placement::new(code, operators, body.range().start as u32)
        });
        let placement = placement.as_mut()?;
        if !is_leaf {
            let offset = placement.call_before(at).map(|call| placement.operators[call].offset);
            return Some(Site { function, offset });
        }
        let Some(placed) = placement.place(at) else {
            return Some(Site { function, offset: None });
        };
        if placed.candidates > LONG_STRETCH {
            let [first, last] = placed.between.map(|end| {
                let chain = self.symbols.frames(function, Some(placement.operators[end].offset));
                let own =
                    chain.into_iter().find(|frame| !frame.function.file.starts_with(STD_SOURCE));
                own.map(|frame| frame.function.name.clone())
            });
            stack.is_estimated = first != last;
        }
        Some(Site { function, offset: Some(placement.operators[placed.operator].offset) })
    }

    fn logged(&self, owner: &Owner, is_leaf: bool) -> Option<Frame> {
        match owner {
            Owner::Function(name) => {
                if let Some(&function) =
                    self.by_name.get(&**name).or(unnamed_function(name).as_ref())
                {
                    return Some(Frame::Wasm(Site { function, offset: None }));
                }
                let place = [" file://", " node:", " /"].iter().find_map(|start| name.find(start));
                if let Some(at) = place {
                    return Some(Frame::Js(
                        name[..at].into(),
                        Author::of(&name[at + 1..]),
                        name[at + 1..].into(),
                    ));
                }
                match ["wasm-to-js", "js-to-wasm"].into_iter().find(|kind| name.starts_with(kind)) {
                    Some(wrapper) => is_leaf.then(|| Frame::Engine(wrapper.into())),
                    // Code from `eval`, or another module's.
                    None => {
                        Some(Frame::Js(name.split(' ').next()?.into(), Author::User, "".into()))
                    }
                }
            }
            // The interpreter needs no frame, since the function that it interprets comes next.
            Owner::Interpreter => None,
            Owner::Builtin(name) if name.starts_with("InterpreterEntry") => None,
            Owner::Builtin(name) => {
                let passes_on = TRAMPOLINES.iter().any(|start| name.starts_with(start));
                (is_leaf || !passes_on).then(|| Frame::Engine(Rc::clone(name)))
            }
            Owner::RegExp => Some(Frame::Engine("RegExp".into())),
            Owner::Library => Some(Frame::Nameless),
            // Mostly the jump table, through which every call of wasm goes.
            Owner::Unknown => is_leaf.then_some(Frame::Nameless),
        }
    }

    /// Restores the caller of code that has no frame at the moment, which V8 skips because it
    /// follows frame pointers. The call before that still names it.
    fn restore_skipped_caller(&mut self, frames: &mut Vec<Frame>) {
        let Some(Frame::Wasm(caller)) = frames.get(1) else { return };
        let Some(Kind::Call(called)) = self.operator_at(*caller) else { return };
        let leaf = if let Frame::Wasm(leaf) = frames[0] { Some(leaf.function) } else { None };
        if leaf == Some(called) || self.outline.body(called).is_none() {
            return;
        }
        let mut calls = self
            .operators_of(called)
            .iter()
            .filter(|operator| Some(operator.kind) == leaf.map(Kind::Call));
        let only_call = calls.next().filter(|_| calls.next().is_none());
        frames.insert(
            1,
            Frame::Wasm(Site { function: called, offset: only_call.map(|call| call.offset) }),
        );
    }

    /// Restores the wasm callers that V8 loses in the few instructions in which a frame is half
    /// made. The latest callers that it did find are the best guess.
    fn restore_lost_callers(&mut self, frames: &mut Vec<Frame>) {
        match frames[..] {
            [Frame::Wasm(leaf), Frame::Wasm(_), ..] => {
                self.latest_callers.insert(leaf.function, frames[1..].to_vec());
            }
            [Frame::Wasm(leaf), ..] if self.outline.export_name(leaf.function).is_none() => {
                if let Some(callers) = self.latest_callers.get(&leaf.function) {
                    frames.splice(1.., callers.iter().cloned());
                }
            }
            _ => {}
        }
    }

    /// One name for `inner`, the frames inside the workload's innermost, where they do one job.
    fn work_for(&mut self, caller: &Frame, inner: &[Frame]) -> Option<String> {
        let operator = if let Frame::Wasm(site) = caller { self.operator_at(*site) } else { None };
        match operator {
            Some(Kind::Runtime(operation)) => Some(engine_work(operation)),
            Some(Kind::Call(import)) if !self.has_glue => {
                Some(names::host(Some(self.outline.imported_functions.get(import as usize)?)))
            }
            _ => {
                let is_ours = |frame: &Frame| matches!(frame, Frame::Js(_, Author::Twinprof, _));
                inner.iter().any(is_ours).then(|| names::host(None))
            }
        }
    }

    fn operator_at(&mut self, site: Site) -> Option<Kind> {
        let operators = self.operators_of(site.function);
        let index =
            operators.binary_search_by_key(&site.offset?, |operator| operator.offset).ok()?;
        Some(operators[index].kind)
    }

    fn operators_of(&mut self, function: u32) -> &[Operator] {
        let read = || operators::read(self.outline.body(function)?).ok();
        self.operators.entry(function).or_insert_with(|| read().unwrap_or_default())
    }

    fn location(&mut self, site: Site, builder: &mut ProfileBuilder) -> LocationId {
        *self.locations.entry(site).or_insert_with(|| {
            let chain = match site.offset {
                Some(offset) => self.symbols.frames(site.function, Some(offset)),
                None => vec![twinprof_formats::symbols::SourceFrame {
                    line: 0,
                    ..self.symbols.physical(site.function)
                }],
            };
            add_location_at(builder, &chain, site.offset.unwrap_or(0).into())
        })
    }
}

/// Names work of the engine's own.
pub fn engine_work(name: &str) -> String {
    js_names::bracketed("v8", name)
}

/// Reads the index of a function that the log names only by its index.
fn unnamed_function(name: &str) -> Option<u32> {
    let bracketed = || name.strip_prefix("wasm-function[")?.strip_suffix(']');
    name.strip_prefix("$func").or_else(bracketed)?.parse().ok()
}
