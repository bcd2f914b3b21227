//! Configures wasmtime. The process that compiles and the one that runs must agree on all of it.

use std::num::NonZeroUsize;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use wasmtime::{
    Config, Engine, Inlining, ModuleVersionStrategy, OperatorCost, VariableOperatorCost,
    WasmBacktraceDetails,
};

use crate::profile::Sampler;

pub const HAS_TIMER: bool = cfg!(all(target_os = "linux", target_arch = "x86_64"));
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
    Counted { seed: u32 },
}

impl Mode {
    pub fn checks_epochs(self) -> bool {
        matches!(self, Self::Sampled(Sampler::Epoch | Sampler::Fuel))
    }

    /// Where every run must give the same figures: the seed of its random bytes. Clocks are fixed too.
    pub fn fixed_seed(self) -> Option<u32> {
        match self {
            Self::Counted { seed } => Some(seed),
            Self::Sampled(Sampler::Fuel) => Some(0),
            Self::Sampled(_) => None,
        }
    }

    pub fn is_counted(self) -> bool {
        matches!(self, Self::Counted { .. })
    }
}

pub fn engine(mode: Mode) -> Result<Engine> {
    Ok(Engine::new(&config(mode))?)
}

pub fn config(mode: Mode) -> Config {
    let mut config = Config::new();
    config.wasm_gc(true).wasm_function_references(true).wasm_exceptions(true);
    config.wasm_wide_arithmetic(true).wasm_custom_page_sizes(true);
    config.wasm_threads(true).shared_memory(true);
    // A frame must be a function of the module, or the module's DWARF does not describe it.
    config.compiler_inlining(Inlining::No);
    // Offsets are resolved afterwards, once each.
    config.wasm_backtrace_details(WasmBacktraceDetails::Disable);
    config.wasm_backtrace_max_frames(NonZeroUsize::new(MAX_FRAMES));
    let factor = if mode.is_counted() { COUNTED_STACK_FACTOR } else { 1 };
    config.wasm_branch_hinting(mode.is_counted());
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

pub const FUEL_TANK: u64 = 1 << 62;
/// Roughly what a core burns, so that `--hz` means about the same as for the other samplers.
const FUEL_PER_SECOND: u64 = 4_000_000_000;

/// A time that follows from fuel alone, so that the rate chosen by it is the same in every capture.
pub fn nominal_ns(fuel: u64) -> u64 {
    fuel / (FUEL_PER_SECOND / 1_000_000_000)
}

/// A prime, since a round interval falls in step with many loops. Varying it would be better, but
/// compiled code holds its fuel in a register, and changing it in mid-run corrupts the total.
pub fn fuel_interval(hz: u32) -> u64 {
    let is_prime = |number: &u64| (2..=number.isqrt()).all(|factor| !number.is_multiple_of(factor));
    (FUEL_PER_SECOND / u64::from(hz)..).find(is_prime).unwrap_or(FUEL_PER_SECOND)
}
