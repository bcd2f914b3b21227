//! Names the samples of an engine that tells functions, and at best an offset in the leaf.

use std::rc::Rc;

use anyhow::Result;
use rustc_hash::FxHashMap;
use twinprof_formats::symbols::{SourceFrame, add_location_at};
use twinprof_model::profile::{CaveatKind, LocationId, names};
use wasm_encoder::{Module, NameMap, NameSection, RawSection};
use wasmparser::{Parser, Payload};

use super::js_names::{self, Author};
use super::operators::{self, Kind};
use super::outline::Outline;
use super::sampling::{ByPhase, Sampled, Sampling};

/// In the module that is sampled, a function's name is this and its index.
const NUMBERED: &str = "twinprof_function_";

pub struct Tick {
    /// The time since the host's mark.
    pub after_mark_ns: i64,
    /// The stack, leaf first. `None` for a sample that the engine dropped.
    pub frames: Option<Vec<Rc<Frame>>>,
}

pub enum Frame {
    /// A function of the sampled module, and an offset in its body.
    Wasm(u32, Option<u32>),
    /// A function's name, and its place as `FILE:LINE:COLUMN`.
    Js(String, String),
    CollectingGarbage,
    /// The engine's own work, or the browser's.
    Engine(String),
}

impl Frame {
    /// Finds a function of the sampled module in whatever an engine makes of its name.
    pub fn of_wasm(name: &str, offset: Option<u32>) -> Option<Self> {
        let digits =
            name.split_once(NUMBERED)?.1.split(|sign: char| !sign.is_ascii_digit()).next()?;
        Some(Self::Wasm(digits.parse().ok()?, offset))
    }

    fn is_workloads(&self) -> bool {
        match self {
            Self::Wasm(..) => true,
            Self::Js(_, place) => Author::of(place) != Author::Twinprof,
            _ => false,
        }
    }
}

/// Returns the same code with its functions named by number. Real names may be missing or repeated,
/// or be those of another module that the script loads.
pub fn numbered(module: &[u8]) -> Result<Vec<u8>> {
    let mut copy = Module::new();
    for payload in Parser::new(0).parse_all(module) {
        let payload = payload?;
        if let Some((id, range)) =
            payload.as_section().filter(|_| !matches!(payload, Payload::CustomSection(_)))
        {
            copy.section(&RawSection { id, data: &module[range] });
        }
    }
    let (mut functions, mut section) = (NameMap::new(), NameSection::new());
    for index in Outline::new(module)?.own_functions() {
        functions.append(index, &format!("{NUMBERED}{index}"));
    }
    section.functions(&functions);
    copy.section(&section);
    Ok(copy.finish())
}

/// Sorts the ticks into the runs' phases. No ticks at all mean that they could not be read.
pub fn resolve(ticks: &[Tick], sampling: &mut Sampling) -> Sampled {
    let is_placed = |tick: &Tick| {
        tick.frames.iter().flatten().any(|frame| matches!(**frame, Frame::Wasm(_, Some(_))))
    };
    let mut resolver =
        Resolver { is_physical: !ticks.iter().any(is_placed), calls: FxHashMap::default() };
    let mark_ns = sampling.clock_marks_us.first().map_or(0, |mark| 1000 * mark);
    let mut by_run = Vec::new();
    for timeline in sampling.timelines {
        let mut by_phase = ByPhase::new();
        for tick in ticks {
            if let Some(span) = timeline.span_at(mark_ns.saturating_add_signed(tick.after_mark_ns))
            {
                let stack = tick.frames.as_ref().map(|frames| resolver.stack(frames, sampling));
                by_phase.entry(span.phase.clone()).or_default().push(stack.unwrap_or_default());
            }
        }
        by_run.push(by_phase);
    }
    let caveat = if ticks.is_empty() {
        Some(
            CaveatKind::UnreadableLog.says(
                "This engine's samples are not as expected, so there are times and no profile.",
            ),
        )
    } else {
        resolver.is_physical.then(|| {
            CaveatKind::PhysicalFunctions
                .says("This engine tells only which function ran, so inlined functions count as their callers, and lines are unknown.")
                .with_remedy("The back ends v8 and jsc have both.")
        })
    };
    Sampled { by_run, is_physical: resolver.is_physical, caveats: caveat.into_iter().collect() }
}

struct Resolver {
    is_physical: bool,
    /// The offset of a function's call of another, if it has only one.
    calls: FxHashMap<(u32, u32), Option<u32>>,
}

impl Resolver {
    fn stack(&mut self, frames: &[Rc<Frame>], sampling: &mut Sampling) -> Vec<LocationId> {
        let Some(innermost) = frames.iter().position(|frame| frame.is_workloads()) else {
            return vec![sampling.builder.named_location(&work_of(frames))];
        };
        let mut stack = Vec::new();
        stack.extend(
            (innermost > 0)
                .then(|| sampling.builder.named_location(&work_of(&frames[..innermost]))),
        );
        let mut callee = None;
        for frame in frames[innermost..].iter().filter(|frame| frame.is_workloads()) {
            let (chain, offset) = match &**frame {
                &Frame::Wasm(function, in_body) => {
                    let start =
                        sampling.outline.body(function).map(|body| body.range().start as u32);
                    let offset = in_body.zip(start).map(|(in_body, start)| start + in_body);
                    let offset =
                        offset.or_else(|| self.only_call(function, callee?, sampling.outline));
                    callee = Some(function);
                    match offset {
                        Some(offset) => (sampling.symbols.frames(function, Some(offset)), offset),
                        None => (
                            vec![SourceFrame { line: 0, ..sampling.symbols.physical(function) }],
                            0,
                        ),
                    }
                }
                Frame::Js(name, place) => {
                    callee = None;
                    (
                        vec![SourceFrame::new(
                            js_names::defined_at(name, Author::of(place), place).into(),
                            0,
                        )],
                        0,
                    )
                }
                _ => continue,
            };
            stack.push(add_location_at(sampling.builder, &chain, offset.into()));
        }
        stack
    }

    /// Where leaves are physical, callers are too, or an inlined function would have only its
    /// callees' time.
    fn only_call(&mut self, caller: u32, callee: u32, outline: &Outline) -> Option<u32> {
        let find = || {
            let operators =
                operators::read(outline.body(caller).filter(|_| !self.is_physical)?).ok()?;
            let mut calls = operators.iter().filter(|operator| operator.kind == Kind::Call(callee));
            calls.next().filter(|_| calls.next().is_none()).map(|call| call.offset)
        };
        *self.calls.entry((caller, callee)).or_insert_with(find)
    }
}

/// Gives one name to frames that are not the workload's. The outermost is what it asked for.
fn work_of(frames: &[Rc<Frame>]) -> String {
    let has = |test: fn(&Frame) -> bool| frames.iter().any(|frame| test(frame));
    if has(|frame| matches!(frame, Frame::CollectingGarbage)) {
        return js_names::GC.to_owned();
    }
    match frames.last().map(|frame| &**frame) {
        _ if has(|frame| matches!(frame, Frame::Js(..))) => names::host(None),
        Some(Frame::Engine(name)) => js_names::bracketed("engine", name),
        _ => js_names::bracketed("engine", ""),
    }
}
