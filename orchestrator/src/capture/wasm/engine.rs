//! Configures wasmtime. The process that compiles and the one that runs must agree on all of it.

use std::num::NonZeroUsize;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use wasmtime::{
    Config, Engine, Inlining, ModuleVersionStrategy, OperatorCost, VariableOperatorCost,
    WasmBacktraceDetails,
};

use crate::profile::Sampler;

/// As much as a native main thread gets.
const WASM_STACK_BYTES: usize = 8 << 20;
/// Counting makes frames larger, and must not overflow a stack that was enough without it.
const COUNTED_STACK_FACTOR: usize = 4;
pub const THREAD_STACK_BYTES: usize = 2 * COUNTED_STACK_FACTOR * WASM_STACK_BYTES;
/// wasmtime's default is 20, which would lose the callers that matter.
pub const MAX_FRAMES: usize = 65_536;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Mode {
    Sampled(Sampler),
    Counted,
}

impl Mode {
    pub fn checks_epochs(self) -> bool {
        matches!(self, Self::Sampled(Sampler::Epoch | Sampler::Fuel))
    }

    /// Whether every run must give the same figures, so that clocks and randomness are fixed.
    pub fn is_repeatable(self) -> bool {
        matches!(self, Self::Counted | Self::Sampled(Sampler::Fuel))
    }
}

pub fn engine(mode: Mode) -> Result<Engine> {
    Ok(Engine::new(&config(mode))?)
}

pub fn config(mode: Mode) -> Config {
    let mut config = Config::new();
    config.wasm_gc(true).wasm_function_references(true).wasm_exceptions(true);
    // A frame must be a function of the module, or the module's DWARF does not describe it.
    config.compiler_inlining(Inlining::No);
    // Offsets are resolved afterwards, once each.
    config.wasm_backtrace_details(WasmBacktraceDetails::Disable);
    config.wasm_backtrace_max_frames(NonZeroUsize::new(MAX_FRAMES));
    let factor = if mode == Mode::Counted { COUNTED_STACK_FACTOR } else { 1 };
    config.wasm_branch_hinting(mode == Mode::Counted);
    config.max_wasm_stack(factor * WASM_STACK_BYTES).async_stack_size(THREAD_STACK_BYTES);
    config.epoch_interruption(mode.checks_epochs());
    if mode == Mode::Sampled(Sampler::Fuel) {
        config.consume_fuel(true).operator_cost(fuel_costs());
    }
    config
}

/// wasmtime's own costs, except that a bulk operation is one instruction whatever its size. At the
/// default of 1 for each byte, one large copy outweighs everything else.
pub fn fuel_costs() -> OperatorCost {
    let mut costs = OperatorCost::new();
    costs.variable = VariableOperatorCost {
        memory_copy_per_byte: 0,
        memory_fill_per_byte: 0,
        memory_init_per_byte: 0,
        memory_grow_per_page: 0,
        table_copy_per_element: 0,
        table_fill_per_element: 0,
        table_init_per_element: 0,
        table_grow_per_element: 0,
        array_copy_per_element: 0,
        array_fill_per_element: 0,
        array_new_data_per_element: 0,
        array_init_data_per_element: 0,
        array_new_elem_per_element: 0,
        array_init_elem_per_element: 0,
        array_new_default_per_element: 0,
        array_new_per_element: 0,
    };
    costs
}

/// The major version, which is all that wasmtime tells.
pub fn version() -> String {
    ModuleVersionStrategy::WasmtimeVersion.as_str().to_owned()
}
