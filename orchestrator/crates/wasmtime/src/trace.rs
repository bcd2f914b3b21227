//! What a wasm sampler collects: stacks of module offsets, and when each was seen.

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashSet};
use serde::{Deserialize, Serialize};
use twinprof_measure::capture::timeline::Reading;
use wasmtime::{AsContext, WasmBacktrace};

use super::engine::MAX_FRAMES;

/// Beyond this many frames from the leaf, a stack keeps each call site once.
const VERBATIM_FRAMES: usize = 512;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct GuestFrame {
    /// The index of the frame's core module in a component, where wasmtime's own modules come last.
    /// It is 0 outside a component.
    pub module: u32,
    pub function: u32,
    /// The instruction's offset in the file, or `None` before the function's first instruction.
    pub offset: Option<u32>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct GuestStack {
    /// The frames, leaf first.
    pub frames: Vec<GuestFrame>,
    /// Whether the leaf was waiting for the host.
    pub in_host: bool,
    pub truncated: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Trace {
    pub stacks: IndexSet<GuestStack, FxBuildHasher>,
    /// The samples in order, each as its clock reading and its stack's index in `stacks`.
    pub ticks: Vec<(Reading, usize)>,
}

impl Trace {
    pub fn add(&mut self, at: Reading, mut stack: GuestStack) {
        fold_deep_recursion(&mut stack.frames);
        self.ticks.push((at, self.stacks.insert_full(stack).0));
    }
}

impl GuestStack {
    pub fn capture(store: impl AsContext) -> Self {
        Self::from_backtrace(&WasmBacktrace::force_capture(store))
    }

    pub fn from_backtrace(backtrace: &WasmBacktrace) -> Self {
        let frames = backtrace.frames().iter().map(|frame| GuestFrame {
            module: frame
                .module()
                .functions()
                .next()
                .map_or(0, |function| function.module.as_u32()),
            function: frame.func_index(),
            offset: frame.module_offset().map(|offset| offset as u32),
        });
        let truncated = backtrace.frames().len() >= MAX_FRAMES;
        Self { frames: frames.collect(), in_host: false, truncated }
    }
}

/// Bounds the size of very deep stacks. Keeping each site's innermost occurrence leaves every
/// self, charged and cumulative value as it was.
fn fold_deep_recursion(frames: &mut Vec<GuestFrame>) {
    if frames.len() > VERBATIM_FRAMES {
        let (mut seen, mut depth) = (FxHashSet::default(), 0);
        frames.retain(|frame| {
            depth += 1;
            seen.insert(*frame) || depth <= VERBATIM_FRAMES
        });
        frames.shrink_to_fit();
    }
}
