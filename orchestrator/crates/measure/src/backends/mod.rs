//! A folder for each back end that starts another program, and what the wasm engines share.

pub mod chromium;
pub mod firefox;
mod javascript;
pub mod jsc;
pub mod native;
pub mod v8;
pub mod wasm_build;
pub mod wasm_entry;
pub mod wasm_stack;
