//! Stores the handler's samples in memory that was reserved beforehand, and decodes them later.

use std::ops::Range;

use twinprof_measure::capture::timeline::Reading;
use twinprof_platform::Registers;
use twinprof_platform::stack_walk::{Code, Walk};

use crate::engine::Compiled;
use crate::trace::{GuestFrame, GuestStack, Trace};

// The buffers are reserved, but touched only as they fill. Once either is full, the rest of the run
// is `[lost]`.
const MAX_TICKS: usize = 1 << 21;
const MAX_STORED_FRAMES: usize = 1 << 25;
/// This depth is more than a full wasm stack of the smallest frames.
const MAX_DEPTH: usize = 1 << 20;
/// Walking a deep stack, or searching the host's, can outlast the interval, and the guest would
/// never run again. So after either, the sampler rests for a multiple of the time that the walk
/// took.
const DEEP: usize = 256;
const REST_PER_WALK: u64 = 20;

pub struct Log {
    compiled: Compiled,
    /// Each function's place in the machine code, in order.
    functions: Vec<Range<usize>>,
    /// The module and the function index for each entry of `functions`.
    starts: Vec<GuestFrame>,
    ticks: Vec<Tick>,
    /// Each tick's frames, less those at the root that it shares with the tick before.
    frames: Vec<u32>,
    current: Vec<u32>,
    previous: Vec<u32>,
    full: bool,
    resting_until_cpu_ns: u64,
}

struct Tick {
    at: Reading,
    walk: Walk,
    own_frames: usize,
    shared_frames: usize,
}

impl Log {
    pub fn new(compiled: &Compiled) -> Self {
        let mut functions = compiled.functions();
        functions.sort_by_key(|function| function.offset);
        let (functions, starts) = (functions.iter())
            .map(|code| {
                let (module, function) = (code.module.as_u32(), code.index.as_u32());
                (code.offset..code.offset + code.len, GuestFrame { module, function, offset: None })
            })
            .unzip();
        Self {
            compiled: compiled.clone(),
            functions,
            starts,
            ticks: Vec::with_capacity(MAX_TICKS),
            frames: Vec::with_capacity(MAX_STORED_FRAMES),
            current: Vec::with_capacity(MAX_DEPTH),
            previous: Vec::with_capacity(MAX_DEPTH),
            full: false,
            resting_until_cpu_ns: 0,
        }
    }

    /// Stores one sample. This runs in the signal handler, so no vector may outgrow its capacity.
    pub fn record(
        &mut self,
        at: Reading,
        registers: Registers,
        read: impl Fn(usize) -> Option<usize>,
    ) {
        if self.full || at.cpu_ns < self.resting_until_cpu_ns {
            return;
        }
        let code = Code { text: self.compiled.text(), functions: &self.functions };
        let walk = code.walk(registers, &read, &mut self.current);
        let from_the_root = self.current.iter().rev().zip(self.previous.iter().rev());
        let shared_frames = from_the_root.take_while(|(now, before)| now == before).count();
        let own_frames = self.current.len() - shared_frames;
        self.full =
            self.ticks.len() == MAX_TICKS || self.frames.len() + own_frames > MAX_STORED_FRAMES;
        if !self.full {
            self.frames.extend_from_slice(&self.current[..own_frames]);
            self.ticks.push(Tick { at, walk, own_frames, shared_frames });
            std::mem::swap(&mut self.current, &mut self.previous);
        }
        if walk.in_host || own_frames + shared_frames > DEEP {
            let now_ns = Reading::of_this_thread().cpu_ns;
            self.resting_until_cpu_ns = now_ns + REST_PER_WALK * (now_ns - at.cpu_ns);
        }
    }

    pub fn into_trace(self) -> Trace {
        let offsets = self.compiled.address_map();
        let (mut trace, mut stored, mut frames) =
            (Trace::default(), self.frames.iter(), Vec::new());
        for tick in &self.ticks {
            let own = stored.by_ref().take(tick.own_frames);
            let own = own.map(|&code| self.frame_at(code as usize, &offsets));
            frames.splice(..frames.len() - tick.shared_frames, own);
            let Walk { in_host, truncated } = tick.walk;
            trace.add(tick.at, GuestStack { frames: frames.clone(), in_host, truncated });
        }
        trace
    }

    /// Maps an offset in the machine code to a wasm frame. Spills and moves have no wasm offset of
    /// their own, and take the one before them.
    fn frame_at(&self, code: usize, offsets: &[(usize, Option<u32>)]) -> GuestFrame {
        let index = self.functions.partition_point(|range| range.start <= code) - 1;
        let range = &self.functions[index];
        let before = offsets[..offsets.partition_point(|(start, _)| *start <= code)].iter().rev();
        let offset =
            before.take_while(|(start, _)| *start >= range.start).find_map(|entry| entry.1);
        GuestFrame { offset, ..self.starts[index] }
    }
}
