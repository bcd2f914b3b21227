//! What JavaScript engines share: wasm-bindgen, the script's helpers, phases, counting, and the
//! loops that time and sample. An engine's folder adds a [`runner::Runtime`].
//!
//! `host/` is the JavaScript that runs a workload. It imports nothing from an engine's runtime,
//! which an engine's folder wraps as the `Host` of host/run.mjs. `wire` has what passes to and from
//! it.

pub mod after_linking;
pub mod backend;
pub mod browser;
mod counting;
mod failure;
pub mod js_names;
pub mod loaded;
pub mod operators;
pub mod outline;
mod panic_probe;
pub mod prebuilt;
pub mod programs;
mod recorder;
mod runnable;
pub mod runner;
pub mod sampling;
pub mod ticks;
pub mod wire;
