//! Configures wasmtime. The process that compiles and the one that runs must agree on all of it.

use std::hash::BuildHasher;
use std::num::NonZeroUsize;
use std::path::Path;

use anyhow::{Context, Result};
use rustc_hash::FxBuildHasher;
use serde::{Deserialize, Serialize};
use twinprof_formats::symbols::is_component;
use twinprof_model::profile::Sampler;
use wasmtime::component::Component;
use wasmtime::{
    Config, Engine, Inlining, Module, ModuleFunction, ModuleVersionStrategy, OperatorCost,
    Precompiled, VariableOperatorCost, WasmBacktraceDetails,
};

use super::counted_memory::CountedMemories;

/// The guest gets as much stack as a native main thread.
const WASM_STACK_BYTES: usize = 8 << 20;
/// Counting makes frames larger, and must not overflow a stack that was enough without it.
const COUNTED_STACK_FACTOR: usize = 4;
pub const THREAD_STACK_BYTES: usize = 2 * COUNTED_STACK_FACTOR * WASM_STACK_BYTES;
/// The limit on a backtrace's frames. wasmtime's default of 20 would lose the callers that matter.
pub const MAX_FRAMES: usize = 65_536;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Mode {
    Sampled(Sampler),
    Counted {
        seed: u32,
    },
    /// wasmtime counts fuel, and nothing is sampled.
    #[cfg(feature = "bench-peers")]
    Fuelled,
}

impl Mode {
    pub fn checks_epochs(self) -> bool {
        matches!(self, Self::Sampled(Sampler::Epoch | Sampler::Fuel))
    }

    /// Returns the seed of the random bytes, in a mode where every run must give the same figures.
    /// Such a mode fixes the clocks too.
    pub fn fixed_seed(self) -> Option<u32> {
        match self {
            Self::Counted { seed } => Some(seed),
            Self::Sampled(Sampler::Fuel) => Some(0),
            _ => None,
        }
    }

    pub fn burns_fuel(self) -> bool {
        #[cfg(feature = "bench-peers")]
        if self == Self::Fuelled {
            return true;
        }
        self == Self::Sampled(Sampler::Fuel)
    }

    pub fn is_counted(self) -> bool {
        matches!(self, Self::Counted { .. })
    }
}

pub fn engine(mode: Mode) -> Result<Engine> {
    Ok(Engine::new(&config(mode))?)
}

/// Returns a hash that differs between engines that cannot run one another's compiled code.
pub fn compiler_id(mode: Mode) -> Result<u64> {
    Ok(FxBuildHasher.hash_one(engine(mode)?.precompile_compatibility_hash()))
}

#[derive(Clone)]
pub enum Compiled {
    Module(Module),
    /// A component, and the creator of its memories, which is used only if it is counted.
    Component(Component, CountedMemories),
}

pub fn compile(file: &[u8], mode: Mode, output: &Path) -> Result<()> {
    let compiled = if is_component(file) {
        component_engine(mode, &CountedMemories::default())?.precompile_component(file)?
    } else {
        engine(mode)?.precompile_module(file)?
    };
    std::fs::write(output, compiled).context("cannot store the compiled module; free some space")
}

pub fn load(compiled: &Path, mode: Mode) -> Result<Compiled> {
    let is_component = Engine::detect_precompiled_file(compiled)? == Some(Precompiled::Component);
    // SAFETY: `compile` wrote the file, in a temporary folder of this user's or in the target
    // folder, whose programs they run anyway. It gets its name only when it is whole, and never
    // changes.
    Ok(unsafe {
        if is_component {
            let memories = CountedMemories::default();
            let engine = component_engine(mode, &memories)?;
            Compiled::Component(Component::deserialize_file(&engine, compiled)?, memories)
        } else {
            Compiled::Module(Module::deserialize_file(&engine(mode)?, compiled)?)
        }
    })
}

fn component_engine(mode: Mode, memories: &CountedMemories) -> Result<Engine> {
    let mut config = config(mode);
    if mode.is_counted() {
        config.with_host_memory(std::sync::Arc::new(memories.clone())).memory_init_cow(false);
    }
    Ok(Engine::new(&config)?)
}

impl Compiled {
    pub fn engine(&self) -> &Engine {
        match self {
            Self::Module(module) => module.engine(),
            Self::Component(component, _) => component.engine(),
        }
    }

    /// The machine code.
    pub fn text(&self) -> &[u8] {
        match self {
            Self::Module(module) => module.text(),
            Self::Component(component, _) => component.text(),
        }
    }

    pub fn functions(&self) -> Vec<ModuleFunction> {
        match self {
            Self::Module(module) => module.functions().collect(),
            Self::Component(component, _) => component.functions().collect(),
        }
    }

    /// Offsets in the machine code, in order, each with its instruction's offset in the file.
    pub fn address_map(&self) -> Vec<(usize, Option<u32>)> {
        match self {
            Self::Module(module) => module.address_map().into_iter().flatten().collect(),
            Self::Component(component, _) => {
                component.address_map().into_iter().flatten().collect()
            }
        }
    }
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
    if mode.burns_fuel() {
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

/// Returns wasmtime's major version, which is all that it tells.
pub fn version() -> String {
    ModuleVersionStrategy::WasmtimeVersion.as_str().to_owned()
}

pub const FUEL_TANK: u64 = 1 << 62;
/// This is roughly the fuel that a core burns, so that `--hz` means the same as for other samplers.
const FUEL_PER_SECOND: u64 = 4_000_000_000;

/// Converts fuel to a nominal time, so that the rate chosen by it is the same in every capture.
pub fn nominal_ns(fuel: u64) -> u64 {
    fuel / (FUEL_PER_SECOND / 1_000_000_000)
}

/// Returns the fuel between samples. It is a prime, since a round interval falls in step with many
/// loops. Varying it would be better, but compiled code holds its fuel in a register, and changing
/// it in mid-run corrupts the total.
pub fn fuel_interval(hz: u32) -> u64 {
    let is_prime = |number: &u64| (2..=number.isqrt()).all(|factor| !number.is_multiple_of(factor));
    (FUEL_PER_SECOND / u64::from(hz)..).find(is_prime).unwrap_or(FUEL_PER_SECOND)
}
